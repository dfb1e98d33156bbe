// Plans Reduce.
#include "gpu/rows.hpp"
#include "kernel_files.hpp"
#include "runtime/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile reduce_file{"reduce", reduce_kernel};

/// No thread adds up more vectors than this in turn, or their error would show.
constexpr std::int64_t most_steps = 128;

/// What one launch leaves for the next: an array of (parts, rows), and for argmax and argmin two.
struct Parts {
  Tensor values;
  Tensor positions;
};

/// Cuts rows into parts when they are too long, or too few to occupy the device.
void cut_long_rows(const Launcher& launcher, RowLayout& layout) {
  constexpr std::int64_t least_steps = 16;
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
  const bool wide =
      is_wide(call) || is_wide(layout.length) || is_wide(layout.parts() * layout.rows);

  Parts earlier;
  while (true) {
    const bool resumes = earlier.values.defined();
    const bool saves = layout.parts() > 1;
    Parts parts;
    if (saves) {
      parts.values = allocate_scratch({layout.parts(), layout.rows}, type, call.out.device());
      if (reduce.kind >= Reduce::Kind::argmax) {
        parts.positions = allocate_scratch(parts.values.shape(), int64, call.out.device());
      }
    }
    launcher.launch(reduce_file, layout.grid(wide), [&](KernelBuilder& kernel) {
      kernel.define_choice("KIND", reduce.kind, {"SUM", "MAX", "MIN", "ARGMAX", "ARGMIN"});
      kernel.define("SAVES", saves ? 1 : 0);
      kernel.define("RESUMES", resumes ? 1 : 0);
      kernel.define_value_type(type);
      layout.bind(kernel);
      bind_places(kernel, call);
      bind_loops(kernel, "KEPT", loops.kept, resumes ? reduce.source_inputs : 0,
                 saves ? reduce.source_inputs : max_slots);
      if (!resumes) {
        bind_loops(kernel, "REDUCED", loops.reduced, 0, reduce.source_inputs);
        bind_expression(kernel, "SOURCE", call, reduce.source, type, layout.axis);
      }
      if (!saves) bind_epilogue(kernel, call, layout.across ? layout.axis : VectorAxis());
      const auto bind = [&](const char* name, const Tensor& tensor, Parameter::Kind access) {
        if (tensor.defined()) kernel.buffer(name, tensor, access);
      };
      bind("earlier_values", earlier.values, Parameter::Kind::input);
      bind("earlier_positions", earlier.positions, Parameter::Kind::input);
      bind("part_values", parts.values, Parameter::Kind::output);
      bind("part_positions", parts.positions, Parameter::Kind::output);
    });
    if (!saves) return;
    earlier = std::move(parts);
    layout = RowLayout(launcher, layout.rows, layout.parts());
    if (layout.steps() > most_steps * layout.lanes) layout.cut(most_steps);
  }
}

void run(Launcher& launcher, const Call& call, const Reduce& reduce) {
  run_reduce(launcher, call, reduce, plan_rows(call));
}

}  // namespace treadle::detail::gpu
