// Runs an expression over tiles of elements: all of Map, and every other primitive's epilogue.
#pragma once

#include <cstdint>

#include "cpu/operands.hpp"

namespace treadle::detail::cpu {

/// Whether the epilogue is a lone `result` and `out` has its type, so that a primitive may write
/// its results straight to `out`, by `out`'s strides.
inline bool epilogue_is_identity(const Call& call) {
  return call.epilogue.size() == 1 && call.epilogue[0].op == Op::result &&
         call.epilogue[0].type == call.out.impl().dtype;
}

/// Make one per call; it allocates nothing, and any number of threads may then use it at once.
class Evaluator {
 public:
  /// For `call.epilogue`, on tiles along whose rows and columns each slot has these steps.
  Evaluator(const Call& call, const PerSlot& row_steps, const PerSlot& column_steps);

  /// Evaluates a tile of any size, whose first element is at `offsets`, and stores it in `out`. The
  /// `result` leaf reads `results[row * results_row_step + column]`, which may be the very element
  /// of `out` that is being stored. A call costs some 50 ns, so give it hundreds of elements.
  void store(const PerSlot& offsets, std::int64_t rows, std::int64_t columns,
             const void* results = nullptr, std::int64_t results_row_step = 0) const;
};

}  // namespace treadle::detail::cpu
