// A libcuda.so.1 with one device that holds memory and accepts kernels, but runs none. With it, a
// machine that has no GPU still takes every kernel through the real planners and NVRTC.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>

namespace {

template <class T, class Value>
int give(T* destination, Value value) {
  *destination = value;
  return 0;
}

int some_object = 0;
constexpr int invalid_image = 200;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's
#pragma GCC visibility push(default)
extern "C" {

int cuInit() { return 0; }
int cuDriverGetVersion(int* version) { return give(version, 13000); }
int cuGetErrorName(int /*status*/, const char** name) { return give(name, "CUDA_ERROR"); }
int cuGetErrorString(int /*status*/, const char** text) { return give(text, "refused"); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceGet(int* device) { return give(device, 0); }
int cuDeviceGetName(char* name, int size) { return std::snprintf(name, size, "Idle") < 0 ? 1 : 0; }
int cuDeviceGetUuid() { return 0; }
int cuDeviceTotalMem_v2(std::size_t* bytes) { return give(bytes, std::size_t{1} << 36); }
int cuDeviceGetAttribute(int* value, int attribute) {
  // An H100's: threads, grid, shared memory, warp, multiprocessors, integrated, capability.
  static const std::map<int, int> values{{1, 1024},  {5, 2147483647}, {6, 65535},  {7, 65535},
                                         {8, 49152}, {10, 32},        {16, 132},   {18, 0},
                                         {75, 9},    {76, 0},         {97, 232448}};
  return give(value, values.at(attribute));
}

int cuDevicePrimaryCtxRetain(void** context) { return give(context, &some_object); }
int cuCtxGetCurrent(void** context) { return give(context, &some_object); }
int cuCtxSetCurrent() { return 0; }
int cuCtxSynchronize() { return 0; }

int cuMemAlloc_v2(void** memory, std::size_t bytes) {
  return give(memory, std::aligned_alloc(256, (bytes + 255) / 256 * 256));
}
int cuMemFree_v2(void* memory) {
  std::free(memory);
  return 0;
}
int cuMemHostAlloc(void** memory, std::size_t bytes) { return cuMemAlloc_v2(memory, bytes); }
int cuPointerGetAttributes() { return 0; }
int cuMemcpyHtoDAsync_v2(void* to, const void* from, std::size_t bytes) {
  std::memcpy(to, from, bytes);
  return 0;
}
int cuMemcpyDtoHAsync_v2(void* to, const void* from, std::size_t bytes) {
  return cuMemcpyHtoDAsync_v2(to, from, bytes);
}

int cuStreamCreate(void** stream) { return give(stream, &some_object); }
int cuStreamDestroy_v2() { return 0; }
int cuStreamGetCtx(void* /*stream*/, void** context) { return give(context, &some_object); }
int cuStreamSynchronize() { return 0; }
int cuStreamWaitEvent() { return 0; }
int cuEventCreate(void** event) { return give(event, &some_object); }
int cuEventDestroy_v2() { return 0; }
int cuEventRecord() { return 0; }
int cuEventQuery() { return 0; }
int cuEventSynchronize() { return 0; }
int cuEventElapsedTime() { return 0; }

int cuGraphCreate() { return 0; }
int cuGraphDestroy() { return 0; }
int cuGraphAddKernelNode() { return 0; }
int cuGraphAddDependencies_v2() { return 0; }
int cuGraphInstantiateWithFlags() { return 0; }
int cuGraphExecDestroy() { return 0; }
int cuGraphLaunch() { return 0; }

int cuModuleLoadData(void** module, const char* image) {
  return std::memcmp(image, "\177ELF", 4) == 0 ? give(module, &some_object) : invalid_image;
}
int cuModuleGetFunction(void** function) { return give(function, &some_object); }
int cuFuncGetAttribute(int* value, int attribute) { return give(value, attribute == 0 ? 1024 : 0); }
int cuFuncSetAttribute() { return 0; }
int cuTensorMapEncodeTiled() { return 0; }
int cuTensorMapEncodeIm2col() { return 0; }
int cuLaunchKernel() { return 0; }
int cuLaunchKernelEx() { return 0; }
}
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)
