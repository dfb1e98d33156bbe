// Each loads its API and lists the devices. A DeviceError says why the whole API is unusable.
#pragma once

#include "gpu/driver.hpp"

namespace treadle::detail {

gpu::Drivers find_cuda_devices();
gpu::Drivers find_opencl_devices();
gpu::Drivers find_vulkan_devices();

}  // namespace treadle::detail
