// Plans Scan and Compress.
#include "gpu/scan/scan.hpp"

#include "core/fail.hpp"
#include "core/formula.hpp"
#include "gpu/codegen/spelling.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile scan_file{"scan", scan_kernel};

/// A line of up to this length is left to one thread.
constexpr std::int64_t longest_serial_line = 32;
/// The most steps of one running sum, which bounds its error.
constexpr std::int64_t longest_running_sum = 1024;
/// The steps of a running product in one launch. Software drivers end loops not much later.
constexpr std::int64_t longest_running_product = 32 << 10;

const char* scan_word(Scan::Kind kind) {
  switch (kind) {
    case Scan::Kind::sum: return "SUM";
    case Scan::Kind::product: return "PRODUCT";
  }
  return nullptr;
}

struct ScanPlan {
  Scan::Kind kind;
  /// What is accumulated.
  DType dtype;
  LineLoops loops;
  std::int64_t length;
  bool is_serial = false;
  int group_size = 1;
  std::int64_t items = 1;
  std::int64_t span = 1;

  std::int64_t lines() const { return loops.lines.count(); }
  std::int64_t parts() const { return ceil_div(length, span); }
};

struct ScanPass {
  bool writes = true;
  /// Part p resumes from entry p - `first_resumed` of these.
  Tensor starts{};
  std::int64_t first_resumed = 1;
  Tensor totals{};
};

void plan_serial(const Launcher& launcher, ScanPlan& plan) {
  constexpr std::int64_t enough_threads = 128 << 10;
  plan.is_serial = true;
  plan.group_size = launcher.group_size(128);
  plan.items = items_per_thread(launcher, 8);
  plan.span = std::clamp(ceil_div(plan.length, ceil_div(enough_threads, plan.lines())),
                         2 * longest_serial_line, longest_running_sum);
}

void plan_tiles(const Launcher& launcher, ScanPlan& plan) {
  plan.items = items_per_thread(launcher, plan.length <= 512 ? 4 : 64 / item_bytes(plan.dtype));
  plan.group_size = launcher.group_size(
      std::clamp<std::int64_t>(power_of_two_above(ceil_div(plan.length, plan.items)), 32, 256));
  while ((plan.items + 2) * plan.group_size * item_bytes(plan.dtype) >
         launcher.limits.shared_bytes) {
    plan.group_size /= 2;
  }
  // Splitting reads a line twice, which is worth it only to occupy the device.
  const std::int64_t parts = plan.lines() >= 256 ? 1 : 4096 / plan.lines();
  const std::int64_t tile = plan.items * plan.group_size;
  plan.span = tile * std::min(ceil_div(plan.length, parts * tile), longest_running_sum);
}

void describe_output(KernelBuilder& kernel, const Call& call, const ScanPlan& plan) {
  kernel.index("target_step", plan.loops.steps[call.out_slot()]);
  bind_epilogue(kernel, call, {});
  if (!call.is<Compress>()) return;
  kernel.index("room", call.out.size());
  kernel.text([&] {
    return fmt::format("#define OUT_ZERO {}\n", literal(0, compute_type(call.out.dtype())));
  });
  kernel.define("HAS_VALUES", call.inputs.size() > 1 ? 1 : 0);
  if (call.inputs.size() == 1) return;
  bind_elements(kernel, 1, call.inputs[1]);
  kernel.index("value_step", plan.loops.steps[1]);
}

void launch_scan(Launcher& launcher, const Call& call, const ScanPlan& plan, const ScanPass& pass) {
  const std::int64_t count = plan.lines() * plan.parts();
  const Grid grid{plan.is_serial ? ceil_div(count, plan.group_size) : count, plan.group_size,
                  is_wide(call)};
  launcher.launch(scan_file, grid, [&](KernelBuilder& kernel) {
    include_group_scan(kernel, plan.items);
    kernel.define_choice("KIND", plan.kind, scan_word);
    kernel.define_value_type(plan.dtype);
    kernel.define("IS_REAL", is_float(plan.dtype) ? 1 : 0);
    kernel.define("SERIAL", plan.is_serial ? 1 : 0);
    kernel.define("COMPRESSES", call.is<Compress>() && pass.writes ? 1 : 0);
    kernel.define("WRITES", pass.writes ? 1 : 0);
    kernel.define("RESUMES", pass.starts.defined() ? 1 : 0);
    kernel.define("SAVES", pass.totals.defined() ? 1 : 0);
    kernel.index("lines", plan.lines());
    kernel.index("line_length", plan.length);
    kernel.index("parts", plan.parts());
    kernel.index("span", plan.span);
    kernel.index("source_step", plan.loops.steps[0]);
    bind_places(kernel, call);
    bind_loops(kernel, "LINE", plan.loops.lines);
    bind_elements(kernel, 0, call.inputs[0]);
    kernel.text([&] {
      const DType from = compute_type(call.inputs[0].dtype());
      return fmt::format("Value term_of({} element) {{ return {}; }}\n", value_type_name(from),
                         cast_text("element", from, plan.dtype));
    });
    if (pass.starts.defined()) {
      kernel.buffer("starts", pass.starts, Parameter::Kind::input);
      kernel.index("first_resumed", pass.first_resumed);
    }
    if (pass.totals.defined()) kernel.buffer("totals", pass.totals, Parameter::Kind::output);
    if (pass.writes) describe_output(kernel, call, plan);
  });
}

void scan_in_parts(Launcher& launcher, const Call& call, const ScanPlan& plan) {
  if (plan.parts() == 1) return launch_scan(launcher, call, plan, {});
  const Tensor totals =
      allocate_scratch({plan.lines(), plan.parts()}, plan.dtype, call.out.device());
  launch_scan(launcher, call, plan, {.writes = false, .totals = totals});
  launch_scan(launcher, call, plan, {.starts = scanned_rows(launcher, totals, plan.kind)});
}

/// In any other order, a product could overflow where the running one does not.
void multiply_in_order(Launcher& launcher, const Call& call, std::size_t axis, ScanPlan plan) {
  plan_serial(launcher, plan);
  plan.span = longest_running_product;
  const std::int64_t length = plan.length;
  ScanPass pass{.first_resumed = 0};
  for (std::int64_t first = 0; first < length; first += plan.span) {
    Call piece = call;
    Shape shape = call.out.shape();
    shape[axis] = plan.length = std::min(plan.span, length - first);
    for (Tensor* view : {&piece.inputs[0], &piece.out}) {
      *view = view_of(*view, shape, view->strides(), first * view->strides()[axis]);
    }
    pass.starts = std::exchange(pass.totals, Tensor());
    if (first + plan.span < length) {
      pass.totals = allocate_scratch(plan.lines(), plan.dtype, call.out.device());
    }
    launch_scan(launcher, piece, plan, pass);
  }
}

}  // namespace

void include_group_scan(KernelBuilder& kernel, std::int64_t items) {
  static constexpr KernelFile file{"group_scan", group_scan_kernel};
  kernel.include(file);
  kernel.define("ITEMS", items);
}

Tensor scanned_rows(Launcher& launcher, const Tensor& matrix, Scan::Kind kind) {
  const Scan scan{kind, 1};
  Call call("scan", scan);
  call.inputs = {matrix};
  Formula(call).result(matrix.dtype());
  call.out = allocate_scratch(matrix.shape(), matrix.dtype(), matrix.device());
  run(launcher, call, scan);
  return call.out;
}

void run(Launcher& launcher, const Call& call, const Scan& scan) {
  ScanPlan plan{scan.kind, compute_type(call.out.dtype()), plan_lines(call, scan.axis),
                call.out.shape()[scan.axis]};
  if (scan.kind == Scan::Kind::product && is_float(plan.dtype)) {
    return multiply_in_order(launcher, call, scan.axis, plan);
  }
  const bool is_across =
      plan.loops.lines.sizes.back() >= 4 &&
      std::abs(plan.loops.lines.strides[1].back()) < std::abs(plan.loops.steps[1]);
  is_across || plan.length <= longest_serial_line ? plan_serial(launcher, plan)
                                                  : plan_tiles(launcher, plan);
  scan_in_parts(launcher, call, plan);
}

void run(Launcher& launcher, const Call& call, const Compress& /*compress*/) {
  ScanPlan plan{Scan::Kind::sum, is_wide(call) ? int64 : int32, plan_lines(call, 0),
                call.inputs[0].size()};
  plan_tiles(launcher, plan);
  scan_in_parts(launcher, call, plan);
}

}  // namespace treadle::detail::gpu
