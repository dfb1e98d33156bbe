#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

#include "treadle/detail/export.hpp"

namespace treadle {

enum class DType : std::uint8_t { float32, float64, float16, bfloat16, int32, int64, uint8, bool_ };

inline constexpr DType float32 = DType::float32;
inline constexpr DType float64 = DType::float64;
inline constexpr DType float16 = DType::float16;
inline constexpr DType bfloat16 = DType::bfloat16;
inline constexpr DType int32 = DType::int32;
inline constexpr DType int64 = DType::int64;
inline constexpr DType uint8 = DType::uint8;
inline constexpr DType bool_ = DType::bool_;

/// Bytes per element.
constexpr std::size_t itemsize(DType dtype) {
  if (dtype == float64 || dtype == int64) return 8;
  if (dtype == float32 || dtype == int32) return 4;
  return dtype == float16 || dtype == bfloat16 ? 2 : 1;
}

/// "float32", "int64", "bool" and so on.
TREADLE_API std::string to_string(DType dtype);
TREADLE_API std::ostream& operator<<(std::ostream& stream, DType dtype);

namespace detail {

template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, bool> ||
    std::same_as<T, std::uint8_t> ||(std::signed_integral<T> && sizeof(T) >= 4);

template <Element T>
constexpr DType dtype_of() {
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? float32 : float64;
  if (std::is_signed_v<T>) return sizeof(T) == 4 ? int32 : int64;
  return std::is_same_v<T, bool> ? bool_ : uint8;
}

}  // namespace detail

/// A plain number. It keeps its kind (boolean, integer or real) but has no width of its own.
class Scalar {
 public:
  Scalar() = default;
  template <class T>
  requires std::is_arithmetic_v<T> Scalar(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      real_ = static_cast<double>(value);
      dtype_ = float64;
    } else {
      integer_ = static_cast<std::int64_t>(value);
      dtype_ = std::is_same_v<T, bool> ? bool_ : int64;
    }
  }

  /// `bool_`, `int64` or `float64`.
  DType dtype() const { return dtype_; }

  template <class T>
  T as() const {
    return dtype_ == float64 ? static_cast<T>(real_) : static_cast<T>(integer_);
  }

 private:
  union {
    std::int64_t integer_ = 0;
    double real_;
  };
  DType dtype_ = int64;
};

}  // namespace treadle
