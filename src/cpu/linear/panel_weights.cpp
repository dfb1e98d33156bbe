#include "cpu/linear/panel_weights.hpp"

#include "cpu/linear/blocking.hpp"
#include "cpu/linear/routine.hpp"
#include "cpu/operands.hpp"

namespace treadle::detail::cpu::linear {
namespace {

Strides panel_strides(const Kernels& kernels, std::int64_t depth) {
  const Panels layout = packed_layout(kernels, depth, kernels.panel_width, nullptr);
  return {layout.panel_step, layout.row_step, 1};
}

/// The loops of the one product, if the outermost loop of the batch runs through panels.
std::optional<MatmulLoops> with_panels_joined(const Call& call) {
  if (!call.is<Matmul>() || call.inputs[1].dtype() != float32 || call.inputs[1].ndim() < 3) {
    return std::nullopt;
  }
  MatmulLoops loops = plan_matmul(call);
  const Kernels kernels(float32);
  const Loops& batch = loops.batch;
  const Strides& steps = batch.strides[1];
  if (loops.n != kernels.panel_width || batch.strides[0][0] != 0 ||
      Strides{steps[0], loops.k_strides[1], loops.n_strides[1]} !=
          panel_strides(kernels, loops.k) ||
      std::count(steps.begin(), steps.end(), 0) != std::ssize(steps) - 1) {
    return std::nullopt;
  }
  for (std::size_t slot = 2; slot < batch.strides.size(); ++slot) {
    if (batch.strides[slot][0] != loops.n * loops.n_strides[slot]) return std::nullopt;
  }
  loops.n *= batch.sizes[0];
  loops.batch = select_loops(batch, ~AxisMask{1});
  // No step leads through all the columns, so no kernel may take them for a plain matrix's.
  loops.n_strides[1] = 0;
  return loops;
}

}  // namespace

Tensor allocate_panels(std::int64_t depth, std::int64_t columns) {
  const Kernels kernels(float32);
  const std::int64_t count = ceil_div(columns, kernels.panel_width);
  const Strides strides = panel_strides(kernels, depth);
  return view_of(allocate({count * strides[0]}, float32, "cpu"),
                 {count, depth, kernels.panel_width}, strides);
}

bool is_product_with_panels(const Call& call) { return with_panels_joined(call).has_value(); }

bool multiply_by_panels(const Call& call) {
  const std::optional<MatmulLoops> loops = with_panels_joined(call);
  if (!loops) return false;
  const std::unique_ptr<Routine> routine = make_routine(call, *loops, Constants().set(1));
  const std::optional<Packing> wanted = routine->packing();
  // The form of a right operand's panels.
  if (!wanted ||
      wanted->form != std::vector<std::int64_t>{1, loops->k, loops->n, loops->k_strides[1], 0}) {
    return false;
  }
  routine->run(data_of(call.inputs[1]));
  return true;
}

}  // namespace treadle::detail::cpu::linear
