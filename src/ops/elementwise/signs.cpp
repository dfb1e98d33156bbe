// Signs, the special values of floats, and their neighbours.
#include <cmath>

#include "ops/elementwise/mapping.hpp"
#include "treadle/arithmetic.hpp"

namespace treadle {
namespace detail {
namespace {

Tensor test_floats(std::string_view op, const Tensor& x, const Tensor& out, UnaryDefinition test) {
  Call call(op);
  test(Formula(call).input(x).cast(compute_type(float_type(x.dtype()))));
  return dispatch(call, x.shape(), bool_, out);
}

Term sign_of(Term x) {
  if (!is_float(x.type())) return smaller(is_unsigned(x.type()) ? x : larger(x, -1), 1);
  const Term zero = x.constant(0);
  const Term is_negative = x < zero;
  const Term unless_positive = select(is_negative, x.constant(-1), magnitude(x));
  const Term value = select(zero < x, x.constant(1), unless_positive);
  return straight_through(value, rounded_down(x));
}

/// The neighbour of `a` in `dtype`. It works on the bits, since a GPU may take subnormals for 0.
Term neighbour(Formula& formula, Term a, Term b, DType dtype) {
  const TypeInfo& held = info_of(a.type());
  const DType whole = a.type() == float64 ? int64 : int32;
  const Term all_but_sign = formula.param(info_of(whole).highest(), whole);
  const Term a_bits = a.apply(Op::bit_cast, whole);
  const Term b_bits = b.apply(Op::bit_cast, whole);
  const Term a_size = a_bits & all_but_sign;
  const Term b_size = b_bits & all_but_sign;
  // From zero, the way leads to b's side.
  const Term side = select(a_size == 0, b_bits, a_bits);
  const Term changes_side = applied<Op::bitwise_xor>(side, b_bits) < 0;
  const Term shrinks = changes_side | (b_size < a_size);
  const Term step = a_bits.constant(power_of_two(held.digits - info_of(dtype).digits));
  Term size = a_size + select(shrinks, -step, step);
  if (dtype == float16) {
    // Its subnormals and its infinity lie where float32 has ordinary numbers.
    const Term old = magnitude(a);
    const Term least = a.constant(0x1p-24);
    const Term evenly = old + select(shrinks, -least, least);
    const Term stepped = size.apply(Op::bit_cast, float32);
    const Term normal = select(shrinks, smaller(stepped, 65504), stepped);
    size = select(old < 0x1p-13, evenly, normal).apply(Op::bit_cast, whole);
  }
  const Term moved = size | (side & unary(Op::bitwise_not, all_but_sign));
  const Term are_zeros = (a_size | b_size) == 0;
  const Term has_arrived = are_zeros | (a_bits == b_bits);
  const Term next = select(has_arrived, b_bits, moved).apply(Op::bit_cast, a.type());
  const Term unless_a = select(is_not_a_number(b), b, next);
  return straight_through(select(is_not_a_number(a), a, unless_a), a);
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor positive(const Tensor& x, const OutOptions& options) {
  Call call("positive");
  Formula(call).input(x);
  return dispatch(call, x.shape(), x.dtype(), options.out);
}

Tensor square(const Tensor& x, const OutOptions& options) {
  return map_unary("square", x, x.dtype(), options.out, [](Formula&, Term v) { return v * v; });
}

Tensor sign(const Tensor& x, const OutOptions& options) {
  return map_unary("sign", x, x.dtype(), options.out, [](Formula&, Term v) { return sign_of(v); });
}

Tensor signbit(const Tensor& x, const OutOptions& options) {
  return test_floats("signbit", x, options.out,
                     [](Term v) { return with_sign_of(v.constant(1), v) < 0; });
}

Tensor isnan(const Tensor& x, const OutOptions& options) {
  return test_floats("isnan", x, options.out, is_not_a_number);
}

Tensor isinf(const Tensor& x, const OutOptions& options) {
  return test_floats("isinf", x, options.out, [](Term v) { return magnitude(v) == HUGE_VAL; });
}

Tensor isfinite(const Tensor& x, const OutOptions& options) {
  return test_floats("isfinite", x, options.out, [](Term v) { return magnitude(v) < HUGE_VAL; });
}

Tensor copysign(const Operand& a, const Operand& b, const OutOptions& options) {
  return map_real("copysign", a, b, options.out, with_sign_of);
}

Tensor nextafter(const Operand& a, const Operand& b, const OutOptions& options) {
  const DType dtype = float_type(result_type({&a, &b}, "nextafter"));
  Call call("nextafter");
  Formula formula(call);
  const auto stored = [&](const Operand& value) {
    if (!value.is_scalar()) return formula.operand(value, dtype);
    return formula.param(fitted("nextafter", value.scalar(), dtype), dtype).cast(dtype);
  };
  const Term from = stored(a);
  neighbour(formula, from, stored(b), dtype);
  return dispatch(call, result_shape("nextafter", {&a, &b}), dtype, options.out);
}

}  // namespace treadle
