// Spreads rows over groups and threads, for the kernels that build on rows.kernel.
#pragma once

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

struct RowLayout {
  /// For the rows of `loops`, read in the way that suits `slot`.
  RowLayout(const Launcher& launcher, const RowLoops& loops, std::size_t slot,
            const Tensor& tensor);
  /// For a scratch array of (length, rows) single elements.
  RowLayout(const Launcher& launcher, std::int64_t rows, std::int64_t length);

  /// Vectors along one row.
  std::int64_t steps() const { return across ? length : length / axis.width; }
  std::int64_t row_groups() const;
  std::int64_t parts() const { return ceil_div(length, span); }
  /// Cuts the rows into parts in which a thread takes `steps_each` vectors.
  void cut(std::int64_t steps_each) { span = steps_each * lanes * (across ? 1 : axis.width); }

  Grid grid(bool is_wide) const { return {row_groups() * parts(), group_size, is_wide}; }
  void bind(KernelBuilder& kernel) const;

  std::int64_t rows;
  std::int64_t length;
  std::int64_t span;
  bool across = false;
  VectorAxis axis;
  int group_size = 1;
  std::int64_t lanes = 1;

 private:
  void choose_lanes(const Launcher& launcher);
};

/// Runs a Reduce over any loops. The source's inputs are the call's first `source_inputs`.
void run_reduce(Launcher& launcher, const Call& call, const Reduce& reduce, const RowLoops& loops);

}  // namespace treadle::detail::gpu
