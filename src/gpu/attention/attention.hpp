// What the two planners of Attention share.
#pragma once

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

/// `MASK`, with `LOAD_3` if there is one, `queries`, `keys` and the section of visibility.kernel.
void bind_visibility(KernelBuilder& kernel, const Call& call, const AttentionLoops& loops);

/// Runs the call on matrix cores. False if the device or the call does not allow that.
bool run_flash_attention(Launcher& launcher, const Call& call);

}  // namespace treadle::detail::gpu
