// What a physical device offers. Reading it opens nothing, so listing devices is cheap.
#pragma once

#include <optional>
#include <string>

#include "drivers/vulkan/memory_types.hpp"
#include "drivers/vulkan/shaders/spirv.hpp"
#include "gpu/accelerators.hpp"

namespace treadle::detail::vulkan {

inline constexpr std::uint32_t guaranteed_push_bytes = 128;
inline constexpr std::uint32_t most_push_bytes = 256;

/// In the structures that Vulkan 1.1's extensions and 1.2 have in common.
struct Features {
  VkPhysicalDeviceFeatures2 core =
      blank<decltype(core)>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2);
  VkPhysicalDevice16BitStorageFeatures storage_16 =
      blank<decltype(storage_16)>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES);
  VkPhysicalDevice8BitStorageFeatures storage_8 =
      blank<decltype(storage_8)>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES);
  VkPhysicalDeviceShaderFloat16Int8Features narrow =
      blank<decltype(narrow)>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES);
  VkPhysicalDeviceBufferDeviceAddressFeatures addresses =
      blank<decltype(addresses)>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES);
  VkPhysicalDeviceTimelineSemaphoreFeatures timelines =
      blank<decltype(timelines)>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES);
  VkPhysicalDeviceShaderIntegerDotProductFeatures dots =
      blank<decltype(dots)>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES);
};

struct Adapter {
  /// A DeviceError says why the device is unusable.
  Adapter(const Instance& instance, VkPhysicalDevice handle);

  template <class Properties>
  Properties properties(VkStructureType type) const {
    auto wanted = blank<Properties>(type);
    auto all = blank<VkPhysicalDeviceProperties2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2);
    all.pNext = &wanted;
    instance.vkGetPhysicalDeviceProperties2(handle, &all);
    return wanted;
  }

  /// Whether the device has an extension that Vulkan 1.2 took in. `extensions` must be set.
  bool has_promoted(std::string_view extension) const;
  /// Chains those of the structures that the device knows, and then `further`. Gives the first.
  VkPhysicalDeviceFeatures2& link(Features& structures, void* further = nullptr) const;

  const Instance& instance;
  VkPhysicalDevice handle;
  DeviceInfo info;
  std::uint32_t vendor = 0;
  int compute_units = 0;
  /// As in `gpu::Driver`.
  double watched_speed = 0;
  bool is_tested = false;
  std::array<std::int64_t, 3> longest_group{};
  /// Changes when the device's compiler does.
  std::string identity;

  /// The features to turn on, unchained.
  Features features;
  /// The chain of those that extensions bring.
  std::shared_ptr<void> further_features;
  std::vector<const char*> extensions;
  std::vector<gpu::MatrixCores> matrix_cores;
  /// The subgroup size that kernels on those ask for, or 0 if the device lets them ask for none.
  std::uint32_t required_team_size = 0;
  Target target;
  std::uint32_t push_bytes = 0;

  std::uint32_t queue_family = 0;
  std::uint32_t queue_count = 0;
  /// The width of the queues' clock, which is 0 if they have none.
  std::uint32_t clock_bits = 0;
  double seconds_per_tick = 0;

  MemoryTypes memory;
};

}  // namespace treadle::detail::vulkan
