// Stands in for Vulkan's loader, and passes calls on to the one that REAL_VULKAN_LOADER names. The
// words in VULKAN_DISGUISE make its devices look and act like others:
//
//   1.1          Only Vulkan 1.1, also for any layer below
//   no-VK_NAME   That extension is not listed
//   integrated   A laptop's GPU of an unknown size and driver, with no matrix cores
//   intel        Intel's vendor number, and so its few registers
//   amd-heaps    The heaps of an integrated GPU on AMD's driver: 256 MiB, 15.3 GiB and 256 MiB
//   reciprocal   float32 division is a product with the reciprocal, which is never subnormal
//   miscompiles  Products are sums
#pragma once

#include <cstdint>
#include <vector>

namespace disguise {

/// What a test can see and change. Only one thread may use the device.
struct State {
  /// If not, dispatches are only counted.
  bool runs_kernels = true;
  /// Above 0, the device seems this many times slower, and is lost if a submission takes it 2 s.
  double slowdown = 0;
  /// With amd-heaps: whether other programs have left the large heap no room for a slab of tensors.
  bool is_host_full = false;

  bool is_really_software = false;
  /// Of each submission.
  std::vector<std::int64_t> submitted_groups{};
};

State& state();

}  // namespace disguise
