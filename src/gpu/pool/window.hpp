// A window sliding over an image, as convolution and pooling share it.
#pragma once

#include <array>

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

/// Depth, height and width. An image with fewer axes lacks the first ones.
using Triple = std::array<std::int64_t, 3>;

/// The values of `dims` from `first` on, with `fill` for the axes that are missing.
Triple last_three(const Dims& dims, std::size_t first, std::int64_t fill);

struct Geometry {
  /// The image is the call's first input.
  Geometry(const Call& call, const Dims& kernel_size, const Window& window);

  bool is_channels_last() const;
  /// How far past the image's last pixel the last window starts. It is usually negative.
  std::int64_t overhang(std::size_t axis) const {
    return (out_size[axis] - 1) * stride[axis] - padding[axis] - (in_size[axis] - 1);
  }
  /// `in_size_<axis>`, `in_step_<axis>` and so on for each member, and `HAS_DEPTH`.
  void bind(KernelBuilder& builder) const;

  Triple in_size;
  Triple in_step;
  Triple out_size;
  Triple kernel;
  Triple stride;
  Triple padding;
  Triple dilation;
  std::int64_t image_step;
  std::int64_t channel_step;
  bool has_depth;
  bool is_wide;
};

/// Each axis of the output as a loop. One that the image lacks has size 1.
struct OutputAxes {
  explicit OutputAxes(const Call& call);

  /// The places, and `STEP_IMAGE` and so on for each member.
  void bind(KernelBuilder& kernel, const Call& call) const;

  Loops image;
  Loops channel;
  Loops depth;
  Loops row;
  Loops column;
};

/// Vulkan in software ends a thread's loops after 65,535 rounds in all, and reports nothing.
void check_rounds(const Launcher& launcher, const Call& call, std::int64_t innermost_rounds);

/// A convolution with no matrix product, for groups with few output channels.
void convolve_directly(Launcher& launcher, const Call& call, const Conv& conv,
                       const Geometry& geometry);

}  // namespace treadle::detail::gpu
