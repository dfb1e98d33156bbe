// Sorting, for other planners.
#pragma once

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

/// Matrices of one shape, with a line in each row. Either may be left out.
struct SortedLines {
  Tensor keys{};
  /// Where each key was in its line, as int32 or int64.
  Tensor positions{};
};

/// Writes the first of each row of `matrix` in order, as many as `sorted` has room for. The keys
/// may differ only in their low `bits`.
void sort_lines(Launcher& launcher, const Tensor& matrix, bool descending, int bits,
                const SortedLines& sorted);

}  // namespace treadle::detail::gpu
