// Plans Scatter.
#include <cmath>

#include "core/types.hpp"
#include "gpu/codegen/computed_input.hpp"
#include "gpu/fusing.hpp"
#include "gpu/index_faults.hpp"
#include "gpu/sort/sort.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile scatter_file{"scatter", scatter_kernel};
/// A thread looks through this many indices in about the time of a launch.
constexpr std::int64_t few_rows = 64;

enum class ScatterStage : std::uint8_t { unsorted, list_choices, sum_chunks, sorted, by_choice };

const char* stage_word(ScatterStage choice) {
  switch (choice) {
    case ScatterStage::unsorted: return "UNSORTED";
    case ScatterStage::list_choices: return "LIST_CHOICES";
    case ScatterStage::sum_chunks: return "SUM_CHUNKS";
    case ScatterStage::sorted: return "SORTED";
    case ScatterStage::by_choice: return "BY_CHOICE";
  }
  return nullptr;
}

const char* scatter_word(Scatter::Kind kind) {
  switch (kind) {
    case Scatter::Kind::replace: return "REPLACE";
    case Scatter::Kind::add: return "ADD";
  }
  return nullptr;
}

/// For a call whose base is its output.
class ScatterPlanner {
 public:
  ScatterPlanner(Launcher& launcher, const Call& call, const Call* prologue = nullptr)
      : launcher_(launcher),
        call_(call),
        prologue_(prologue),
        scatter_(std::get<Scatter>(call.primitive)),
        plan_(plan_scatter(call)),
        is_wide_(is_wide(call) || is_wide(plan_.batch.count() * plan_.rows * columns()) ||
                 (prologue != nullptr && is_wide(*prologue))) {
    const Loops along = single_loop(call, 2, plan_.steps);
    axis_ = vectors_if_packed(plan_.columns, {&plan_.batch, &along}, call.out_slot(), call.out);
  }

  void run() {
    if (plan_.rows <= few_rows) return launch_on_indices(ScatterStage::unsorted);
    const Device device = call_.out.device();
    const Shape shape{plan_.batch.count(), plan_.rows};
    const Tensor choices = sorted_.keys =
        allocate_scratch(shape, is_wide_ ? uint64 : uint32, device);
    launch_on_indices(ScatterStage::list_choices);
    sorted_ = {allocate_scratch(shape, choices.dtype(), device),
               allocate_scratch(shape, is_wide_ ? int64 : int32, device)};
    sort_lines(launcher_, choices, false,
               static_cast<int>(std::bit_width(static_cast<std::uint64_t>(plan_.choices))),
               sorted_);
    if (scatter_.kind == Scatter::Kind::add) {
      // This balances the rows in a chunk against the chunks in a choice.
      chunk_size_ = power_of_two_above(static_cast<std::int64_t>(std::sqrt(plan_.rows / 2)));
      chunk_sums_ = allocate_scratch({shape[0], chunks(), columns()}, call_.out.dtype(), device);
      launch(launcher_, ScatterStage::sum_chunks);
      if (plan_.choices <= plan_.rows / 4 && columns() < std::int64_t{32} * axis_.width) {
        return launch(launcher_, ScatterStage::by_choice);
      }
    }
    launch(launcher_, ScatterStage::sorted);
  }

  Grid grid(ScatterStage stage) const {
    const int group_size = launcher_.group_size(128);
    return {ceil_div(threads(stage), group_size), group_size, is_wide_};
  }

  void describe(KernelBuilder& kernel, ScatterStage stage) const {
    const bool lists = stage == ScatterStage::list_choices;
    kernel.define_choice("STAGE", stage, stage_word);
    kernel.index("count", threads(stage));
    kernel.index("places", places(stage));
    kernel.index("rows", plan_.rows);
    kernel.index("choices", plan_.choices);
    bind_places(kernel, call_);
    bind_loops(kernel, "BATCH", plan_.batch);
    if (lists || stage == ScatterStage::unsorted) describe_indices(kernel);
    if (lists) return kernel.buffer("keys", sorted_.keys, Parameter::Kind::output);
    describe_values(kernel, stage);
  }

 private:
  std::int64_t places(ScatterStage stage) const {
    if (stage == ScatterStage::sum_chunks) return chunks();
    return stage == ScatterStage::by_choice ? plan_.choices : plan_.rows;
  }
  std::int64_t threads(ScatterStage stage) const {
    return plan_.batch.count() * places(stage) *
           (stage == ScatterStage::list_choices ? 1 : columns() / axis_.width);
  }
  std::int64_t columns() const { return plan_.columns.count(); }
  std::int64_t chunks() const { return plan_.rows / chunk_size_; }

  void launch_on_indices(ScatterStage stage) const {
    with_faults(launcher_, [&](Launcher& planner) { launch(planner, stage); });
  }

  void launch(Launcher& launcher, ScatterStage stage) const {
    launcher.launch(scatter_file, grid(stage),
                    [&](KernelBuilder& kernel) { describe(kernel, stage); });
  }

  void describe_indices(KernelBuilder& kernel) const {
    bind_elements(kernel, 1, call_.inputs[1]);
    kernel.index("index_step", plan_.steps[1]);
    kernel.index("lowest", scatter_.wraps_negative ? -plan_.choices : 0);
    kernel.define("CHECKS", scatter_.checks_indices ? 1 : 0);
    if (scatter_.checks_indices) bind_faults(kernel, call_);
  }

  void describe_values(KernelBuilder& kernel, ScatterStage stage) const {
    using Kind = Parameter::Kind;
    const bool sums_chunks = stage == ScatterStage::sum_chunks;
    kernel.define_choice("KIND", scatter_.kind, scatter_word);
    kernel.define("WIDTH", axis_.width);
    kernel.define("IS_REAL", is_float(call_.out.dtype()) ? 1 : 0);
    kernel.define_value_type(call_.out.dtype());
    kernel.index("columns", columns());
    kernel.index("value_step", plan_.steps[0]);
    bind_loops(kernel, "COLUMN", plan_.columns);
    if (prologue_ != nullptr) {
      bind_computed_input(kernel, call_, *prologue_, axis_);
    } else {
      bind_input(kernel, call_, 0, axis_);
    }
    if (sorted_.keys.defined()) {
      kernel.buffer("keys", sorted_.keys, Kind::input);
      kernel.buffer("positions", sorted_.positions, Kind::input);
    }
    if (chunk_sums_.defined()) {
      kernel.buffer("chunk_sums", chunk_sums_, sums_chunks ? Kind::output : Kind::input);
      kernel.index("chunk_size", chunk_size_);
      kernel.index("chunks", chunks());
    }
    if (sums_chunks) return;
    kernel.index("out_step", plan_.steps[call_.out_slot()]);
    if (scatter_.kind == Scatter::Kind::add) bind_input(kernel, call_, 2, axis_);
    bind_epilogue(kernel, call_, axis_);
  }

  Launcher& launcher_;
  const Call& call_;
  const Call* prologue_;
  const Scatter& scatter_;
  const ScatterLoops plan_;
  bool is_wide_;
  VectorAxis axis_;
  SortedLines sorted_;
  std::int64_t chunk_size_ = 1;
  Tensor chunk_sums_;
};

}  // namespace

void run(Launcher& launcher, const Call& call, const Scatter& /*scatter*/) {
  const Tensor& base = call.inputs[2];
  if (!has_same_layout(base, call.out)) run(launcher, copy_call(call.name, base, call.out), Map{});
  Call in_place = call;
  in_place.inputs[2] = call.out;
  ScatterPlanner(launcher, in_place).run();
}

bool is_short_scatter(const FusedCall& fused) {
  const Call& call = *fused.call;
  return has_same_layout(call.inputs[2], call.out) && plan_scatter(call).rows <= few_rows &&
         (fused.prologue == nullptr || can_compute_input(call, *fused.prologue));
}

PlannedLaunch plan_short_scatter(Launcher& launcher, const FusedCall& fused) {
  const ScatterPlanner planner(launcher, *fused.call, fused.prologue);
  return {scatter_file, planner.grid(ScatterStage::unsorted),
          [planner](KernelBuilder& kernel) { planner.describe(kernel, ScatterStage::unsorted); }};
}

}  // namespace treadle::detail::gpu
