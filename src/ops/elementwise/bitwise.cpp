// The operations on the bits of integers and booleans.
#include "ops/elementwise/mapping.hpp"
#include "treadle/arithmetic.hpp"

namespace treadle {
namespace detail {
namespace {

void require_bits(std::string_view op, DType dtype) {
  if (is_float(dtype)) fail<DTypeError>("{}: takes only integers and booleans, got {}", op, dtype);
}

/// Any width gives the same low bits, so the operands are narrowed to the result's type.
Tensor combine_bits(std::string_view op, const Operand& a, const Operand& b, const Tensor& out,
                    BinaryDefinition define) {
  const DType dtype = result_type({&a, &b}, op);
  require_bits(op, dtype);
  Call call(op);
  Formula formula(call);
  const Term left = formula.operand(a, compute_type(dtype));
  define(left, formula.operand(b, compute_type(dtype)));
  return dispatch(call, result_shape(op, {&a, &b}), dtype, out);
}

Term exclusive_or(Term a, Term b) {
  if (a.type() != bool_) return applied<Op::bitwise_xor>(a, b);
  return select(a, !b, b);
}

Tensor shift_bits(std::string_view op, const Operand& a, const Operand& b, const Tensor& out,
                  BinaryDefinition define) {
  const DType dtype = result_type({&a, &b}, op);
  if (!is_integer(dtype)) fail<DTypeError>("{}: takes only integers, got {}", op, dtype);
  return map_binary(op, a, b, dtype, out, define);
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor bitwise_and(const Operand& a, const Operand& b, const OutOptions& options) {
  return combine_bits("bitwise_and", a, b, options.out, [](Term x, Term y) { return x & y; });
}

Tensor bitwise_or(const Operand& a, const Operand& b, const OutOptions& options) {
  return combine_bits("bitwise_or", a, b, options.out, [](Term x, Term y) { return x | y; });
}

Tensor bitwise_xor(const Operand& a, const Operand& b, const OutOptions& options) {
  return combine_bits("bitwise_xor", a, b, options.out, exclusive_or);
}

Tensor logical_xor(const Operand& a, const Operand& b, const OutOptions& options) {
  Call call("logical_xor");
  Formula formula(call);
  const Term left = truth(formula, a);
  exclusive_or(left, truth(formula, b));
  return dispatch(call, result_shape("logical_xor", {&a, &b}), bool_, options.out);
}

Tensor bitwise_invert(const Tensor& x, const OutOptions& options) {
  require_bits("bitwise_invert", x.dtype());
  Call call("bitwise_invert");
  unary(x.dtype() == bool_ ? Op::logical_not : Op::bitwise_not, Formula(call).input(x));
  return dispatch(call, x.shape(), x.dtype(), options.out);
}

Tensor bitwise_left_shift(const Operand& a, const Operand& b, const OutOptions& options) {
  return shift_bits("bitwise_left_shift", a, b, options.out, applied<Op::shift_left>);
}

Tensor bitwise_right_shift(const Operand& a, const Operand& b, const OutOptions& options) {
  return shift_bits("bitwise_right_shift", a, b, options.out, applied<Op::shift_right>);
}

}  // namespace treadle
