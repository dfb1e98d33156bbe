// How products are cut up to suit the caches and the threads, and how their operands are packed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <limits>

#include "cpu/linear/grid.hpp"

namespace treadle::detail::cpu::linear {

/// Of one core.
std::int64_t level2_cache_bytes();

/// The most of the inner size that one call of the micro-kernel takes.
inline constexpr std::int64_t max_block_depth = 512;

/// How much of the inner size is summed at a time. It sets the order of the sums, so it depends on
/// sizes alone. `limit` is a multiple of 16.
constexpr std::int64_t block_depth(std::int64_t depth, std::int64_t limit = max_block_depth) {
  return depth <= limit ? depth : round_up(even_part(depth, limit), 16);
}

/// `elements`, rounded up to an odd number of cache lines so that rows fall in different sets.
inline std::int64_t padded_row(const Kernels& kernels, std::int64_t elements) {
  return (ceil_div(elements * kernels.item, 64) | 1) * (kernels.item == 8 ? 8 : 16);
}

/// Whether `count` lines that lie `step` apart span so little that packing would gain nothing.
inline bool fits_level1(const Kernels& kernels, std::int64_t count, std::int64_t step) {
  return count * std::abs(step) * kernels.item <= (16 << 10);
}

/// How many threads are worth waking for work that would take one of them this many cycles.
std::int64_t threads_for(double cycles);

/// `copies` products of one size. Their rows are the positions of `sizes`, their columns its
/// channels.
struct ProductWork {
  PerAxis sizes{};
  std::int64_t depth = 0;
  std::int64_t block_depth = 0;
  std::int64_t copies = 1;
  /// A box may have somewhat more, to keep to whole rows and images.
  std::int64_t max_rows = 0;
  /// The cycles that a task spends on fetching each element of an operand.
  double left_cost = 0;
  double right_cost = 0;
  bool is_right_packed = false;
  /// Whether the boxes' rows will be handed out in shrinking pieces, so that no thread is late.
  bool is_tapered = false;
  /// The work is cut up for no more than these, however many run it.
  std::int64_t most_threads = std::numeric_limits<std::int64_t>::max();
};

/// The size of box that is estimated to finish soonest when each is one task. Its part of the right
/// operand, one block deep, fits in the level 2 cache.
PerAxis choose_product_box(const Kernels& kernels, const ProductWork& work);

/// The right operand of a Product.
struct Panels {
  const std::byte* data = nullptr;
  std::int64_t row_step = 0;
  std::int64_t panel_step = 0;

  /// A part that starts inside a panel must end in it too.
  Panels from(const Kernels& kernels, std::int64_t row, std::int64_t column) const {
    const std::int64_t offset =
        row * row_step + column / kernels.panel_width * panel_step + column % kernels.panel_width;
    return {data + offset * kernels.item, row_step, panel_step};
  }

  /// What a product of this size reads first, if it is packed.
  Upcoming start(const Kernels& kernels, std::int64_t rows, std::int64_t columns) const {
    const std::int64_t row_bytes = row_step * kernels.item;
    return {data, rows * row_bytes, row_bytes == 256 && columns * kernels.item <= 128};
  }
};

/// A multiple of 64.
std::int64_t packed_bytes(const Kernels& kernels, std::int64_t rows, std::int64_t columns);
/// The steps that a matrix of this size has once it is packed at `memory`.
Panels packed_layout(const Kernels& kernels, std::int64_t rows, std::int64_t columns,
                     const std::byte* memory);

/// Packs a matrix on this thread, into `packed_bytes` of memory.
Panels pack(const Kernels& kernels, const Grid& matrix, std::int64_t rows, std::int64_t columns,
            std::byte* memory);

/// Packs `count` matrices that lie `step` elements apart, one after another, on all threads.
void pack_shared(const Kernels& kernels, const Grid& matrix, std::int64_t rows,
                 std::int64_t columns, std::byte* memory, std::int64_t count = 1,
                 std::int64_t step = 0);

/// The multiples of a step, as the kernels take them. They are kept from one use to the next.
class StepTable {
 public:
  StepTable() {}  // NOLINT(modernize-use-equals-default): the offsets stay unset

  const std::int64_t* of(std::int64_t step, std::int64_t count) {
    if (step != step_) count_ = 0;
    for (std::int64_t i = count_; i < count; ++i) offsets_[i] = i * step;
    step_ = step;
    count_ = std::max(count_, count);
    return offsets_.data();
  }

 private:
  std::int64_t step_ = 0;
  std::int64_t count_ = 0;
  std::array<std::int64_t, max_block_depth> offsets_;
};

}  // namespace treadle::detail::cpu::linear
