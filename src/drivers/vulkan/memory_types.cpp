#include "drivers/vulkan/memory_types.hpp"

#include "core/fail.hpp"

namespace treadle::detail::vulkan {
namespace {

constexpr VkMemoryPropertyFlags on_device = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags mappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags cached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

std::uint32_t types_like(const VkPhysicalDeviceMemoryProperties& memory, const VkMemoryType& type) {
  std::uint32_t bits = 0;
  for (std::uint32_t i = 0; i < memory.memoryTypeCount; ++i) {
    const VkMemoryType& other = memory.memoryTypes[i];
    if (other.propertyFlags == type.propertyFlags && other.heapIndex == type.heapIndex)
      bits |= 1U << i;
  }
  return bits;
}

/// Each heap's most preferred type, in the order of preference.
std::vector<MemoryType> types_with(const VkPhysicalDeviceMemoryProperties& memory,
                                   std::initializer_list<VkMemoryPropertyFlags> preferences) {
  std::vector<MemoryType> types;
  for (const VkMemoryPropertyFlags wanted : preferences) {
    // Types are listed with the plainest and fastest first.
    for (std::uint32_t i = 0; i < memory.memoryTypeCount; ++i) {
      const VkMemoryType& type = memory.memoryTypes[i];
      if ((type.propertyFlags & wanted) != wanted ||
          std::ranges::count(types, type.heapIndex, &MemoryType::heap) > 0) {
        continue;
      }
      types.push_back({types_like(memory, type), type.heapIndex,
                       static_cast<std::int64_t>(memory.memoryHeaps[type.heapIndex].size),
                       (wanted & mappable) != 0, (type.propertyFlags & cached) != 0});
    }
  }
  if (types.empty()) fail<DeviceError>("it has no suitable memory type");
  return types;
}

}  // namespace

MemoryTypes::MemoryTypes(const VkPhysicalDeviceMemoryProperties& memory, bool is_unified)
    : tensors(is_unified ? types_with(memory, {on_device | mappable | cached, on_device | mappable,
                                               on_device, mappable})
                         : types_with(memory, {on_device})),
      staging(types_with(memory, {mappable | cached, mappable})),
      parameters(types_with(memory, {on_device | mappable, mappable})) {
  std::ranges::stable_sort(tensors, std::greater(), &MemoryType::heap_bytes);
  // A card's smaller heap is only the part of its memory that the host can reach.
  if (!is_unified) tensors.resize(1);
}

}  // namespace treadle::detail::vulkan
