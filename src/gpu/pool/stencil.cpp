#include "gpu/pool/stencil.hpp"

#include "core/fail.hpp"
#include "kernel_files.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile stencil_file{"stencil", stencil_kernel};

/// A thread keeps one input channel's weights in registers.
constexpr std::int64_t most_weights = 49;
constexpr std::int64_t most_channels = 16;

std::int64_t taps_of(const Geometry& geometry) {
  return geometry.kernel[0] * geometry.kernel[1] * geometry.kernel[2];
}

bool has_small_window(const Geometry& geometry) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (geometry.kernel[axis] > 7 || geometry.stride[axis] > 2 || geometry.dilation[axis] != 1) {
      return false;
    }
  }
  // What a window takes from either side must lie in the next vector.
  const std::int64_t overhang = geometry.kernel[2] - geometry.padding[2] - geometry.stride[2];
  return taps_of(geometry) <= most_weights && geometry.padding[2] <= 4 && overhang <= 4;
}

bool has_vector_lines(const Tensor& image, const Geometry& geometry) {
  const std::int64_t must_divide = geometry.out_size[2] | geometry.image_step |
                                   geometry.channel_step | geometry.in_step[0] |
                                   geometry.in_step[1];
  return geometry.in_step[2] == 1 && must_divide % 4 == 0 && is_vector_aligned(image) &&
         geometry.in_size[2] == geometry.out_size[2] * geometry.stride[2];
}

/// The outputs of one thread, besides the four along a line.
struct Block {
  std::int64_t filters = 1;
  std::int64_t planes = 1;
  std::int64_t rows = 1;
};

/// A larger block loads less for each output, but it takes registers and leaves fewer threads.
Block choose_block(const Launcher& launcher, const Call& call, const Geometry& geometry,
                   std::int64_t filters_in_group) {
  Block block;
  for (const std::int64_t filters : {2, 4}) {
    if (filters_in_group % filters == 0 && filters * taps_of(geometry) <= most_weights) {
      block.filters = filters;
    }
  }
  // With fewer, larger blocks would leave too few threads to hide latency.
  constexpr std::int64_t least_outputs_per_unit = 8192;
  if (call.out.size() < least_outputs_per_unit * launcher.driver.compute_units()) return block;
  const auto overlaps = [&](std::size_t axis, std::int64_t outputs) {
    return geometry.kernel[axis] > 1 && geometry.stride[axis] == 1 &&
           geometry.out_size[axis] >= outputs;
  };
  if (block.filters == 1 && overlaps(0, 4)) block.planes = 4;
  const std::int64_t rows = block.filters * block.planes > 1 ? 2 : 4;
  if (overlaps(1, rows) || (block.filters > 1 && geometry.out_size[1] >= rows)) block.rows = rows;
  return block;
}

void bind_window(KernelBuilder& kernel, const Geometry& geometry) {
  kernel.define("HAS_DEPTH", geometry.has_depth ? 1 : 0);
  for (int axis = 0; axis < 3; ++axis) kernel.define({"KERNEL", axis}, geometry.kernel[axis]);
  for (int axis = 1; axis < 3; ++axis) kernel.define({"STRIDE", axis}, geometry.stride[axis]);
  kernel.define("PADDING_2", geometry.padding[2]);
  kernel.index("image_step", geometry.image_step);
  kernel.index("channel_step", geometry.channel_step);
  if (geometry.has_depth) kernel.index("stride_0", geometry.stride[0]);
  for (int axis = geometry.has_depth ? 0 : 1; axis < 2; ++axis) {
    kernel.index({"in_size", axis}, geometry.in_size[axis]);
    kernel.index({"in_step", axis}, geometry.in_step[axis]);
    kernel.index({"out_size", axis}, geometry.out_size[axis]);
    kernel.index({"padding", axis}, geometry.padding[axis]);
  }
}

}  // namespace

bool run_as_stencil(Launcher& launcher, const Call& call, const Geometry& geometry) {
  const Tensor& image = call.inputs[0];
  const bool convolves = call.is<Conv>();
  const std::int64_t channels = convolves ? call.inputs[1].shape()[1] : 1;
  if (!has_small_window(geometry) || !has_vector_lines(image, geometry) ||
      channels > most_channels ||
      (convolves && !is_row_major(call.inputs[1].shape(), call.inputs[1].strides()))) {
    return false;
  }
  const Shape& shape = call.out.shape();
  const std::int64_t filters_in_group = shape[1] / (image.shape()[1] / channels);
  const Block block = choose_block(launcher, call, geometry, filters_in_group);
  const Triple blocks{ceil_div(geometry.out_size[0], block.planes),
                      ceil_div(geometry.out_size[1], block.rows), geometry.out_size[2] / 4};
  const std::int64_t filter_blocks = shape[1] / block.filters;
  const std::int64_t count = shape[0] * filter_blocks * blocks[0] * blocks[1] * blocks[2];
  const int group_size = launcher.group_size(128);
  const Grid grid{ceil_div(count, group_size), group_size, geometry.is_wide};
  const OutputAxes axes(call);
  launcher.launch(stencil_file, grid, [&](KernelBuilder& kernel) {
    kernel.define("CONVOLVES", convolves ? 1 : 0);
    kernel.define("CHANNELS", channels);
    kernel.define("FILTERS_IN_GROUP", filters_in_group);
    kernel.define("FILTERS", block.filters);
    kernel.define("PLANES", block.planes);
    kernel.define("ROWS", block.rows);
    kernel.define_value_type(image.dtype());
    kernel.index("count", count);
    kernel.index("filter_blocks", filter_blocks);
    for (int axis = 0; axis < 3; ++axis) kernel.index({"blocks", axis}, blocks[axis]);
    bind_window(kernel, geometry);
    bind_vectors(kernel, 0, image);
    bind_elements(kernel, max_slots, image);
    kernel.text([] { return fmt::format("#define LOAD_SINGLE LOAD_{}\n", max_slots); });
    if (convolves) bind_elements(kernel, 1, call.inputs[1]);
    axes.bind(kernel, call);
    bind_epilogue(kernel, call,
                  VectorAxis(axes.column, {&axes.image, &axes.channel, &axes.depth, &axes.row}));
  });
  return true;
}

}  // namespace treadle::detail::gpu
