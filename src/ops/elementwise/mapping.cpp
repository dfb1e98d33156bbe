#include "ops/elementwise/mapping.hpp"

namespace treadle::detail {

Tensor map_real(std::string_view op, const Tensor& x, const Tensor& out, UnaryDefinition define) {
  return map_unary(op, x, float_type(x.dtype()), out, [&](Formula&, Term v) { return define(v); });
}

Tensor map_real(std::string_view op, const Operand& a, const Operand& b, const Tensor& out,
                BinaryDefinition define) {
  return map_binary(op, a, b, float_type(result_type({&a, &b}, op)), out, define);
}

Tensor map_binary(std::string_view op, const Operand& a, const Operand& b, DType dtype,
                  const Tensor& out, BinaryDefinition define) {
  const Shape shape = result_shape(op, {&a, &b});
  const DType working = working_type(op, a, b, dtype, out);
  Call call(op);
  Formula formula(call);
  const Term left = formula.operand(a, working);
  const Term value = define(left, formula.operand(b, working));
  (working == compute_type(dtype) ? value : value.cast(dtype)).finish();
  return dispatch(call, shape, dtype, out);
}

}  // namespace treadle::detail
