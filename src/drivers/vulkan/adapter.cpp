#include "drivers/vulkan/adapter.hpp"

#include <span>
#include <utility>

#include "core/fail.hpp"
#include "drivers/vendors.hpp"
#include "drivers/vulkan/shaders/cooperative.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::vulkan {
namespace {

using Extensions = std::vector<VkExtensionProperties>;

std::string hexadecimal(std::span<const std::uint8_t> bytes) {
  std::string text;
  for (const unsigned byte : bytes) text += fmt::format("{:02x}", byte);
  return text;
}

constexpr std::string_view dot_extension = VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME;

/// Where a GPU only emulates it, floats are quicker. A software device takes it for the tests'
/// sake.
bool has_quick_byte_dot(const Adapter& adapter) {
  const auto dots = adapter.properties<VkPhysicalDeviceShaderIntegerDotProductProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES);
  return adapter.info.is_software || dots.integerDotProduct4x8BitPackedSignedAccelerated;
}

void choose_extensions(Adapter& adapter, const Extensions& offered) {
  const auto take = [&](const char* name) {
    const bool is_offered = has_extension(offered, name);
    if (is_offered) adapter.extensions.push_back(name);
    return is_offered;
  };
  take("VK_KHR_portability_subset");
  if (has_extension(offered, dot_extension.data()) && has_quick_byte_dot(adapter))
    take(dot_extension.data());
  if (adapter.target.has_vulkan_1_2) return;
  for (const char* name :
       {VK_KHR_BUFFER_DEVICE_ADDRESS_EXTENSION_NAME, VK_KHR_TIMELINE_SEMAPHORE_EXTENSION_NAME}) {
    if (!take(name)) fail<DeviceError>("it has Vulkan 1.1, and lacks the extension {}", name);
  }
  take(VK_KHR_8BIT_STORAGE_EXTENSION_NAME);
  take(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME);
  take(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME);
}

void choose_features(Adapter& adapter) {
  Features has;
  adapter.instance.vkGetPhysicalDeviceFeatures2(adapter.handle, &adapter.link(has));
  const auto require = [](VkBool32 is_present, const char* name) {
    if (!is_present) fail<DeviceError>("it lacks the feature {}", name);
    return VK_TRUE;
  };
  Features& used = adapter.features;
  used.core.features.shaderInt64 = require(has.core.features.shaderInt64, "shaderInt64");
  used.addresses.bufferDeviceAddress =
      require(has.addresses.bufferDeviceAddress, "bufferDeviceAddress");
  used.timelines.timelineSemaphore = require(has.timelines.timelineSemaphore, "timelineSemaphore");
  used.core.features.shaderFloat64 = has.core.features.shaderFloat64;
  used.core.features.shaderInt16 = has.core.features.shaderInt16;
  used.storage_16.storageBuffer16BitAccess = has.storage_16.storageBuffer16BitAccess;
  used.storage_8.storageBuffer8BitAccess = has.storage_8.storageBuffer8BitAccess;
  used.dots.shaderIntegerDotProduct = has.dots.shaderIntegerDotProduct;
  used.narrow.shaderInt8 = has.narrow.shaderInt8;
  used.narrow.shaderFloat16 = has.narrow.shaderFloat16;

  std::vector<DType>& missing = adapter.info.missing_types;
  if (!has.core.features.shaderFloat64) missing.push_back(float64);
  for (const DType dtype : all_dtypes) {
    if (itemsize(dtype) == 2 && !has.storage_16.storageBuffer16BitAccess) missing.push_back(dtype);
    if (itemsize(dtype) == 1 && !has.storage_8.storageBuffer8BitAccess) missing.push_back(dtype);
  }
}

FloatModes choose_float_modes(const Adapter& adapter) {
  if (!adapter.has_promoted(VK_KHR_SHADER_FLOAT_CONTROLS_EXTENSION_NAME)) return {};
  const auto has = adapter.properties<VkPhysicalDeviceFloatControlsProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES);
  // Some devices let only float32 have modes that differ from the other widths'.
  const bool float_is_independent =
      has.denormBehaviorIndependence != VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_NONE;
  const bool half_is_independent =
      has.denormBehaviorIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL &&
      has.roundingModeIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
  return {
      .float_keeps_specials = has.shaderSignedZeroInfNanPreserveFloat32 == VK_TRUE,
      .double_keeps_specials = has.shaderSignedZeroInfNanPreserveFloat64 == VK_TRUE,
      .float_keeps_subnormals = float_is_independent && has.shaderDenormPreserveFloat32,
      .half_is_exact = half_is_independent && adapter.features.narrow.shaderFloat16 &&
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

/// Vulkan does not tell whether there is a watchdog, so all hardware is taken to have one.
void estimate_speed(Adapter& adapter, const Extensions& extensions) {
  const auto set = [&](std::int64_t units, double unit_speed) {
    adapter.compute_units = static_cast<int>(units);
    adapter.watched_speed = static_cast<double>(units) * unit_speed;
  };
  if (has_extension(extensions, VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
    const auto units = adapter.properties<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV);
    return set(units.shaderSMCount, nvidia_unit_speed);
  }
  if (has_extension(extensions, VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) {
    const auto units = adapter.properties<VkPhysicalDeviceShaderCoreProperties2AMD>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD);
    return set(units.activeComputeUnitCount, amd_unit_speed);
  }
  if (adapter.info.is_software) return set(available_cpus(), 0);
  // The others do not tell their size either, so these are of a small laptop's GPU and a small
  // card.
  if (adapter.info.is_integrated) return set(12, 5e9);
  set(32, 12e9);
}

std::int64_t largest_allocation(const Adapter& adapter, const Extensions& extensions,
                                VkDeviceSize reported) {
  VkDeviceSize bytes = std::min<VkDeviceSize>(reported, adapter.memory.tensors[0].heap_bytes);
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
  if (properties.apiVersion < VK_API_VERSION_1_1)
    fail<DeviceError>("it has Vulkan 1.0, and 1.1 is needed");
  target.has_vulkan_1_2 = properties.apiVersion >= VK_API_VERSION_1_2;
  const auto ids = this->properties<VkPhysicalDeviceIDProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES);
  const auto subgroups = this->properties<VkPhysicalDeviceSubgroupProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES);
  const auto allocations = this->properties<VkPhysicalDeviceMaintenance3Properties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES);
  const auto offered = enumerate<VkExtensionProperties>(
      instance.vkEnumerateDeviceExtensionProperties, handle, nullptr);

  info.kind = DeviceKind::vulkan;
  info.name = properties.deviceName;
  info.uuid = hexadecimal(ids.deviceUUID);
  info.is_software = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  info.is_integrated = properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  // The least that a device may offer includes few push constants, and no unified memory.
  const bool is_minimal = setting_is_on("TREADLE_MIN_LIMITS");
  const VkPhysicalDeviceLimits& limits = properties.limits;
  push_bytes =
      is_minimal ? guaranteed_push_bytes : std::min(limits.maxPushConstantsSize, most_push_bytes);
  seconds_per_tick = limits.timestampPeriod * 1e-9;
  choose_extensions(*this, offered);
  choose_features(*this);
  choose_queues(*this);
  VkPhysicalDeviceMemoryProperties heaps{};
  instance.vkGetPhysicalDeviceMemoryProperties(handle, &heaps);
  memory = {heaps, (info.is_software || info.is_integrated) && !is_minimal};
  target.float_modes = choose_float_modes(*this);
  estimate_speed(*this, offered);
  vendor = properties.vendorID;
  // Mesa has a driver for NVIDIA's cards too.
  is_tested = info.is_software ||
              (target.has_vulkan_1_2 && this->properties<VkPhysicalDeviceDriverProperties>(
                                                VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES)
                                                .driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY);
  target.float_modes.divides_by_anything = is_tested && !info.is_software;
  std::copy_n(limits.maxComputeWorkGroupSize, longest_group.size(), longest_group.begin());

  for (const MemoryType& type : memory.tensors) info.memory += type.heap_bytes;
  info.limits = {
      .max_allocation_bytes =
          largest_allocation(*this, offered, allocations.maxMemoryAllocationSize),
      .max_group_size =
          std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
      .max_group_count = {limits.maxComputeWorkGroupCount[0], limits.maxComputeWorkGroupCount[1],
                          limits.maxComputeWorkGroupCount[2]},
      .shared_bytes = limits.maxComputeSharedMemorySize,
      .subgroup_size = subgroups.subgroupSize,
  };
  if (target.has_vulkan_1_2) choose_matrix_cores(*this, offered);
  identity = fmt::format("{} {:x} {:x} {}", info.name, properties.deviceID,
                         properties.driverVersion, hexadecimal(properties.pipelineCacheUUID));
}

bool Adapter::has_promoted(std::string_view extension) const {
  return target.has_vulkan_1_2 || std::ranges::count(extensions, extension) > 0;
}

VkPhysicalDeviceFeatures2& Adapter::link(Features& structures, void* further) const {
  const auto prepend = [&](auto& structure) {
    structure.pNext = std::exchange(further, &structure);
  };
  if (has_promoted(VK_KHR_8BIT_STORAGE_EXTENSION_NAME)) prepend(structures.storage_8);
  if (has_promoted(VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME)) prepend(structures.narrow);
  if (std::ranges::count(extensions, dot_extension) > 0) prepend(structures.dots);
  prepend(structures.storage_16);
  prepend(structures.addresses);
  prepend(structures.timelines);
  prepend(structures.core);
  return structures.core;
}

}  // namespace treadle::detail::vulkan
