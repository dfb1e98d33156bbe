// Each loads its API and lists the devices. A DeviceError says why the whole API is unusable.
#pragma once

#include "gpu/driver.hpp"

namespace treadle::detail {

gpu::Drivers find_cuda_devices();
gpu::Drivers find_metal_devices();
gpu::Drivers find_opencl_devices();
gpu::Drivers find_vulkan_devices();

/// For the device of a caller's queue, in that queue's context.
std::unique_ptr<gpu::Driver> opencl_driver_for(void* queue);

}  // namespace treadle::detail
