// The steps of attention that lie between its two matrix products.
#pragma once

#include <cstddef>
#include <cstdint>

#include "treadle/dtype.hpp"

namespace treadle::detail::cpu {

enum AttentionSlot : std::uint8_t { query_slot, key_slot, value_slot, mask_slot };

/// A few queries on their way through the keys. Each array is made of rows `width` long, with an
/// element for each query, so vectors run across the queries and no lane affects another.
struct QueryPanel {
  std::int64_t count = 0;
  /// Whole vectors. The elements past `count` are computed too, and mean nothing.
  std::int64_t width = 0;
  /// The rows of `queries` and of `sums`.
  std::int64_t depth = 0;
  std::int64_t columns = 0;

  void* queries = nullptr;
  /// The weighted sums of the values.
  void* sums = nullptr;
  /// One row each: the largest score so far, and the sum of the weights, which are relative to it.
  void* peaks = nullptr;
  void* totals = nullptr;
};

/// A panel's scores, with a row for each of some keys.
struct ScoreBlock {
  void* scores = nullptr;
  std::int64_t keys = 0;
  /// Query i sees the rows before i + diagonal.
  std::int64_t diagonal = 0;
  /// Whether the panel has no sums yet.
  bool is_first = false;

  /// Optional, in the compute type: packed rows with an entry for each query, or one for them all.
  const void* mask = nullptr;
  bool mask_is_shared = false;
  /// If not, it is added.
  bool zero_hides = false;

  // For float32 only.
  /// What the scores still lack.
  float scale = 1;
  /// Whether each weight becomes a word of two bfloat16 values that add up to it, within 2^-17.
  bool splits_weights = false;
};

struct AttentionKernels {
  /// Also clears the rest of each row.
  void (*scale_queries)(const QueryPanel& panel, double scale);
  /// Clears what is known of the scores.
  void (*start)(const QueryPanel& panel);
  /// Turns scores into weights, and makes the earlier sums relative to the same peak.
  void (*weigh)(const QueryPanel& panel, const ScoreBlock& block);
  /// Divides the sums by the totals. False if a result is infinite or NaN.
  bool (*finish)(const QueryPanel& panel);
  /// A narrow::Convert that gives each 16-bit value twice.
  bool (*double_values)(const std::byte* from, std::int64_t count, std::byte* to,
                        std::int64_t part_step);
};

AttentionKernels attention_kernels(DType compute);

}  // namespace treadle::detail::cpu
