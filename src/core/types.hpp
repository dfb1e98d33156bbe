// Facts about element types, and how they combine.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "treadle/dtype.hpp"

namespace treadle::detail {

enum class TypeKind : std::uint8_t { boolean, integer, real };

constexpr TypeKind kind_of(DType dtype) {
  if (dtype == bool_) return TypeKind::boolean;
  return dtype == int32 || dtype == int64 || dtype == uint8 ? TypeKind::integer : TypeKind::real;
}

constexpr bool is_float(DType dtype) { return kind_of(dtype) == TypeKind::real; }

/// The type in which values of `dtype` are held and computed. The narrow types only store.
constexpr DType compute_type(DType dtype) {
  if (dtype == float16 || dtype == bfloat16) return float32;
  return dtype == uint8 ? int32 : dtype;
}

/// The result type of a function that is real-valued whatever its argument.
constexpr DType float_type(DType dtype) { return is_float(dtype) ? dtype : float32; }

/// PyTorch's rule for two tensors of equal standing.
constexpr DType promote(DType a, DType b) {
  if (a == b) return a;
  if (kind_of(a) != kind_of(b)) return kind_of(a) > kind_of(b) ? a : b;
  if (itemsize(a) == itemsize(b)) return float32;  // float16 with bfloat16
  return itemsize(a) > itemsize(b) ? a : b;
}

constexpr std::int64_t item_bytes(DType dtype) {
  return static_cast<std::int64_t>(itemsize(dtype));
}

/// Whether `from` has values that would be rounded twice on their way through float32 to `to`.
/// They go by `odd_float`. An integer that float32 cannot hold is infinite in float16 anyway.
constexpr bool needs_odd_rounding(DType from, DType to) {
  if (from == float64) return to == float16 || to == bfloat16;
  return (from == int32 || from == int64) && to == bfloat16;
}

/// Rounds to odd: an inexact result has its last bit set, so it is never a tie for a narrower type,
/// and rounding it again gives what rounding `value` would.
inline float odd_float(double value) {
  const auto nearest = static_cast<float>(value);
  const auto bits = std::bit_cast<std::uint32_t>(nearest);
  const std::uint32_t towards_zero = bits - (std::abs(double{nearest}) > std::abs(value) ? 1U : 0U);
  return std::bit_cast<float>(towards_zero | (double{nearest} != value ? 1U : 0U));
}

inline float odd_float(std::int64_t value) {
  // A double holds 53 bits, so past those the low ones are first rounded to odd themselves.
  constexpr std::int64_t exact = std::int64_t{1} << 53;
  constexpr std::int64_t low = 0x7ff;
  const bool is_exact = value >= -exact && value <= exact;
  return odd_float(static_cast<double>(is_exact ? value : (value | ((value & low) + low)) & ~low));
}

// Both round to nearest even, overflow to infinity and keep NaN.
std::uint16_t float16_bits(float value);
std::uint16_t bfloat16_bits(float value);
float from_float16_bits(std::uint16_t bits);
float from_bfloat16_bits(std::uint16_t bits);

}  // namespace treadle::detail
