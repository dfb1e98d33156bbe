#pragma once

#include <limits>
#include <string>

#include "reference/array.hpp"

namespace treadle::cases {

/// The error allowed before the result is rounded to its type, in epsilons of the type that it is
/// computed in: 2^-52 for float64, else 2^-23. The default allows none. Integers, NaN and infinity
/// must always match.
struct Tolerance {
  /// Times each element's size, or its `scale` if that is larger.
  double relative = 0;
  double absolute = 0;
  /// A further bound, on the error's norm over the expected norm. It is not in epsilons.
  double by_norm = std::numeric_limits<double>::infinity();
};

/// What is wrong with `actual`, or nothing.
std::string compare(const reference::Array& actual, const reference::Array& expected,
                    const Tolerance& tolerance);

/// The error's norm over the expected norm, leaving out NaN and infinity.
double error_by_norm(const reference::Array& actual, const reference::Array& expected);

}  // namespace treadle::cases
