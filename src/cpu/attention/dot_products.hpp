// The products of bfloat16 attention, on dot-product instructions.
//
// Scores are exact products of the stored keys and queries. A weight would lose too much as one
// bfloat16, so it becomes a word of two that add up to it, and meets a word that has the value
// twice. Only AMX gains by that. Elsewhere the values are weighed in float32.
#pragma once

#include <optional>

#include "core/loops.hpp"
#include "cpu/attention/attention_kernels.hpp"
#include "cpu/narrow/packing.hpp"
#include "cpu/operands.hpp"

namespace treadle::detail::cpu {

class DotProducts {
 public:
  /// The kernels for the scores, if this call gains by them.
  static std::optional<narrow::Kernels> kernels_for(const Call& call, const AttentionLoops& loops);

  DotProducts(const narrow::Kernels& kernels, const Call& call, const AttentionLoops& loops,
              std::int64_t width, std::int64_t block_keys);
  DotProducts(const DotProducts&) = delete;
  DotProducts& operator=(const DotProducts&) = delete;

  /// Scores and sums are written in whole multiples of this many rows.
  static constexpr std::int64_t row_unit = 16;

  bool weighs_values() const { return score_kernels_.uses_tiles(); }
  std::int64_t query_bytes() const { return queries_.bytes(); }
  std::int64_t block_bytes() const { return keys_.bytes() + values_.bytes(); }

  /// For the queries that start at `offsets`.
  void pack_queries(const PerSlot& offsets, const QueryPanel& panel) const;
  /// For the keys and values that start there, into `block_bytes` of memory.
  void pack_block(const PerSlot& offsets, std::int64_t keys, std::byte* block) const;

  /// The scores come unscaled.
  void score(const std::byte* block, const QueryPanel& panel, const ScoreBlock& scores) const;
  void add_values(const std::byte* block, const QueryPanel& panel, const ScoreBlock& weights) const;

 private:
  narrow::Source source_of(std::size_t slot, const PerSlot& offsets, std::int64_t lines,
                           const Loops& across, std::int64_t depth, const Loops& along) const;

  const Call& call_;
  const AttentionLoops& loops_;
  narrow::Kernels score_kernels_;
  narrow::Kernels value_kernels_;
  narrow::PackedLayout queries_;
  narrow::PackedLayout keys_;
  narrow::PackedLayout values_;
};

}  // namespace treadle::detail::cpu
