// How one matmul is blocked for the caches and shared between threads. A plan is plain data: making
// one touches no tensor's memory.
#pragma once

#include <cstdint>

#include "cpu/linear/blocking.hpp"
#include "cpu/matmul/orientation.hpp"

namespace treadle::detail::cpu::linear {

/// A block of the right operand that is no deeper than this is streamed from where it lies.
inline constexpr std::int64_t streamed_depth = 16;

/// The operand that a compiled function has packed ahead of time.
enum class Prepacked : std::uint8_t { neither, left, right };

/// Threads take shrinking pieces of the rows of a strip of columns, so that none finishes late.
struct Taper {
  std::int64_t strips = 0;
  /// A piece is a whole number of units, each of this many rows.
  std::int64_t unit_rows = 0;
  std::int64_t units_per_strip = 0;
  std::int64_t most_units = 0;
  /// What it costs a thread to move to another strip, in units.
  std::int64_t joining_units = 0;
  /// Whether a strip's panels stay in the cache, through the whole depth, from piece to piece.
  bool keeps_strip = false;
};

struct MatmulPlan {
  Method method = Method::tiles;
  Prepacked prepacked = Prepacked::neither;

  /// Split-K: the inner size is summed in this many ranges, whose sums are then added.
  std::int64_t splits = 1;
  std::int64_t split_depth = 0;
  /// How much of a range the micro-kernel sums at a time.
  std::int64_t block_depth = 0;

  /// The rows and columns of the output that one task takes.
  PerAxis box{};
  /// Columns past the last whole panel, which are too few for a strip of their own.
  std::int64_t spare_columns = 0;

  /// Otherwise the sums go through scratch memory.
  bool sums_in_output = false;
  /// Otherwise each band of rows is copied first.
  bool reads_left_in_place = false;
  /// The right operand is packed once for all tasks, at the start of each run.
  bool shares_panels = false;

  /// Either `taper` holds for `threads` threads, or each task takes `boxes_per_task` whole boxes.
  bool is_tapered = false;
  Taper taper;
  std::int64_t threads = 1;
  std::int64_t boxes_per_task = 1;

  /// Whether the tiled kernel gives each result whole, so that it can apply the epilogue too.
  bool is_tiled_once() const { return method == Method::tiles && splits == 1; }
  /// Whether the right operand is packed before the tasks start.
  bool has_panels() const { return prepacked == Prepacked::right || shares_panels; }
};

/// `output_holds_sums` if the output has the compute type, and no epilogue needs the sums
/// elsewhere.
MatmulPlan plan_product(const Kernels& kernels, const Orientation& view, const Loops& batch,
                        Prepacked prepacked, bool output_holds_sums);

}  // namespace treadle::detail::cpu::linear
