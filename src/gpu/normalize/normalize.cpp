// Plans softmax, layer norm and RMS norm.
#include "core/types.hpp"
#include "gpu/reduce/rows.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile normalize_file{"normalize", normalize_kernel};
constexpr KernelFile merge_file{"normalize_merge", normalize_merge_kernel};

/// A thread holds no more than this in its registers.
constexpr std::int64_t most_values = 32;

/// The kernel's constants of the same names.
struct Holding {
  std::int64_t items = 1;
  std::int64_t full_items = 0;
  std::int64_t alignment = 1;
};

/// Whether short rows repay a kernel for their length. A norm's length is fixed by its model,
/// whereas a softmax's may change on every call.
bool is_worth_specialising(const RowLayout& layout, Normalize::Kind kind) {
  if (layout.across || layout.is_long()) return false;
  const bool is_norm = kind == Normalize::Kind::layer_norm || kind == Normalize::Kind::rms_norm;
  return (is_norm && layout.length >= 256) || layout.rows * layout.length >= 1 << 20;
}

/// The lanes follow from the length alone, so that one kernel serves any number of rows.
void fix_lanes(RowLayout& layout) {
  // Neighbouring lanes cover whole sectors of memory, but each lane still needs several loads in
  // flight.
  const std::int64_t neighbours = layout.axis.width == 1 && layout.length > 64 ? 16 : 8;
  const std::int64_t wanted =
      std::max(ceil_div(layout.length, most_values / 2), std::min(neighbours, layout.steps()));
  layout.group_size = std::min(layout.group_size, usual_row_group / 2);
  layout.lanes = std::min<std::int64_t>(power_of_two_above(wanted), layout.group_size);
  layout.has_fixed_lanes = true;
}

Holding choose_holding(const RowLayout& layout) {
  const std::int64_t most = most_values / layout.axis.width;
  const std::int64_t needed = ceil_div(layout.steps(), layout.lanes);
  // Two sizes serve all other rows, to keep the kernels few.
  if (!layout.is_specialised() || needed > most) return {needed <= most / 4 ? most / 4 : most};
  if (layout.axis.width > 1) return {needed, layout.steps() / layout.lanes};

  constexpr std::int64_t line = 32;
  const bool aligns = layout.is_long() && !layout.across && layout.lanes >= line &&
                      layout.length + line - 1 <= most * layout.lanes;
  const std::int64_t alignment = aligns ? line : 1;
  return {round_up(ceil_div(layout.length + alignment - 1, layout.lanes), 2),
          layout.length / layout.lanes / 2 * 2, alignment};
}

const char* normalization_word(Normalize::Kind choice) {
  switch (choice) {
    case Normalize::Kind::softmax: return "SOFTMAX";
    case Normalize::Kind::log_softmax: return "LOG_SOFTMAX";
    case Normalize::Kind::layer_norm: return "LAYER_NORM";
    case Normalize::Kind::rms_norm: return "RMS_NORM";
  }
  return nullptr;
}

void define_kind(KernelBuilder& kernel, Normalize::Kind kind, DType type) {
  kernel.define_choice("KIND", kind, normalization_word);
  kernel.define_value_type(type);
}

/// From (parts, rows, 2) to (rows, 2).
Tensor merge(Launcher& launcher, Normalize::Kind kind, const RowLayout& whole, const Tensor& pieces,
             bool wide) {
  Tensor summaries = allocate_scratch({whole.rows, 2}, pieces.dtype(), pieces.device());
  const RowLayout layout(launcher, whole.rows, whole.parts(), item_bytes(pieces.dtype()));
  launcher.launch(merge_file, layout.grid(wide), [&](KernelBuilder& kernel) {
    define_kind(kernel, kind == Normalize::Kind::log_softmax ? Normalize::Kind::softmax : kind,
                pieces.dtype());
    layout.bind(kernel);
    kernel.index("piece_size", whole.span);
    kernel.index("whole_size", whole.length);
    kernel.buffer("pieces", pieces, Parameter::Kind::input);
    kernel.buffer("summaries", summaries, Parameter::Kind::output);
  });
  return summaries;
}

}  // namespace

void run(Launcher& launcher, const Call& call, const Normalize& normalize) {
  const RowLoops loops = plan_rows(call);
  const DType type = compute_type(call.inputs[0].dtype());
  const bool wide = is_wide(call);
  // Only a row that then fits is worth a larger group.
  const bool fits = loops.reduced.count() <= most_values * launcher.group_size(largest_row_group);
  RowLayout layout(launcher, loops, 0, call.inputs[0],
                   {.value_bytes = item_bytes(type),
                    .values_each = most_values,
                    .most_threads_along = fits ? largest_row_group : usual_row_group,
                    .most_threads_across = usual_row_group});
  if (is_worth_specialising(layout, normalize.kind)) fix_lanes(layout);
  const Holding holding = choose_holding(layout);
  layout.split(holding.items);

  const auto launch = [&](bool measures, bool applies, const Tensor& summaries) {
    const Grid grid = layout.grid(wide);
    launcher.launch(normalize_file, grid, [&](KernelBuilder& kernel) {
      kernel.define("ALIGNMENT", holding.alignment);
      kernel.define("FULL_ITEMS", holding.full_items);
      define_kind(kernel, normalize.kind, type);
      kernel.define("ITEMS", holding.items);
      kernel.define("MEASURES", measures ? 1 : 0);
      kernel.define("APPLIES", applies ? 1 : 0);
      if (!measures) kernel.index("last_group", grid.groups - 1);
      kernel.scalar("eps", normalize.eps, type);
      layout.bind(kernel);
      bind_places(kernel, call);
      bind_loops(kernel, "KEPT", loops.kept, 0, applies ? max_slots : 1);
      layout.bind_steps(kernel, loops.reduced, applies ? max_slots : 1);
      bind_input(kernel, call, 0, layout.axis);
      if (applies) bind_epilogue(kernel, call, layout.axis);
      if (summaries.defined()) {
        kernel.buffer("summaries", summaries,
                      applies ? Parameter::Kind::input : Parameter::Kind::output);
      }
    });
  };
  if (layout.parts() == 1) return launch(true, true, {});
  const Tensor pieces = allocate_scratch({layout.parts(), layout.rows, 2}, type, call.out.device());
  launch(true, false, pieces);
  launch(false, true, merge(launcher, normalize.kind, layout, pieces, wide));
}

}  // namespace treadle::detail::gpu
