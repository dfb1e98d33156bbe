#include "gpu/conv/patches.hpp"

#include "gpu/conv/conv.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

/// An image with a pixel for each of `counts` patches of `x`, and its channels last.
Tensor patches_as_pixels(Launcher& launcher, const Tensor& x, const Dims& kernel,
                         const Dims& counts, bool is_channels_last) {
  Shape shape = x.shape()[0];
  Strides strides = x.strides()[0];
  for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
    shape.push_back(counts[axis]);
    strides.push_back(x.strides()[2 + axis] * kernel[axis]);
  }
  shape.append(kernel);
  strides.append(slice_dims(x.strides(), 2, x.strides().size()));
  const std::size_t channel_axis = is_channels_last ? shape.size() : 1 + kernel.size();
  shape.insert(channel_axis, x.shape()[1]);
  strides.insert(channel_axis, x.strides()[1]);
  Tensor patches = view_of(x, shape, strides);
  if (!is_row_major(shape, strides)) {
    const Tensor packed = allocate_scratch(shape, x.dtype(), x.device());
    run(launcher, copy_call("pack", patches, packed), Map{});
    patches = packed;
  }
  Shape pixels = slice_dims(shape, 0, 1 + kernel.size());
  Strides steps = slice_dims(row_major_strides(shape), 0, pixels.size());
  pixels.insert(1, x.shape()[1] * element_count(kernel));
  steps.insert(1, 1);
  return view_of(patches, pixels, steps);
}

}  // namespace

std::optional<Call> with_patches_as_pixels(Launcher& launcher, const Call& call) {
  const Conv& conv = std::get<Conv>(call.primitive);
  const Tensor& image = call.inputs[0];
  if (itemsize(image.dtype()) != 2 || image.shape()[1] % 8 == 0 || conv.groups != 1) return {};
  const Dims kernel = kernel_size_of(call);
  const Dims counts = slice_dims(call.out.shape(), 2, call.out.shape().size());
  const Dims ones = filled_dims(kernel.size(), 1);
  const Window tiling{kernel, filled_dims(kernel.size(), 0), ones};
  if (kernel == ones || conv.window != tiling) return {};
  for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
    if (counts[axis] * kernel[axis] > image.shape()[2 + axis]) return {};
  }
  // In the image's own order, the copy moves whole runs of memory.
  const bool is_channels_last = image.strides()[1] == 1;
  Call pointwise = call;
  pointwise.primitive = Conv{{ones, tiling.padding, ones}, 1, conv.precision};
  pointwise.inputs[0] = patches_as_pixels(launcher, image, kernel, counts, is_channels_last);
  pointwise.inputs[1] = patches_as_pixels(launcher, call.inputs[1], kernel, ones, is_channels_last);
  return pointwise;
}

}  // namespace treadle::detail::gpu
