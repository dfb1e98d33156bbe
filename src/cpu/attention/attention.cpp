// Attention. A task takes some panels of queries through the keys, one block of keys at a time.
// Both products are transposed, with a column for each query: scores = keys * queries', and
// sums += values' * weights. So keys and values are left operands, which can be read where they
// lie. Panels and blocks have fixed bounds, so the number of threads cannot change a result.
#include <optional>
#include <vector>

#include "cpu/attention/attention_call.hpp"
#include "cpu/attention/attention_kernels.hpp"
#include "cpu/attention/dot_products.hpp"
#include "cpu/attention/few_queries.hpp"
#include "cpu/expr/evaluator.hpp"
#include "cpu/linear/results.hpp"
#include "cpu/narrow/amx.hpp"
#include "cpu/primitives.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu {
namespace {

using linear::matrix_sizes;
using linear::matrix_steps;

constexpr std::int64_t most_task_queries = 256;
/// A panel's scores for one block stay in the level 1 cache.
constexpr std::int64_t score_bytes = 16 << 10;
constexpr std::int64_t most_block_keys = 128;
/// AMX takes long to load and store its sums, so its panels are narrow and its blocks long.
constexpr std::int64_t tile_block_keys = 256;
/// The multiply-adds that are worth waking another thread for.
constexpr double parallel_work = 1 << 18;

std::vector<std::int64_t> multiples(std::int64_t step, std::int64_t count) {
  std::vector<std::int64_t> table(count);
  for (std::int64_t i = 0; i < count; ++i) table[i] = i * step;
  return table;
}

/// The keys or the values, as the left operand of a product.
class KeyedMatrix {
 public:
  KeyedMatrix(const Call& call, AttentionSlot slot, const Loops& keys, const Loops& along,
              std::int64_t block_keys, bool is_reused)
      : grid_{data_of(call.inputs[slot]), call.inputs[slot].dtype(),
              matrix_steps(keys.strides[slot][0], along.strides[slot][0])},
        length_(along.count()),
        // Rows that lie far apart would compete for a few sets of the cache.
        is_copied_(compute_type(grid_.dtype) != grid_.dtype ||
                   (is_reused && grid_.steps != matrix_steps(length_, 1))),
        by_key_(multiples(is_copied_ ? length_ : keys.strides[slot][0], block_keys)),
        by_element_(multiples(is_copied_ ? 1 : along.strides[slot][0], length_)) {}

  const std::int64_t* by_key() const { return by_key_.data(); }
  const std::int64_t* by_element() const { return by_element_.data(); }
  bool has_gapless_rows() const { return is_copied_ || grid_.steps[linear::channel_axis] == 1; }
  std::int64_t copied_elements() const { return is_copied_ ? length_ * std::ssize(by_key_) : 0; }

  /// The block that starts at `offset`: in place, or else copied to `room`.
  const std::byte* block(const linear::Kernels& kernels, std::int64_t offset, std::int64_t keys,
                         std::byte* room) const {
    linear::Grid from = grid_;
    from.data += offset * item_bytes(from.dtype);
    if (!is_copied_) return from.data;
    copy_grid(kernels, from, matrix_sizes(keys, length_), room, matrix_steps(length_, 1));
    return room;
  }

 private:
  linear::Grid grid_;
  std::int64_t length_;
  bool is_copied_;
  std::vector<std::int64_t> by_key_;
  std::vector<std::int64_t> by_element_;
};

class AttentionJob {
 public:
  AttentionJob(const Call& call, const Attention& attention, const AttentionLoops& loops)
      : call_(call),
        attention_(attention),
        loops_(loops),
        kernels_(compute_type(call.inputs[query_slot].dtype())),
        steps_(attention_kernels(kernels_.type)),
        results_(call, kernels_, result_steps(loops_)),
        query_steps_(steps_along(loops_.queries, 0)),
        key_steps_(steps_along(loops_.keys, 0)),
        dot_kernels_(DotProducts::kernels_for(call, loops_)),
        width_(std::min(uses_tiles() ? dot_kernels_->tile_columns : kernels_.panel_width,
                        round_up(loops_.queries.count(), kernels_.lanes))),
        block_keys_(std::min(
            uses_tiles() ? tile_block_keys
                         : std::min(score_bytes / (width_ * kernels_.item), most_block_keys),
            loops_.keys.count())),
        keys_(call, key_slot, loops_.keys, loops_.depth, block_keys_, has_several_panels()),
        values_(call, value_slot, loops_.keys, loops_.columns, block_keys_, has_several_panels()),
        panel_rows_(multiples(width_, std::max(block_keys_, loops_.depth.count()))) {
    if (dot_kernels_) dots_.emplace(*dot_kernels_, call, loops_, width_, block_keys_);
    if (!attention.has_mask) return;
    mask_.emplace(call, mask_entry(call), key_steps_, mask_is_shared() ? key_steps_ : query_steps_);
  }

  void run() const {
    const std::int64_t queries = loops_.queries.count();
    const std::int64_t batches = loops_.batch.count();
    const double work = static_cast<double>(batches * std::max(queries, width_)) *
                        static_cast<double>(loops_.keys.count()) *
                        static_cast<double>(loops_.depth.count() + loops_.columns.count());
    const std::int64_t threads = work < parallel_work ? 1 : thread_count();
    const std::int64_t wanted =
        std::max(ceil_div(queries, most_task_queries), ceil_div(4 * (threads - 1), batches));
    const std::int64_t span = round_up(ceil_div(queries, wanted), width_);
    const std::int64_t spans = ceil_div(queries, span);
    const auto task = [&](std::int64_t number) {
      // The last queries see the most keys, so they start first.
      const std::int64_t first = (spans - 1 - number % spans) * span;
      const narrow::TileScope tiles(uses_tiles());
      attend(offsets_at(loops_.batch, number / spans), first, std::min(first + span, queries),
             dots_ ? &*dots_ : nullptr);
    };
    if (threads > 1) return parallel_for(batches * spans, task);
    for (std::int64_t number = 0; number < batches * spans; ++number) task(number);
  }

 private:
  /// A block of keys, and room for one panel's work on it.
  struct Block {
    std::int64_t first_key;
    std::byte* scores;
    std::byte* mask;
    /// Each is null if the dot products take its place. They read `words`.
    const std::byte* keys = nullptr;
    const std::byte* values = nullptr;
    const std::byte* words = nullptr;
  };

  bool uses_tiles() const { return dot_kernels_ && dot_kernels_->uses_tiles(); }
  bool has_several_panels() const { return loops_.queries.count() > width_; }
  bool mask_is_shared() const { return query_steps_[mask_slot] == 0; }

  /// The queries [first, last) of the matrices at `batch`, with dot products if there are any.
  void attend(const PerSlot& batch, std::int64_t first, std::int64_t last,
              const DotProducts* dots) const {
    const std::int64_t depth = loops_.depth.count();
    const std::int64_t columns = loops_.columns.count();
    const std::int64_t row_bytes = width_ * kernels_.item;
    const std::int64_t query_bytes = dots != nullptr ? dots->query_bytes() : depth * row_bytes;
    const std::int64_t sum_bytes = round_up(columns, DotProducts::row_unit) * row_bytes;
    const std::int64_t panel_bytes = query_bytes + sum_bytes + 2 * row_bytes;
    const std::int64_t block_bytes = round_up(block_keys_, DotProducts::row_unit) * row_bytes;
    const Scratch panels(ceil_div(last - first, width_) * panel_bytes);
    const Scratch scores(2 * block_bytes);
    const Scratch copies((keys_.copied_elements() + values_.copied_elements()) * kernels_.item);
    const Scratch words(dots != nullptr ? dots->block_bytes() : 0);
    const auto each_panel = [&](const auto& visit) {
      std::byte* memory = panels.as<std::byte>();
      for (std::int64_t query = first; query < last; query += width_, memory += panel_bytes) {
        std::byte* const peaks = memory + query_bytes + sum_bytes;
        visit(query, QueryPanel{std::min(width_, last - query), width_, depth, columns, memory,
                                memory + query_bytes, peaks, peaks + row_bytes});
      }
    };

    each_panel([&](std::int64_t query, const QueryPanel& panel) {
      const PerSlot at = advanced(batch, query_steps_, query);
      dots != nullptr ? dots->pack_queries(at, panel) : copy_queries(at, panel);
      steps_.start(panel);
    });
    const Visibility visibility = visibility_at(call_, attention_, loops_, batch);
    for (std::int64_t key = 0; key < visibility.keys_seen(last); key += block_keys_) {
      const std::int64_t count = std::min(block_keys_, visibility.keys_seen(last) - key);
      const PerSlot at = advanced(batch, key_steps_, key);
      Block block{key, scores.as<std::byte>(), scores.as<std::byte>() + block_bytes};
      auto* const room = copies.as<std::byte>();
      if (dots == nullptr) {
        block.keys = keys_.block(kernels_, at[key_slot], count, room);
      } else {
        // Padding brings in some keys that a panel does not see. They must be the same ones,
        // whichever panels share the task.
        dots->pack_block(at, std::min(block_keys_, visibility.live_keys - key),
                         words.as<std::byte>());
        block.words = words.as<std::byte>();
      }
      if (dots == nullptr || !dots->weighs_values()) {
        block.values = values_.block(kernels_, at[value_slot], count,
                                     room + keys_.copied_elements() * kernels_.item);
      }
      if (mask_ && mask_is_shared()) mask_->compute(at, 1, count, block.mask);
      each_panel([&](std::int64_t query, const QueryPanel& panel) {
        absorb(at, query, panel, block, visibility);
      });
    }
    each_panel([&](std::int64_t query, const QueryPanel& panel) {
      // An unscaled score can overflow, and an infinite value can meet a part of a weight that is
      // 0.
      if (!steps_.finish(panel) && dots != nullptr) {
        return attend(batch, query, query + panel.count, nullptr);
      }
      results_.store(advanced(batch, query_steps_, query), matrix_sizes(panel.count, columns),
                     static_cast<const std::byte*>(panel.sums), matrix_steps(1, width_));
    });
  }

  void copy_queries(const PerSlot& at, const QueryPanel& panel) const {
    copy_grid(kernels_, query_matrix(call_, loops_, at), matrix_sizes(panel.count, panel.depth),
              static_cast<std::byte*>(panel.queries), matrix_steps(1, width_));
    steps_.scale_queries(panel, attention_.scale);
  }

  /// Adds a block's values to the sums of the panel that starts at `query`.
  void absorb(const PerSlot& at, std::int64_t query, const QueryPanel& panel, const Block& block,
              Visibility visibility) const {
    const std::int64_t keys =
        std::min(block_keys_, visibility.keys_seen(query + panel.count) - block.first_key);
    if (keys <= 0) return;
    const ScoreBlock scores{
        .scores = block.scores,
        .keys = keys,
        .diagonal = query + visibility.diagonal - block.first_key,
        .is_first = block.first_key == 0,
        .mask = mask_ ? block.mask : nullptr,
        .mask_is_shared = mask_is_shared(),
        .zero_hides = mask_ && call_.inputs[mask_slot].dtype() == bool_,
        .scale = block.keys != nullptr ? 1 : static_cast<float>(attention_.scale),
        .splits_weights = block.values == nullptr};
    block.keys != nullptr ? score(block, panel, scores) : dots_->score(block.words, panel, scores);
    if (mask_ && !mask_is_shared()) {
      mask_->compute(advanced(at, query_steps_, query), keys, panel.count, block.mask);
    }
    steps_.weigh(panel, scores);
    block.values != nullptr ? add_values(block, panel, scores)
                            : dots_->add_values(block.words, panel, scores);
  }

  void score(const Block& block, const QueryPanel& panel, const ScoreBlock& scores) const {
    kernels_.multiply({.rows = scores.keys,
                       .columns = round_up(panel.count, kernels_.lanes),
                       .depth = panel.depth,
                       .left = block.keys,
                       .left_rows = keys_.by_key(),
                       .left_depths = keys_.by_element(),
                       .right = panel.queries,
                       .right_depths = panel_rows_.data(),
                       .out = block.scores,
                       .out_row_step = width_,
                       .has_runs = keys_.has_gapless_rows(),
                       .has_even_panels = true});
  }

  void add_values(const Block& block, const QueryPanel& panel, const ScoreBlock& weights) const {
    kernels_.multiply({.rows = panel.columns,
                       .columns = round_up(panel.count, kernels_.lanes),
                       .depth = weights.keys,
                       .left = block.values,
                       .left_rows = values_.by_element(),
                       .left_depths = values_.by_key(),
                       .right = block.scores,
                       .right_depths = panel_rows_.data(),
                       .addend = {weights.is_first ? nullptr : panel.sums, width_, 1},
                       .out = panel.sums,
                       .out_row_step = width_,
                       .has_even_panels = true});
  }

  const Call& call_;
  const Attention& attention_;
  const AttentionLoops& loops_;
  linear::Kernels kernels_;
  AttentionKernels steps_;
  linear::Results results_;
  PerSlot query_steps_;
  PerSlot key_steps_;
  std::optional<narrow::Kernels> dot_kernels_;
  /// The queries in a panel.
  std::int64_t width_;
  std::int64_t block_keys_;
  KeyedMatrix keys_;
  KeyedMatrix values_;
  std::vector<std::int64_t> panel_rows_;
  std::optional<DotProducts> dots_;
  std::optional<Evaluator> mask_;
};

}  // namespace

void run(const Call& call, const Attention& attention) {
  const AttentionLoops loops = with_heads_as_queries(call, attention);
  if (!attend_few_queries(call, attention, loops)) AttentionJob(call, attention, loops).run();
}

}  // namespace treadle::detail::cpu
