// Matrix cores through VK_KHR_cooperative_matrix.
#pragma once

#include <vector>

#include "drivers/vulkan/api.hpp"

namespace treadle::detail::vulkan {

struct Adapter;

/// Adds the device's matrix cores, if it has any that are worth using, and the extensions and
/// features that they need.
void choose_matrix_cores(Adapter& adapter, const std::vector<VkExtensionProperties>& offered);

}  // namespace treadle::detail::vulkan
