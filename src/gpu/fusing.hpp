// Short calls as one launch, for a compiled function.
#pragma once

#include <functional>

#include "gpu/launcher.hpp"
#include "runtime/fusing.hpp"

namespace treadle::detail::gpu {

/// What `Launcher::launch` takes. It refers to the planner's launcher and calls.
struct PlannedLaunch {
  void run(Launcher& launcher) const { launcher.launch(file, grid, describe); }

  const KernelFile& file;
  Grid grid;
  std::function<void(KernelBuilder&)> describe;
};

bool can_fuse(const Launcher& launcher, const FusedCall& fused);
void run_fused(Launcher& launcher, std::span<const FusedCall> calls);

PlannedLaunch plan_short_map(const Launcher& launcher, const Call& call);

/// Whether it writes a few rows in place, and so is one launch.
bool is_short_scatter(const FusedCall& fused);
PlannedLaunch plan_short_scatter(Launcher& launcher, const FusedCall& fused);

}  // namespace treadle::detail::gpu
