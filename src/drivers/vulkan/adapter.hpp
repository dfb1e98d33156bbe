// What a physical device offers. Reading it opens nothing, so listing devices is cheap.
#pragma once

#include <optional>
#include <string>

#include "drivers/vulkan/api.hpp"
#include "drivers/vulkan/shaders/spirv.hpp"
#include "gpu/accelerators.hpp"

namespace treadle::detail::vulkan {

inline constexpr std::uint32_t guaranteed_push_bytes = 128;
inline constexpr std::uint32_t most_push_bytes = 256;

struct MemoryType {
  /// A bit for each type that has these flags and this heap. Some may be for images only.
  std::uint32_t candidates = 0;
  VkMemoryPropertyFlags flags = 0;
  std::int64_t heap_bytes = 0;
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

  const Instance& instance;
  VkPhysicalDevice handle;
  DeviceInfo info;
  int compute_units = 0;
  std::array<std::int64_t, 3> longest_group{};
  /// Changes when the device's compiler does.
  std::string identity;

  /// The features to turn on, unchained.
  VkPhysicalDeviceFeatures features{};
  VkPhysicalDeviceVulkan11Features features_1_1{};
  VkPhysicalDeviceVulkan12Features features_1_2{};
  /// The chain of those that extensions bring.
  std::shared_ptr<void> further_features;
  std::vector<const char*> extensions;
  std::vector<gpu::MatrixCores> matrix_cores;
  /// The subgroup size that kernels on those ask for, or 0 if the device lets them ask for none.
  std::uint32_t required_team_size = 0;
  FloatModes float_modes;
  std::uint32_t push_bytes = 0;

  std::uint32_t queue_family = 0;
  std::uint32_t queue_count = 0;
  /// The width of the queues' clock, which is 0 if they have none.
  std::uint32_t clock_bits = 0;
  double seconds_per_tick = 0;

  MemoryType tensor_memory;
  MemoryType staging_memory;
  MemoryType parameter_memory;
  /// The host can write, or quickly read, tensors where they lie.
  bool uploads_directly = false;
  bool downloads_directly = false;
};

}  // namespace treadle::detail::vulkan
