#include "drivers/opencl/api.hpp"

#include "core/fail.hpp"
#include "gpu/driver.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::opencl {
namespace {

SharedLibrary open_library() {
#if defined(__GLIBC__)
  // The empty name is the program itself, with what debuggers such as Oclgrind have preloaded.
  SharedLibrary program({std::string()});
  if (program.find("clGetPlatformIDs") != nullptr) return program;
#endif
  if (on_windows) return SharedLibrary({"OpenCL.dll"});
  return SharedLibrary(
      {"libOpenCL.so.1", "libOpenCL.so", "/System/Library/Frameworks/OpenCL.framework/OpenCL"});
}

Api load_api() {
  const SharedLibrary library = open_library();
  Api loaded;
#define TREADLE_BIND(name) library.bind(loaded.name, #name);
  TREADLE_OPENCL_FUNCTIONS(TREADLE_BIND)
#undef TREADLE_BIND
  return loaded;
}

}  // namespace

const Api& api() {
  static const Api loaded = load_api();
  return loaded;
}

std::string status_text(cl_int status) {
#define TREADLE_NAME(name) \
  case name: return #name
  switch (status) {
    TREADLE_NAME(CL_DEVICE_NOT_AVAILABLE);
    TREADLE_NAME(CL_COMPILER_NOT_AVAILABLE);
    TREADLE_NAME(CL_MEM_OBJECT_ALLOCATION_FAILURE);
    TREADLE_NAME(CL_OUT_OF_RESOURCES);
    TREADLE_NAME(CL_OUT_OF_HOST_MEMORY);
    TREADLE_NAME(CL_BUILD_PROGRAM_FAILURE);
    TREADLE_NAME(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    TREADLE_NAME(CL_INVALID_VALUE);
    TREADLE_NAME(CL_INVALID_DEVICE);
    TREADLE_NAME(CL_INVALID_COMMAND_QUEUE);
    TREADLE_NAME(CL_INVALID_BUILD_OPTIONS);
    TREADLE_NAME(CL_INVALID_KERNEL_ARGS);
    TREADLE_NAME(CL_INVALID_WORK_GROUP_SIZE);
    TREADLE_NAME(CL_INVALID_BUFFER_SIZE);
    TREADLE_NAME(CL_INVALID_GLOBAL_WORK_SIZE);
    default: return fmt::format("error {}", status);
  }
#undef TREADLE_NAME
}

void fail_with(cl_int status, const char* action) {
  const std::string message = fmt::format("opencl: {} failed with {}", action, status_text(status));
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY) {
    throw OutOfMemory(message);
  }
  // OpenCL has no status for a lost device, and drivers give one of these.
  const bool may_be_lost = status == CL_OUT_OF_RESOURCES || status == CL_DEVICE_NOT_AVAILABLE ||
                           status == CL_INVALID_COMMAND_QUEUE ||
                           status == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
  if (!may_be_lost) throw DeviceError(message);
  fail<DeviceError>("{}; if later calls fail too, the device was lost{}", message,
                    gpu::watchdog_advice);
}

}  // namespace treadle::detail::opencl
