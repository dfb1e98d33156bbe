// What the Array API standard lets a program ask about element types.
#pragma once

#include <cstdint>
#include <string_view>

#include "treadle/dtype.hpp"

namespace treadle {

struct FloatInfo {
  int bits;
  /// The distance from 1 to the next larger value.
  double eps;
  /// The largest finite value, and its negative.
  double max;
  double min;
  double smallest_normal;
  DType dtype;
};

struct IntegerInfo {
  int bits;
  std::uint64_t max;
  std::int64_t min;
  DType dtype;
};

/// The limits of a float type.
TREADLE_API FloatInfo finfo(DType dtype);
/// The limits of an integer type.
TREADLE_API IntegerInfo iinfo(DType dtype);

/// Whether `to` holds every value of `from` exactly.
TREADLE_API bool can_cast(DType from, DType to);
/// The type to which tensors of these two types promote, if both have axes.
TREADLE_API DType result_type(DType a, DType b);
/// `kind` is "bool", "signed integer", "unsigned integer", "integral", "real floating",
/// "complex floating" or "numeric".
TREADLE_API bool isdtype(DType dtype, std::string_view kind);

}  // namespace treadle
