// The Vulkan functions that the driver calls, found in the loader at run time.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

#define TREADLE_VULKAN_INSTANCE_FUNCTIONS(X) \
  X(vkCreateDevice)                          \
  X(vkEnumerateDeviceExtensionProperties)    \
  X(vkEnumeratePhysicalDevices)              \
  X(vkGetDeviceProcAddr)                     \
  X(vkGetPhysicalDeviceFeatures2)            \
  X(vkGetPhysicalDeviceMemoryProperties)     \
  X(vkGetPhysicalDeviceProperties)           \
  X(vkGetPhysicalDeviceProperties2)          \
  X(vkGetPhysicalDeviceQueueFamilyProperties)

#define TREADLE_VULKAN_DEVICE_FUNCTIONS(X) \
  X(vkAllocateCommandBuffers)              \
  X(vkAllocateMemory)                      \
  X(vkBeginCommandBuffer)                  \
  X(vkBindBufferMemory)                    \
  X(vkCmdBindPipeline)                     \
  X(vkCmdCopyBuffer)                       \
  X(vkCmdDispatch)                         \
  X(vkCmdExecuteCommands)                  \
  X(vkCmdPipelineBarrier)                  \
  X(vkCmdPushConstants)                    \
  X(vkCmdResetQueryPool)                   \
  X(vkCmdWriteTimestamp)                   \
  X(vkCreateBuffer)                        \
  X(vkCreateCommandPool)                   \
  X(vkCreateComputePipelines)              \
  X(vkCreatePipelineCache)                 \
  X(vkCreatePipelineLayout)                \
  X(vkCreateQueryPool)                     \
  X(vkCreateSemaphore)                     \
  X(vkCreateShaderModule)                  \
  X(vkDestroyBuffer)                       \
  X(vkDestroyCommandPool)                  \
  X(vkDestroyPipeline)                     \
  X(vkDestroyPipelineCache)                \
  X(vkDestroyShaderModule)                 \
  X(vkEndCommandBuffer)                    \
  X(vkFreeMemory)                          \
  X(vkGetBufferDeviceAddress)              \
  X(vkGetBufferMemoryRequirements)         \
  X(vkGetDeviceQueue)                      \
  X(vkGetPipelineCacheData)                \
  X(vkGetQueryPoolResults)                 \
  X(vkGetSemaphoreCounterValue)            \
  X(vkMapMemory)                           \
  X(vkQueueSubmit)                         \
  X(vkWaitSemaphores)

#define TREADLE_VULKAN_DECLARE(name) PFN_##name name = nullptr;

namespace treadle::detail::vulkan {

/// It is never destroyed.
struct Instance {
  /// Loads the library. A DeviceError says why Vulkan is unusable.
  Instance();

  VkInstance handle = VK_NULL_HANDLE;
  TREADLE_VULKAN_DECLARE(vkGetInstanceProcAddr)
  TREADLE_VULKAN_INSTANCE_FUNCTIONS(TREADLE_VULKAN_DECLARE)
};

struct DeviceFunctions {
  void load(const Instance& instance, VkDevice device, bool has_vulkan_1_2);

  TREADLE_VULKAN_DEVICE_FUNCTIONS(TREADLE_VULKAN_DECLARE)
};

inline bool is_out_of_memory(VkResult result) {
  return result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY;
}

[[noreturn]] void fail_with(VkResult result, const char* action);

/// Raises OutOfMemory or DeviceError, saying that `action` failed, if `result` is an error.
inline void check(VkResult result, const char* action) {
  if (result < VK_SUCCESS) fail_with(result, action);
}

/// A zeroed structure with its type set.
template <class Structure>
Structure blank(VkStructureType type) {
  Structure structure{};
  structure.sType = type;
  return structure;
}

/// Calls `list` for the count, and again for the items.
template <class Item, class Function, class... Leading>
std::vector<Item> enumerate(Function list, Leading... leading) {
  std::uint32_t count = 0;
  list(leading..., &count, nullptr);
  std::vector<Item> items(count);
  if (count > 0) list(leading..., &count, items.data());
  items.resize(count);
  return items;
}

inline bool has_extension(const std::vector<VkExtensionProperties>& all, std::string_view name) {
  return std::any_of(all.begin(), all.end(),
                     [&](const auto& extension) { return name == extension.extensionName; });
}

}  // namespace treadle::detail::vulkan
