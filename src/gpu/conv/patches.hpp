// A convolution whose windows tile the image, as in a vision transformer's first layer, is a 1x1
// convolution of its patches. That spares 16-bit kernels the padding of a few channels to eight.
#pragma once

#include <optional>

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

/// Copies the patches out, and gives the 1x1 convolution. Nothing where that would not pay.
std::optional<Call> with_patches_as_pixels(Launcher& launcher, const Call& call);

}  // namespace treadle::detail::gpu
