#include "core/types.hpp"

#include <bit>
#include <cmath>
#include <ostream>

#include "core/fail.hpp"

namespace treadle {

std::string to_string(DType dtype) {
  if (!detail::TypeTable::has(dtype)) {
    detail::fail<ArgumentError>("no type has the number {}", static_cast<int>(dtype));
  }
  return std::string(detail::info_of(dtype).name);
}

std::ostream& operator<<(std::ostream& stream, DType dtype) { return stream << to_string(dtype); }

namespace detail {

void fail_to_promote(std::string_view op, DType a, DType b) {
  fail<DTypeError>("{}: no integer type holds both {} and {}; convert one of them with astype", op,
                   a, b);
}

std::uint16_t float16_bits(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t sign = (bits >> 16) & 0x8000U;
  const std::uint32_t magnitude = bits & 0x7fffffffU;
  std::uint32_t half = 0;
  if (magnitude > 0x7f800000U) {
    half = 0x7e00U;
  } else if (magnitude >= 0x47800000U) {
    half = 0x7c00U;
  } else if (magnitude < 0x38800000U) {
    // Next to 0.5, a float's last bit is worth one float16 subnormal, so the sum does the rounding.
    half = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - 0x3f000000U;
  } else {
    half = (magnitude - 0x38000000U + 0xfffU + ((magnitude >> 13) & 1U)) >> 13;
  }
  return static_cast<std::uint16_t>(sign | half);
}

std::uint16_t bfloat16_bits(float value) {
  if (std::isnan(value)) return 0x7fc0U;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return static_cast<std::uint16_t>((bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16);
}

float from_float16_bits(std::uint16_t bits) {
  const std::uint32_t magnitude = bits & 0x7fffU;
  float value = static_cast<float>(magnitude) * 0x1p-24F;
  if (magnitude >= 0x400U) {
    const std::uint32_t exponent_bias = magnitude >= 0x7c00U ? 0x70000000U : 0x38000000U;
    value = std::bit_cast<float>((magnitude << 13) + exponent_bias);
  }
  return (bits & 0x8000U) != 0 ? -value : value;
}

float from_bfloat16_bits(std::uint16_t bits) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16);
}

}  // namespace detail
}  // namespace treadle
