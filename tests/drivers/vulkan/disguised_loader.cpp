#include "drivers/vulkan/disguised_loader.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>
#include <span>
#include <string>

#include "drivers/vulkan/structures.hpp"

namespace disguise {
namespace {

using stand_in::erased;
using stand_in::find;
using Words = std::vector<std::uint32_t>;

bool wears(const std::string& word) {
  const char* words = std::getenv("VULKAN_DISGUISE");
  return words != nullptr &&
         (" " + std::string(words) + " ").find(" " + word + " ") != std::string::npos;
}

/// Never destroyed, since the library's devices are not.
struct World {
  void* loader = dlopen(std::getenv("REAL_VULKAN_LOADER"), RTLD_NOW | RTLD_DEEPBIND);
  std::mutex mutex;
  std::map<VkCommandBuffer, std::int64_t> recorded_groups;
  /// With amd-heaps, each allocation's type.
  std::map<VkDeviceMemory, std::uint32_t> memory_types;
  bool is_lost = false;
};

World& world() {
  static auto* const only = new World;
  return *only;
}

#define REAL(name) reinterpret_cast<PFN_##name>(dlsym(world().loader, #name))

void describe(VkPhysicalDevice card, VkPhysicalDeviceProperties* out) {
  REAL(vkGetPhysicalDeviceProperties)(card, out);
  state().is_really_software = out->deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  if (wears("1.1")) out->apiVersion = VK_API_VERSION_1_1;
  if (wears("intel")) out->vendorID = 0x8086;
  if (wears("integrated")) out->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
}

void describe_further(VkPhysicalDevice card, VkPhysicalDeviceProperties2* chain) {
  REAL(vkGetPhysicalDeviceProperties2)(card, chain);
  auto* driver = find<VkPhysicalDeviceDriverProperties>(
      chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES);
  if (driver != nullptr && wears("integrated")) driver->driverID = VK_DRIVER_ID_ARM_PROPRIETARY;
}

VkResult list_extensions(VkPhysicalDevice card, const char* layer, std::uint32_t* count,
                         VkExtensionProperties* out) {
  REAL(vkEnumerateDeviceExtensionProperties)(card, layer, count, nullptr);
  std::vector<VkExtensionProperties> all(*count);
  REAL(vkEnumerateDeviceExtensionProperties)(card, layer, count, all.data());
  std::erase_if(all, [](const VkExtensionProperties& extension) {
    const std::string name = extension.extensionName;
    const bool tells_of_a_card = name.starts_with("VK_NV_") || name.starts_with("VK_AMD_") ||
                                 name == "VK_KHR_cooperative_matrix";
    return wears("no-" + name) || (wears("integrated") && tells_of_a_card);
  });
  *count = static_cast<std::uint32_t>(all.size());
  if (out != nullptr) std::ranges::copy(all, out);
  return VK_SUCCESS;
}

constexpr VkMemoryPropertyFlags on_device = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags mappable =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr std::array<VkMemoryType, 4> amd_types{
    {{on_device, 0},
     {mappable, 1},
     {on_device | mappable, 2},
     {mappable | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, 1}}};
constexpr std::array<VkMemoryHeap, 3> amd_heaps{{{256 << 20, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT},
                                                 {15700ULL << 20, 0},
                                                 {256 << 20, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}}};

void describe_amd_memory(VkPhysicalDevice /*card*/, VkPhysicalDeviceMemoryProperties* out) {
  out->memoryTypeCount = amd_types.size();
  out->memoryHeapCount = amd_heaps.size();
  std::ranges::copy(amd_types, out->memoryTypes);
  std::ranges::copy(amd_heaps, out->memoryHeaps);
}

void describe_amd_buffer(VkDevice device, VkBuffer buffer, VkMemoryRequirements* out) {
  REAL(vkGetBufferMemoryRequirements)(device, buffer, out);
  out->memoryTypeBits = (1U << amd_types.size()) - 1;
}

/// The real memory is of lavapipe's one type.
VkResult allocate_amd_memory(VkDevice device, const VkMemoryAllocateInfo* request,
                             void* /*allocator*/, VkDeviceMemory* out) {
  const std::uint32_t heap = amd_types.at(request->memoryTypeIndex).heapIndex;
  const VkDeviceSize room = heap == 1 && state().is_host_full ? 32 << 20 : amd_heaps.at(heap).size;
  if (request->allocationSize > room) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  VkMemoryAllocateInfo real = *request;
  real.memoryTypeIndex = 0;
  const VkResult result = REAL(vkAllocateMemory)(device, &real, nullptr, out);
  world().memory_types[*out] = request->memoryTypeIndex;
  return result;
}

VkResult map_amd_memory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset,
                        VkDeviceSize bytes, VkMemoryMapFlags flags, void** out) {
  if ((amd_types.at(world().memory_types.at(memory)).propertyFlags & mappable) == 0) std::abort();
  return REAL(vkMapMemory)(device, memory, offset, bytes, flags, out);
}

/// The numbers are from the SPIR-V specification.
Words miscompiled(std::span<const std::uint32_t> spirv) {
  enum : std::uint32_t {
    call = 12,
    type_float = 22,
    constant = 43,
    add = 129,
    multiply = 133,
    divide = 136
  };
  enum : std::uint32_t { glsl_functions = 1, glsl_abs = 4, glsl_step = 48 };
  Words words(spirv.begin(), spirv.begin() + 5);
  std::uint32_t float_type = 0;
  const auto emit = [&](std::uint32_t opcode, const Words& operands, std::uint32_t id = 0) {
    if (id == 0) id = words[3]++;
    words.insert(words.end(),
                 {static_cast<std::uint32_t>(operands.size() + 3) << 16 | opcode, float_type, id});
    words.insert(words.end(), operands.begin(), operands.end());
    return id;
  };
  std::uint32_t one = 0;
  std::uint32_t least_normal = 0;
  for (std::size_t at = 5; at < spirv.size(); at += spirv[at] >> 16) {
    const auto word = spirv.subspan(at, spirv[at] >> 16);
    const std::uint32_t opcode = word[0] & 0xffff;
    if (opcode == divide && word[1] == float_type && wears("reciprocal")) {
      const std::uint32_t reciprocal = emit(divide, {one, word[4]});
      const std::uint32_t size = emit(call, {glsl_functions, glsl_abs, reciprocal});
      const std::uint32_t is_normal = emit(call, {glsl_functions, glsl_step, least_normal, size});
      emit(multiply, {word[3], emit(multiply, {reciprocal, is_normal})}, word[2]);
    } else if (opcode == multiply && wears("miscompiles")) {
      words.insert(words.end(), {5 << 16 | add, word[1], word[2], word[3], word[4]});
    } else {
      words.insert(words.end(), word.begin(), word.end());
    }
    if (opcode == type_float && word[2] == 32) {
      float_type = word[1];
      one = emit(constant, {0x3f800000});
      least_normal = emit(constant, {0x00800000});
    }
  }
  return words;
}

VkResult load_shader(VkDevice device, const VkShaderModuleCreateInfo* request, void* /*allocator*/,
                     VkShaderModule* out) {
  const Words words = miscompiled({request->pCode, request->codeSize / 4});
  VkShaderModuleCreateInfo real = *request;
  real.pCode = words.data();
  real.codeSize = 4 * words.size();
  return REAL(vkCreateShaderModule)(device, &real, nullptr, out);
}

VkResult begin(VkCommandBuffer commands, const VkCommandBufferBeginInfo* request) {
  const std::scoped_lock lock(world().mutex);
  world().recorded_groups[commands] = 0;
  return REAL(vkBeginCommandBuffer)(commands, request);
}

void dispatch(VkCommandBuffer commands, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  const std::scoped_lock lock(world().mutex);
  world().recorded_groups[commands] += std::int64_t{x} * y * z;
  if (state().runs_kernels) REAL(vkCmdDispatch)(commands, x, y, z);
}

void execute(VkCommandBuffer commands, std::uint32_t count, const VkCommandBuffer* inner) {
  const std::scoped_lock lock(world().mutex);
  for (VkCommandBuffer each : std::span(inner, count))
    world().recorded_groups[commands] += world().recorded_groups[each];
  REAL(vkCmdExecuteCommands)(commands, count, inner);
}

VkResult submit(VkQueue queue, std::uint32_t count, const VkSubmitInfo* request, VkFence fence) {
  const std::scoped_lock lock(world().mutex);
  if (world().is_lost) return VK_ERROR_DEVICE_LOST;
  state().submitted_groups.push_back(world().recorded_groups[request->pCommandBuffers[0]]);
  const VkResult result = REAL(vkQueueSubmit)(queue, count, request, fence);
  if (state().slowdown == 0) return result;
  const auto start = std::chrono::steady_clock::now();
  REAL(vkQueueWaitIdle)(queue);
  world().is_lost =
      (std::chrono::steady_clock::now() - start) * state().slowdown > std::chrono::seconds(2);
  return world().is_lost ? VK_ERROR_DEVICE_LOST : result;
}

PFN_vkVoidFunction device_function(VkDevice device, const char* name);

/// Null for a function that is passed on as it is.
PFN_vkVoidFunction own_function(const std::string& name) {
  std::map<std::string, PFN_vkVoidFunction> functions{
      {"vkEnumerateDeviceExtensionProperties", erased(list_extensions)},
      {"vkGetDeviceProcAddr", erased(device_function)},
      {"vkGetPhysicalDeviceProperties", erased(describe)},
      {"vkGetPhysicalDeviceProperties2", erased(describe_further)},
      {"vkBeginCommandBuffer", erased(begin)},
      {"vkCmdDispatch", erased(dispatch)},
      {"vkCmdExecuteCommands", erased(execute)},
      {"vkQueueSubmit", erased(submit)}};
  if (wears("reciprocal") || wears("miscompiles"))
    functions["vkCreateShaderModule"] = erased(load_shader);
  if (wears("amd-heaps")) {
    functions.insert({{"vkAllocateMemory", erased(allocate_amd_memory)},
                      {"vkGetBufferMemoryRequirements", erased(describe_amd_buffer)},
                      {"vkGetPhysicalDeviceMemoryProperties", erased(describe_amd_memory)},
                      {"vkMapMemory", erased(map_amd_memory)}});
  }
  return functions[name];
}

PFN_vkVoidFunction device_function(VkDevice device, const char* name) {
  const std::array<std::string, 3> of_1_2{"vkGetBufferDeviceAddress", "vkGetSemaphoreCounterValue",
                                          "vkWaitSemaphores"};
  if (wears("1.1") && std::ranges::count(of_1_2, name) > 0) return nullptr;
  const PFN_vkVoidFunction own = own_function(name);
  return own != nullptr ? own : REAL(vkGetDeviceProcAddr)(device, name);
}

}  // namespace

State& state() {
  static auto* const only = new State;
  return *only;
}

// NOLINTBEGIN(readability-identifier-naming): the library looks for these names
extern "C" {
PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char* name) {
  const PFN_vkVoidFunction own = own_function(name);
  return own != nullptr ? own : REAL(vkGetInstanceProcAddr)(instance, name);
}

VkResult vkCreateInstance(const VkInstanceCreateInfo* request, void* /*allocator*/,
                          VkInstance* out) {
  VkApplicationInfo application = *request->pApplicationInfo;
  if (wears("1.1")) application.apiVersion = VK_API_VERSION_1_1;
  VkInstanceCreateInfo real = *request;
  real.pApplicationInfo = &application;
  return REAL(vkCreateInstance)(&real, nullptr, out);
}

VkResult vkEnumerateInstanceExtensionProperties(const char* layer, std::uint32_t* count,
                                                VkExtensionProperties* out) {
  return REAL(vkEnumerateInstanceExtensionProperties)(layer, count, out);
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace disguise
