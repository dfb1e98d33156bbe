// Plans Resize.
#include "core/formula.hpp"
#include "gpu/resize/device_taps.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile resize_file{"resize", resize_kernel};

/// One pass reads the product of the axes' taps for each output, and a pass for each axis only
/// their sum. This gives the axis to do first and alone, if that pays: the one that shrinks most.
std::optional<std::size_t> axis_to_resize_first(const ResizeTaps& taps) {
  constexpr double most_taps = 36;
  const auto growth = [&](std::size_t axis) {
    return static_cast<double>(taps[axis].outputs()) / static_cast<double>(taps[axis].inputs);
  };
  std::optional<std::size_t> first;
  double product = 1;
  int changed = 0;
  for (std::size_t axis = 0; axis < taps.size(); ++axis) {
    if (taps[axis].width == 1 && growth(axis) == 1) continue;
    ++changed;
    product *= static_cast<double>(taps[axis].width);
    if (!first || growth(axis) < growth(*first)) first = axis;
  }
  return changed > 1 && product > most_taps ? first : std::nullopt;
}

/// `axis` counts the call's own spatial axes.
void resize_in_two_passes(Launcher& launcher, const Call& call, std::size_t axis) {
  const Tensor& image = call.inputs[0];
  Resize alone = std::get<Resize>(call.primitive);
  Resize others = alone;
  alone.axes = {};
  std::swap(alone.axes[axis], others.axes[axis]);

  Shape shape = image.shape();
  shape[axis + 2] = call.out.shape()[axis + 2];
  const DType type = compute_type(image.dtype());
  Call first(call.name, alone);
  first.inputs = {image};
  Formula(first).result(type);
  first.out = view_of(allocate_scratch(shape, type, image.device()), shape,
                      dense_strides_like(shape, call.out.strides()));
  run(launcher, first, alone);

  Call second = call;
  second.primitive = others;
  second.inputs[0] = first.out;
  run(launcher, second, others);
}

/// The output's vectors along the channels or the width, where those make the reads no slower.
VectorAxis choose_resize_vectors(const Call& call, const OutputAxes& axes, const AxisTaps& width,
                                 bool is_channels_last) {
  const std::size_t out = call.out_slot();
  if (!is_channels_last) {
    // Neighbouring threads should read neighbouring inputs.
    if (width.outputs() < width.inputs) return {};
    return vectors_if_packed(axes.column, {&axes.image, &axes.channel, &axes.depth, &axes.row}, out,
                             call.out);
  }
  VectorAxis axis = vectors_if_packed(
      axes.channel, {&axes.image, &axes.depth, &axes.row, &axes.column}, out, call.out);
  const Tensor& image = call.inputs[0];
  axis.steps[0] = image.strides()[1];
  for (std::size_t other = 0; other < image.shape().size(); ++other) {
    if (other != 1 && image.shape()[other] > 1 && image.strides()[other] % 4 != 0) {
      axis.keeps_alignment[0] = false;
    }
  }
  return axis;
}

}  // namespace

void run(Launcher& launcher, const Call& call, const Resize& /*resize*/) {
  const std::shared_ptr<const ResizeTaps> taps = resize_taps(ResizeKey(call));
  const auto& [depth, height, width] = *taps;
  const Tensor& image = call.inputs[0];
  if (const auto axis = axis_to_resize_first(*taps)) {
    return resize_in_two_passes(launcher, call, *axis + image.shape().size() - 5);
  }
  check_rounds(launcher, call, depth.width * height.width * width.width);

  const OutputAxes axes(call);
  const std::int64_t channels = call.out.shape()[1];
  const bool is_channels_last = channels > 1 && call.out.strides()[1] == 1;
  const VectorAxis axis = choose_resize_vectors(call, axes, width, is_channels_last);
  const std::int64_t items = is_channels_last ? 2 : 4;
  const std::int64_t blocks = ceil_div(channels, items * (is_channels_last ? axis.width : 1));
  const std::int64_t vectors = width.outputs() / (is_channels_last ? 1 : axis.width);
  const std::int64_t count =
      call.out.shape()[0] * blocks * depth.outputs() * height.outputs() * vectors;
  const std::int64_t longest = std::max(height.width, width.width);
  const std::int64_t unrolled = longest <= 4 ? power_of_two_above(longest) : 0;
  std::int64_t weights = 0;
  for (const AxisTaps& along : *taps) weights += along.outputs() * (along.width + unrolled);
  const int group_size = launcher.group_size(128);
  const Grid grid{ceil_div(count, group_size), group_size, is_wide(call) || is_wide(2 * weights)};
  const DeviceTaps tables = upload_taps(launcher, call, *taps, unrolled, grid.is_wide);

  const bool has_depth = image.ndim() == 5;
  const Triple in_step = last_three(image.strides(), 2, 0);
  launcher.launch(resize_file, grid, [&](KernelBuilder& kernel) {
    kernel.define("CHANNELS_LAST", is_channels_last ? 1 : 0);
    kernel.define("HAS_DEPTH", has_depth ? 1 : 0);
    kernel.define("WIDTH", axis.width);
    kernel.define("ITEMS", items);
    kernel.define("TAPS", unrolled);
    kernel.define_value_type(image.dtype());
    kernel.index("count", count);
    kernel.index("channels", channels);
    kernel.index("blocks", blocks);
    kernel.index("vectors", vectors);
    kernel.index("height", (*taps)[1].outputs());
    kernel.index("depth", (*taps)[0].outputs());
    kernel.index("image_step", image.strides()[0]);
    kernel.index("channel_step", image.strides()[1]);
    for (std::size_t i = 0; i < in_step.size(); ++i) kernel.index({"in_step", i}, in_step[i]);
    tables.bind(kernel, has_depth);
    if (is_channels_last && axis.width > 1) {
      bind_input(kernel, call, 0, axis);
    } else {
      bind_elements(kernel, 0, image);
    }
    axes.bind(kernel, call);
    bind_epilogue(kernel, call, axis);
  });
}

}  // namespace treadle::detail::gpu
