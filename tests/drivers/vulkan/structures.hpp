// What the stand-ins for Vulkan's loader have in common.
#pragma once

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

namespace stand_in {

/// Null if the chain has no structure of that type.
template <class Structure>
Structure* find(const void* chain, int type) {
  auto* link = static_cast<VkBaseOutStructure*>(const_cast<void*>(chain));
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<Structure*>(link);
}

template <class Function>
PFN_vkVoidFunction erased(Function* function) {
  return reinterpret_cast<PFN_vkVoidFunction>(function);
}

inline VkResult succeed() { return VK_SUCCESS; }

}  // namespace stand_in
