#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "treadle/detail/export.hpp"
#include "treadle/detail/fixed_vector.hpp"

namespace treadle {

inline constexpr int max_rank = 16;

class Dims;

namespace detail {
[[noreturn]] TREADLE_API void throw_bad_position(const Dims& dims, std::int64_t position);
[[noreturn]] TREADLE_API void throw_bad_position(const Dims& dims, std::uint64_t position);
}  // namespace detail

/// One integer per axis. Written as `{2, 3}`, as a vector, or as a lone integer. A negative
/// position counts from the end, and one that is out of range is a ShapeError.
class Dims : public detail::FixedVector<std::int64_t, max_rank> {
 public:
  Dims() {}  // NOLINT(modernize-use-equals-default): a defaulted one would zero all the items
  Dims(std::int64_t only) { push_back(only); }
  Dims(std::initializer_list<std::int64_t> values) { append(values); }
  Dims(const std::vector<std::int64_t>& values) { append(values); }
  /// A flag was meant for another option.
  Dims(std::same_as<bool> auto flag) = delete;

  std::int64_t& operator[](std::convertible_to<std::size_t> auto position) {
    return data()[checked(position, size())];
  }
  const std::int64_t& operator[](std::convertible_to<std::size_t> auto position) const {
    return data()[checked(position, size())];
  }
  std::int64_t& back() { return (*this)[-1]; }
  const std::int64_t& back() const { return (*this)[-1]; }

  /// Before `position`, which may be `size()`.
  void insert(std::convertible_to<std::size_t> auto position, std::int64_t value) {
    FixedVector::insert(checked(position, size() + 1), value);
  }
  void erase(std::convertible_to<std::size_t> auto position) {
    FixedVector::erase(checked(position, size()));
  }
  void pop_back() { erase(-1); }

  friend bool operator==(const Dims& a, const Dims& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  // An unsigned position never counts from the end: `size() - 3` of two axes is a mistake.
  template <class Position>
  std::size_t checked(Position position, std::size_t limit) const {
    using Wide = std::conditional_t<std::is_unsigned_v<Position>, std::uint64_t, std::int64_t>;
    const auto given = static_cast<Wide>(position);
    auto from_front = static_cast<std::uint64_t>(given);
    if (from_front >= limit) [[unlikely]] {
      if constexpr (std::is_signed_v<Wide>) from_front += size();
      if (from_front >= size()) detail::throw_bad_position(*this, given);
    }
    return static_cast<std::size_t>(from_front);
  }
};

using Shape = Dims;
using Strides = Dims;

/// One axis, several, or by default all of them. Negative axes count from the end.
class Axes {
 public:
  Axes() = default;
  Axes(std::nullopt_t /*all*/) {}
  Axes(std::int64_t axis) : listed_(Dims(axis)) {}
  Axes(std::initializer_list<std::int64_t> axes) : listed_(Dims(axes)) {}
  Axes(const Dims& axes) : listed_(axes) {}
  // A flag or a real number was meant for another option.
  Axes(std::same_as<bool> auto flag) = delete;
  Axes(std::floating_point auto real) = delete;

  /// Empty when all axes are meant.
  const std::optional<Dims>& listed() const { return listed_; }

 private:
  std::optional<Dims> listed_;
};

namespace detail {
/// One axis in place of an operation's options, as in `sum(x, 1)`. A list in braces never fits.
template <class T>
concept LoneAxis = std::integral<T> && !std::same_as<T, bool>;
}  // namespace detail

/// As Python writes a tuple: "(2, 3)", "(5,)", "()".
TREADLE_API std::string to_string(const Dims& dims);
TREADLE_API std::ostream& operator<<(std::ostream& stream, const Dims& dims);

}  // namespace treadle
