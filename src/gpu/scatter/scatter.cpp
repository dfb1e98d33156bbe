// Plans Scatter.
#include <cmath>

#include "gpu/launcher.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile scatter_file{"scatter", scatter_kernel};
/// A thread looks through this many indices in about the time of a launch.
constexpr std::int64_t few_rows = 64;

enum class ScatterStage : std::uint8_t { sort_runs, merge, sum_chunks, sum_sorted, sum_unsorted };

const char* stage_word(ScatterStage choice) {
  switch (choice) {
    case ScatterStage::sort_runs: return "SORT_RUNS";
    case ScatterStage::merge: return "MERGE";
    case ScatterStage::sum_chunks: return "SUM_CHUNKS";
    case ScatterStage::sum_sorted: return "SUM_SORTED";
    case ScatterStage::sum_unsorted: return "SUM_UNSORTED";
  }
  return nullptr;
}

struct Pass {
  ScatterStage stage;
  /// One thread writes each element.
  Tensor target;
  /// The length of a sorted run, or of a chunk: a power of two.
  std::int64_t run = 1;
  Tensor keys{};
  Tensor chunk_sums{};
};

void launch_pass(Launcher& launcher, const Call& call, const Pass& pass) {
  const Tensor& values = call.inputs[0];
  const Tensor& indices = call.inputs[1];
  const int group_size = launcher.group_size(128);
  const Grid grid{ceil_div(pass.target.size(), group_size), group_size, is_wide(call)};
  launcher.launch(scatter_file, grid, [&](KernelBuilder& kernel) {
    kernel.define_choice("STAGE", pass.stage, stage_word);
    kernel.index("count", pass.target.size());
    kernel.index("run", pass.run);
    kernel.index("rows", values.shape()[1]);
    kernel.index("choices", call.out.shape()[1]);
    kernel.index("lowest",
                 std::get<Scatter>(call.primitive).wraps_negative ? -call.out.shape()[1] : 0);
    kernel.buffer("target", pass.target, Parameter::Kind::output);
    if (pass.keys.defined()) {
      kernel.buffer("keys", pass.keys, Parameter::Kind::input);
    } else {
      kernel.buffer("indices", indices, Parameter::Kind::input);
      kernel.index("index_batch_step", indices.strides()[0]);
      kernel.index("index_row_step", indices.strides()[1]);
    }
    if (pass.stage == ScatterStage::sort_runs || pass.stage == ScatterStage::merge) return;
    kernel.define_value_type(values.dtype());
    kernel.buffer("values", values, Parameter::Kind::input);
    kernel.index("value_batch_step", values.strides()[0]);
    kernel.index("value_row_step", values.strides()[1]);
    kernel.index("value_column_step", values.strides()[2]);
    kernel.index("width", values.shape()[2]);
    kernel.index("chunks", values.shape()[1] / pass.run);
    kernel.index("out_batch_step", call.out.strides()[0]);
    kernel.index("out_choice_step", call.out.strides()[1]);
    kernel.index("out_column_step", call.out.strides()[2]);
    if (pass.chunk_sums.defined()) {
      kernel.buffer("chunk_sums", pass.chunk_sums, Parameter::Kind::input);
    }
  });
}

}  // namespace

void run(Launcher& launcher, const Call& call, const Scatter& /*scatter*/) {
  const Shape& shape = call.inputs[0].shape();
  const std::int64_t rows = shape[1];
  if (rows <= few_rows) return launch_pass(launcher, call, {ScatterStage::sum_unsorted, call.out});

  const Device device = call.out.device();
  Tensor keys = allocate_scratch({shape[0], rows}, int64, device);
  launch_pass(launcher, call, {ScatterStage::sort_runs, keys, few_rows});
  for (std::int64_t run = few_rows; run < rows; run *= 2) {
    const Tensor merged = allocate_scratch(keys.shape(), int64, device);
    launch_pass(launcher, call, {ScatterStage::merge, merged, run, keys});
    keys = merged;
  }
  // This balances the rows in a chunk against the chunks in a choice.
  const std::int64_t chunk = power_of_two_above(static_cast<std::int64_t>(std::sqrt(rows / 2)));
  const Tensor sums =
      allocate_scratch({shape[0], rows / chunk, shape[2]}, call.out.dtype(), device);
  launch_pass(launcher, call, {ScatterStage::sum_chunks, sums, chunk, keys});
  launch_pass(launcher, call, {ScatterStage::sum_sorted, call.out, chunk, keys, sums});
}

}  // namespace treadle::detail::gpu
