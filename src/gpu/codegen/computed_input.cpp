#include "gpu/codegen/computed_input.hpp"

#include "core/fail.hpp"
#include "core/tensor_impl.hpp"

namespace treadle::detail::gpu {
namespace {

/// The prologue with slots and params that follow the call's, so that no two have one name.
Call numbered_after(const Call& call, const Call& prologue) {
  Call moved = prologue;
  moved.inputs.clear();
  moved.inputs.resize(call.index_slot(), prologue.out);
  moved.params = call.params;
  for (const Tensor& input : prologue.inputs) moved.inputs.push_back(input);
  for (const Scalar param : prologue.params) moved.params.push_back(param);
  for (Node& node : moved.epilogue) {
    if (node.op == Op::input) node.args[0] += call.index_slot();
    if (node.op == Op::param) node.args[0] += call.params.size();
  }
  // The value is rounded as if it were stored.
  const auto value = static_cast<std::uint8_t>(moved.epilogue.size() - 1);
  moved.epilogue.push_back({Op::cast, prologue.out.dtype(), {value}});
  return moved;
}

}  // namespace

bool can_compute_input(const Call& call, const Call& prologue) {
  return prologue.is<Map>() && prologue.out.dtype() == call.inputs[0].dtype() &&
         call.index_slot() + prologue.inputs.size() <= max_inputs &&
         call.params.size() + prologue.params.size() <= max_params &&
         prologue.epilogue.size() < max_nodes && !uses(prologue.epilogue, Op::index) &&
         std::ranges::none_of(prologue.out.strides(), [](std::int64_t step) { return step < 0; });
}

void bind_computed_input(KernelBuilder& kernel, const Call& call, const Call& prologue,
                         const VectorAxis& axis) {
  const Call moved = numbered_after(call, prologue);
  bind_loops(kernel, "PROLOGUE", plan_elements(moved), call.index_slot(), moved.out_slot());
  bind_expression(kernel, "COMPUTE", moved, moved.epilogue, prologue.out.dtype(), {});
  kernel.index("first_computed", call.inputs[0].impl().offset);
  kernel.index("computed_step", axis.steps[0]);
  kernel.mark(axis.width);
  kernel.text([&] {
    return fmt::format(
        "#define READ_0(values, offset) EACH(lane, {0}) {{ Index place[{1}]; "
        "EACH(slot, {1}) place[slot] = 0; "
        "STEP_PROLOGUE(place, first_computed + (offset) + lane * computed_step); "
        "Value computed[1]; COMPUTE(computed, computed, place); values[lane] = computed[0]; }}\n",
        axis.width, moved.out_slot());
  });
}

}  // namespace treadle::detail::gpu
