// Plans Unpool.
#include "gpu/launcher.hpp"
#include "gpu/pool/window.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile unpool_file{"unpool", unpool_kernel};

enum class Stage : std::uint8_t { find_winners, max, sum, mean, adaptive };

const char* stage_word(Stage choice) {
  switch (choice) {
    case Stage::find_winners: return "FIND_WINNERS";
    case Stage::max: return "MAX";
    case Stage::sum: return "SUM";
    case Stage::mean: return "MEAN";
    case Stage::adaptive: return "ADAPTIVE";
  }
  return nullptr;
}

/// The stage that writes the gradient.
Stage last_stage(Pool::Kind kind) {
  switch (kind) {
    case Pool::Kind::max: return Stage::max;
    case Pool::Kind::sum: return Stage::sum;
    case Pool::Kind::mean:
    case Pool::Kind::padded_mean: return Stage::mean;
    case Pool::Kind::adaptive_mean: return Stage::adaptive;
  }
  unhandled();
}

std::int64_t reach_of(const Pool& pool, std::size_t axis) {
  return (pool.kernel[axis] - 1) * pool.window.dilation[axis] + 1;
}

bool needs_wide_indices(const Call& call, const Pool& pool) {
  bool wide = is_wide(call);
  for (std::size_t axis = 0; axis < pool.kernel.size(); ++axis) {
    wide = wide || is_wide(call.out.shape()[axis + 2] + reach_of(pool, axis) +
                           pool.window.stride[axis] + pool.window.dilation[axis]);
  }
  return wide;
}

void bind_image(KernelBuilder& kernel, const char* name, const char* steps, const Tensor& tensor,
                Parameter::Kind kind) {
  kernel.buffer(name, tensor, kind);
  for (std::size_t axis = 0; axis < 4; ++axis) kernel.index({steps, axis}, tensor.strides()[axis]);
}

void launch_stage(Launcher& launcher, const Call& call, const Pool& pool, Stage stage,
                  const Tensor& source, const Tensor& target, const Tensor& winners = {}) {
  const int group_size = launcher.group_size(128);
  const Grid grid{ceil_div(target.size(), group_size), group_size, needs_wide_indices(call, pool)};
  launcher.launch(unpool_file, grid, [&](KernelBuilder& kernel) {
    kernel.define_choice("STAGE", stage, stage_word);
    kernel.define("CHANNELS_LAST", target.strides()[1] < target.strides()[3] ? 1 : 0);
    kernel.define_value_type(source.dtype());
    kernel.index("count", target.size());
    kernel.index("channels", target.shape()[1]);
    kernel.index("height", target.shape()[2]);
    kernel.index("width", target.shape()[3]);
    bind_image(kernel, "source", "source_step", source, Parameter::Kind::input);
    bind_image(kernel, "target", "target_step", target, Parameter::Kind::output);
    if (winners.defined()) {
      bind_image(kernel, "winners", "winners_step", winners, Parameter::Kind::input);
    }
    for (std::size_t axis = 2; axis < 4; ++axis) {
      kernel.index({"size", axis}, call.out.shape()[axis]);
      kernel.index({"windows", axis}, call.inputs[0].shape()[axis]);
      if (stage == Stage::adaptive) continue;
      const std::int64_t padding = pool.window.padding[axis - 2];
      kernel.index({"stride", axis}, pool.window.stride[axis - 2]);
      kernel.index({"padding", axis}, padding);
      kernel.index({"reach", axis}, reach_of(pool, axis - 2));
      kernel.index({"dilation", axis}, pool.window.dilation[axis - 2]);
      if (stage != Stage::mean) continue;
      kernel.index({"margin", axis}, pool.kind == Pool::Kind::padded_mean ? padding : 0);
    }
  });
}

/// How many windows may lie over one position of the image.
std::int64_t most_windows(const Call& call, const Pool& pool) {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const std::int64_t windows = call.inputs[0].shape()[axis + 2];
    count *= pool.kind == Pool::Kind::adaptive_mean
                 ? ceil_div(windows, call.out.shape()[axis + 2])
                 : std::min(ceil_div(reach_of(pool, axis), pool.window.stride[axis]), windows);
  }
  return count;
}

}  // namespace

void run(Launcher& launcher, const Call& call, const Unpool& unpool) {
  const Pool& pool = unpool.pool;
  const Tensor& values = call.inputs[0];
  check_rounds(launcher, call, most_windows(call, pool));
  const Stage stage = last_stage(pool.kind);
  if (stage != Stage::max) return launch_stage(launcher, call, pool, stage, values, call.out);
  const DType index_type = needs_wide_indices(call, pool) ? int64 : int32;
  const Tensor winners =
      view_of(allocate_scratch(values.shape(), index_type, values.device()), values.shape(),
              dense_strides_like(values.shape(), call.out.strides()));
  launch_stage(launcher, call, pool, Stage::find_winners, call.inputs[1], winners);
  launch_stage(launcher, call, pool, Stage::max, values, call.out, winners);
}

}  // namespace treadle::detail::gpu
