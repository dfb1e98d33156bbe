// Rounding to whole numbers and to decimals, and the division that rounds down.
#include <cmath>

#include "ops/elementwise/mapping.hpp"
#include "treadle/arithmetic.hpp"

namespace treadle {
namespace detail {
namespace {

Tensor to_whole_numbers(Op op, const Tensor& x, const Tensor& out) {
  return map_unary(name_of(op), x, x.dtype(), out,
                   [&](Formula&, Term v) { return is_float(v.type()) ? unary(op, v) : v; });
}

Term float_to_decimals(Formula& formula, Term x, std::int64_t decimals) {
  const double largest = power_of_two(info_of(x.type()).max_exponent) * (2 - 0x1p-23);
  const double power = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  const Term scale = formula.param(power > largest ? HUGE_VAL : power, x.type());
  const Term scaled = decimals > 0 ? x * scale : x / scale;
  const Term whole = unary(Op::round, scaled);
  const Term is_zero = whole == 0;
  const Term value = select(is_zero, whole, decimals > 0 ? whole / scale : whole * scale);
  // A float with no digits that far down stays as it is.
  const Term has_digits = magnitude(scaled) < power_of_two(info_of(x.type()).digits);
  const Term result = select(has_digits, value, x);
  return straight_through(result, rounded_down(x));
}

Term integer_to_decimals(Formula& formula, Term given, std::int64_t decimals) {
  const Term x = given.cast(given.type() == uint64 ? uint64 : int64);
  std::uint64_t power = 1;
  for (; decimals < 0; ++decimals, power *= 10) {
    if (power > info_of(x.type()).highest() / 10) return given * 0;
  }
  const Term step = formula.param(power, x.type());
  const Term steps = floored_quotient(x, step);
  const Term below = steps * step;
  // An odd number of steps tips a tie upwards.
  const Term rest = x - below;
  const Term tipped = rest + (steps & x.constant(1));
  const Term goes_up = formula.param(power / 2, x.type()) < tipped;
  return select(goes_up, below + step, below).cast(given.type());
}

Tensor divide_down(Op op, const Operand& a, const Operand& b, const Tensor& out) {
  const DType dtype = result_type({&a, &b}, name_of(op));
  if (dtype == bool_) fail<DTypeError>("{}: the operands must be numbers, got bool", name_of(op));
  return map_binary(name_of(op), a, b, dtype, out,
                    op == Op::remainder ? BinaryDefinition(applied<Op::remainder>)
                                        : BinaryDefinition(floored_quotient));
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor floor(const Tensor& x, const OutOptions& options) {
  return to_whole_numbers(Op::floor, x, options.out);
}

Tensor ceil(const Tensor& x, const OutOptions& options) {
  return to_whole_numbers(Op::ceil, x, options.out);
}

Tensor trunc(const Tensor& x, const OutOptions& options) {
  return to_whole_numbers(Op::trunc, x, options.out);
}

Tensor round(const Tensor& x, const RoundOptions& options) {
  const bool is_real = is_float(x.dtype());
  if (options.decimals == 0 || (options.decimals > 0 && !is_real)) {
    return to_whole_numbers(Op::round, x, options.out);
  }
  return map_unary("round", x, x.dtype(), options.out, [&](Formula& formula, Term v) {
    return (is_real ? float_to_decimals : integer_to_decimals)(formula, v, options.decimals);
  });
}

Tensor floor_divide(const Operand& a, const Operand& b, const OutOptions& options) {
  return divide_down(Op::floor_divide, a, b, options.out);
}

Tensor remainder(const Operand& a, const Operand& b, const OutOptions& options) {
  return divide_down(Op::remainder, a, b, options.out);
}

}  // namespace treadle
