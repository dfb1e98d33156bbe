// Launching a kernel that reports a bad index.
#pragma once

#include "gpu/launcher.hpp"
#include "runtime/device_state.hpp"

namespace treadle::detail::gpu {

/// `REPORT_BAD_INDEX(index)`, for a kernel with the parameter `choices`. Only inside `with_faults`.
inline void bind_faults(KernelBuilder& kernel, const Call& call) {
  const Device device = call.out.device();
  kernel.scalar("operation", device.state().index_checks().number_of(call.name), int32);
  kernel.buffer("fault", index_record(device), Parameter::Kind::output);
  kernel.text([] {
    return "#define REPORT_BAD_INDEX(index) "
           "{ fault[0] = to_i64(operation); fault[1] = index; fault[2] = to_i64(choices); }\n";
  });
}

/// Calls `plan(Launcher&)`. Only a task finds the record to report in, so an eager call makes tasks
/// too.
template <class Plan>
void with_faults(Launcher& launcher, Plan plan) {
  Tasks at_once;
  Launcher planner = launcher;
  if (launcher.prepared == nullptr) planner.prepared = &at_once;
  plan(planner);
  for (const auto& task : at_once) launcher.launches += task->run(launcher.queue);
}

}  // namespace treadle::detail::gpu
