// Spreads rows over groups and threads, for the kernels that build on rows.kernel.
#pragma once

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

inline constexpr int usual_row_group = 256;
inline constexpr int largest_row_group = 1024;

/// How a kernel would have its rows shared out.
struct RowPreference {
  /// Of `Value` and anything else that the lanes of a row combine.
  std::int64_t value_bytes;
  /// A row gets enough lanes for each to take this many values, if a group has that many threads.
  std::int64_t values_each = 32;
  /// Groups grow to these sizes for the sake of long rows.
  int most_threads_along = usual_row_group;
  int most_threads_across = largest_row_group;
};

struct RowLayout {
  /// For the rows of `loops`, read in the way that suits `slot`.
  RowLayout(const Launcher& launcher, const RowLoops& loops, std::size_t slot, const Tensor& tensor,
            const RowPreference& preference);
  /// For a scratch array of (length, rows) single elements.
  RowLayout(const Launcher& launcher, std::int64_t rows, std::int64_t length,
            std::int64_t value_bytes);

  /// Vectors along one row.
  std::int64_t steps() const { return across ? length : length / axis.width; }
  std::int64_t row_groups() const;
  std::int64_t parts() const { return ceil_div(length, span); }
  /// Splits the rows into parts in which a thread takes `steps_each` vectors.
  void split(std::int64_t steps_each) { span = steps_each * lanes * (across ? 1 : axis.width); }

  Grid grid(bool is_wide) const { return {row_groups() * parts(), group_size, is_wide}; }
  void bind(KernelBuilder& kernel) const;
  /// `STEP_REDUCED` for the slots before `last`.
  void bind_steps(KernelBuilder& kernel, const Loops& reduced, std::size_t last) const;
  bool is_long() const { return length >= 2048; }
  /// Whether the lanes and the steps are constants, so that these rows get a kernel of their own.
  bool is_specialised() const { return is_long() || has_fixed_lanes; }

  std::int64_t rows;
  std::int64_t length;
  std::int64_t span;
  bool across = false;
  VectorAxis axis;
  int group_size = 1;
  std::int64_t lanes = 1;
  bool has_fixed_lanes = false;

 private:
  void choose_lanes(const Launcher& launcher, const RowPreference& preference);
};

/// Runs a Reduce over any loops. The source's inputs are the call's first `source_inputs`.
void run_reduce(Launcher& launcher, const Call& call, const Reduce& reduce, const RowLoops& loops);

}  // namespace treadle::detail::gpu
