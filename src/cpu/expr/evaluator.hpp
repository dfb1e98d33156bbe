// Runs an expression over tiles of elements: all of Map, and every other primitive's epilogue.
#pragma once

#include <cstdint>

#include "cpu/expr/convert.hpp"
#include "cpu/expr/program.hpp"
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
  /// For another of the call's expressions, whose value `compute` gives in its compute type.
  Evaluator(const Call& call, const Expr& expr, const PerSlot& row_steps,
            const PerSlot& column_steps);

  /// For a primitive that is bound by memory. If `out` is too large for the caches, `store` will
  /// write past them, or fetch each block's operands while it computes the one before.
  void plan_traffic(const Call& call);
  bool is_slow() const { return program_.has_slow_sweep; }
  /// The kernels that run for every element.
  int sweeps() const { return program_.sweeps; }
  /// Whether an input is best read in tiles that are about as high as they are wide.
  bool transposes() const { return program_.transposes; }

  /// Evaluates a tile of any size, whose first element is at `offsets`, and stores it in `out`. The
  /// `result` leaf reads `results[row * results_row_step + column]`, which may be the very element
  /// of `out` that is being stored. A call costs some 50 ns, so give it hundreds of elements.
  void store(const PerSlot& offsets, std::int64_t rows, std::int64_t columns,
             const void* results = nullptr, std::int64_t results_row_step = 0) const;
  /// Evaluates a tile into packed rows.
  void compute(const PerSlot& offsets, std::int64_t rows, std::int64_t columns, void* values) const;

 private:
  class Pass;

  const PerSlot row_steps_;
  const PerSlot column_steps_;
  const Program program_;
  std::byte* out_ = nullptr;
  std::size_t out_slot_ = 0;
  bool streams_ = false;
  bool prefetches_ = false;
};

}  // namespace treadle::detail::cpu
