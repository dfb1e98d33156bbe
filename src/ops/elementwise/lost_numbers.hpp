#pragma once

#include <cmath>

#include "core/types.hpp"

namespace treadle::detail {

/// Whether `dtype` would turn a number into zero or infinity that is neither.
inline bool is_lost_in(Scalar value, DType dtype) {
  const double size = std::abs(value.as<double>());
  if (dtype == float64 || size == 0 || std::isinf(size)) return false;
  // Half of the least value, and halfway from the greatest to the next power of two.
  const TypeInfo& info = info_of(dtype);
  return size <= power_of_two(1 - info.max_exponent - info.digits) ||
         size >= (2 - power_of_two(-info.digits)) * power_of_two(info.max_exponent);
}

}  // namespace treadle::detail
