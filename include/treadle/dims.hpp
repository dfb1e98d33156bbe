#pragma once

#include <cstdint>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "treadle/detail/export.hpp"
#include "treadle/detail/fixed_vector.hpp"

namespace treadle {

inline constexpr int max_rank = 16;

/// One integer per axis. Written as `{2, 3}`, as a vector, or as a lone integer.
class Dims : public detail::FixedVector<std::int64_t, max_rank> {
 public:
  Dims() {}  // NOLINT(modernize-use-equals-default): a defaulted one would zero all the items
  Dims(std::int64_t only) { push_back(only); }
  Dims(std::initializer_list<std::int64_t> values) { append(values); }
  Dims(const std::vector<std::int64_t>& values) { append(values); }

  friend bool operator==(const Dims& a, const Dims& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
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

  /// Empty when all axes are meant.
  const std::optional<Dims>& listed() const { return listed_; }

 private:
  std::optional<Dims> listed_;
};

/// As Python writes a tuple: "(2, 3)", "(5,)", "()".
TREADLE_API std::string to_string(const Dims& dims);
TREADLE_API std::ostream& operator<<(std::ostream& stream, const Dims& dims);

}  // namespace treadle
