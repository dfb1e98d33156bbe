#include "drivers/vulkan/shaders/cooperative.hpp"

#include <glslang/build_info.h>

#include "drivers/vulkan/adapter.hpp"
#include "vulkan_sources.hpp"

namespace treadle::detail::vulkan {

#if defined(VK_KHR_cooperative_matrix) && defined(VK_KHR_shader_bfloat16) && \
    GLSLANG_VERSION_MAJOR >= 16
namespace {

/// A chain, so it stays where it is made.
struct CoreFeatures {
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices =
      blank<decltype(matrices)>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR);
  VkPhysicalDeviceShaderBfloat16FeaturesKHR bfloats =
      blank<decltype(bfloats)>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_BFLOAT16_FEATURES_KHR);
};

std::vector<VkCooperativeMatrixPropertiesKHR> usable_shapes(const Adapter& adapter) {
  const auto list = reinterpret_cast<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      adapter.instance.vkGetInstanceProcAddr(adapter.instance.handle,
                                             "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  std::uint32_t count = 0;
  if (list == nullptr || list(adapter.handle, &count, nullptr) != VK_SUCCESS) return {};
  std::vector shapes(count, blank<VkCooperativeMatrixPropertiesKHR>(
                                VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR));
  list(adapter.handle, &count, shapes.data());
  const auto is_step = [](std::uint32_t size) { return size == 8 || size == 16; };
  std::erase_if(shapes, [&](const VkCooperativeMatrixPropertiesKHR& shape) {
    return shape.scope != VK_SCOPE_SUBGROUP_KHR || shape.AType != shape.BType ||
           shape.CType != VK_COMPONENT_TYPE_FLOAT32_KHR || shape.ResultType != shape.CType ||
           !is_step(shape.MSize) || !is_step(shape.NSize) || !is_step(shape.KSize);
  });
  return shapes;
}

/// Vulkan does not tell. Of NVIDIA's cards, those for data centres keep 64 warps on a unit.
double guessed_speed(const Adapter& adapter, const std::vector<VkExtensionProperties>& offered) {
  if (adapter.info.is_software) return 0.1;
  if (!has_extension(offered, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) return 3;
  const auto units = adapter.properties<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV);
  return units.shaderWarpsPerSM >= 64 ? 9.5 : 3;
}

}  // namespace

void choose_matrix_cores(Adapter& adapter, const std::vector<VkExtensionProperties>& offered) {
  if (!has_extension(offered, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)) return;
  const bool knows_bfloats = has_extension(offered, VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
  const auto features = std::make_shared<CoreFeatures>();
  if (knows_bfloats) features->matrices.pNext = &features->bfloats;
  auto has_1_2 = adapter.features_1_2;
  has_1_2.pNext = &features->matrices;
  auto has = blank<VkPhysicalDeviceFeatures2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2);
  has.pNext = &has_1_2;
  adapter.instance.vkGetPhysicalDeviceFeatures2(adapter.handle, &has);
  if (!features->matrices.cooperativeMatrix || !has_1_2.vulkanMemoryModel) return;
  features->matrices.cooperativeMatrixRobustBufferAccess = VK_FALSE;

  const auto shapes = usable_shapes(adapter);
  const auto add_largest = [&](VkComponentTypeKHR type) {
    std::array<int, 3> step{};
    for (const auto& shape : shapes) {
      if (shape.AType != type) continue;
      step = std::max(step, {static_cast<int>(shape.MSize), static_cast<int>(shape.NSize),
                             static_cast<int>(shape.KSize)});
    }
    if (step[0] == 0) return;
    adapter.matrix_cores.push_back({.file = {"cooperative_cores", cooperative_cores_kernel},
                                    .lanes = static_cast<int>(adapter.info.limits.subgroup_size),
                                    .step = step,
                                    .has_float16 = type == VK_COMPONENT_TYPE_FLOAT16_KHR,
                                    .has_bfloat16 = type == VK_COMPONENT_TYPE_BFLOAT16_KHR,
                                    .takes_register_limit = false,
                                    .speed = guessed_speed(adapter, offered)});
  };
  if (has_1_2.shaderFloat16) add_largest(VK_COMPONENT_TYPE_FLOAT16_KHR);
  if (features->bfloats.shaderBFloat16CooperativeMatrix)
    add_largest(VK_COMPONENT_TYPE_BFLOAT16_KHR);
  if (adapter.matrix_cores.empty()) return;

  adapter.extensions.push_back(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  if (knows_bfloats) adapter.extensions.push_back(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
  adapter.features_1_2.vulkanMemoryModel = VK_TRUE;
  adapter.features_1_2.vulkanMemoryModelDeviceScope = has_1_2.vulkanMemoryModelDeviceScope;
  adapter.further_features = std::shared_ptr<void>(features, &features->matrices);
}
#else
void choose_matrix_cores(Adapter& /*adapter*/,
                         const std::vector<VkExtensionProperties>& /*offered*/) {}
#endif

}  // namespace treadle::detail::vulkan
