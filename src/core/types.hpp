// How element types combine and convert. Their table is in treadle/dtype.hpp.
#pragma once

#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/unhandled.hpp"
#include "treadle/dtype.hpp"

namespace treadle::detail {

/// The type in which values of `dtype` are held and computed, to switch over.
constexpr ComputeType computed_as(DType dtype) { return info_of(dtype).compute; }
constexpr DType compute_type(DType dtype) { return static_cast<DType>(computed_as(dtype)); }

/// The compute type whose kernels serve `dtype` where the sign changes no bit, as in a sum, a
/// product, a test for equality or a bit operation: int32 for uint32, and int64 for uint64.
constexpr DType signless_type(DType dtype) {
  if (dtype == uint32) return int32;
  return dtype == uint64 ? int64 : compute_type(dtype);
}

/// The result type of a sum or a product of many values. uint8 counts as signed, as in PyTorch.
constexpr DType sum_type(DType dtype) {
  if (is_float(dtype)) return dtype;
  return is_unsigned(dtype) && dtype != uint8 ? uint64 : int64;
}

/// The result type of a function that is real-valued whatever its argument.
constexpr DType float_type(DType dtype) { return is_float(dtype) ? dtype : float32; }

constexpr std::int64_t item_bytes(DType dtype) { return info_of(dtype).bytes; }

constexpr int promotion_rank(TypeKind kind) {
  switch (kind) {
    case TypeKind::boolean: return 0;
    case TypeKind::integer: return 1;
    case TypeKind::real: return 2;
  }
  unhandled();
}

/// Floats are above integers, and those above booleans.
constexpr bool has_higher_kind(DType a, DType b) {
  return promotion_rank(kind_of(a)) > promotion_rank(kind_of(b));
}

/// Whether every value of `other` is one of `dtype`.
constexpr bool holds_all_of(DType dtype, DType other) {
  const TypeInfo& wide = info_of(dtype);
  const TypeInfo& narrow = info_of(other);
  const bool has_range = is_float(other) ? wide.max_exponent >= narrow.max_exponent
                                         : wide.is_signed || !narrow.is_signed;
  return has_range && wide.digits >= narrow.digits;
}

/// PyTorch's rule: the type of the higher kind, or else the smallest of their kind that holds both.
/// No type holds both uint64 and a signed integer.
constexpr std::optional<DType> promotion_rule(DType a, DType b) {
  if (kind_of(a) != kind_of(b)) return has_higher_kind(a, b) ? a : b;
  for (std::int64_t bytes = 1; bytes <= 8; bytes *= 2) {
    for (const DType dtype : all_dtypes) {
      if (item_bytes(dtype) != bytes || kind_of(dtype) != kind_of(a)) continue;
      if (holds_all_of(dtype, a) && holds_all_of(dtype, b)) return dtype;
    }
  }
  return std::nullopt;
}

inline constexpr auto promotion_matrix = [] {
  std::array<std::array<std::optional<DType>, TypeTable::size>, TypeTable::size> matrix{};
  for (std::size_t a = 0; a < TypeTable::size; ++a) {
    for (std::size_t b = 0; b < TypeTable::size; ++b) {
      matrix[a][b] = promotion_rule(all_dtypes[a], all_dtypes[b]);
    }
  }
  return matrix;
}();

/// The result type of two tensors of equal standing, if they have one.
constexpr std::optional<DType> common_type(DType a, DType b) {
  return promotion_matrix[static_cast<std::size_t>(a)][static_cast<std::size_t>(b)];
}

[[noreturn]] void fail_to_promote(std::string_view op, DType a, DType b);

/// `common_type`, or else a DTypeError that names `op`.
constexpr DType promote(DType a, DType b, std::string_view op = "result_type") {
  const std::optional<DType> common = common_type(a, b);
  if (!common) fail_to_promote(op, a, b);
  return *common;
}

/// 2 to the power of `exponent`, which is from -1022 to 1023.
constexpr double power_of_two(int exponent) {
  return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52U);
}

/// Whether `from` has values that would be rounded twice on their way through float32 to `to`.
/// They go by `odd_float`. An integer that float32 cannot hold is infinite in float16 anyway.
constexpr bool needs_odd_rounding(DType from, DType to) {
  constexpr int exact_digits = info_of(float32).digits;
  if (to == float32 || compute_type(to) != float32) return false;
  return info_of(from).digits > exact_digits &&
         (is_float(from) || info_of(to).max_exponent >= exact_digits);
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

inline float odd_float(std::uint64_t value) {
  if (value <= INT64_MAX) return odd_float(static_cast<std::int64_t>(value));
  return 2 * odd_float(static_cast<std::int64_t>((value >> 1U) | (value & 1U)));
}

// Both round to nearest even, overflow to infinity and keep NaN.
std::uint16_t float16_bits(float value);
std::uint16_t bfloat16_bits(float value);
float from_float16_bits(std::uint16_t bits);
float from_bfloat16_bits(std::uint16_t bits);

}  // namespace treadle::detail
