#include "drivers/vulkan/api.hpp"

#include "core/fail.hpp"
#include "gpu/driver.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::vulkan {
namespace {

template <class Function>
void assign(Function& function, PFN_vkVoidFunction found, const char* name) {
  if (found == nullptr) fail<DeviceError>("vulkan: the driver lacks {}", name);
  function = reinterpret_cast<Function>(found);
}

const char* meaning(VkResult result) {
  // As a number, since most of its values have no message of their own.
  switch (static_cast<int>(result)) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "the host is out of memory";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "the device is out of memory";
    case VK_ERROR_INITIALIZATION_FAILED: return "the driver could not start";
    case VK_ERROR_DEVICE_LOST: return "the device was lost, and stays so until the process ends";
    case VK_ERROR_LAYER_NOT_PRESENT: return "a requested layer is not installed";
    case VK_ERROR_INCOMPATIBLE_DRIVER: return "no driver is installed";
    default: return "the driver reported an error";
  }
}

SharedLibrary open_loader() {
  if (on_windows) return SharedLibrary({"vulkan-1.dll"});
  if (on_android) return SharedLibrary({"libvulkan.so"});
  return SharedLibrary({"libvulkan.so.1", "libvulkan.1.dylib", "libMoltenVK.dylib"});
}

}  // namespace

void fail_with(VkResult result, const char* action) {
  const std::string message = fmt::format("vulkan: cannot {}: {} (VkResult {})", action,
                                          meaning(result), static_cast<int>(result));
  if (is_out_of_memory(result)) throw OutOfMemory(message);
  fail<DeviceError>("{}{}", message, result == VK_ERROR_DEVICE_LOST ? gpu::watchdog_advice : "");
}

Instance::Instance() {
  const SharedLibrary library = open_loader();
  library.bind(vkGetInstanceProcAddr, "vkGetInstanceProcAddr");
#define TREADLE_VULKAN_LOAD(name) assign(name, vkGetInstanceProcAddr(handle, #name), #name);
  PFN_vkCreateInstance create = nullptr;
  PFN_vkEnumerateInstanceExtensionProperties list_extensions = nullptr;
  library.bind(create, "vkCreateInstance");
  library.bind(list_extensions, "vkEnumerateInstanceExtensionProperties");

  auto application = blank<VkApplicationInfo>(VK_STRUCTURE_TYPE_APPLICATION_INFO);
  application.pEngineName = "Treadle";
  application.apiVersion = VK_API_VERSION_1_2;
  auto request = blank<VkInstanceCreateInfo>(VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO);
  request.pApplicationInfo = &application;
  // Unless asked, the loader hides drivers that sit on another API, such as MoltenVK.
  const char* portability = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
  if (has_extension(enumerate<VkExtensionProperties>(list_extensions, nullptr), portability)) {
    request.flags = VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
    request.enabledExtensionCount = 1;
    request.ppEnabledExtensionNames = &portability;
  }
  check(create(&request, nullptr, &handle), "start");
  TREADLE_VULKAN_INSTANCE_FUNCTIONS(TREADLE_VULKAN_LOAD)
#undef TREADLE_VULKAN_LOAD
}

void DeviceFunctions::load(const Instance& instance, VkDevice device, bool has_vulkan_1_2) {
  const auto find = [&](const char* name) {
    // Before Vulkan 1.2, some belong to extensions.
    const PFN_vkVoidFunction core = instance.vkGetDeviceProcAddr(device, name);
    if (has_vulkan_1_2) return core;
    const PFN_vkVoidFunction extended =
        instance.vkGetDeviceProcAddr(device, (name + std::string("KHR")).c_str());
    return extended != nullptr ? extended : core;
  };
#define TREADLE_VULKAN_LOAD(name) assign(name, find(#name), #name);
  TREADLE_VULKAN_DEVICE_FUNCTIONS(TREADLE_VULKAN_LOAD)
#undef TREADLE_VULKAN_LOAD
}

}  // namespace treadle::detail::vulkan
