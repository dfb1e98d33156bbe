#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <type_traits>

#include "treadle/detail/enum_table.hpp"
#include "treadle/detail/export.hpp"

namespace treadle {

enum class DType : std::uint8_t {
  float32,
  float64,
  float16,
  bfloat16,
  int32,
  int64,
  uint8,
  bool_,
  int8,
  int16,
  uint16,
  uint32,
  uint64,
};

inline constexpr DType float32 = DType::float32;
inline constexpr DType float64 = DType::float64;
inline constexpr DType float16 = DType::float16;
inline constexpr DType bfloat16 = DType::bfloat16;
inline constexpr DType int8 = DType::int8;
inline constexpr DType int16 = DType::int16;
inline constexpr DType int32 = DType::int32;
inline constexpr DType int64 = DType::int64;
inline constexpr DType uint8 = DType::uint8;
inline constexpr DType uint16 = DType::uint16;
inline constexpr DType uint32 = DType::uint32;
inline constexpr DType uint64 = DType::uint64;
inline constexpr DType bool_ = DType::bool_;

namespace detail {

enum class TypeKind : std::uint8_t { boolean, integer, real };

/// The types in which values are held and computed; the others only store. Kernels are chosen by a
/// switch over these, so a new type that computes as one of them needs no arithmetic of its own.
enum class ComputeType : std::uint8_t {
  float32 = static_cast<std::uint8_t>(DType::float32),
  float64 = static_cast<std::uint8_t>(DType::float64),
  int32 = static_cast<std::uint8_t>(DType::int32),
  int64 = static_cast<std::uint8_t>(DType::int64),
  uint32 = static_cast<std::uint8_t>(DType::uint32),
  uint64 = static_cast<std::uint8_t>(DType::uint64),
  bool_ = static_cast<std::uint8_t>(DType::bool_),
};

/// DLPack's DLDataTypeCode.
enum class DlpackCode : std::uint8_t { int_ = 0, uint = 1, float_ = 2, bfloat = 4, bool_ = 6 };

struct TypeInfo {
  std::string_view name;
  TypeKind kind;
  std::uint8_t bytes;
  bool is_signed;
  /// An integer's bits less its sign, or a float's significant bits.
  int digits;
  /// The exponent of the largest finite float; 0 for the other kinds.
  int max_exponent;
  ComputeType compute;
  /// NumPy's kind and size; empty if NumPy has no such type.
  std::string_view npy_name;
  std::string_view safetensors_name;
  DlpackCode dlpack_code;
  /// What the kernel dialect calls one stored element, and four. Each driver defines these words.
  std::string_view element_word;
  std::string_view vector_word;

  // The range of an integer type.
  constexpr std::uint64_t highest() const { return UINT64_MAX >> (64 - digits); }
  constexpr std::int64_t lowest() const {
    return is_signed ? -static_cast<std::int64_t>(highest()) - 1 : 0;
  }
  constexpr bool holds(std::int64_t value) const {
    return value < 0 ? value >= lowest() : holds(static_cast<std::uint64_t>(value));
  }
  constexpr bool holds(std::uint64_t value) const { return value <= highest(); }
};

constexpr TypeInfo type_row(DType dtype) {
  using enum TypeKind;
  using As = ComputeType;
  using Code = DlpackCode;
  // clang-format off
  switch (dtype) {
    case float32:  return {"float32",  real,    4, true,  24, 127,  As::float32,
                           "f4", "F32",  Code::float_, "float",  "float4"};
    case float64:  return {"float64",  real,    8, true,  53, 1023, As::float64,
                           "f8", "F64",  Code::float_, "double", "double4"};
    case float16:  return {"float16",  real,    2, true,  11, 15,   As::float32,
                           "f2", "F16",  Code::float_, "u16",    "uint2"};
    case bfloat16: return {"bfloat16", real,    2, true,  8,  127,  As::float32,
                           "",   "BF16", Code::bfloat, "u16",    "uint2"};
    case int32:    return {"int32",    integer, 4, true,  31, 0,    As::int32,
                           "i4", "I32",  Code::int_,   "int",    "int4"};
    case int64:    return {"int64",    integer, 8, true,  63, 0,    As::int64,
                           "i8", "I64",  Code::int_,   "i64",    "i64x4"};
    case uint8:    return {"uint8",    integer, 1, false, 8,  0,    As::int32,
                           "u1", "U8",   Code::uint,   "u8",     "uint"};
    case bool_:    return {"bool",     boolean, 1, false, 1,  0,    As::bool_,
                           "b1", "BOOL", Code::bool_,  "u8",     "uint"};
    case int8:     return {"int8",     integer, 1, true,  7,  0,    As::int32,
                           "i1", "I8",   Code::int_,   "u8",     "uint"};
    case int16:    return {"int16",    integer, 2, true,  15, 0,    As::int32,
                           "i2", "I16",  Code::int_,   "u16",    "uint2"};
    case uint16:   return {"uint16",   integer, 2, false, 16, 0,    As::int32,
                           "u2", "U16",  Code::uint,   "u16",    "uint2"};
    case uint32:   return {"uint32",   integer, 4, false, 32, 0,    As::uint32,
                           "u4", "U32",  Code::uint,   "uint",   "uint4"};
    case uint64:   return {"uint64",   integer, 8, false, 64, 0,    As::uint64,
                           "u8", "U64",  Code::uint,   "u64",    "u64x4"};
  }
  // clang-format on
  return {};
}

using TypeTable = EnumTable<DType, type_row>;
inline constexpr auto all_dtypes = TypeTable::values;
constexpr const TypeInfo& info_of(DType dtype) { return TypeTable::row(dtype); }

constexpr TypeKind kind_of(DType dtype) { return info_of(dtype).kind; }
constexpr bool is_float(DType dtype) { return kind_of(dtype) == TypeKind::real; }
constexpr bool is_integer(DType dtype) { return kind_of(dtype) == TypeKind::integer; }
constexpr bool is_unsigned(DType dtype) { return is_integer(dtype) && !info_of(dtype).is_signed; }

template <class T, class... Types>
concept OneOf = (std::same_as<T, Types> || ...);

/// Text is not a list of numbers, so the character types are left out.
template <class T>
concept Element = OneOf<T, float, double, bool, signed char, short, int, long, long long,
                        unsigned char, unsigned short, unsigned, unsigned long, unsigned long long>;

template <Element T>
constexpr DType dtype_of() {
  constexpr DType found = [] {
    const TypeKind whole = std::is_same_v<T, bool> ? TypeKind::boolean : TypeKind::integer;
    const TypeKind kind = std::is_floating_point_v<T> ? TypeKind::real : whole;
    // An element with no type runs off the end, which does not compile.
    for (std::size_t i = 0;; ++i) {
      const TypeInfo& info = info_of(all_dtypes.at(i));
      if (info.kind == kind && info.bytes == sizeof(T) && info.is_signed == std::is_signed_v<T>) {
        return all_dtypes[i];
      }
    }
  }();
  return found;
}

}  // namespace detail

/// Bytes per element.
constexpr std::size_t itemsize(DType dtype) { return detail::info_of(dtype).bytes; }

/// "float32", "int64", "bool" and so on.
TREADLE_API std::string to_string(DType dtype);
TREADLE_API std::ostream& operator<<(std::ostream& stream, DType dtype);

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
      if (std::is_unsigned_v<T> && integer_ < 0) dtype_ = uint64;
    }
  }

  /// `bool_`, `int64` or `float64`, or `uint64` for an integer that int64 cannot hold.
  DType dtype() const { return dtype_; }

  template <class T>
  T as() const {
    if (dtype_ == uint64) return static_cast<T>(static_cast<std::uint64_t>(integer_));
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
