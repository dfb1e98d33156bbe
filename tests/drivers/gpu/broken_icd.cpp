// An OpenCL driver with two platforms. One fails to list its devices. The other has a device that
// is too old, and one that answers no question.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_icd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string_view>

namespace {

/// The loader finds a driver's functions through the first member of each of its objects.
struct Object {
  const cl_icd_dispatch* functions;
};

cl_icd_dispatch functions{};
Object failing_platform{&functions};
Object aged_platform{&functions};
Object old_card{&functions};
Object silent_card{&functions};

bool is(const void* handle, const Object& object) { return handle == &object; }

cl_int answer(const char* text, std::size_t room, void* value, std::size_t* size) {
  const std::size_t bytes = std::strlen(text) + 1;
  if (size != nullptr) *size = bytes;
  if (value != nullptr) std::memcpy(value, text, std::min(room, bytes));
  return CL_SUCCESS;
}

template <class Handle>
cl_int list(std::array<Object*, 2> objects, cl_uint room, Handle* handles, cl_uint* count) {
  if (count != nullptr) *count = objects.size();
  for (std::size_t i = 0; i < objects.size() && i < room; ++i) {
    handles[i] = reinterpret_cast<Handle>(objects.at(i));
  }
  return CL_SUCCESS;
}

cl_int platform_info(cl_platform_id platform, cl_platform_info name, std::size_t room, void* value,
                     std::size_t* size) {
  const char* text = "OpenCL 1.1 Ancient";
  if (name == CL_PLATFORM_EXTENSIONS) text = "cl_khr_icd";
  if (name == CL_PLATFORM_ICD_SUFFIX_KHR) text = "BROKEN";
  if (name == CL_PLATFORM_NAME) {
    text = is(platform, failing_platform) ? "Failing platform" : "Aged platform";
  }
  return answer(text, room, value, size);
}

cl_int list_devices(cl_platform_id platform, cl_device_type /*type*/, cl_uint room,
                    cl_device_id* devices, cl_uint* count) {
  if (is(platform, failing_platform)) return CL_OUT_OF_HOST_MEMORY;
  return list({&old_card, &silent_card}, room, devices, count);
}

cl_int device_info(cl_device_id device, cl_device_info name, std::size_t room, void* value,
                   std::size_t* size) {
  if (is(device, silent_card)) return CL_INVALID_DEVICE;
  return answer(name == CL_DEVICE_NAME ? "Old card" : "OpenCL 1.1 Ancient", room, value, size);
}

cl_int list_platforms(cl_uint room, cl_platform_id* platforms, cl_uint* count) {
  functions.clGetPlatformInfo = platform_info;
  functions.clGetDeviceIDs = list_devices;
  functions.clGetDeviceInfo = device_info;
  return list({&failing_platform, &aged_platform}, room, platforms, count);
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): the loader looks for this name
void* clGetExtensionFunctionAddress(const char* func_name) {
  const std::string_view name = func_name;
  if (name == "clIcdGetPlatformIDsKHR") return reinterpret_cast<void*>(list_platforms);
  if (name == "clGetPlatformInfo") return reinterpret_cast<void*>(platform_info);
  return nullptr;
}
