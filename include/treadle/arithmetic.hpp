// Elementwise arithmetic. Operands broadcast as in NumPy and promote as in PyTorch.
#pragma once

#include <cstdint>

#include "treadle/tensor.hpp"

namespace treadle {

enum class BinaryOp : std::uint8_t {
  add,
  subtract,
  multiply,
  divide,
  pow,
  maximum,
  minimum,
  equal,
  not_equal,
  less,
  less_equal,
  greater,
  greater_equal,
  logical_and,
  logical_or,
};

/// The operation that `op` names, chosen at run time.
TREADLE_API Tensor binary(BinaryOp op, const Operand& a, const Operand& b,
                          const OutOptions& options = {});

inline Tensor add(const Operand& a, const Operand& b, const OutOptions& options = {}) {
  return binary(BinaryOp::add, a, b, options);
}
inline Tensor subtract(const Operand& a, const Operand& b, const OutOptions& options = {}) {
  return binary(BinaryOp::subtract, a, b, options);
}
inline Tensor multiply(const Operand& a, const Operand& b, const OutOptions& options = {}) {
  return binary(BinaryOp::multiply, a, b, options);
}
/// True division: integers give float32.
inline Tensor divide(const Operand& a, const Operand& b, const OutOptions& options = {}) {
  return binary(BinaryOp::divide, a, b, options);
}
inline Tensor pow(const Operand& a, const Operand& b, const OutOptions& options = {}) {
  return binary(BinaryOp::pow, a, b, options);
}
/// NaN if either operand is NaN, as is `minimum`.
inline Tensor maximum(const Operand& a, const Operand& b, const OutOptions& options = {}) {
  return binary(BinaryOp::maximum, a, b, options);
}
inline Tensor minimum(const Operand& a, const Operand& b, const OutOptions& options = {}) {
  return binary(BinaryOp::minimum, a, b, options);
}
inline Tensor equal(const Operand& a, const Operand& b, const OutOptions& options = {}) {
  return binary(BinaryOp::equal, a, b, options);
}
inline Tensor not_equal(const Operand& a, const Operand& b, const OutOptions& options = {}) {
  return binary(BinaryOp::not_equal, a, b, options);
}
inline Tensor less(const Operand& a, const Operand& b, const OutOptions& options = {}) {
  return binary(BinaryOp::less, a, b, options);
}
inline Tensor less_equal(const Operand& a, const Operand& b, const OutOptions& options = {}) {
  return binary(BinaryOp::less_equal, a, b, options);
}
inline Tensor greater(const Operand& a, const Operand& b, const OutOptions& options = {}) {
  return binary(BinaryOp::greater, a, b, options);
}
inline Tensor greater_equal(const Operand& a, const Operand& b, const OutOptions& options = {}) {
  return binary(BinaryOp::greater_equal, a, b, options);
}
inline Tensor logical_and(const Operand& a, const Operand& b, const OutOptions& options = {}) {
  return binary(BinaryOp::logical_and, a, b, options);
}
inline Tensor logical_or(const Operand& a, const Operand& b, const OutOptions& options = {}) {
  return binary(BinaryOp::logical_or, a, b, options);
}

TREADLE_API Tensor logical_xor(const Operand& a, const Operand& b, const OutOptions& options = {});

/// Python's `a // b`, which rounds down. An integer divided by 0 gives 0.
TREADLE_API Tensor floor_divide(const Operand& a, const Operand& b, const OutOptions& options = {});
/// Python's `a % b`, which has the sign of `b`. An integer divided by 0 leaves 0.
TREADLE_API Tensor remainder(const Operand& a, const Operand& b, const OutOptions& options = {});

// These take integers or booleans.
TREADLE_API Tensor bitwise_and(const Operand& a, const Operand& b, const OutOptions& options = {});
TREADLE_API Tensor bitwise_or(const Operand& a, const Operand& b, const OutOptions& options = {});
TREADLE_API Tensor bitwise_xor(const Operand& a, const Operand& b, const OutOptions& options = {});
TREADLE_API Tensor bitwise_invert(const Tensor& x, const OutOptions& options = {});
// These take integers. A count that is negative, or at least the width, shifts every bit out.
TREADLE_API Tensor bitwise_left_shift(const Operand& a, const Operand& b,
                                      const OutOptions& options = {});
TREADLE_API Tensor bitwise_right_shift(const Operand& a, const Operand& b,
                                       const OutOptions& options = {});

TREADLE_API Tensor logical_not(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor positive(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor negative(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor abs(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor square(const Tensor& x, const OutOptions& options = {});
/// -1, 0 or 1 in the type of `x`, or NaN.
TREADLE_API Tensor sign(const Tensor& x, const OutOptions& options = {});

struct RoundOptions {
  /// The digits to keep after the point. A negative number rounds to tens, hundreds and so on.
  std::int64_t decimals = 0;
  Tensor out{};
};

// These keep the type.
TREADLE_API Tensor floor(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor ceil(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor trunc(const Tensor& x, const OutOptions& options = {});
/// From halfway, it goes to the even neighbour.
TREADLE_API Tensor round(const Tensor& x, const RoundOptions& options = {});

// These give bool.
TREADLE_API Tensor isnan(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor isinf(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor isfinite(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor signbit(const Tensor& x, const OutOptions& options = {});

// These give float32 for integers.
TREADLE_API Tensor reciprocal(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor sqrt(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor rsqrt(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor exp(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor expm1(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor log(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor log1p(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor log2(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor log10(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor sin(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor cos(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor tan(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor asin(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor acos(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor atan(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor sinh(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor cosh(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor asinh(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor acosh(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor atanh(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor erf(const Tensor& x, const OutOptions& options = {});
/// The angle of the point whose y is `a` and whose x is `b`.
TREADLE_API Tensor atan2(const Operand& a, const Operand& b, const OutOptions& options = {});
TREADLE_API Tensor hypot(const Operand& a, const Operand& b, const OutOptions& options = {});
TREADLE_API Tensor logaddexp(const Operand& a, const Operand& b, const OutOptions& options = {});
/// The size of `a` with the sign of `b`.
TREADLE_API Tensor copysign(const Operand& a, const Operand& b, const OutOptions& options = {});
/// The next value after `a` in the direction of `b`.
TREADLE_API Tensor nextafter(const Operand& a, const Operand& b, const OutOptions& options = {});

/// Either bound may be `std::nullopt`.
TREADLE_API Tensor clip(const Tensor& x, const Operand& min, const Operand& max,
                        const OutOptions& options = {});
TREADLE_API Tensor where(const Tensor& condition, const Operand& x, const Operand& y,
                         const OutOptions& options = {});

inline Tensor operator+(const Tensor& x) { return positive(x); }
inline Tensor operator~(const Tensor& x) { return bitwise_invert(x); }
inline Tensor operator-(const Tensor& x) { return negative(x); }
inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return divide(a, b); }
/// As in Python, and unlike C++'s own `%`, the result has the sign of `b`.
inline Tensor operator%(const Operand& a, const Operand& b) { return remainder(a, b); }
inline Tensor operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
inline Tensor operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
inline Tensor operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }
inline Tensor operator<<(const Operand& a, const Operand& b) { return bitwise_left_shift(a, b); }
inline Tensor operator>>(const Operand& a, const Operand& b) { return bitwise_right_shift(a, b); }
inline Tensor operator==(const Operand& a, const Operand& b) { return equal(a, b); }
inline Tensor operator!=(const Operand& a, const Operand& b) { return not_equal(a, b); }
inline Tensor operator<(const Operand& a, const Operand& b) { return less(a, b); }
inline Tensor operator<=(const Operand& a, const Operand& b) { return less_equal(a, b); }
inline Tensor operator>(const Operand& a, const Operand& b) { return greater(a, b); }
inline Tensor operator>=(const Operand& a, const Operand& b) { return greater_equal(a, b); }

inline Tensor operator+=(const Tensor& a, const Operand& b) { return add(a, b, {.out = a}); }
inline Tensor operator-=(const Tensor& a, const Operand& b) { return subtract(a, b, {.out = a}); }
inline Tensor operator*=(const Tensor& a, const Operand& b) { return multiply(a, b, {.out = a}); }
inline Tensor operator/=(const Tensor& a, const Operand& b) { return divide(a, b, {.out = a}); }
inline Tensor operator%=(const Tensor& a, const Operand& b) { return remainder(a, b, {.out = a}); }
inline Tensor operator&=(const Tensor& a, const Operand& b) {
  return bitwise_and(a, b, {.out = a});
}
inline Tensor operator|=(const Tensor& a, const Operand& b) { return bitwise_or(a, b, {.out = a}); }
inline Tensor operator^=(const Tensor& a, const Operand& b) {
  return bitwise_xor(a, b, {.out = a});
}
inline Tensor operator<<=(const Tensor& a, const Operand& b) {
  return bitwise_left_shift(a, b, {.out = a});
}
inline Tensor operator>>=(const Tensor& a, const Operand& b) {
  return bitwise_right_shift(a, b, {.out = a});
}

}  // namespace treadle
