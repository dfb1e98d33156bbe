// Python's `//` and `%` of one pair of numbers, as `Op::floor_divide` and `Op::remainder` have
// them.
#pragma once

#include <cmath>
#include <concepts>
#include <type_traits>

namespace treadle::detail::cpu {

/// Whether truncating the quotient left `rest` on the far side of 0 from the divisor.
template <class T>
bool opposes_divisor(T rest, T divisor) {
  return rest != 0 && (rest > 0) != (divisor > 0);
}

template <std::integral T>
T quotient_rounded_down(T a, T b) {
  if (b == 0) return 0;
  // The processor traps on the lowest integer over -1.
  if constexpr (std::is_signed_v<T>) {
    if (b == -1) return static_cast<T>(-static_cast<std::make_unsigned_t<T>>(a));
  }
  return a / b - (opposes_divisor<T>(a % b, b) ? 1 : 0);
}

template <std::integral T>
T floored_remainder(T a, T b) {
  using Bits = std::make_unsigned_t<T>;
  const Bits taken = static_cast<Bits>(quotient_rounded_down(a, b)) * static_cast<Bits>(b);
  return b == 0 ? 0 : static_cast<T>(static_cast<Bits>(a) - taken);
}

template <std::floating_point T>
T quotient_rounded_down(T a, T b) {
  const T rest = std::fmod(a, b);
  if (std::isnan(rest) || std::isinf(b)) return std::floor(a / b);
  // `a / b` may round up to a whole number that the true quotient does not reach.
  const T whole = std::rint((a - rest) / b);
  return std::copysign(opposes_divisor(rest, b) ? whole - 1 : whole, a / b);
}

template <std::floating_point T>
T floored_remainder(T a, T b) {
  const T rest = std::fmod(a, b);
  return std::copysign(opposes_divisor(rest, b) ? rest + b : rest, b);
}

}  // namespace treadle::detail::cpu
