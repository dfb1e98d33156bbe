#include "cpu/attention/dot_products.hpp"

#include <cstring>

namespace treadle::detail::cpu {
namespace {

narrow::Kernels with_doubled_left(narrow::Kernels kernels) {
  kernels.word_depth = 1;
  kernels.convert_left = attention_kernels(float32).double_values;
  return kernels;
}

}  // namespace

std::optional<narrow::Kernels> DotProducts::kernels_for(const Call& call,
                                                        const AttentionLoops& loops) {
  constexpr std::int64_t shortest = 16;
  if (call.inputs[query_slot].dtype() != bfloat16 ||
      std::min(loops.depth.count(), loops.keys.count()) < shortest) {
    return std::nullopt;
  }
  return narrow::kernels_for(bfloat16);
}

DotProducts::DotProducts(const narrow::Kernels& kernels, const Call& call,
                         const AttentionLoops& loops, std::int64_t width, std::int64_t block_keys)
    : call_(call),
      loops_(loops),
      score_kernels_(kernels),
      value_kernels_(with_doubled_left(kernels)),
      queries_(score_kernels_, narrow::Side::right, width, loops.depth.count()),
      keys_(score_kernels_, narrow::Side::left, block_keys, loops.depth.count()),
      values_(value_kernels_, narrow::Side::left, weighs_values() ? loops.columns.count() : 0,
              block_keys) {}

narrow::Source DotProducts::source_of(std::size_t slot, const PerSlot& offsets, std::int64_t lines,
                                      const Loops& across, std::int64_t depth,
                                      const Loops& along) const {
  constexpr std::int64_t item = item_bytes(bfloat16);
  return {data_of(call_.inputs[slot]) + offsets[slot] * item,
          item,
          lines,
          depth,
          across.strides[slot][0],
          along.strides[slot][0]};
}

void DotProducts::pack_queries(const PerSlot& offsets, const QueryPanel& panel) const {
  queries_.pack(
      source_of(query_slot, offsets, panel.count, loops_.queries, panel.depth, loops_.depth),
      static_cast<std::byte*>(panel.queries));
}

void DotProducts::pack_block(const PerSlot& offsets, std::int64_t keys, std::byte* block) const {
  keys_.pack(source_of(key_slot, offsets, keys, loops_.keys, loops_.depth.count(), loops_.depth),
             block);
  if (!weighs_values()) return;
  values_.pack(
      source_of(value_slot, offsets, loops_.columns.count(), loops_.columns, keys, loops_.keys),
      block + keys_.bytes());
}

void DotProducts::score(const std::byte* block, const QueryPanel& panel,
                        const ScoreBlock& scores) const {
  score_kernels_.multiply({.rows = scores.keys,
                           .columns = panel.count,
                           .depth = score_kernels_.words_for(panel.depth),
                           .left = keys_.words(block),
                           .right = queries_.words(static_cast<const std::byte*>(panel.queries)),
                           .sums = static_cast<std::byte*>(scores.scores),
                           .sums_step = panel.width * narrow::word_bytes});
}

void DotProducts::add_values(const std::byte* block, const QueryPanel& panel,
                             const ScoreBlock& weights) const {
  const std::int64_t row_bytes = panel.width * narrow::word_bytes;
  const std::int64_t depth = value_kernels_.words_for(weights.keys);
  auto* const words = static_cast<std::byte*>(weights.scores);
  std::memset(words + weights.keys * row_bytes, 0, (depth - weights.keys) * row_bytes);
  value_kernels_.multiply({.rows = panel.columns,
                           .columns = panel.count,
                           .depth = depth,
                           .left = values_.words(block + keys_.bytes()),
                           .right = {words, narrow::line_bytes},
                           .right_word_step = row_bytes,
                           .sums = static_cast<std::byte*>(panel.sums),
                           .sums_step = row_bytes,
                           .accumulates = !weights.is_first});
}

}  // namespace treadle::detail::cpu
