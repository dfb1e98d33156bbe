// Winograd's F(4x4, 3x3), which multiplies a quarter as often as a direct convolution.
#pragma once

#include <optional>

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

/// Nothing if it cannot do the call within the error bound and in modest scratch.
std::optional<Variant> winograd_variant(const Launcher& launcher, const Call& call);

/// What is left for a direct convolution to do.
struct WinogradRemainder {
  /// A `GemmSide::guard` over the output's positions, set where a result cannot be trusted.
  Tensor guard;
  /// The call's weights, with the channels last and padded to fours.
  Tensor weight;
};

[[nodiscard]] WinogradRemainder convolve_by_winograd(Launcher& launcher, const Call& call);

}  // namespace treadle::detail::gpu
