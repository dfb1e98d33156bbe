#include <array>
#include <cmath>
#include <numbers>
#include <stdexcept>
#include <utility>

#include "reference/reference.hpp"

namespace treadle::reference {
namespace {

int kind_of(DType dtype) {
  if (is_float(dtype)) return 2;
  return dtype == bool_ ? 0 : 1;
}

DType promote(DType a, DType b) {
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  if (is_unsigned(a) != is_unsigned(b)) {
    const auto [without_sign, with_sign] = is_unsigned(a) ? std::pair(a, b) : std::pair(b, a);
    if (itemsize(with_sign) > itemsize(without_sign)) return with_sign;
    if (without_sign == uint64) throw std::logic_error("no type holds uint64 and a signed one");
    return without_sign == uint8 ? int16 : without_sign == uint16 ? int32 : int64;
  }
  if (a != b && itemsize(a) == itemsize(b)) return float32;  // float16 with bfloat16
  return itemsize(a) > itemsize(b) ? a : b;
}

/// Arithmetic narrows no float tensor, and takes all else to float32 at least.
Array as_operand(BinaryOp op, const Array& x, DType dtype) {
  const bool is_arithmetic = family_of(op) == BinaryFamily::arithmetic && is_float(dtype);
  if (is_arithmetic && x.dtype == float64 && !x.is_scalar) return x;
  const bool is_half = dtype == float16 || dtype == bfloat16;
  return astype(x, (is_arithmetic || x.is_scalar) && is_half ? float32 : dtype);
}

double power(double base, double exponent) { return std::pow(base, exponent); }

std::uint64_t power(std::uint64_t base, std::uint64_t exponent) {
  if (exponent == 0) return 1;
  return power(base * base, exponent / 2) * (exponent % 2 == 1 ? base : 1);
}

std::int64_t power(std::int64_t base, std::int64_t exponent) {
  if (exponent < 0) {
    if (base == -1) return exponent % 2 == 0 ? 1 : -1;
    return base == 1 ? 1 : 0;
  }
  return static_cast<std::int64_t>(
      power(static_cast<std::uint64_t>(base), static_cast<std::uint64_t>(exponent)));
}

/// On two floats, or on two integers, which wrap. A test gives 0 or 1.
template <class T>
T combine(BinaryOp op, T a, T b) {
  constexpr bool is_real = std::is_floating_point_v<T>;
  using Wrapping = std::conditional_t<is_real, T, std::uint64_t>;
  const auto x = static_cast<Wrapping>(a);
  const auto y = static_cast<Wrapping>(b);
  switch (op) {
    case BinaryOp::add: return static_cast<T>(x + y);
    case BinaryOp::subtract: return static_cast<T>(x - y);
    case BinaryOp::multiply: return static_cast<T>(x * y);
    case BinaryOp::divide: return a / b;
    case BinaryOp::pow: return power(a, b);
    case BinaryOp::maximum: return std::isnan(a) || a > b ? a : b;
    case BinaryOp::minimum: return std::isnan(a) || a < b ? a : b;
    case BinaryOp::equal: return a == b;
    case BinaryOp::not_equal: return a != b;
    case BinaryOp::less: return a < b;
    case BinaryOp::less_equal: return a <= b;
    case BinaryOp::greater: return a > b;
    case BinaryOp::greater_equal: return a >= b;
    case BinaryOp::logical_and: return a != 0 && b != 0;
    case BinaryOp::logical_or: return a != 0 || b != 0;
  }
  throw std::logic_error("the reference has no such operation");
}

/// Integers of any two types, by their true values.
Array compare_integers(BinaryOp op, const Array& a, const Array& b) {
  return generate(broadcast_shapes(a.shape, b.shape), bool_, [&](const Position& p) {
    return whole(combine<std::int64_t>(op, is_below(b.at(p), a.at(p)), is_below(a.at(p), b.at(p))));
  });
}

/// x times a factor that vanishes faster than x grows.
double gated(double x, double gate) { return gate == 0 ? 0 : x * gate; }

}  // namespace

DType result_type(const std::vector<const Array*>& operands) {
  std::array<DType, 3> by_standing{bool_, bool_, bool_};
  for (const Array* operand : operands) {
    const int standing = (operand->rank() == 0 ? 1 : 0) + (operand->is_scalar ? 1 : 0);
    const DType dtype = operand->is_scalar && is_float(operand->dtype) ? float32 : operand->dtype;
    by_standing.at(standing) = promote(by_standing.at(standing), dtype);
  }
  DType result = bool_;
  for (const DType dtype : by_standing) {
    if (kind_of(dtype) > kind_of(result)) result = dtype;
  }
  return result;
}

Array map(const Array& x, const std::function<double(double)>& function) {
  Array result = astype(x, float_type(x.dtype));
  for (Value& value : result.values) value = real(function(value.real));
  return result;
}

BinaryFamily family_of(BinaryOp op) {
  switch (op) {
    case BinaryOp::add:
    case BinaryOp::subtract:
    case BinaryOp::multiply:
    case BinaryOp::divide:
    case BinaryOp::pow: return BinaryFamily::arithmetic;
    case BinaryOp::maximum:
    case BinaryOp::minimum: return BinaryFamily::extreme;
    case BinaryOp::equal:
    case BinaryOp::not_equal:
    case BinaryOp::less:
    case BinaryOp::less_equal:
    case BinaryOp::greater:
    case BinaryOp::greater_equal: return BinaryFamily::comparison;
    case BinaryOp::logical_and:
    case BinaryOp::logical_or: return BinaryFamily::logical;
  }
  throw std::logic_error("the reference has no such operation");
}

bool gives_bool(BinaryOp op) {
  return family_of(op) == BinaryFamily::comparison || family_of(op) == BinaryFamily::logical;
}

Array binary(BinaryOp op, const Array& a, const Array& b) {
  if (family_of(op) == BinaryFamily::comparison && !is_float(a.dtype) && !is_float(b.dtype)) {
    return compare_integers(op, a, b);
  }
  DType dtype = result_type({&a, &b});
  if (op == BinaryOp::divide) dtype = float_type(dtype);
  if (family_of(op) == BinaryFamily::logical) dtype = bool_;
  const Array left = as_operand(op, a, dtype);
  const Array right = as_operand(op, b, dtype);
  const bool is_test = gives_bool(op);
  const Shape shape = broadcast_shapes(a.shape, b.shape);
  return generate(shape, is_test ? bool_ : dtype, [&](const Position& p) {
    const Value& x = left.at(p);
    const Value& y = right.at(p);
    if (dtype == uint64) return unsigned_whole(combine<std::uint64_t>(op, x.whole, y.whole));
    const Value value =
        is_float(dtype) ? real(combine(op, x.real, y.real)) : whole(combine(op, x.whole, y.whole));
    if (is_test) return whole(value.real != 0 ? 1 : 0);
    return is_float(dtype) ? value : convert(value, int64, dtype);
  });
}

Array negative(const Array& x) { return binary(BinaryOp::multiply, x, scalar(-1)); }
Array abs(const Array& x) { return where(binary(BinaryOp::less, x, scalar(0)), negative(x), x); }
Array relu(const Array& x) { return binary(BinaryOp::maximum, x, scalar(0)); }
Array logical_not(const Array& x) { return binary(BinaryOp::equal, x, scalar(0)); }

Array prelu(const Array& x, const Array& slope) {
  const Array slopes = per_channel(slope, x);
  return generate(x.shape, float_type(x.dtype), [&](const Position& p) {
    const double value = x.at(p).real;
    return real(value < 0 ? gated(value, slopes.at(p).real) : value);
  });
}

Array clip(const Array& x, const OptionalArray& min, const OptionalArray& max) {
  const Array raised = min ? binary(BinaryOp::maximum, x, *min) : x;
  return max ? binary(BinaryOp::minimum, raised, *max) : raised;
}

Array where(const Array& condition, const Array& x, const Array& y) {
  const DType dtype = result_type({&x, &y});
  const Shape shape = broadcast_shapes(condition.shape, broadcast_shapes(x.shape, y.shape));
  return generate(shape, dtype, [&](const Position& p) {
    const Array& chosen = condition.at(p).real != 0 ? x : y;
    return convert(chosen.at(p), chosen.dtype, dtype);
  });
}

Array arange(Scalar start, Scalar stop, Scalar step, DType dtype) {
  Array result{{}, dtype};
  const auto goes_on = [&](auto value, auto end) {
    return step.as<double>() > 0 ? value < end : value > end;
  };
  for (std::int64_t i = 0;; ++i) {
    if (is_float(dtype)) {
      const double travelled = static_cast<double>(i) * step.as<double>();
      if (!goes_on(start.as<double>() + travelled, stop.as<double>())) break;
      result.values.push_back(real(start.as<double>() + travelled, std::abs(travelled)));
    } else {
      const std::int64_t value = start.as<std::int64_t>() + i * step.as<std::int64_t>();
      if (!goes_on(value, stop.as<std::int64_t>())) break;
      result.values.push_back(whole(value));
    }
  }
  result.shape = result.size();
  return result;
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double silu(double x) { return gated(x, sigmoid(x)); }
double softplus(double x, double beta, double threshold) {
  return x * beta > threshold ? x : std::log1p(std::exp(x * beta)) / beta;
}
double mish(double x) { return gated(x, std::tanh(softplus(x))); }
double elu(double x, double alpha) { return x > 0 ? x : alpha * std::expm1(x); }
double selu(double x) { return 1.0507009873554804934 * elu(x, 1.6732632423543772848); }
double gelu(double x) { return gated(x, std::erfc(-x / std::numbers::sqrt2) / 2); }
double gelu_tanh(double x) {
  // (1 + tanh(u)) / 2 is sigmoid(2u).
  return gated(x, sigmoid(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

}  // namespace treadle::reference
