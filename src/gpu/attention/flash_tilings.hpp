// What the variants of Attention on matrix cores take of a device.
#pragma once

#include "gpu/attention/attention.hpp"

namespace treadle::detail::gpu {

/// What one thread copies at a time.
inline constexpr std::int64_t word_bytes = 16;

/// The kernels' files explain the names.
struct FlashSizes {
  FlashSizes(const AttentionShape& shape, const AttentionVariant& variant);

  std::int64_t tiles() const {
    return shape.batch.count() * ceil_div(shape.rows.count(), variant.rows) * column_tiles;
  }
  /// A group has at least four teams.
  std::int64_t key_teams() const { return ceil_div(64, variant.rows); }
  std::int64_t teams() const { return variant.rows / 16 * key_teams(); }
  int threads() const;
  /// Of the array `stages`.
  std::int64_t shared_bytes() const;
  /// For a thread's queries, scores, weights and sums, and what it fetches.
  std::int64_t tile_registers() const;
  /// For keys and values that pass through a thread on their way to shared memory.
  std::int64_t fetching_registers() const;
  int resident_groups(const Launcher& launcher) const;

  const AttentionShape& shape;
  const AttentionVariant& variant;
  const MatrixCores& cores;
  std::int64_t planes;
  /// Of 16 values each.
  std::int64_t depth_steps;
  std::int64_t column_steps = 0;
  /// Each of these computes the scores anew.
  std::int64_t column_tiles = 0;
};

}  // namespace treadle::detail::gpu
