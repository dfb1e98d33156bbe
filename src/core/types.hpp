// Facts about element types, and how they combine.
#pragma once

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

// Both round to nearest even, overflow to infinity and keep NaN.
std::uint16_t float16_bits(float value);
std::uint16_t bfloat16_bits(float value);
float from_float16_bits(std::uint16_t bits);
float from_bfloat16_bits(std::uint16_t bits);

}  // namespace treadle::detail
