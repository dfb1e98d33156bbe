// Plans pooling and direct convolution.
#include "gpu/pool/window.hpp"

#include "core/fail.hpp"
#include "gpu/pool/stencil.hpp"
#include "kernel_files.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile window_file{"window", window_kernel};
constexpr KernelFile adaptive_pool_file{"adaptive_pool", adaptive_pool_kernel};

enum class WindowKind : std::uint8_t { max, sum, mean, padded_mean, convolution };

const char* window_word(WindowKind choice) {
  switch (choice) {
    case WindowKind::max: return "MAX";
    case WindowKind::sum: return "SUM";
    case WindowKind::mean: return "MEAN";
    case WindowKind::padded_mean: return "PADDED_MEAN";
    case WindowKind::convolution: return "CONVOLUTION";
  }
  return nullptr;
}

/// Empty for a pool that slides no window.
std::optional<WindowKind> window_kind(Pool::Kind kind) {
  switch (kind) {
    case Pool::Kind::max: return WindowKind::max;
    case Pool::Kind::sum: return WindowKind::sum;
    case Pool::Kind::mean: return WindowKind::mean;
    case Pool::Kind::padded_mean: return WindowKind::padded_mean;
    case Pool::Kind::adaptive_mean: return std::nullopt;
  }
  unhandled();
}

/// The image, the epilogue, and steps along each axis of the output.
void bind_image_and_output(KernelBuilder& kernel, const Call& call, const Geometry& geometry,
                           bool has_vectors) {
  kernel.define_value_type(call.inputs[0].dtype());
  geometry.bind(kernel);
  (has_vectors ? bind_vectors : bind_elements)(kernel, 0, call.inputs[0]);
  const OutputAxes axes(call);
  axes.bind(kernel, call);
  bind_epilogue(kernel, call,
                has_vectors
                    ? VectorAxis(axes.channel, {&axes.image, &axes.depth, &axes.row, &axes.column})
                    : VectorAxis());
}

/// Whether each output channel reads only its own channel, and those should load as vectors of
/// four. Single loads of a wider type already keep up with memory.
bool reads_channel_vectors(const Call& call, const Geometry& geometry, std::int64_t channels) {
  const Tensor& image = call.inputs[0];
  const std::int64_t must_divide = image.shape()[1] | geometry.image_step | geometry.in_step[0] |
                                   geometry.in_step[1] | geometry.in_step[2];
  return channels == 1 && call.out.shape()[1] == image.shape()[1] && geometry.channel_step == 1 &&
         must_divide % 4 == 0 && is_vector_aligned(image) && itemsize(image.dtype()) < 4;
}

template <class DescribeWeights>
void launch_window(Launcher& launcher, const Call& call, const Geometry& geometry, WindowKind kind,
                   std::int64_t filters_each, std::int64_t channels,
                   DescribeWeights describe_weights) {
  const bool has_vectors = reads_channel_vectors(call, geometry, channels);
  if (has_vectors) filters_each = 4;
  // A small window is unrolled, and its column stays in registers for a strip of outputs.
  const bool is_small = geometry.kernel[1] <= 7 && geometry.kernel[2] <= 7 &&
                        geometry.stride[1] <= 2 && geometry.dilation[1] <= 2;
  const bool has_strips = is_small && geometry.out_size[1] >= 3;
  const std::int64_t longest = geometry.stride[1] > 1 ? (has_vectors ? 2 : 4)
                               : filters_each == 1    ? 8
                                                      : 4;
  // A few threads that each walk through many channels would leave the device waiting for loads.
  const bool lacks_threads =
      channels >= 16 && call.out.size() / filters_each / longest <
                            512 * std::int64_t{launcher.driver.compute_units()};
  const std::int64_t strip = !has_strips ? 1 : lacks_threads ? 2 : longest;
  const std::int64_t strips = ceil_div(geometry.out_size[1], strip);
  const std::int64_t filter_blocks = call.out.shape()[1] / filters_each;
  const std::int64_t count =
      call.out.shape()[0] * filter_blocks * geometry.out_size[0] * strips * geometry.out_size[2];
  const std::int64_t planes = channels * geometry.kernel[0];
  const auto visited = [&](std::size_t axis) {
    return kind == WindowKind::convolution
               ? geometry.kernel[axis]
               : std::min(geometry.kernel[axis], geometry.in_size[axis]);
  };
  const std::int64_t taps = planes * visited(1) * visited(2);
  check_rounds(launcher, call, is_small ? planes : taps);
  const bool is_long = kind != WindowKind::max && taps > 4096;
  const int group_size = launcher.group_size(128);
  const Grid grid{ceil_div(count, group_size), group_size, geometry.is_wide};
  launcher.launch(window_file, grid, [&](KernelBuilder& kernel) {
    kernel.define_choice("KIND", kind, window_word);
    kernel.define("CHANNELS_FIRST", geometry.is_channels_last() ? 1 : 0);
    kernel.define("IS_LONG", is_long ? 1 : 0);
    kernel.define("FILTERS", filters_each);
    kernel.define("WIDTH", has_vectors ? 4 : 1);
    kernel.define("STRIP", strip);
    kernel.define("TAPS", is_small ? geometry.kernel[1] : 1);
    kernel.define("WHOLE_WIDTH", is_small ? geometry.kernel[2] : 0);
    kernel.define("ROW_STRIDE", has_strips ? geometry.stride[1] : 1);
    kernel.define("ROW_DILATION", is_small ? geometry.dilation[1] : 1);
    kernel.index("count", count);
    kernel.index("strips", strips);
    kernel.index("filter_blocks", filter_blocks);
    bind_image_and_output(kernel, call, geometry, has_vectors);
    describe_weights(kernel);
  });
}

}  // namespace

void check_rounds(const Launcher& launcher, const Call& call, std::int64_t innermost_rounds) {
  // The other half is left to the outer loops.
  constexpr std::int64_t most = 32768;
  const DeviceInfo& device = launcher.driver.info();
  if (innermost_rounds > most && device.is_software && device.kind == DeviceKind::vulkan) {
    fail<DeviceError>("{}: a window can take at most {} steps on {}, got {}", call.name, most,
                      device.name, innermost_rounds);
  }
}

Triple last_three(const Dims& dims, std::size_t first, std::int64_t fill) {
  Triple values{fill, fill, fill};
  std::copy_backward(dims.begin() + first, dims.end(), values.end());
  return values;
}

Geometry::Geometry(const Call& call, const Dims& kernel_size, const Window& window)
    : in_size(last_three(call.inputs[0].shape(), 2, 1)),
      in_step(last_three(call.inputs[0].strides(), 2, 0)),
      out_size(last_three(call.out.shape(), 2, 1)),
      kernel(last_three(kernel_size, 0, 1)),
      stride(last_three(window.stride, 0, 1)),
      padding(last_three(window.padding, 0, 0)),
      dilation(last_three(window.dilation, 0, 1)),
      image_step(call.inputs[0].strides()[0]),
      channel_step(call.inputs[0].strides()[1]),
      has_depth(call.out.ndim() == 5),
      is_wide(gpu::is_wide(call)) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    is_wide |=
        gpu::is_wide(out_size[axis] * stride[axis] + kernel[axis] * dilation[axis] + padding[axis]);
  }
}

bool Geometry::is_channels_last() const {
  return channel_step != 0 && std::abs(channel_step) < std::abs(in_step[2]);
}

void Geometry::bind(KernelBuilder& builder) const {
  builder.define("HAS_DEPTH", has_depth ? 1 : 0);
  builder.index("image_step", image_step);
  builder.index("channel_step", channel_step);
  for (int axis = has_depth ? 0 : 1; axis < 3; ++axis) {
    builder.index({"in_size", axis}, in_size[axis]);
    builder.index({"in_step", axis}, in_step[axis]);
    builder.index({"out_size", axis}, out_size[axis]);
    builder.index({"kernel", axis}, kernel[axis]);
    builder.index({"stride", axis}, stride[axis]);
    builder.index({"padding", axis}, padding[axis]);
    builder.index({"dilation", axis}, dilation[axis]);
  }
}

OutputAxes::OutputAxes(const Call& call) {
  const std::size_t rank = call.out.shape().size();
  const std::size_t first_of_row = std::max<std::size_t>(rank - 2, 2);
  image = plan_output_axes(call, 0, 1);
  channel = plan_output_axes(call, 1, 2);
  depth = plan_output_axes(call, 2, first_of_row);
  row = plan_output_axes(call, first_of_row, rank - 1);
  column = plan_output_axes(call, rank - 1, rank);
}

void OutputAxes::bind(KernelBuilder& kernel, const Call& call) const {
  bind_places(kernel, call);
  bind_loops(kernel, "IMAGE", image, call.own_inputs());
  bind_loops(kernel, "CHANNEL", channel, call.own_inputs());
  if (call.out.ndim() == 5) bind_loops(kernel, "DEPTH", depth, call.own_inputs());
  bind_loops(kernel, "ROW", row, call.own_inputs());
  bind_loops(kernel, "COLUMN", column, call.own_inputs());
}

void convolve_directly(Launcher& launcher, const Call& call, const Conv& conv,
                       const Geometry& geometry) {
  if (run_as_stencil(launcher, call, geometry)) return;
  const Tensor& weight = call.inputs[1];
  const std::int64_t filters_in_group = weight.shape()[0] / conv.groups;
  const std::int64_t channels = weight.shape()[1];
  const Triple tap_step = last_three(weight.strides(), 2, 0);
  launch_window(launcher, call, geometry, WindowKind::convolution,
                filters_in_group % 4 == 0 ? 4 : 1, channels, [&](KernelBuilder& kernel) {
                  kernel.define("ONE_TO_ONE", filters_in_group == 1 && channels == 1 ? 1 : 0);
                  kernel.index("filters_in_group", filters_in_group);
                  kernel.index("channels", channels);
                  kernel.index("filter_step", weight.strides()[0]);
                  kernel.index("weight_channel_step", weight.strides()[1]);
                  for (int axis = 0; axis < 3; ++axis)
                    kernel.index({"tap_step", axis}, tap_step[axis]);
                  bind_elements(kernel, 1, weight);
                });
}

void run(Launcher& launcher, const Call& call, const Pool& pool) {
  const Geometry geometry(call, pool.kernel, pool.window);
  if (pool.kind == Pool::Kind::max && run_as_stencil(launcher, call, geometry)) return;
  if (const auto kind = window_kind(pool.kind)) {
    return launch_window(launcher, call, geometry, *kind, 1, 1,
                         [](KernelBuilder& kernel) { kernel.define("ONE_TO_ONE", 1); });
  }
  check_rounds(launcher, call,
               ceil_div(geometry.in_size[1], geometry.out_size[1]) *
                   ceil_div(geometry.in_size[2], geometry.out_size[2]));
  const int group_size = launcher.group_size(128);
  const Grid grid{ceil_div(call.out.size(), group_size), group_size, geometry.is_wide};
  launcher.launch(adaptive_pool_file, grid, [&](KernelBuilder& kernel) {
    kernel.index("count", call.out.size());
    kernel.index("channels", call.out.shape()[1]);
    bind_image_and_output(kernel, call, geometry, false);
  });
}

}  // namespace treadle::detail::gpu
