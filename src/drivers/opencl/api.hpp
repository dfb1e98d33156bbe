// The OpenCL 1.2 functions in use, loaded at run time, and their errors.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <type_traits>

namespace treadle::detail::opencl {

#define TREADLE_OPENCL_FUNCTIONS(X) \
  X(clBuildProgram)                 \
  X(clCreateBuffer)                 \
  X(clCreateCommandQueue)           \
  X(clCreateContext)                \
  X(clCreateKernel)                 \
  X(clCreateProgramWithBinary)      \
  X(clCreateProgramWithSource)      \
  X(clEnqueueBarrierWithWaitList)   \
  X(clEnqueueMarkerWithWaitList)    \
  X(clEnqueueMigrateMemObjects)     \
  X(clEnqueueNDRangeKernel)         \
  X(clEnqueueReadBuffer)            \
  X(clEnqueueWriteBuffer)           \
  X(clFinish)                       \
  X(clFlush)                        \
  X(clGetCommandQueueInfo)          \
  X(clGetDeviceIDs)                 \
  X(clGetDeviceInfo)                \
  X(clGetEventInfo)                 \
  X(clGetEventProfilingInfo)        \
  X(clGetKernelInfo)                \
  X(clGetKernelWorkGroupInfo)       \
  X(clGetMemObjectInfo)             \
  X(clGetPlatformIDs)               \
  X(clGetPlatformInfo)              \
  X(clGetProgramBuildInfo)          \
  X(clGetProgramInfo)               \
  X(clReleaseCommandQueue)          \
  X(clReleaseContext)               \
  X(clReleaseEvent)                 \
  X(clReleaseKernel)                \
  X(clReleaseMemObject)             \
  X(clReleaseProgram)               \
  X(clRetainCommandQueue)           \
  X(clRetainContext)                \
  X(clRetainMemObject)              \
  X(clSetKernelArg)                 \
  X(clWaitForEvents)

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name being declared
#define TREADLE_DECLARE(name) decltype(&::name) name = nullptr;
  TREADLE_OPENCL_FUNCTIONS(TREADLE_DECLARE)
#undef TREADLE_DECLARE
};

/// Loads the library on first use; a DeviceError if it cannot.
const Api& api();

/// Throws OutOfMemory or DeviceError, as fits.
[[noreturn]] void fail_with(cl_int status, const char* action);
inline void check(cl_int status, const char* action) {
  if (status != CL_SUCCESS) fail_with(status, action);
}
std::string status_text(cl_int status);

struct Release {
  void operator()(cl_command_queue queue) const { api().clReleaseCommandQueue(queue); }
  void operator()(cl_context context) const { api().clReleaseContext(context); }
  void operator()(cl_event event) const { api().clReleaseEvent(event); }
  void operator()(cl_kernel kernel) const { api().clReleaseKernel(kernel); }
  void operator()(cl_mem buffer) const { api().clReleaseMemObject(buffer); }
  void operator()(cl_program program) const { api().clReleaseProgram(program); }
};
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

/// The text that one of the clGet...Info functions gives for `subject`.
template <class Query, class... Subject>
std::string query_text(Query query, Subject... subject) {
  std::size_t size = 0;
  check(query(subject..., 0, nullptr, &size), "reading a property");
  std::string text(size + 1, '\0');
  check(query(subject..., size, text.data(), nullptr), "reading a property");
  text.resize(text.find('\0'));
  text.erase(text.find_last_not_of(" \n") + 1);
  return text;
}

}  // namespace treadle::detail::opencl
