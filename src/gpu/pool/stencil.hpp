// The faster way to slide a small window, where an image's lines are whole vectors.
#pragma once

#include "gpu/pool/window.hpp"

namespace treadle::detail::gpu {

/// Runs a Conv with narrow groups, or a max Pool, if stencil.kernel can. Gives whether it did.
bool run_as_stencil(Launcher& launcher, const Call& call, const Geometry& geometry);

}  // namespace treadle::detail::gpu
