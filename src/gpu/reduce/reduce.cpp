// Plans Reduce.
#include "core/types.hpp"
#include "gpu/reduce/rows.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile reduce_file{"reduce", reduce_kernel};

/// No thread adds up more batches than this in turn, or their error would show.
constexpr std::int64_t most_batches = 32;

const char* reduction_word(Reduce::Kind choice) {
  switch (choice) {
    case Reduce::Kind::sum: return "SUM";
    case Reduce::Kind::product: return "PRODUCT";
    case Reduce::Kind::max: return "MAX";
    case Reduce::Kind::min: return "MIN";
    case Reduce::Kind::argmax: return "ARGMAX";
    case Reduce::Kind::argmin: return "ARGMIN";
  }
  return nullptr;
}

/// Enough loads in flight to hide the latency of memory.
std::int64_t batch_of(const RowLayout& layout) {
  if (!layout.is_long()) return 4;
  return layout.axis.width == 1 ? 16 : layout.across ? 8 : 4;
}

std::int64_t most_steps(const RowLayout& layout) { return most_batches * batch_of(layout); }

/// What one launch leaves for the next: an array of (parts, rows), and for argmax and argmin two.
struct Parts {
  Tensor values;
  Tensor positions;
};

/// Splits rows into parts when they are too long, or too few to occupy the device.
void split_long_rows(const Launcher& launcher, RowLayout& layout) {
  constexpr std::int64_t least_steps = 16;
  const std::int64_t steps = ceil_div(layout.steps(), layout.lanes);
  const std::int64_t units = launcher.driver.compute_units();
  const std::int64_t threads = layout.row_groups() * layout.group_size;
  // A large group keeps a unit busy on its own, and saves the second launch.
  const std::int64_t threads_to_fill_unit = layout.group_size > usual_row_group ? 448 : 2048;
  const bool is_short_of_threads =
      threads < threads_to_fill_unit * units && steps >= 2 * least_steps;
  if (!is_short_of_threads && steps <= most_steps(layout)) return;
  // A few waves of resident threads, so that the last wave's tail matters little.
  constexpr std::int64_t wanted_threads_per_unit = 8192;
  const std::int64_t parts = ceil_div(wanted_threads_per_unit * units, threads);
  layout.split(std::clamp(round_up(ceil_div(steps, parts), batch_of(layout)), least_steps,
                          most_steps(layout)));
}

}  // namespace

void run_reduce(Launcher& launcher, const Call& call, const Reduce& reduce, const RowLoops& loops) {
  const Tensor* largest =
      std::max_element(call.inputs.begin(), call.inputs.begin() + reduce.source_inputs,
                       [](const Tensor& a, const Tensor& b) { return a.size() < b.size(); });
  const DType type = compute_type(reduce.source.back().type);
  const bool finds = finds_position(reduce.kind);
  const std::int64_t value_bytes = item_bytes(type) + (finds ? item_bytes(int64) : 0);
  RowLayout layout(launcher, loops, largest - call.inputs.begin(), *largest,
                   {.value_bytes = value_bytes});
  split_long_rows(launcher, layout);
  const bool wide =
      is_wide(call) || is_wide(layout.length) || is_wide(layout.parts() * layout.rows);

  Parts earlier;
  while (true) {
    const bool resumes = earlier.values.defined();
    const bool saves = layout.parts() > 1;
    Parts parts;
    if (saves) {
      parts.values = allocate_scratch({layout.parts(), layout.rows}, type, call.out.device());
      if (finds) {
        parts.positions = allocate_scratch(parts.values.shape(), int64, call.out.device());
      }
    }
    launcher.launch(reduce_file, layout.grid(wide), [&](KernelBuilder& kernel) {
      kernel.define_choice("KIND", reduce.kind, reduction_word);
      kernel.define("BATCH", batch_of(layout));
      kernel.define("HAS_WHOLE_BATCHES",
                    layout.is_long() && layout.across && layout.axis.width > 1 ? 1 : 0);
      kernel.define("SAVES", saves ? 1 : 0);
      kernel.define("RESUMES", resumes ? 1 : 0);
      kernel.define_value_type(type);
      layout.bind(kernel);
      bind_places(kernel, call);
      bind_loops(kernel, "KEPT", loops.kept, resumes ? reduce.source_inputs : 0,
                 saves ? reduce.source_inputs : max_slots);
      if (!resumes) {
        layout.bind_steps(kernel, loops.reduced, reduce.source_inputs);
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
    layout = RowLayout(launcher, layout.rows, layout.parts(), value_bytes);
    if (layout.steps() > most_steps(layout) * layout.lanes) layout.split(most_steps(layout));
  }
}

void run(Launcher& launcher, const Call& call, const Reduce& reduce) {
  run_reduce(launcher, call, reduce, plan_rows(call));
}

}  // namespace treadle::detail::gpu
