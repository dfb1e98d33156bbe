// What one task of a matmul works on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "cpu/linear/blocking.hpp"
#include "cpu/operands.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu::linear {

/// One box of one matrix, over one range of the inner size.
struct Part {
  Box box;
  std::int64_t first_k = 0;
  std::int64_t depth = 0;
  /// These all start at the box and the range.
  PerSlot offsets{};
  Grid left;
  Grid right;
  /// In place of `right`, if that is packed already.
  std::optional<Panels> panels;
  std::byte* sums = nullptr;
  std::int64_t sums_row_step = 0;

  std::int64_t rows() const { return box.sizes[width_axis]; }
  std::int64_t columns() const { return box.sizes[channel_axis]; }
};

/// What a task keeps from one part to the next.
struct Workspace {
  /// In bytes, but for the step.
  struct Sizes {
    std::int64_t left;
    std::int64_t right;
    /// From one block of the right operand to the next, or 0 if each replaces the last.
    std::int64_t right_block;
    std::int64_t sums;
    std::int64_t sums_row_step;
  };

  explicit Workspace(const Sizes& sizes)
      : sizes(sizes),
        memory(sizes.left + sizes.right + sizes.sums),
        left(memory.as<std::byte>()),
        right(left + sizes.left),
        sums(right + sizes.right) {}

  Sizes sizes;
  Scratch memory;
  std::byte* left;
  std::byte* right;
  std::byte* sums;
  /// The strip of columns that the last part was in, and whether this part finds its panels ready.
  std::int64_t strip = -1;
  bool has_strip = false;
  StepTable left_rows;
  StepTable left_depths;
  StepTable right_depths;
};

}  // namespace treadle::detail::cpu::linear
