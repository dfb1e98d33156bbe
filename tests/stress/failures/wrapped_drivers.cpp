// Stands between the library and each function that it looks up in a driver.
#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "drivers/cuda/api.hpp"
#include "drivers/opencl/api.hpp"
#include "drivers/vulkan/api.hpp"
#include "stress/failures/injection.hpp"

namespace treadle::failures {
namespace {

/// What one API's calls return for each fault.
struct Codes {
  int memory;
  int compiler;
  int loss;
};
constexpr Codes cuda_codes{2, 6, 719};
constexpr Codes opencl_codes{CL_OUT_OF_HOST_MEMORY, CL_BUILD_PROGRAM_FAILURE, CL_OUT_OF_RESOURCES};
constexpr Codes vulkan_codes{VK_ERROR_OUT_OF_DEVICE_MEMORY, VK_ERROR_UNKNOWN, VK_ERROR_DEVICE_LOST};

/// The faults that concern a function, going by its name.
struct Role {
  Role() = default;
  Role(std::string_view name, Codes codes) : codes(codes) {
    const auto has = [&](std::initializer_list<std::string_view> words) {
      return std::ranges::any_of(words, [&](auto word) { return name.find(word) != name.npos; });
    };
    waits = has({"Synchronize", "Finish", "WaitFor", "WaitSemaphores"});
    spoils_recording = has({"EndCommandBuffer"});
    compiles = has({"CompileProgram", "BuildProgram", "CreateComputePipelines"});
    sees_loss = !has({"Release", "Enumerate", "GetDeviceI", "GetPlatform", "nvrtc"});
    needs_memory = sees_loss && !waits && !spoils_recording && !has({"Get", "Query"});
  }

  /// The status to give in place of making the call, or 0.
  int injected_status() const;

  Codes codes{};
  bool waits = false;
  bool spoils_recording = false;
  bool compiles = false;
  bool sees_loss = false;
  bool needs_memory = false;
};

PFN_vkGetInstanceProcAddr find_in_instance = nullptr;
PFN_vkGetDeviceProcAddr find_in_device = nullptr;
VkDevice newest_device = VK_NULL_HANDLE;

int Role::injected_status() const {
  if (sees_loss && strikes(Fault::loss)) {
    // A lost device runs nothing more, so its memory may be freed at once.
    if (newest_device != VK_NULL_HANDLE) {
      reinterpret_cast<PFN_vkDeviceWaitIdle>(find_in_device(newest_device, "vkDeviceWaitIdle"))(
          newest_device);
    }
    return codes.loss;
  }
  if (needs_memory && strikes(Fault::memory)) return codes.memory;
  if (spoils_recording && strikes(Fault::recording)) return codes.memory;
  return compiles && strikes(Fault::compiler) ? codes.compiler : 0;
}

/// With no room for the Vulkan driver's slabs, each tensor is an allocation that can fail.
bool is_slab(const VkMemoryAllocateInfo* request) { return request->allocationSize >= 32 << 20; }
bool is_slab(const auto& /*other*/) { return false; }

template <int number, class Function>
struct Wrapper;

template <int number, class Result, class... Arguments>
struct Wrapper<number, Result (*)(Arguments...)> {
  static Result call(Arguments... arguments) {
    const InsideDriver spared;
    if constexpr (std::is_pointer_v<Result>) {
      // OpenCL gives the object, and its status through the last argument.
      if (const int status = role.injected_status(); status != 0) {
        *std::get<sizeof...(Arguments) - 1>(std::tuple(arguments...)) = status;
        return nullptr;
      }
    } else if constexpr (std::is_same_v<Result, int> || std::is_same_v<Result, VkResult>) {
      if ((is_slab(arguments) || ...)) return static_cast<Result>(role.codes.memory);
      if (const int status = role.injected_status(); status != 0) {
        if (role.waits) real(arguments...);
        return static_cast<Result>(status);
      }
    }
    return real(arguments...);
  }

  static void* around(void* function, std::string_view name, Codes codes) {
    real = reinterpret_cast<decltype(real)>(function);
    role = {name, codes};
    return reinterpret_cast<void*>(call);
  }

  static inline Result (*real)(Arguments...) = nullptr;
  static inline Role role;
};

#define WRAP(Type, text, codes) \
  if (name == (text)) return Wrapper<__COUNTER__, Type>::around(real, name, codes);
#define WRAP_CUDA(member, text) WRAP(decltype(detail::cuda::Api::member), text, cuda_codes)
#define WRAP_OPENCL(function) WRAP(decltype(&::function), #function, opencl_codes)
#define WRAP_VULKAN(function) WRAP(PFN_##function, #function, vulkan_codes)

void* wrapped(std::string_view name, void* real);

PFN_vkVoidFunction wrapped_vulkan(const char* name, PFN_vkVoidFunction real) {
  return reinterpret_cast<PFN_vkVoidFunction>(wrapped(name, reinterpret_cast<void*>(real)));
}

PFN_vkVoidFunction instance_function(VkInstance instance, const char* name) {
  return wrapped_vulkan(name, find_in_instance(instance, name));
}

PFN_vkVoidFunction device_function(VkDevice device, const char* name) {
  newest_device = device;
  return wrapped_vulkan(name, find_in_device(device, name));
}

void* wrapped(std::string_view name, void* real) {
  if (real == nullptr) return nullptr;
  if (name == "vkGetInstanceProcAddr") {
    find_in_instance = reinterpret_cast<PFN_vkGetInstanceProcAddr>(real);
    return reinterpret_cast<void*>(instance_function);
  }
  if (name == "vkGetDeviceProcAddr") {
    find_in_device = reinterpret_cast<PFN_vkGetDeviceProcAddr>(real);
    return reinterpret_cast<void*>(device_function);
  }
  WRAP_VULKAN(vkCreateDevice)
  TREADLE_VULKAN_DEVICE_FUNCTIONS(WRAP_VULKAN)
  TREADLE_OPENCL_FUNCTIONS(WRAP_OPENCL)
  using Compile = int (*)(void*, int, const char* const*);
  WRAP(Compile, "nvrtcCompileProgram", cuda_codes)
  WRAP_CUDA(retain_primary_context, "cuDevicePrimaryCtxRetain")
  WRAP_CUDA(synchronize_context, "cuCtxSynchronize")
  WRAP_CUDA(allocate, "cuMemAlloc_v2")
  WRAP_CUDA(allocate_pinned, "cuMemHostAlloc")
  WRAP_CUDA(upload, "cuMemcpyHtoDAsync_v2")
  WRAP_CUDA(download, "cuMemcpyDtoHAsync_v2")
  WRAP_CUDA(create_stream, "cuStreamCreate")
  WRAP_CUDA(synchronize_stream, "cuStreamSynchronize")
  WRAP_CUDA(wait_for_event, "cuStreamWaitEvent")
  WRAP_CUDA(create_event, "cuEventCreate")
  WRAP_CUDA(record_event, "cuEventRecord")
  WRAP_CUDA(query_event, "cuEventQuery")
  WRAP_CUDA(synchronize_event, "cuEventSynchronize")
  WRAP_CUDA(create_graph, "cuGraphCreate")
  WRAP_CUDA(add_kernel_node, "cuGraphAddKernelNode")
  WRAP_CUDA(instantiate_graph, "cuGraphInstantiateWithFlags")
  WRAP_CUDA(launch_instance, "cuGraphLaunch")
  WRAP_CUDA(load_module, "cuModuleLoadData")
  WRAP_CUDA(launch, "cuLaunchKernel")
  WRAP_CUDA(launch_early, "cuLaunchKernelEx")
  return real;
}

}  // namespace
}  // namespace treadle::failures

// NOLINTBEGIN(readability-identifier-naming): the linker's --wrap sets these names
extern "C" void* __real_dlsym(void* library, const char* name);
extern "C" void* __wrap_dlsym(void* library, const char* name) {
  return treadle::failures::wrapped(name, __real_dlsym(library, name));
}
// NOLINTEND(readability-identifier-naming)
