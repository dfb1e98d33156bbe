// Preloaded, it makes an OpenCL driver one whose kernels all need so many registers that only 128
// threads fit in a group, whatever the device's own limit.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>

namespace {

constexpr size_t most_threads = 128;

}  // namespace

#define REAL(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info name, size_t room, void* value,
                                size_t* size) {
  const cl_int status = REAL(clGetKernelWorkGroupInfo)(kernel, device, name, room, value, size);
  if (name == CL_KERNEL_WORK_GROUP_SIZE) *static_cast<size_t*>(value) = most_threads;
  return status;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                              const size_t* offset, const size_t* threads, const size_t* group,
                              cl_uint waits, const cl_event* awaited, cl_event* event) {
  if (group[0] * group[1] * group[2] > most_threads) return CL_INVALID_WORK_GROUP_SIZE;
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, axes, offset, threads, group, waits, awaited,
                                      event);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
