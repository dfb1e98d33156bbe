#include "drivers/vulkan/idle_loader.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <string_view>

namespace idle {
namespace {

using stand_in::erased;
using stand_in::find;
using Words = std::vector<std::uint32_t>;

constexpr VkDeviceSize memory_bytes = 1 << 30;
// From vk.xml, since Debian 12's headers lack them.
constexpr int matrix_features = 1000506000;
constexpr int bfloat_features = 1000141000;
constexpr std::uint32_t component_bfloat16 = 1000141000;

template <class Item>
void answer(const std::vector<Item>& items, std::uint32_t* count, Item* out) {
  *count = static_cast<std::uint32_t>(items.size());
  if (out != nullptr) std::ranges::copy(items, out);
}

template <std::size_t Count>
struct Fields {
  VkBaseOutStructure head;
  std::array<std::uint32_t, Count> values;
};

void list_cards(void* /*instance*/, std::uint32_t* count, Card** out) {
  std::vector<Card*> handles;
  for (Card& card : cards()) handles.push_back(&card);
  answer(handles, count, out);
}

void list_extensions(Card* /*card*/, void* /*layer*/, std::uint32_t* count,
                     VkExtensionProperties* out) {
  answer<VkExtensionProperties>({{"VK_KHR_cooperative_matrix", 1},
                                 {"VK_KHR_shader_bfloat16", 1},
                                 {"VK_KHR_shader_integer_dot_product", 1},
                                 {"VK_EXT_subgroup_size_control", 1}},
                                count, out);
}

void list_shapes(Card* /*card*/, std::uint32_t* count, Fields<9>* out) {
  // Rows, columns and depth; the four types; saturation; the scope.
  answer<Fields<9>>({{{}, {16, 16, 16, 0, 0, 0, 0, 0, 3}},
                     {{}, {16, 8, 16, 0, 0, 1, 1, 0, 3}},
                     {{}, {16, 16, 16, component_bfloat16, component_bfloat16, 1, 1, 0, 3}}},
                    count, out);
}

void list_queues(Card* /*card*/, std::uint32_t* count, VkQueueFamilyProperties* out) {
  answer<VkQueueFamilyProperties>({{VK_QUEUE_COMPUTE_BIT, 1, 0, {}}}, count, out);
}

void describe(Card* card, VkPhysicalDeviceProperties* out) {
  out->apiVersion = VK_API_VERSION_1_2;
  out->vendorID = card->vendor;
  out->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  std::strncpy(out->deviceName, card->name, sizeof out->deviceName - 1);
  out->limits.maxPushConstantsSize = 256;
  out->limits.maxComputeSharedMemorySize = 48 << 10;
  out->limits.maxComputeWorkGroupInvocations = 1024;
  std::ranges::fill(out->limits.maxComputeWorkGroupSize, 1024);
  std::ranges::fill(out->limits.maxComputeWorkGroupCount, 65535);
}

void describe_further(Card* card, void* chain) {
  if (auto* ids = find<VkPhysicalDeviceIDProperties>(
          chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES)) {
    ids->deviceUUID[0] = static_cast<std::uint8_t>(card - cards().data());
  }
  if (auto* subgroups = find<VkPhysicalDeviceSubgroupProperties>(
          chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES)) {
    subgroups->subgroupSize = card->largest_subgroup;
  }
  if (auto* limits = find<VkPhysicalDeviceMaintenance3Properties>(
          chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES)) {
    limits->maxMemoryAllocationSize = memory_bytes;
  }
  if (auto* floats = find<VkPhysicalDeviceFloatControlsProperties>(
          chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES)) {
    floats->denormBehaviorIndependence = card->independence;
    floats->roundingModeIndependence = card->independence;
    floats->shaderDenormPreserveFloat32 = floats->shaderDenormPreserveFloat16 = VK_TRUE;
    floats->shaderRoundingModeRTEFloat16 = floats->shaderSignedZeroInfNanPreserveFloat16 = VK_TRUE;
  }
  if (auto* sizes = find<VkPhysicalDeviceSubgroupSizeControlProperties>(
          chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES)) {
    sizes->minSubgroupSize = card->least_subgroup;
    sizes->maxSubgroupSize = card->largest_subgroup;
    if (card->takes_subgroup_size) sizes->requiredSubgroupSizeStages = VK_SHADER_STAGE_COMPUTE_BIT;
  }
  if (auto* driver = find<VkPhysicalDeviceDriverProperties>(
          chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES)) {
    driver->driverID = card->is_mesa ? VK_DRIVER_ID_MESA_RADV : VK_DRIVER_ID_AMD_PROPRIETARY;
  }
  if (auto* dots = find<VkPhysicalDeviceShaderIntegerDotProductProperties>(
          chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES)) {
    dots->integerDotProduct4x8BitPackedMixedSignednessAccelerated = card->has_mixed_dot_product;
  }
}

void describe_features(Card* card, VkPhysicalDeviceFeatures2* chain) {
  chain->features.shaderInt64 = VK_TRUE;
  // Each of these starts with the feature that is wanted.
  for (const VkStructureType type :
       {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES,
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES,
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES,
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES,
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES}) {
    if (auto* has = find<Fields<1>>(chain, type)) has->values = {VK_TRUE};
  }
  if (auto* has = find<VkPhysicalDeviceSubgroupSizeControlFeatures>(
          chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES)) {
    has->subgroupSizeControl = VK_TRUE;
    has->computeFullSubgroups = card->offers_full_subgroups;
  }
  if (auto* has = find<Fields<2>>(chain, matrix_features)) has->values = {1, 0};
  if (auto* has = find<Fields<3>>(chain, bfloat_features)) has->values = {1, 0, 1};
}

void describe_memory(Card* /*card*/, VkPhysicalDeviceMemoryProperties* out) {
  out->memoryTypeCount = out->memoryHeapCount = 1;
  out->memoryTypes[0].propertyFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT |
                                      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                      VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  out->memoryHeaps[0].size = memory_bytes;
}

void describe_buffer(Card* /*card*/, void* /*buffer*/, VkMemoryRequirements* out) {
  *out = {.size = 1, .alignment = 1, .memoryTypeBits = 1};
}

VkResult open_card(Card* card, const VkDeviceCreateInfo* request, void* /*allocator*/, Card** out) {
  card->extensions = {request->ppEnabledExtensionNames,
                      request->ppEnabledExtensionNames + request->enabledExtensionCount};
  const auto* subgroups = find<VkPhysicalDeviceSubgroupSizeControlFeatures>(
      request, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES);
  card->uses_full_subgroups = subgroups != nullptr && subgroups->computeFullSubgroups;
  *out = card;
  return VK_SUCCESS;
}

VkResult load_shader(Card* card, const VkShaderModuleCreateInfo* request) {
  card->pipelines.push_back({Words(request->pCode, request->pCode + request->codeSize / 4)});
  return VK_SUCCESS;
}

VkResult build_pipeline(Card* card, void* /*cache*/, std::uint32_t /*count*/,
                        const VkComputePipelineCreateInfo* request) {
  Pipeline& pipeline = card->pipelines.back();
  pipeline.has_full_subgroups =
      (request->stage.flags & VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT) != 0;
  if (const auto* size = find<VkPipelineShaderStageRequiredSubgroupSizeCreateInfo>(
          &request->stage,
          VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO)) {
    pipeline.subgroup_size = size->requiredSubgroupSize;
  }
  return VK_SUCCESS;
}

PFN_vkVoidFunction look_up(void* /*handle*/, const char* name) {
  static const std::map<std::string_view, PFN_vkVoidFunction> functions{
      {"vkCreateComputePipelines", erased(build_pipeline)},
      {"vkCreateDevice", erased(open_card)},
      {"vkCreateShaderModule", erased(load_shader)},
      {"vkEnumerateDeviceExtensionProperties", erased(list_extensions)},
      {"vkEnumeratePhysicalDevices", erased(list_cards)},
      {"vkGetBufferMemoryRequirements", erased(describe_buffer)},
      {"vkGetDeviceProcAddr", erased(look_up)},
      {"vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR", erased(list_shapes)},
      {"vkGetPhysicalDeviceFeatures2", erased(describe_features)},
      {"vkGetPhysicalDeviceMemoryProperties", erased(describe_memory)},
      {"vkGetPhysicalDeviceProperties", erased(describe)},
      {"vkGetPhysicalDeviceProperties2", erased(describe_further)},
      {"vkGetPhysicalDeviceQueueFamilyProperties", erased(list_queues)},
  };
  const auto found = functions.find(name);
  return found != functions.end() ? found->second : erased(stand_in::succeed);
}

}  // namespace

std::vector<Card>& cards() {
  constexpr std::uint32_t amd = 0x1002;
  constexpr std::uint32_t intel = 0x8086;
  static std::vector<Card> all{
      {"NVIDIA", 0x10de},
      {"RDNA 2", amd, 32, 64, VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_32_BIT_ONLY},
      {.name = "RDNA 3", .vendor = amd, .largest_subgroup = 64, .has_mixed_dot_product = true},
      {.name = "RADV", .vendor = amd, .largest_subgroup = 64, .is_mesa = true},
      {"Arc A770", intel, 8, 32},
      {"Xe2", intel, 16, 32},
      {"Another vendor's", 0x5143, 64, 128, VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE},
      {.name = "Partial subgroups", .vendor = 0x10de, .offers_full_subgroups = false},
      {.name = "One size", .vendor = 0x10de, .takes_subgroup_size = false},
  };
  return all;
}

}  // namespace idle

// NOLINTBEGIN(readability-identifier-naming): the library looks for these names
extern "C" {
PFN_vkVoidFunction vkGetInstanceProcAddr(void* instance, const char* name) {
  return idle::look_up(instance, name);
}
VkResult vkCreateInstance() { return VK_SUCCESS; }
VkResult vkEnumerateInstanceExtensionProperties() { return VK_SUCCESS; }
}
// NOLINTEND(readability-identifier-naming)
