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

TREADLE_API Tensor logical_not(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor negative(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor abs(const Tensor& x, const OutOptions& options = {});

// These give float32 for integers.
TREADLE_API Tensor sqrt(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor rsqrt(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor exp(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor log(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor sin(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor cos(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor erf(const Tensor& x, const OutOptions& options = {});

/// Either bound may be `std::nullopt`.
TREADLE_API Tensor clip(const Tensor& x, const Operand& min, const Operand& max,
                        const OutOptions& options = {});
TREADLE_API Tensor where(const Tensor& condition, const Operand& x, const Operand& y,
                         const OutOptions& options = {});

inline Tensor operator-(const Tensor& x) { return negative(x); }
inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return divide(a, b); }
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

}  // namespace treadle
