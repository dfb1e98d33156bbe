// Plans Reduce.
#include "gpu/rows.hpp"
#include "kernel_files.hpp"
#include "runtime/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile reduce_file{"reduce", reduce_kernel};

/// Cuts long rows into parts when there are too few to occupy the device, and so that no thread
/// adds up so many values in turn that their error shows.
void cut_long_rows(const Launcher& launcher, RowLayout& layout) {
  constexpr std::int64_t least_steps = 16;
  constexpr std::int64_t most_steps = 128;
  const std::int64_t steps = ceil_div(layout.steps(), layout.lanes);
  const std::int64_t units = launcher.driver.compute_units();
  const bool is_short_of_groups = layout.row_groups() < 8 * units && steps >= 2 * least_steps;
  if (!is_short_of_groups && steps <= most_steps) return;
  const std::int64_t parts = ceil_div(32 * units, layout.row_groups());
  layout.cut(std::clamp(round_up(ceil_div(steps, parts), 4), least_steps, most_steps));
}

}  // namespace

void run_reduce(Launcher& launcher, const Call& call, const Reduce& reduce, const RowLoops& loops) {
  const Tensor* largest =
      std::max_element(call.inputs.begin(), call.inputs.begin() + reduce.source_inputs,
                       [](const Tensor& a, const Tensor& b) { return a.size() < b.size(); });
  RowLayout layout(launcher, loops, largest - call.inputs.begin(), *largest);
  cut_long_rows(launcher, layout);
  const DType type = compute_type(reduce.source.back().type);
  const bool is_cut = layout.parts() > 1;
  const bool wide =
      is_wide(call) || is_wide(layout.length) || is_wide(layout.parts() * layout.rows);

  Tensor part_values;
  Tensor part_positions;
  if (is_cut) {
    part_values = allocate_scratch({layout.parts(), layout.rows}, type, call.out.device());
    if (reduce.kind >= Reduce::Kind::argmax) {
      part_positions = allocate_scratch(part_values.shape(), int64, call.out.device());
    }
  }
  const auto launch = [&](const RowLayout& rows, bool resumes) {
    const bool saves = is_cut && !resumes;
    launcher.launch(reduce_file, rows.grid(wide), [&](KernelBuilder& kernel) {
      kernel.define_choice("KIND", reduce.kind, {"SUM", "MAX", "MIN", "ARGMAX", "ARGMIN"});
      kernel.define("SAVES", saves ? 1 : 0);
      kernel.define("RESUMES", resumes ? 1 : 0);
      kernel.define_value_type(type);
      rows.bind(kernel);
      bind_places(kernel, call);
      bind_loops(kernel, "KEPT", loops.kept, resumes ? reduce.source_inputs : 0,
                 saves ? reduce.source_inputs : max_slots);
      if (!resumes) {
        bind_loops(kernel, "REDUCED", loops.reduced, 0, reduce.source_inputs);
        bind_expression(kernel, "SOURCE", call, reduce.source, type, rows.axis);
      }
      if (!saves) bind_epilogue(kernel, call, rows.across ? rows.axis : VectorAxis());
      const auto access = saves ? Parameter::Kind::output : Parameter::Kind::input;
      if (part_values.defined()) kernel.buffer("part_values", part_values, access);
      if (part_positions.defined()) kernel.buffer("part_positions", part_positions, access);
    });
  };
  launch(layout, false);
  if (is_cut) launch(RowLayout(launcher, layout.rows, layout.parts()), true);
}

void run(Launcher& launcher, const Call& call, const Reduce& reduce) {
  run_reduce(launcher, call, reduce, plan_rows(call));
}

}  // namespace treadle::detail::gpu
