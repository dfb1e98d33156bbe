// Integer operands whose types or values have different ranges.
#pragma once

#include "ops/common.hpp"

namespace treadle::detail {

/// The narrowest compute type that holds all values of `dtype` and of both operands, which are
/// integers or booleans. It is an error if one may be negative and the other past int64.
DType integer_working_type(std::string_view op, const Operand& a, const Operand& b, DType dtype);

/// The comparison `op` of the true values, so that 300 is never 44, nor -1 the highest uint64.
Term compare_integers(Formula& formula, Op op, const Operand& a, const Operand& b);

/// The nearest values that `dtype` holds, in its compute type.
Term saturated(Formula& formula, const Tensor& integers, DType dtype);

}  // namespace treadle::detail
