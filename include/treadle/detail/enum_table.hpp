// Tables with one row for each value of an enum.
#pragma once

#include <array>
#include <cstddef>

namespace treadle::detail {

/// The rows that `row_of` gives, for lookup at the cost of an index. `row_of` is a switch, so that
/// a value without a row does not compile. Past the last value it gives a row with no `name`.
template <class Enum, auto row_of>
class EnumTable {
 public:
  static constexpr std::size_t size = [] {
    std::size_t count = 0;
    while (!row_of(static_cast<Enum>(count)).name.empty()) ++count;
    return count;
  }();

  static constexpr std::array<Enum, size> values = [] {
    std::array<Enum, size> all{};
    for (std::size_t i = 0; i < size; ++i) all[i] = static_cast<Enum>(i);
    return all;
  }();

  /// For a value that was cast from a caller's number.
  static constexpr bool has(Enum value) { return static_cast<std::size_t>(value) < size; }
  static constexpr const auto& row(Enum value) { return rows[static_cast<std::size_t>(value)]; }

 private:
  static constexpr auto rows = [] {
    std::array<decltype(row_of(Enum{})), size> all{};
    for (std::size_t i = 0; i < size; ++i) all[i] = row_of(values[i]);
    return all;
  }();
};

}  // namespace treadle::detail
