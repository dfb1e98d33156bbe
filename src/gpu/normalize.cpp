// Plans softmax and layer norm.
#include "gpu/rows.hpp"
#include "kernel_files.hpp"
#include "runtime/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile normalize_file{"normalize", normalize_kernel};
constexpr KernelFile merge_file{"normalize_merge", normalize_merge_kernel};

void define_kind(KernelBuilder& kernel, Normalize::Kind kind, DType type) {
  kernel.define_choice("KIND", kind, {"SOFTMAX", "LOG_SOFTMAX", "LAYER_NORM"});
  kernel.define_value_type(type);
}

/// From (parts, rows, 2) to (rows, 2).
Tensor merge(Launcher& launcher, Normalize::Kind kind, const RowLayout& whole, const Tensor& pieces,
             bool wide) {
  Tensor summaries = allocate_scratch({whole.rows, 2}, pieces.dtype(), pieces.device());
  const RowLayout layout(launcher, whole.rows, whole.parts());
  launcher.launch(merge_file, layout.grid(wide), [&](KernelBuilder& kernel) {
    define_kind(kernel, kind == Normalize::Kind::layer_norm ? kind : Normalize::Kind::softmax,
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
  RowLayout layout(launcher, loops, 0, call.inputs[0]);
  // A thread holds at most 32 values. A few sizes serve all rows, to keep the kernels few.
  const std::int64_t most_items = 32 / layout.axis.width;
  const std::int64_t needed = ceil_div(layout.steps(), layout.lanes);
  const std::int64_t items = needed <= most_items / 4 ? most_items / 4 : most_items;
  layout.cut(items);

  const auto launch = [&](bool measures, bool applies, const Tensor& summaries) {
    launcher.launch(normalize_file, layout.grid(wide), [&](KernelBuilder& kernel) {
      define_kind(kernel, normalize.kind, type);
      kernel.define("ITEMS", items);
      kernel.define("MEASURES", measures ? 1 : 0);
      kernel.define("APPLIES", applies ? 1 : 0);
      kernel.scalar("eps", normalize.eps, type);
      layout.bind(kernel);
      bind_places(kernel, call);
      bind_loops(kernel, "KEPT", loops.kept, 0, applies ? max_slots : 1);
      bind_loops(kernel, "REDUCED", loops.reduced, 0, applies ? max_slots : 1);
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
