// One Map over one or two operands, with the types that elementwise functions share.
#pragma once

#include "ops/common.hpp"

namespace treadle::detail {

/// The type in which to work out a result of `dtype`, so that no operand is narrowed first.
DType working_type(std::string_view op, const Operand& a, const Operand& b, DType dtype,
                   const Tensor& out);

/// Whether a value is anything but 0.
Term truth(Formula& formula, const Operand& value);

using UnaryDefinition = Term (*)(Term x);
using BinaryDefinition = Term (*)(Term a, Term b);

/// A function whose values are floats, whatever the operands are.
Tensor map_real(std::string_view op, const Tensor& x, const Tensor& out, UnaryDefinition define);
Tensor map_real(std::string_view op, const Operand& a, const Operand& b, const Tensor& out,
                BinaryDefinition define);

/// A result of `dtype`, from operands that are not narrowed to it.
Tensor map_binary(std::string_view op, const Operand& a, const Operand& b, DType dtype,
                  const Tensor& out, BinaryDefinition define);

template <Op op>
Term applied(Term x) {
  return unary(op, x);
}

template <Op op>
Term applied(Term a, Term b) {
  return a.apply(op, a.type(), b);
}

}  // namespace treadle::detail
