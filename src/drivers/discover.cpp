// The one list of back ends.
#include "core/fail.hpp"
#include "cpu/backend.hpp"
#include "drivers/drivers.hpp"
#include "gpu/backend.hpp"
#include "gpu/runtime/self_check.hpp"
#include "runtime/interop.hpp"

namespace treadle::detail {
namespace {

gpu::Drivers find_drivers(DeviceKind kind) {
  if (kind == DeviceKind::cuda) return find_cuda_devices();
  if (kind == DeviceKind::metal) return find_metal_devices();
#if defined(TREADLE_WITH_OPENCL)
  if (kind == DeviceKind::opencl) return find_opencl_devices();
#endif
#if defined(TREADLE_WITH_VULKAN)
  if (kind == DeviceKind::vulkan) return find_vulkan_devices();
#endif
  fail<DeviceError>("this build of Treadle has no {} driver", kind);
}

}  // namespace

std::unique_ptr<Backend> adopt_opencl_context([[maybe_unused]] void* queue) {
#if defined(TREADLE_WITH_OPENCL)
  return gpu::make_backend(opencl_driver_for(queue));
#else
  fail<DeviceError>("this build of Treadle has no opencl driver");
#endif
}

Discovery discover(DeviceKind kind) {
  Discovery found;
  if (kind == DeviceKind::cpu) {
    found.backends.push_back(cpu::make_backend());
    return found;
  }
  gpu::Drivers drivers = find_drivers(kind);
  found.unusable = std::move(drivers.unusable);
  for (auto& owned : drivers.usable) {
    const std::shared_ptr<gpu::Driver> driver = std::move(owned);
    if (const auto problem = gpu::self_check(driver)) {
      found.unusable.push_back({kind, driver->info().name, *problem});
    } else {
      found.backends.push_back(gpu::make_backend(driver));
    }
  }
  return found;
}

}  // namespace treadle::detail
