#include "drivers/cuda/api.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "gpu/driver.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::cuda {
namespace {

std::string describe(const Api& functions, Status status) {
  const char* name = nullptr;
  const char* text = nullptr;
  functions.error_name(status, &name);
  functions.error_text(status, &text);
  if (name == nullptr || text == nullptr) return fmt::format("error {}", status);
  return fmt::format("{} ({})", text, name);
}

/// A kernel's fault, a time-out or failed hardware, after which the context refuses every call.
bool is_final(Status status) {
  constexpr std::array lone{214, 226, 700, status_timed_out, 710, 721, 911};
  return (status >= 714 && status <= 719) || std::ranges::find(lone, status) != lone.end();
}

SharedLibrary open_driver() {
  try {
    return SharedLibrary({on_windows ? "nvcuda.dll" : "libcuda.so.1"});
  } catch (const DeviceError& error) {
    fail<DeviceError>("the NVIDIA driver is missing ({})", error.what());
  }
}

Api load() {
  const SharedLibrary file = open_driver();
  Api functions{};
  // A name without its version suffix would give the oldest form, with 32-bit sizes.
  file.bind(functions.init, "cuInit");
  file.bind(functions.driver_version, "cuDriverGetVersion");
  file.bind(functions.error_name, "cuGetErrorName");
  file.bind(functions.error_text, "cuGetErrorString");
  file.bind(functions.device_count, "cuDeviceGetCount");
  file.bind(functions.device, "cuDeviceGet");
  file.bind(functions.device_name, "cuDeviceGetName");
  // The first form, all that there is before CUDA 11.4, gives every MIG instance its card's UUID.
  const bool knows_instances = file.find("cuDeviceGetUuid_v2") != nullptr;
  file.bind(functions.device_uuid, knows_instances ? "cuDeviceGetUuid_v2" : "cuDeviceGetUuid");
  file.bind(functions.device_memory, "cuDeviceTotalMem_v2");
  file.bind(functions.device_attribute, "cuDeviceGetAttribute");
  file.bind(functions.retain_primary_context, "cuDevicePrimaryCtxRetain");
  file.bind(functions.current_context, "cuCtxGetCurrent");
  file.bind(functions.set_context, "cuCtxSetCurrent");
  file.bind(functions.synchronize_context, "cuCtxSynchronize");
  file.bind(functions.allocate, "cuMemAlloc_v2");
  file.bind(functions.release, "cuMemFree_v2");
  file.bind(functions.allocate_pinned, "cuMemHostAlloc");
  file.bind(functions.pointer_attributes, "cuPointerGetAttributes");
  file.bind(functions.upload, "cuMemcpyHtoDAsync_v2");
  file.bind(functions.download, "cuMemcpyDtoHAsync_v2");
  file.bind(functions.create_stream, "cuStreamCreate");
  file.bind(functions.destroy_stream, "cuStreamDestroy_v2");
  file.bind(functions.stream_context, "cuStreamGetCtx");
  file.bind(functions.query_stream, "cuStreamQuery");
  file.bind(functions.synchronize_stream, "cuStreamSynchronize");
  file.bind(functions.wait_for_event, "cuStreamWaitEvent");
  file.bind(functions.create_event, "cuEventCreate");
  file.bind(functions.destroy_event, "cuEventDestroy_v2");
  file.bind(functions.record_event, "cuEventRecord");
  if (file.find("cuCtxRecordEvent") != nullptr)
    file.bind(functions.record_context, "cuCtxRecordEvent");
  file.bind(functions.query_event, "cuEventQuery");
  file.bind(functions.synchronize_event, "cuEventSynchronize");
  file.bind(functions.milliseconds_between, "cuEventElapsedTime");
  file.bind(functions.create_graph, "cuGraphCreate");
  file.bind(functions.destroy_graph, "cuGraphDestroy");
  file.bind(functions.add_kernel_node, "cuGraphAddKernelNode");
  file.bind(functions.instantiate_graph, "cuGraphInstantiateWithFlags");
  file.bind(functions.destroy_instance, "cuGraphExecDestroy");
  file.bind(functions.launch_instance, "cuGraphLaunch");
  file.bind(functions.load_module, "cuModuleLoadData");
  file.bind(functions.module_function, "cuModuleGetFunction");
  file.bind(functions.function_attribute, "cuFuncGetAttribute");
  file.bind(functions.set_function_attribute, "cuFuncSetAttribute");
  file.bind(functions.launch, "cuLaunchKernel");
  if (file.find("cuGraphAddDependencies_v2") != nullptr) {
    file.bind(functions.launch_early, "cuLaunchKernelEx");
    file.bind(functions.add_early_edges, "cuGraphAddDependencies_v2");
  }
  if (file.find("cuTensorMapEncodeTiled") != nullptr) {
    file.bind(functions.encode_tiled, "cuTensorMapEncodeTiled");
    file.bind(functions.encode_im2col, "cuTensorMapEncodeIm2col");
  }
  if (const Status status = functions.init(0); status != 0) {
    fail<DeviceError>("the NVIDIA driver did not start: {}", describe(functions, status));
  }
  return functions;
}

}  // namespace

const Api& api() {
  static const Api loaded = load();
  return loaded;
}

void check(Status status, const char* action) {
  if (status == 0) return;
  const std::string message = fmt::format("cuda: {} failed: {}", action, describe(api(), status));
  if (status == status_out_of_memory) throw OutOfMemory(message);
  if (!is_final(status)) throw DeviceError(message);
  fail<DeviceError>("{}; the device was lost, and stays so until the process ends{}", message,
                    status == status_timed_out ? gpu::watchdog_advice : "");
}

}  // namespace treadle::detail::cuda
