#include "drivers/vulkan/adapter.hpp"

#include <span>

#include "core/fail.hpp"
#include "drivers/vulkan/shaders/cooperative.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::vulkan {
namespace {

using Extensions = std::vector<VkExtensionProperties>;

constexpr VkMemoryPropertyFlags on_device = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags mappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags cached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

std::string hexadecimal(std::span<const std::uint8_t> bytes) {
  std::string text;
  for (const unsigned byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

void choose_features(Adapter& adapter) {
  adapter.features_1_1.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES;
  adapter.features_1_2.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES;
  auto has = blank<VkPhysicalDeviceFeatures2>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2);
  auto has_1_1 = adapter.features_1_1;
  auto has_1_2 = adapter.features_1_2;
  has.pNext = &has_1_1;
  has_1_1.pNext = &has_1_2;
  adapter.instance.vkGetPhysicalDeviceFeatures2(adapter.handle, &has);

  const auto require = [](VkBool32 is_present, const char* name) {
    if (!is_present) fail<DeviceError>("it lacks the feature {}", name);
    return VK_TRUE;
  };
  adapter.features.shaderInt64 = require(has.features.shaderInt64, "shaderInt64");
  adapter.features_1_2.bufferDeviceAddress =
      require(has_1_2.bufferDeviceAddress, "bufferDeviceAddress");
  adapter.features_1_2.timelineSemaphore = require(has_1_2.timelineSemaphore, "timelineSemaphore");
  adapter.features.shaderFloat64 = has.features.shaderFloat64;
  adapter.features.shaderInt16 = has.features.shaderInt16;
  adapter.features_1_1.storageBuffer16BitAccess = has_1_1.storageBuffer16BitAccess;
  adapter.features_1_2.storageBuffer8BitAccess = has_1_2.storageBuffer8BitAccess;
  adapter.features_1_2.shaderInt8 = has_1_2.shaderInt8;
  adapter.features_1_2.shaderFloat16 = has_1_2.shaderFloat16;

  std::vector<DType>& missing = adapter.info.missing_types;
  if (!has.features.shaderFloat64) missing.push_back(float64);
  for (const DType dtype : all_dtypes) {
    if (itemsize(dtype) == 2 && !has_1_1.storageBuffer16BitAccess) missing.push_back(dtype);
    if (itemsize(dtype) == 1 && !has_1_2.storageBuffer8BitAccess) missing.push_back(dtype);
  }
}

FloatModes choose_float_modes(const Adapter& adapter) {
  const auto has = adapter.properties<VkPhysicalDeviceFloatControlsProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES);
  const bool widths_are_independent =
      has.denormBehaviorIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL &&
      has.roundingModeIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
  return {
      .float_keeps_specials = has.shaderSignedZeroInfNanPreserveFloat32 == VK_TRUE,
      .double_keeps_specials = has.shaderSignedZeroInfNanPreserveFloat64 == VK_TRUE,
      .float_keeps_subnormals = widths_are_independent && has.shaderDenormPreserveFloat32,
      .half_is_exact = widths_are_independent && adapter.features_1_2.shaderFloat16 &&
                       has.shaderRoundingModeRTEFloat16 && has.shaderDenormPreserveFloat16 &&
                       has.shaderSignedZeroInfNanPreserveFloat16,
  };
}

void choose_queues(Adapter& adapter) {
  constexpr std::uint32_t most_queues = 4;
  const auto families = enumerate<VkQueueFamilyProperties>(
      adapter.instance.vkGetPhysicalDeviceQueueFamilyProperties, adapter.handle);
  for (std::uint32_t i = 0; i < families.size(); ++i) {
    if ((families[i].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) continue;
    adapter.queue_family = i;
    adapter.queue_count = std::min(families[i].queueCount, most_queues);
    adapter.clock_bits = families[i].timestampValidBits;
    // A family that cannot draw does not hold up the display.
    if ((families[i].queueFlags & VK_QUEUE_GRAPHICS_BIT) == 0) break;
  }
  if (adapter.queue_count == 0) fail<DeviceError>("it has no compute queue");
}

MemoryType first_memory_type(const VkPhysicalDeviceMemoryProperties& memory,
                             std::initializer_list<VkMemoryPropertyFlags> preferences) {
  for (const VkMemoryPropertyFlags wanted : preferences) {
    // Types are listed with the plainest and fastest first.
    for (std::uint32_t i = 0; i < memory.memoryTypeCount; ++i) {
      const VkMemoryType& type = memory.memoryTypes[i];
      if ((type.propertyFlags & wanted) != wanted) continue;
      std::uint32_t candidates = 0;
      for (std::uint32_t j = i; j < memory.memoryTypeCount; ++j) {
        const VkMemoryType& other = memory.memoryTypes[j];
        if (other.propertyFlags == type.propertyFlags && other.heapIndex == type.heapIndex) {
          candidates |= 1U << j;
        }
      }
      return {candidates, type.propertyFlags,
              static_cast<std::int64_t>(memory.memoryHeaps[type.heapIndex].size)};
    }
  }
  fail<DeviceError>("it has no suitable memory type");
}

void choose_memory(Adapter& adapter, bool is_unified) {
  VkPhysicalDeviceMemoryProperties memory{};
  adapter.instance.vkGetPhysicalDeviceMemoryProperties(adapter.handle, &memory);
  adapter.tensor_memory = is_unified ? first_memory_type(memory, {on_device | mappable | cached,
                                                                  on_device | mappable, on_device})
                                     : first_memory_type(memory, {on_device});
  adapter.staging_memory = first_memory_type(memory, {mappable | cached, mappable});
  adapter.parameter_memory = first_memory_type(memory, {on_device | mappable, mappable});
  const VkMemoryPropertyFlags flags = adapter.tensor_memory.flags;
  adapter.uploads_directly = is_unified && (flags & mappable) == mappable;
  adapter.downloads_directly = adapter.uploads_directly && (flags & cached) != 0;
}

int count_compute_units(const Adapter& adapter, const Extensions& extensions) {
  if (has_extension(extensions, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
    return static_cast<int>(
        adapter
            .properties<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(
                VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV)
            .shaderSMCount);
  }
  if (has_extension(extensions, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) {
    return static_cast<int>(adapter
                                .properties<VkPhysicalDeviceShaderCoreProperties2AMD>(
                                    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD)
                                .activeComputeUnitCount);
  }
  if (adapter.info.is_software) return available_cpus();
  return adapter.info.is_integrated ? 12 : 32;
}

std::int64_t largest_allocation(const Adapter& adapter, const Extensions& extensions,
                                VkDeviceSize reported) {
  VkDeviceSize bytes = std::min<VkDeviceSize>(reported, adapter.tensor_memory.heap_bytes);
  if (has_extension(extensions, VK_KHR_MAINTENANCE_4_EXTENSION_NAME)) {
    bytes = std::min(bytes, adapter
                                .properties<VkPhysicalDeviceMaintenance4Properties>(
                                    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES)
                                .maxBufferSize);
  }
  // The device may round a buffer's size up.
  return static_cast<std::int64_t>(bytes) & -std::int64_t{65536};
}

}  // namespace

Adapter::Adapter(const Instance& instance, VkPhysicalDevice handle)
    : instance(instance), handle(handle) {
  VkPhysicalDeviceProperties properties{};
  instance.vkGetPhysicalDeviceProperties(handle, &properties);
  if (properties.apiVersion < VK_API_VERSION_1_2) {
    fail<DeviceError>("it has Vulkan {}.{}, and 1.2 is needed",
                      VK_API_VERSION_MAJOR(properties.apiVersion),
                      VK_API_VERSION_MINOR(properties.apiVersion));
  }
  const auto properties_1_1 = this->properties<VkPhysicalDeviceVulkan11Properties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
  const auto offered = enumerate<VkExtensionProperties>(
      instance.vkEnumerateDeviceExtensionProperties, handle, nullptr);
  constexpr const char* portability_subset = "VK_KHR_portability_subset";
  if (has_extension(offered, portability_subset)) extensions.push_back(portability_subset);

  info.kind = DeviceKind::vulkan;
  info.name = properties.deviceName;
  info.uuid = hexadecimal(properties_1_1.deviceUUID);
  info.is_software = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  info.is_integrated = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  // The least that a device may offer includes few push constants, and no unified memory.
  const bool is_minimal = setting_is_on("TREADLE_MIN_LIMITS");
  const VkPhysicalDeviceLimits& limits = properties.limits;
  push_bytes =
      is_minimal ? guaranteed_push_bytes : std::min(limits.maxPushConstantsSize, most_push_bytes);
  seconds_per_tick = limits.timestampPeriod * 1e-9;
  choose_features(*this);
  choose_queues(*this);
  choose_memory(*this, (info.is_software || info.is_integrated) && !is_minimal);
  float_modes = choose_float_modes(*this);
  compute_units = count_compute_units(*this, offered);
  std::copy_n(limits.maxComputeWorkGroupSize, longest_group.size(), longest_group.begin());

  info.memory = tensor_memory.heap_bytes;
  info.limits = {
      .max_allocation_bytes =
          largest_allocation(*this, offered, properties_1_1.maxMemoryAllocationSize),
      .max_group_size =
          std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
      .max_group_count = {limits.maxComputeWorkGroupCount[0], limits.maxComputeWorkGroupCount[1],
                          limits.maxComputeWorkGroupCount[2]},
      .shared_bytes = limits.maxComputeSharedMemorySize,
      .subgroup_size = properties_1_1.subgroupSize,
  };
  choose_matrix_cores(*this, properties, offered);
  identity = fmt::format("{} {:x} {:x} {}", info.name, properties.deviceID,
                         properties.driverVersion, hexadecimal(properties.pipelineCacheUUID));
}

}  // namespace treadle::detail::vulkan
