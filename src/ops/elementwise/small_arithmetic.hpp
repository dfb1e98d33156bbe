// A short cut for arithmetic that takes less time than describing it as a Call would.
#pragma once

#include "core/expr.hpp"
#include "treadle/tensor.hpp"

namespace treadle::detail {

/// Adds, subtracts, multiplies or divides two small row-major float tensors of one shape and type,
/// on the CPU. Undefined for any others, and whenever the call would be traced or differentiated.
Tensor try_small_arithmetic(Op op, const Tensor& a, const Tensor& b);

}  // namespace treadle::detail
