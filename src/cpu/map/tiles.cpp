#include "cpu/map/tiles.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

namespace treadle::detail::cpu {
namespace {

// Tiles start on cache lines where their rows do, whatever the type.
constexpr std::int64_t width_unit = 64;
constexpr std::int64_t transposed_tile_width = 1024;
// A matrix smaller than this spends more time on being set up than on its elements.
constexpr std::int64_t small_matrix = 256;

/// A loop along which some input is packed, although it is scattered along the columns.
std::optional<std::size_t> transposed_loop(const Loops& outer, const PerSlot& column_steps,
                                           std::size_t inputs) {
  for (std::size_t slot = 0; slot < inputs; ++slot) {
    std::optional<std::size_t> best;
    std::int64_t least = std::abs(column_steps[slot]);
    for (std::size_t loop = 0; loop < outer.rank(); ++loop) {
      const std::int64_t step = std::abs(outer.strides[slot][loop]);
      if (step == 0 || step >= least) continue;
      least = step;
      best = loop;
    }
    if (best) return best;
  }
  return std::nullopt;
}

/// The length of the fewest equal pieces of `size` that are no longer than about `limit`.
std::int64_t piece_length(std::int64_t size, std::int64_t limit, std::int64_t unit) {
  return std::min(size, round_up(ceil_div(size, ceil_div(size, limit)), unit));
}

}  // namespace

void move_innermost(Loops& loops, std::size_t loop) {
  const auto move = [&](Dims& dims) { std::rotate(&dims[loop], &dims[loop] + 1, dims.end()); };
  move(loops.sizes);
  for (Strides& strides : loops.strides) move(strides);
}

std::int64_t pop_loop(Loops& loops, PerSlot& steps) {
  steps = {};
  if (loops.rank() == 0) return 1;
  for (std::size_t slot = 0; slot < loops.strides.size(); ++slot) {
    steps[slot] = loops.strides[slot].back();
    loops.strides[slot].pop_back();
  }
  const std::int64_t size = loops.sizes.back();
  loops.sizes.pop_back();
  return size;
}

std::size_t longest_loop(const Loops& loops) {
  return std::max_element(loops.sizes.begin(), loops.sizes.end()) - loops.sizes.begin();
}

Tiles::Tiles(const Call& call) : outer_(plan_elements(call)) {
  columns_ = pop_loop(outer_, column_steps_);
  if (outer_.rank() > 0) {
    const auto loop = transposed_loop(outer_, column_steps_, call.inputs.size());
    if (loop) move_innermost(outer_, *loop);
    transposes_ = loop.has_value();
    if (outer_.sizes.back() * columns_ < small_matrix) move_innermost(outer_, longest_loop(outer_));
  }
  rows_ = pop_loop(outer_, row_steps_);
}

Tiles::Tiling Tiles::tiling_for(std::int64_t task_size) const {
  const std::int64_t widest =
      transposes_ ? std::max(transposed_tile_width, task_size / rows_) : task_size;
  const std::int64_t width = piece_length(columns_, widest, width_unit);
  const std::int64_t height =
      piece_length(rows_, ceil_div(task_size, width), transposes_ ? width_unit : 1);
  const std::int64_t down = ceil_div(rows_, height);
  const std::int64_t across = ceil_div(columns_, width);
  return {height,
          width,
          down,
          across,
          outer_.count() * down * across,
          std::max<std::int64_t>(1, task_size / (height * width))};
}

}  // namespace treadle::detail::cpu
