// A libcuda.so.1 whose devices hold memory and accept kernels, but run none. With it, a machine
// that has no GPU still takes every kernel through the real planners and NVRTC.
//
// It has one H100. With IDLE_CUDA_OLD_CARDS, that comes after a GTX 680, and a GTX 1050 that drives
// a display. IDLE_CUDA_STATUS is what each wait for the device gives.
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <new>

namespace {

template <class T, class Value>
int give(T* destination, Value value) {
  *destination = value;
  return 0;
}

struct Card {
  int capability;
  int multiprocessors;
  int has_time_limit;
};

bool has_old_cards() { return std::getenv("IDLE_CUDA_OLD_CARDS") != nullptr; }

Card card_of(int device) {
  constexpr std::array<Card, 3> cards{{{30, 8, 0}, {61, 5, 1}, {90, 132, 0}}};
  return has_old_cards() ? cards.at(device) : cards.back();
}

int status_of_work() {
  const char* status = std::getenv("IDLE_CUDA_STATUS");
  return status != nullptr ? static_cast<int>(std::strtol(status, nullptr, 10)) : 0;
}

int some_object = 0;
constexpr std::align_val_t alignment{256};
constexpr int invalid_image = 200;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): the names are NVIDIA's
#pragma GCC visibility push(default)
extern "C" {

int cuInit() { return 0; }
int cuDriverGetVersion(int* version) { return give(version, 13000); }
int cuGetErrorName(int /*status*/, const char** name) { return give(name, "CUDA_ERROR"); }
int cuGetErrorString(int /*status*/, const char** text) { return give(text, "refused"); }
int cuDeviceGetCount(int* count) { return give(count, has_old_cards() ? 3 : 1); }
int cuDeviceGet(int* device, int ordinal) { return give(device, ordinal); }
int cuDeviceGetName(char* name, int size) { return std::snprintf(name, size, "Idle") < 0 ? 1 : 0; }
int cuDeviceGetUuid() { return 0; }
int cuDeviceGetUuid_v2(unsigned char* uuid, int device) { return give(uuid, device + 1); }
int cuDeviceTotalMem_v2(std::size_t* bytes) { return give(bytes, std::size_t{1} << 36); }
int cuDeviceGetAttribute(int* value, int attribute, int device) {
  const auto [capability, multiprocessors, has_time_limit] = card_of(device);
  // Threads, grid, shared memory, warp, multiprocessors, time limit, integrated, capability.
  const std::map<int, int> values{{1, 1024},
                                  {5, 2147483647},
                                  {6, 65535},
                                  {7, 65535},
                                  {8, 49152},
                                  {10, 32},
                                  {16, multiprocessors},
                                  {17, has_time_limit},
                                  {18, 0},
                                  {75, capability / 10},
                                  {76, capability % 10},
                                  {97, capability >= 90 ? 232448 : 49152}};
  return give(value, values.at(attribute));
}

int cuDevicePrimaryCtxRetain(void** context) { return give(context, &some_object); }
int cuCtxGetCurrent(void** context) { return give(context, &some_object); }
int cuCtxSetCurrent() { return 0; }
int cuCtxPushCurrent_v2() { return 0; }
int cuCtxPopCurrent_v2() { return 0; }
int cuCtxSynchronize() { return 0; }

int cuMemAlloc_v2(void** memory, std::size_t bytes) {
  return give(memory, operator new(bytes, alignment, std::nothrow));
}
int cuMemFree_v2(void* memory) {
  operator delete(memory, alignment);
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
int cuStreamQuery() { return 0; }
int cuStreamSynchronize() { return status_of_work(); }
int cuStreamWaitEvent() { return 0; }
int cuEventCreate(void** event) { return give(event, &some_object); }
int cuEventDestroy_v2() { return 0; }
int cuEventRecord() { return 0; }
int cuEventQuery() { return status_of_work(); }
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
