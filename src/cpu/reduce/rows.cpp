#include "cpu/reduce/rows.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>

#include "cpu/map/tiles.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu {
namespace {

// Below this many elements, a chunk costs more to find than to read.
constexpr std::int64_t small_chunk = 64;
// A chunk is read several times, so it stays within the caches.
constexpr std::int64_t chunk_along = 4 << 10;
constexpr std::int64_t copied_chunk = 8 << 10;
constexpr std::int64_t chunk_in_place = 32 << 10;
// Across rows this makes a line of a page or so, which suits the CPU's prefetcher.
constexpr std::int64_t largest_group = 1024;
// Lines are summed one after another, so their number bounds the error.
constexpr std::int64_t most_lines_across = 256;
constexpr std::int64_t rows_task_size = 32 << 10;
// Rows are split between tasks until there are this many, however many threads there are.
constexpr std::int64_t enough_tasks = 128;

/// How far apart neighbours lie in memory, where a loop that does not move counts as farthest.
std::int64_t distance(const Strides& strides) {
  return strides.back() == 0 ? std::numeric_limits<std::int64_t>::max() : std::abs(strides.back());
}

}  // namespace

/// One thread's working memory, and the part of the walk that it does alone.
class RowWalk::Worker {
 public:
  explicit Worker(const RowWalk& walk)
      : walk_(walk),
        chunk_bytes_(round_up(walk.group_rows_ * walk.chunk_length_ * walk.item_bytes_, 64)),
        scratch_(2 * chunk_bytes_ + walk.summary_bytes() * tree_levels(walk.chunks_)) {}

  void run_group(const Group& group) const {
    const Summary summary = level(0);
    if (walk_.has_whole_rows()) {
      const Visit only = visit(group, 0);
      walk_.summarize(only, summary);
      walk_.finish(group, summary);
      walk_.revisit(only, summary);
    } else {
      summarize(group, 0, walk_.chunks_, summary, 1);
      walk_.finish(group, summary);
      revisit(group, 0, walk_.chunks_, summary);
    }
  }

  /// Chunks [first, last). Levels from `depth` on are free for use.
  void summarize(const Group& group, std::int64_t first, std::int64_t last, const Summary& summary,
                 std::int64_t depth = 0) const {
    if (last - first == 1) return walk_.summarize(visit(group, first), summary);
    const std::int64_t middle = first + (last - first + 1) / 2;
    summarize(group, first, middle, summary, depth);
    summarize(group, middle, last, level(depth), depth + 1);
    const std::int64_t border = walk_.start_of(middle);
    walk_.merge(summary, level(depth),
                {group.rows, border - walk_.start_of(first), walk_.start_of(last) - border});
  }

  void revisit(const Group& group, std::int64_t first, std::int64_t last,
               const Summary& summary) const {
    for (; walk_.revisits_ && first < last; ++first) walk_.revisit(visit(group, first), summary);
  }

 private:
  static std::int64_t tree_levels(std::int64_t chunks) {
    return static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(chunks)));
  }
  Summary level(std::int64_t depth) const {
    return walk_.summary_at(scratch_.as<std::byte>() + 2 * chunk_bytes_, depth);
  }

  Visit visit(const Group& group, std::int64_t number) const {
    auto* buffer = scratch_.as<std::byte>();
    Visit visit{{buffer, walk_.across_, 0, group.rows, walk_.chunk_length_, 0},
                group.offsets,
                buffer + chunk_bytes_,
                {buffer, 0}};
    Chunk& chunk = visit.chunk;
    if (number > 0) {
      const std::int64_t skipped = number % walk_.chunks_per_loop_ * walk_.chunk_length_;
      chunk.length = std::min(chunk.length, walk_.reduced_size_ - skipped);
      chunk.start = walk_.start_of(number);
      visit.offsets = offsets_at(walk_.outer_.reduced, number / walk_.chunks_per_loop_,
                                 advanced(group.offsets, walk_.reduced_steps_, skipped));
    }
    if (walk_.source_) {
      walk_.source_->compute(visit.offsets, chunk.lines(), chunk.line_length(), buffer);
      chunk.step = chunk.line_length();
    } else {
      std::byte* data = walk_.source_data_ + visit.offsets[walk_.source_slot_] * walk_.item_bytes_;
      chunk.data = data;
      chunk.step = walk_.line_steps()[walk_.source_slot_];
      // The walk goes on to more lines if it has finished them, else to more of the same ones.
      const bool takes_new_lines = walk_.across_ != walk_.has_whole_rows();
      const std::int64_t ahead = takes_new_lines ? chunk.lines() * chunk.step : chunk.line_length();
      visit.next = {data + ahead * walk_.item_bytes_, chunk.step};
    }
    return visit;
  }

  const RowWalk& walk_;
  std::int64_t chunk_bytes_;
  Scratch scratch_;
};

RowWalk::RowWalk(const Call& call, const Expr& source, bool revisits)
    : outer_(plan_rows(call)),
      revisits_(revisits),
      item_bytes_(item_bytes(compute_type(source.back().type))) {
  choose_direction(call);
  const Node& value = source.back();
  if (value.op == Op::input && value.type == compute_type(value.type) &&
      element_steps()[value.args[0]] == 1) {
    source_slot_ = value.args[0];
    source_data_ = data_of(call.inputs[source_slot_]);
  } else {
    source_.emplace(call, source, line_steps(), element_steps());
  }
  choose_sizes();
}

void RowWalk::choose_direction(const Call& call) {
  if (outer_.kept.sizes.back() * outer_.reduced.sizes.back() < small_chunk) {
    move_innermost(outer_.kept, longest_loop(outer_.kept));
    const auto* reduce = std::get_if<Reduce>(&call.primitive);
    const bool counts_position = reduce != nullptr && finds_position(reduce->kind);
    if (!counts_position) move_innermost(outer_.reduced, longest_loop(outer_.reduced));
  }
  std::size_t largest = 0;
  for (std::size_t slot = 1; slot < call.own_inputs(); ++slot) {
    if (call.inputs[slot].size() > call.inputs[largest].size()) largest = slot;
  }
  const bool rows_are_neighbours =
      distance(outer_.kept.strides[largest]) < distance(outer_.reduced.strides[largest]);
  kept_size_ = pop_loop(outer_.kept, kept_steps_);
  reduced_size_ = pop_loop(outer_.reduced, reduced_steps_);
  across_ = rows_are_neighbours ? kept_size_ >= std::min(shortest_line_across, reduced_size_)
                                : reduced_size_ < std::min(shortest_line_along, kept_size_);
}

void RowWalk::choose_sizes() {
  const std::int64_t capacity = source_ ? copied_chunk : chunk_in_place;
  if (across_) {
    const std::int64_t rows_if_whole = capacity / reduced_size_ / 64 * 64;
    group_rows_ = std::min(kept_size_, largest_group);
    if (rows_if_whole >= largest_group / 4) group_rows_ = std::min(group_rows_, rows_if_whole);
    chunk_length_ = std::min({reduced_size_, capacity / group_rows_, most_lines_across});
  } else if (source_ && source_->transposes()) {
    // Rows that share cache lines are read together.
    chunk_length_ = std::min(reduced_size_, capacity / shortest_line_across);
    group_rows_ = std::min({kept_size_, capacity / chunk_length_, largest_group});
  } else {
    const bool is_cut_short = source_ && reduced_size_ > longest_whole_row;
    chunk_length_ = is_cut_short ? chunk_along : std::min(reduced_size_, longest_whole_row);
    group_rows_ = std::min({kept_size_, ceil_div(chunk_along, chunk_length_), largest_group});
  }
  groups_per_loop_ = ceil_div(kept_size_, group_rows_);
  groups_ = groups_per_loop_ * outer_.kept.count();
  chunks_per_loop_ = ceil_div(reduced_size_, chunk_length_);
  chunks_ = chunks_per_loop_ * outer_.reduced.count();
}

RowWalk::Group RowWalk::group_at(std::int64_t number) const {
  const std::int64_t first = number % groups_per_loop_ * group_rows_;
  return {advanced(offsets_at(outer_.kept, number / groups_per_loop_), kept_steps_, first),
          std::min(group_rows_, kept_size_ - first)};
}

std::int64_t RowWalk::start_of(std::int64_t chunk) const {
  return chunk / chunks_per_loop_ * reduced_size_ + chunk % chunks_per_loop_ * chunk_length_;
}

std::int64_t RowWalk::summary_bytes() const { return 3 * round_up(group_rows_ * 8, 64); }

Summary RowWalk::summary_at(std::byte* memory, std::int64_t number) const {
  const std::int64_t field = summary_bytes() / 3;
  std::byte* first = memory + number * summary_bytes();
  return {{first, first + field, first + 2 * field}};
}

void RowWalk::run() const {
  const std::int64_t group_size = group_rows_ * row_length();
  const std::int64_t pieces =
      std::min({chunks_, enough_tasks / groups_, group_size / rows_task_size});
  if (pieces > 1) return run_in_pieces(pieces);

  // Normalising costs more per element than reducing.
  const std::int64_t per_task =
      ceil_div(revisits_ ? rows_task_size / 4 : rows_task_size, group_size);
  parallel_for(ceil_div(groups_, per_task), [&](std::int64_t task) {
    const Worker worker(*this);
    const std::int64_t end = std::min(groups_, (task + 1) * per_task);
    for (std::int64_t i = task * per_task; i < end; ++i) worker.run_group(group_at(i));
  });
}

void RowWalk::run_in_pieces(std::int64_t pieces) const {
  const Scratch scratch(groups_ * pieces * summary_bytes());
  const auto summary_of = [&](std::int64_t group, std::int64_t piece) {
    return summary_at(scratch.as<std::byte>(), group * pieces + piece);
  };
  const auto first_chunk = [&](std::int64_t piece) {
    return chunks_ * std::min(piece, pieces) / pieces;
  };
  // Neighbouring tasks take the same piece of neighbouring groups, which is often nearest in
  // memory.
  const auto for_each_piece = [&](const auto& body) {
    parallel_for(groups_ * pieces, [&](std::int64_t task) {
      const std::int64_t piece = task / groups_;
      body(task % groups_, piece, first_chunk(piece), first_chunk(piece + 1));
    });
  };

  for_each_piece(
      [&](std::int64_t group, std::int64_t piece, std::int64_t first, std::int64_t last) {
        Worker(*this).summarize(group_at(group), first, last, summary_of(group, piece));
      });
  const auto finish_group = [&](std::int64_t number) {
    const Group group = group_at(number);
    for (std::int64_t span = 1; span < pieces; span *= 2) {
      for (std::int64_t piece = 0; piece + span < pieces; piece += 2 * span) {
        const std::int64_t border = start_of(first_chunk(piece + span));
        merge(summary_of(number, piece), summary_of(number, piece + span),
              {group.rows, border - start_of(first_chunk(piece)),
               start_of(first_chunk(piece + 2 * span)) - border});
      }
    }
    finish(group, summary_of(number, 0));
  };
  parallel_for(groups_, finish_group);
  if (!revisits_) return;
  for_each_piece([&](std::int64_t group, std::int64_t, std::int64_t first, std::int64_t last) {
    Worker(*this).revisit(group_at(group), first, last, summary_of(group, 0));
  });
}

}  // namespace treadle::detail::cpu
