// Sorting, searching, sets and running totals. See docs/guide/indexing.md.
//
// In every order here the two zeros are equal, NaN is larger than everything, and equal values keep
// their places. Positions are int64.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "treadle/detail/name_the_rest.hpp"
#include "treadle/indexing.hpp"
#include "treadle/tensor.hpp"

namespace treadle {

struct SortOptions {
  std::int64_t axis = -1;
  detail::NameTheRest name_the_rest{};
  bool descending = false;
  Tensor out{};
};

TREADLE_API Tensor sort(const Tensor& x, const SortOptions& options = {});
/// The positions along the axis that put `x` in order.
TREADLE_API Tensor argsort(const Tensor& x, const SortOptions& options = {});

struct TopKOptions {
  std::int64_t axis = -1;
  detail::NameTheRest name_the_rest{};
  bool largest = true;
};

struct TopKResult {
  Tensor values;
  Tensor indices;
};

/// The `k` largest or smallest values along the axis, the most extreme first, and their positions.
TREADLE_API TopKResult topk(const Tensor& x, std::int64_t k, const TopKOptions& options = {});

struct SearchSortedOptions {
  /// "left" gives the place before any equal values, and "right" the place after them.
  std::string side = "left";
  /// The positions that put the first tensor in order, if it is not.
  Tensor sorter{};
  Tensor out{};
};

/// Where each of `values` would go in `sorted`, which has one axis in ascending order.
TREADLE_API Tensor searchsorted(const Tensor& sorted, const Operand& values,
                                const SearchSortedOptions& options = {});

struct IsInOptions {
  bool invert = false;
  Tensor out{};
};

/// Whether each of `elements` equals any of `members`. NaN equals nothing.
TREADLE_API Tensor isin(const Operand& elements, const Operand& members,
                        const IsInOptions& options = {});

struct UniqueAllResult {
  Tensor values;
  /// Where each value first occurs in the flat input.
  Tensor indices;
  /// For each element of the input, and in its shape, the position of its value in `values`.
  Tensor inverse_indices;
  Tensor counts;
};

struct UniqueCountsResult {
  Tensor values;
  Tensor counts;
};

struct UniqueInverseResult {
  Tensor values;
  Tensor inverse_indices;
};

// The distinct values of `x` in ascending order, where each NaN is distinct. Without `size`, these
// wait for the device to count them.
TREADLE_API Tensor unique_values(const Tensor& x, const SizeOptions& options = {});
TREADLE_API UniqueCountsResult unique_counts(const Tensor& x, const SizeOptions& options = {});
TREADLE_API UniqueInverseResult unique_inverse(const Tensor& x, const SizeOptions& options = {});
TREADLE_API UniqueAllResult unique_all(const Tensor& x, const SizeOptions& options = {});

struct CumulativeOptions {
  /// It may be left out if the tensor has one axis.
  std::optional<std::int64_t> axis{};
  detail::NameTheRest name_the_rest{};
  /// The input is converted to it first. By default, integers widen to 64 bits.
  std::optional<DType> dtype{};
  /// Whether the result starts with 0 or 1, and so is one longer.
  bool include_initial = false;
  Tensor out{};
};

TREADLE_API Tensor cumulative_sum(const Tensor& x, const CumulativeOptions& options = {});
TREADLE_API Tensor cumulative_prod(const Tensor& x, const CumulativeOptions& options = {});

}  // namespace treadle
