// Which of a device's kinds of memory serve which purpose.
#pragma once

#include "drivers/vulkan/api.hpp"

namespace treadle::detail::vulkan {

struct MemoryType {
  /// A bit for each type that has these flags and this heap. Some may be for images only.
  std::uint32_t candidates = 0;
  std::uint32_t heap = 0;
  std::int64_t heap_bytes = 0;
  bool is_mapped = false;
  /// Whether the host reads it through its caches.
  bool is_cached = false;
};

/// Each list has at most one type of each heap, and the next is used when one is full.
struct MemoryTypes {
  MemoryTypes() = default;
  /// With unified memory, tensors may lie in any heap. Otherwise they lie in the card's own.
  MemoryTypes(const VkPhysicalDeviceMemoryProperties& memory, bool is_unified);

  /// The largest heap comes first.
  std::vector<MemoryType> tensors;
  std::vector<MemoryType> staging;
  std::vector<MemoryType> parameters;
};

}  // namespace treadle::detail::vulkan
