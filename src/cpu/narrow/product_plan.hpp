// How a matmul on dot-product instructions is blocked for the caches and shared between threads.
#pragma once

#include <cstdint>

#include "cpu/matmul/orientation.hpp"
#include "cpu/narrow/kernels.hpp"

namespace treadle::detail::cpu::narrow {

/// Where the panels of the right operand come from: a tensor, a `Decoder`, or `pack_weights`.
enum class RightForm : std::uint8_t { stored, decoded, packed };

struct ProductPlan {
  /// What is summed at a time. It can set the order of the sums, so it depends on sizes alone.
  std::int64_t block_depth = 0;
  /// The output of one task, and the rows of it that are multiplied at a time.
  std::int64_t box_rows = 0;
  std::int64_t box_columns = 0;
  std::int64_t band_rows = 0;
  std::int64_t threads = 1;

  /// Whether an operand is packed once for all tasks, at the start of each run.
  bool shares_left = false;
  bool shares_right = false;
  /// Whether left rows that could be read where they lie are copied all the same.
  bool copies_left = false;
};

/// Whether these kernels are likely to beat the ordinary ones.
bool is_worthwhile(const Kernels& kernels, DType dtype, const MatmulLoops& loops);

/// The way round that is estimated to be faster.
linear::Orientation orient(const Kernels& kernels, const Call& call, const MatmulLoops& loops);

ProductPlan plan_product(const Kernels& kernels, const linear::Orientation& view,
                         const Loops& batch, RightForm right_form);

}  // namespace treadle::detail::cpu::narrow
