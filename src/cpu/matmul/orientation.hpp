// Which way round a matmul is computed, and by which kernel. Sizes and strides alone decide it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/loops.hpp"
#include "cpu/linear/results.hpp"
#include "cpu/linear/routine.hpp"

namespace treadle::detail::cpu::linear {

enum class Method : std::uint8_t {
  tiles,
  /// GEMV: one row or a few, times a matrix whose columns are gapless.
  dots,
  /// GEMV: one row, times a matrix whose rows are gapless.
  weighted_rows,
};

/// The product as it is computed, which may be the transpose of the one that was asked for.
struct Orientation {
  Orientation(const Call& call, const MatmulLoops& plan, Constants constants, bool transposed);

  Method method(const Kernels& kernels) const;

  /// The cycles that it takes to fetch one element of an operand, and to pack it if need be: 0.1
  /// where it is read as it lies, 0.3 for a plain copy, and 0.5 for a transposing one.
  double left_cost() const {
    return has_constant_left || left.steps[channel_axis] == 1 ? 0.1 : 0.5;
  }
  double right_cost() const {
    if (has_constant_right) return 0.1;
    return right.steps[channel_axis] == 1 ? 0.3 : 0.5;
  }
  /// An estimate, for each step along the depth.
  double cycles(const Kernels& kernels) const;

  std::size_t left_slot;
  std::size_t right_slot;
  bool has_constant_left;
  bool has_constant_right;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  SlotSteps steps{};
  Grid left;
  Grid right;
  bool has_gapless_out;
};

/// The one that is estimated to be faster.
Orientation orient(const Call& call, const MatmulLoops& plan, Constants constants,
                   const Kernels& kernels);

}  // namespace treadle::detail::cpu::linear
