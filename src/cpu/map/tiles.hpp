// Cuts the elements of a Map or a Gather into tiles, and shares those between threads.
#pragma once

#include <cstdint>

#include "cpu/operands.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu {

/// Makes `loop` the innermost, and keeps the order of the others.
void move_innermost(Loops& loops, std::size_t loop);
/// Takes off the innermost loop and gives its size, which is 1 if no loop is left.
std::int64_t pop_loop(Loops& loops, PerSlot& steps);
/// The loop with the most iterations.
std::size_t longest_loop(const Loops& loops);

/// The call's elements as a stack of matrices, whose columns follow the output's memory.
class Tiles {
 public:
  explicit Tiles(const Call& call);

  const PerSlot& row_steps() const { return row_steps_; }
  const PerSlot& column_steps() const { return column_steps_; }

  /// Calls `body(offsets, rows, columns)` for each tile. One task has about `task_size` elements.
  template <class Body>
  void for_each(std::int64_t task_size, const Body& body) const {
    if (outer_.rank() == 0 && rows_ * columns_ <= task_size)
      return body(PerSlot{}, rows_, columns_);
    const Tiling tiling = tiling_for(task_size);
    parallel_for(ceil_div(tiling.tiles, tiling.tiles_per_task), [&](std::int64_t task) {
      const std::int64_t end = std::min(tiling.tiles, (task + 1) * tiling.tiles_per_task);
      for (std::int64_t tile = task * tiling.tiles_per_task; tile < end; ++tile) {
        const std::int64_t column = tile % tiling.across * tiling.width;
        const std::int64_t row = tile / tiling.across % tiling.down * tiling.height;
        const PerSlot matrix = offsets_at(outer_, tile / (tiling.across * tiling.down));
        body(advanced(advanced(matrix, row_steps_, row), column_steps_, column),
             std::min(tiling.height, rows_ - row), std::min(tiling.width, columns_ - column));
      }
    });
  }

 private:
  struct Tiling {
    std::int64_t height;
    std::int64_t width;
    /// Tiles along each side of one matrix.
    std::int64_t down;
    std::int64_t across;
    std::int64_t tiles;
    std::int64_t tiles_per_task;
  };
  Tiling tiling_for(std::int64_t task_size) const;

  Loops outer_;
  PerSlot row_steps_;
  PerSlot column_steps_;
  std::int64_t rows_ = 1;
  std::int64_t columns_ = 1;
  bool transposes_ = false;
};

}  // namespace treadle::detail::cpu
