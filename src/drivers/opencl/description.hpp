// What OpenCL says about its devices.
#pragma once

#include <string>
#include <vector>

#include "drivers/opencl/api.hpp"
#include "runtime/backend.hpp"

namespace treadle::detail::opencl {

struct Description {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  DeviceInfo info{};
  int compute_units = 1;
  std::array<std::int64_t, 3> longest_group{};
  /// The names and versions of the platform, the device and its driver.
  std::string identity{};
  /// As in `gpu::Driver`.
  double watched_speed = 0;
  int thread_registers = 0;
  /// Such as 90, or 0 for another vendor's device.
  int nvidia_capability = 0;
  bool rounds_division_correctly = false;
  /// Per compute unit; 0 unless the compiler takes a limit on registers.
  int registers = 0;
  /// False for Oclgrind, which runs work as it is flushed, and crashes if it is called during exit.
  bool works_in_background = true;
};

/// The usable devices of every platform. The others are added to `unusable`.
std::vector<Description> describe_devices(std::vector<UnusableDevice>& unusable);

}  // namespace treadle::detail::opencl
