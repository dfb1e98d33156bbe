// The steps of attention for a few queries. Keys and values are read once, where they lie, and
// widened in registers. All else is float32, and distances are in elements.
#pragma once

#include <cstdint>
#include <optional>

#include "treadle/dtype.hpp"

namespace treadle::detail::cpu {

/// Some keys or values, and a row of each other kind for each query.
struct KeySpan {
  std::int64_t queries = 0;
  std::int64_t keys = 0;
  /// A row for each key, of whole vectors.
  const void* stored = nullptr;
  std::int64_t length = 0;
  std::int64_t stored_step = 0;
  /// Gapless rows of that length: the queries, or the sums of the values.
  float* vectors = nullptr;
  /// An element for each key, with room for whole vectors.
  float* scores = nullptr;
  std::int64_t scores_step = 0;
};

/// One query's scores for a span of keys.
struct ScoreRow {
  float* scores = nullptr;
  std::int64_t keys = 0;
  /// Those after this many weigh nothing.
  std::int64_t visible = 0;
  /// Optional. Unless zero hides, it is added.
  const float* mask = nullptr;
  bool zero_hides = false;
};

/// The largest score of some keys, and the sum of their weights, which are relative to it.
struct SoftmaxPart {
  float peak;
  float total;
};

struct FewQueryKernels {
  std::int64_t lanes;
  void (*score)(const KeySpan& keys);
  /// Turns the scores into weights.
  SoftmaxPart (*weigh)(const ScoreRow& row);
  /// Adds the weighted values to the sums.
  void (*add_values)(const KeySpan& values);
};

/// Nothing for float64, or on a CPU without vectors.
std::optional<FewQueryKernels> few_query_kernels(DType stored);

}  // namespace treadle::detail::cpu
