#include "drivers/vulkan/shaders/cooperative.hpp"

#include "drivers/vendors.hpp"
#include "drivers/vulkan/adapter.hpp"
#include "vulkan_sources.hpp"

namespace treadle::detail::vulkan {
namespace {

// Vulkan's headers have these only from 1.4.311 on, so they are declared here.
constexpr const char* matrix_extension = "VK_KHR_cooperative_matrix";
constexpr const char* bfloat_extension = "VK_KHR_shader_bfloat16";
constexpr std::uint32_t component_float16 = 0;
constexpr std::uint32_t component_float32 = 1;
constexpr std::uint32_t component_bfloat16 = 1000141000;
constexpr std::uint32_t scope_subgroup = 3;

/// VkPhysicalDeviceCooperativeMatrixFeaturesKHR
struct MatrixFeatures {
  std::uint32_t structure = 1000506000;
  void* next = nullptr;
  VkBool32 has_matrices = VK_FALSE;
  VkBool32 checks_bounds = VK_FALSE;
};

/// VkPhysicalDeviceShaderBfloat16FeaturesKHR
struct BfloatFeatures {
  std::uint32_t structure = 1000141000;
  void* next = nullptr;
  VkBool32 has_type = VK_FALSE;
  VkBool32 has_dot_product = VK_FALSE;
  VkBool32 has_matrices = VK_FALSE;
};

/// VkCooperativeMatrixPropertiesKHR
struct MatrixShape {
  std::uint32_t structure = 1000506001;
  void* next = nullptr;
  std::array<int, 3> step{};
  std::uint32_t left = 0;
  std::uint32_t right = 0;
  std::uint32_t addend = 0;
  std::uint32_t sum = 0;
  VkBool32 saturates = VK_FALSE;
  std::uint32_t scope = 0;
};

/// A chain, so it stays where it is made.
struct CoreFeatures {
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups =
      blank<decltype(subgroups)>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES);
  VkPhysicalDeviceVulkanMemoryModelFeatures model =
      blank<decltype(model)>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES);
  MatrixFeatures matrices;
  BfloatFeatures bfloats;
};

std::vector<MatrixShape> usable_shapes(const Adapter& adapter) {
  const auto list =
      reinterpret_cast<VkResult(VKAPI_PTR*)(VkPhysicalDevice, std::uint32_t*, MatrixShape*)>(
          adapter.instance.vkGetInstanceProcAddr(
              adapter.instance.handle, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  if (list == nullptr) return {};
  std::vector shapes = enumerate<MatrixShape>(list, adapter.handle);
  std::erase_if(shapes, [](const MatrixShape& shape) {
    return shape.scope != scope_subgroup || shape.left != shape.right ||
           shape.addend != component_float32 || shape.sum != component_float32 ||
           std::ranges::any_of(shape.step, [](int size) { return size != 8 && size != 16; });
  });
  return shapes;
}

/// As a multiple of plain arithmetic's, or 0 to leave them unused. Vulkan does not tell, and some
/// drivers list the extension for cards that only emulate it.
double guessed_speed(const Adapter& adapter, const std::vector<VkExtensionProperties>& offered,
                     std::uint32_t least_subgroup) {
  constexpr double usual = 3;
  if (adapter.info.is_software) return 0.1;
  switch (adapter.vendor) {
    case vendor_nvidia: {
      if (!has_extension(offered, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) return usual;
      // The cards for data centres keep 64 warps on a unit.
      const auto units = adapter.properties<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV);
      return units.shaderWarpsPerSM >= 64 ? 9.5 : usual;
    }
    case vendor_amd: {
      // Mesa lists only real ones. They came with RDNA 3, as did this dot product.
      const auto driver = adapter.properties<VkPhysicalDeviceDriverProperties>(
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES);
      if (driver.driverID == VK_DRIVER_ID_MESA_RADV) return usual;
      if (!has_extension(offered, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME)) return 0;
      const auto dots = adapter.properties<VkPhysicalDeviceShaderIntegerDotProductProperties>(
          VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES);
      return dots.integerDotProduct4x8BitPackedMixedSignednessAccelerated ? usual : 0;
    }
    // They are quick from Xe2 on, which has no subgroups of 8.
    case vendor_intel: return least_subgroup >= 16 ? usual : 0;
    default: return 0;
  }
}

}  // namespace

void choose_matrix_cores(Adapter& adapter, const std::vector<VkExtensionProperties>& offered) {
  constexpr const char* subgroup_extension = VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME;
  if (!has_extension(offered, matrix_extension) || !has_extension(offered, subgroup_extension))
    return;
  const bool knows_bfloats = has_extension(offered, bfloat_extension);
  const auto features = std::make_shared<CoreFeatures>();
  features->subgroups.pNext = &features->model;
  features->model.pNext = &features->matrices;
  if (knows_bfloats) features->matrices.next = &features->bfloats;
  auto has = blank<VkPhysicalDeviceFeatures2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2);
  has.pNext = &features->subgroups;
  adapter.instance.vkGetPhysicalDeviceFeatures2(adapter.handle, &has);
  features->matrices.checks_bounds = VK_FALSE;
  const auto sizes = adapter.properties<VkPhysicalDeviceSubgroupSizeControlProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
  const double speed = guessed_speed(adapter, offered, sizes.minSubgroupSize);
  if (speed == 0 || !features->matrices.has_matrices || !features->model.vulkanMemoryModel ||
      !adapter.features.narrow.shaderFloat16 || !features->subgroups.computeFullSubgroups) {
    return;
  }
  // Unless a size is asked for, full subgroups have the one that the device reports.
  if (features->subgroups.subgroupSizeControl &&
      (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0) {
    adapter.required_team_size = std::clamp(32U, sizes.minSubgroupSize, sizes.maxSubgroupSize);
  }
  const auto lanes =
      static_cast<int>(adapter.required_team_size > 0 ? adapter.required_team_size
                                                      : adapter.info.limits.subgroup_size);

  const std::vector shapes = usable_shapes(adapter);
  const auto add_largest = [&](std::uint32_t type) {
    std::array<int, 3> step{};
    for (const MatrixShape& shape : shapes) {
      if (shape.left == type) step = std::max(step, shape.step);
    }
    if (step[0] == 0) return;
    adapter.matrix_cores.push_back(
        {.file = {"cooperative_cores", cooperative_cores_kernel},
         .lanes = lanes,
         .step = step,
         .has_float16 = type == component_float16,
         .has_bfloat16 = type == component_bfloat16,
         .takes_register_limit = false,
         .speed = speed,
         .register_tiles = gpu::KernelFile{"cooperative_tiles", cooperative_tiles_kernel}});
  };
  add_largest(component_float16);
  if (features->bfloats.has_matrices) add_largest(component_bfloat16);
  if (adapter.matrix_cores.empty()) return;

  adapter.extensions.insert(adapter.extensions.end(), {matrix_extension, subgroup_extension});
  if (knows_bfloats) adapter.extensions.push_back(bfloat_extension);
  adapter.further_features = std::shared_ptr<void>(features, &features->subgroups);
}

}  // namespace treadle::detail::vulkan
