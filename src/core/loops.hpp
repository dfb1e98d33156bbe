// The one planner that broadcasts, sorts and merges axes, for every primitive and back end.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>

#include "core/call.hpp"

namespace treadle::detail {

inline constexpr std::size_t max_slots = max_inputs + 2;

/// Nested loops, outermost first, with each operand's step along each. There is always at least
/// one loop, and no loop has size 1 unless it is the only one.
struct Loops {
  Dims sizes;
  /// `strides[slot][loop]`, in elements, with the slots of `Call`.
  FixedVector<Strides, max_slots> strides;

  std::size_t rank() const { return sizes.size(); }
  std::int64_t count() const { return element_count(sizes); }
};

/// One loop with `steps` for the first slots of `call`, and 0 for the rest.
Loops single_loop(const Call& call, std::int64_t size, std::span<const std::int64_t> steps);
/// The loops that `chosen` picks, in their order.
Loops select_loops(const Loops& loops, AxisMask chosen);
/// Each nest inside the one before it.
Loops nest_loops(std::initializer_list<const Loops*> nests);

/// For Map and Gather, in the output's memory order. A Gather's source steps by its leading axes.
Loops plan_elements(const Call& call);

/// One element of `kept` is a row, and `reduced` runs along it.
struct RowLoops {
  Loops kept;
  Loops reduced;
};

/// For Reduce and Normalize, in the memory order of the largest source. The arg kinds keep
/// `reduced` in row-major order, so that counting along it gives the position.
RowLoops plan_rows(const Call& call);

/// One element of `lines` is a line of each operand along one axis, where their lengths may differ.
struct LineLoops {
  Loops lines;
  /// Each slot's step along a line.
  FixedVector<std::int64_t, max_slots> steps;
};

/// For Scatter, Sort and Scan, in the output's memory order.
LineLoops plan_lines(const Call& call, std::size_t axis);

/// Scatter's lines, apart by whether the indices change from one to the next.
struct ScatterLoops {
  Loops batch;
  Loops columns;
  FixedVector<std::int64_t, max_slots> steps;
  /// The lengths of a line of values, and of the output.
  std::int64_t rows = 1;
  std::int64_t choices = 1;
};

ScatterLoops plan_scatter(const Call& call);

/// Slot 0 has no step along `n`, and slot 1 none along `m`.
struct MatmulLoops {
  Loops batch;
  std::int64_t m = 1;
  std::int64_t n = 1;
  std::int64_t k = 1;
  FixedVector<std::int64_t, max_slots> m_strides;
  FixedVector<std::int64_t, max_slots> n_strides;
  std::array<std::int64_t, 2> k_strides{};
};

/// Batches that share one right-hand matrix become more rows, where the strides allow.
MatmulLoops plan_matmul(const Call& call);

/// Slots 0 to 3 are the query, the key, the value and any mask. `columns` runs along the output's
/// last axis, and `depth` along the query's.
struct AttentionLoops {
  Loops batch;
  Loops queries;
  Loops keys;
  Loops depth;
  Loops columns;
};

/// All but `batch` are single loops.
AttentionLoops plan_attention(const Call& call);

/// The output's axes [first, last) as loops in row-major order, for the epilogue's inputs and the
/// output. The primitive's own inputs get steps of 0.
Loops plan_output_axes(const Call& call, std::size_t first, std::size_t last);

}  // namespace treadle::detail
