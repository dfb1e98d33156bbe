// The real functions. A formula that branches to stay accurate states its derivative, since the
// chain rule would meet 0 times infinity in the branch that is not taken.
#include <cmath>
#include <numbers>

#include "ops/elementwise/mapping.hpp"
#include "treadle/arithmetic.hpp"

namespace treadle {
namespace detail {
namespace {

/// From here on exp(x) nears overflow, and 1 is lost beside exp(x / 2).
constexpr double far_exponent = 80;
/// From here on a square nears overflow, and 1 is lost beside the number itself.
constexpr double far_number = 0x1p60;

/// `value`, whose derivative by `x` is `slope`.
Term with_slope(Term value, Term x, Term slope) {
  return straight_through(value, x * detached(slope));
}

Term with_slopes(Term value, Term a, Term slope_by_a, Term b, Term slope_by_b) {
  const Term by_a = a * detached(slope_by_a);
  return straight_through(value, by_a + b * detached(slope_by_b));
}

/// sqrt(1 - x^2), which stays accurate near 1.
Term other_leg(Term x) {
  const Term below = 1 - x;
  return unary(Op::sqrt, below * (x + 1));
}

Term sinh_of(Term x) {
  const Term size = magnitude(x);
  const Term is_far = size > far_exponent;
  const Term less_one = unary(Op::expm1, select(is_far, size * 0.5, size));
  const Term rest = select(is_far, less_one, x.constant(1));
  // The bound keeps infinity out of the quotient, which is 1 long before it.
  const Term bounded = smaller(less_one, far_number);
  const Term half = (bounded / (bounded + 1) + less_one) * 0.5;
  return with_sign_of(half * rest, x);
}

Term cosh_of(Term x) {
  const Term size = magnitude(x);
  const Term is_far = size > far_exponent;
  const Term power = unary(Op::exp, select(is_far, size * 0.5, size));
  const Term rest = select(is_far, power, x.constant(1));
  const Term inverse = 0.5 / power;
  return (power * 0.5 + inverse) * rest;
}

/// log(1 + near), or where `x` is far, log(2 x).
Term log_of_double(Term x, Term near) {
  const Term is_far = x > far_number;
  const Term logarithm = unary(Op::log1p, select(is_far, x, near));
  return select(is_far, logarithm + std::numbers::ln2, logarithm);
}

Term asinh_of(Term x) {
  const Term size = magnitude(x);
  const Term squared = x * x;
  const Term root = unary(Op::sqrt, squared + 1);
  const Term value = with_sign_of(log_of_double(size, squared / (root + 1) + size), x);
  return with_slope(value, x, 1 / select(size > far_number, size, root));
}

Term acosh_of(Term x) {
  const Term excess = x - 1;
  const Term root = unary(Op::sqrt, excess * (x + 1));
  // Far below -1, the sum would cancel to a number that has a logarithm.
  const Term is_outside = excess < 0;
  const Term outside = x.constant(-2);
  const Term value = log_of_double(x, select(is_outside, outside, excess + root));
  const Term size = magnitude(x);
  return with_slope(value, x, 1 / select(size > far_number, size, root));
}

Term atanh_of(Term x) {
  const Term size = smaller(magnitude(x), 2);
  const Term gap = 1 - size;
  const Term value = with_sign_of(unary(Op::log1p, (size + size) / gap) * 0.5, x);
  const Term below = 1 - x;
  return with_slope(value, x, 1 / (below * (x + 1)));
}

Term hypot_of(Term a, Term b) {
  const Term size_a = magnitude(a);
  const Term size_b = magnitude(b);
  const Term size = larger(size_a, size_b);
  // A power of 2 brings the larger square into range, and rounds nothing.
  const int reach = info_of(a.type()).max_exponent;
  const Term usual = a.constant(1);
  const Term is_small = size < power_of_two(-reach / 3);
  const Term raising = select(is_small, a.constant(power_of_two(reach * 3 / 4)), usual);
  const Term is_large = size > power_of_two(reach / 3);
  const Term scale = select(is_large, a.constant(power_of_two(-reach * 2 / 3)), raising);
  const Term x = a * scale;
  const Term y = b * scale;
  const Term x_squared = x * x;
  const Term root = unary(Op::sqrt, x_squared + y * y);
  // An infinite side wins over NaN.
  const Term infinity = a.constant(HUGE_VAL);
  const Term a_is_infinite = size_a == infinity;
  const Term is_infinite = a_is_infinite | (size_b == infinity);
  const Term value = select(is_infinite, infinity, root / scale);
  const Term length = select(root == 0, usual, root);
  const Term slope_by_a = x / length;
  return with_slopes(value, a, slope_by_a, b, y / length);
}

Term logaddexp_of(Term a, Term b) {
  // Equal infinities have no difference.
  const Term is_tie = a == b;
  const Term zero = a.constant(0);
  const Term lead = select(is_tie, zero, a - b);
  const Term tail = unary(Op::log1p, unary(Op::exp, -magnitude(lead)));
  const Term value = larger(a, b) + tail;
  const Term share_of_a = 1 / (unary(Op::exp, -lead) + 1);
  return with_slopes(value, a, share_of_a, b, 1 / (unary(Op::exp, lead) + 1));
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor reciprocal(const Tensor& x, const OutOptions& options) {
  return map_real("reciprocal", x, options.out, [](Term v) { return 1 / v; });
}

Tensor expm1(const Tensor& x, const OutOptions& options) {
  return map_real("expm1", x, options.out, applied<Op::expm1>);
}

Tensor log1p(const Tensor& x, const OutOptions& options) {
  return map_real("log1p", x, options.out, applied<Op::log1p>);
}

Tensor log2(const Tensor& x, const OutOptions& options) {
  return map_real("log2", x, options.out, applied<Op::log2>);
}

Tensor log10(const Tensor& x, const OutOptions& options) {
  return map_real("log10", x, options.out, applied<Op::log10>);
}

Tensor tan(const Tensor& x, const OutOptions& options) {
  return map_real("tan", x, options.out, [](Term v) {
    const Term sine = unary(Op::sin, v);
    return sine / unary(Op::cos, v);
  });
}

Tensor asin(const Tensor& x, const OutOptions& options) {
  return map_real("asin", x, options.out, [](Term v) {
    const Term leg = other_leg(v);
    const Term angle = applied<Op::atan2>(v, leg);
    return with_slope(angle, v, 1 / leg);
  });
}

Tensor acos(const Tensor& x, const OutOptions& options) {
  return map_real("acos", x, options.out, [](Term v) {
    const Term leg = other_leg(v);
    const Term angle = applied<Op::atan2>(leg, v);
    return with_slope(angle, v, -1 / leg);
  });
}

Tensor atan(const Tensor& x, const OutOptions& options) {
  return map_real("atan", x, options.out,
                  [](Term v) { return applied<Op::atan2>(v, v.constant(1)); });
}

Tensor sinh(const Tensor& x, const OutOptions& options) {
  return map_real("sinh", x, options.out, [](Term v) {
    const Term value = sinh_of(v);
    return with_slope(value, v, cosh_of(v));
  });
}

Tensor cosh(const Tensor& x, const OutOptions& options) {
  return map_real("cosh", x, options.out, [](Term v) {
    const Term value = cosh_of(v);
    return with_slope(value, v, sinh_of(v));
  });
}

Tensor asinh(const Tensor& x, const OutOptions& options) {
  return map_real("asinh", x, options.out, asinh_of);
}

Tensor acosh(const Tensor& x, const OutOptions& options) {
  return map_real("acosh", x, options.out, acosh_of);
}

Tensor atanh(const Tensor& x, const OutOptions& options) {
  return map_real("atanh", x, options.out, atanh_of);
}

Tensor atan2(const Operand& a, const Operand& b, const OutOptions& options) {
  return map_real("atan2", a, b, options.out, applied<Op::atan2>);
}

Tensor hypot(const Operand& a, const Operand& b, const OutOptions& options) {
  return map_real("hypot", a, b, options.out, hypot_of);
}

Tensor logaddexp(const Operand& a, const Operand& b, const OutOptions& options) {
  return map_real("logaddexp", a, b, options.out, logaddexp_of);
}

}  // namespace treadle
