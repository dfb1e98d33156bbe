#include "drivers/opencl/description.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/fail.hpp"
#include "drivers/vendors.hpp"

namespace treadle::detail::opencl {
namespace {

// From extensions, which not every copy of the headers has.
constexpr cl_int platform_not_found = -1001;
constexpr cl_device_info device_uuid = 0x106A;
constexpr cl_device_info nvidia_capability_major = 0x4000;
constexpr cl_device_info nvidia_capability_minor = 0x4001;
constexpr cl_device_info nvidia_registers_per_block = 0x4002;
constexpr cl_device_info nvidia_warp_size = 0x4003;
constexpr cl_device_info nvidia_has_time_limit = 0x4005;
constexpr cl_device_info amd_wavefront_width = 0x4043;

class Properties {
 public:
  explicit Properties(cl_device_id device)
      : device_(device), extensions_(" " + text(CL_DEVICE_EXTENSIONS) + " ") {}

  std::string text(cl_device_info name) const {
    return query_text(api().clGetDeviceInfo, device_, name);
  }
  template <class T>
  T get(cl_device_info name) const {
    T value{};
    check(api().clGetDeviceInfo(device_, name, sizeof value, &value, nullptr),
          "reading a property");
    return value;
  }
  bool has(const std::string& extension) const {
    return extensions_.find(" " + extension + " ") != std::string::npos;
  }
  /// An extension's property; nothing if the device lacks it.
  template <class T>
  std::optional<T> find(const std::string& extension, cl_device_info name) const {
    T value{};
    if (!has(extension)) return std::nullopt;
    const cl_int status = api().clGetDeviceInfo(device_, name, sizeof value, &value, nullptr);
    return status == CL_SUCCESS ? std::optional(value) : std::nullopt;
  }

 private:
  cl_device_id device_;
  std::string extensions_;
};

void require_usable(const Properties& device) {
  const std::string version = device.text(CL_DEVICE_VERSION);
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1")) {
    fail<DeviceError>("it needs OpenCL 1.2, and has {}", version);
  }
  const auto lacks = [&](cl_device_info name) { return device.get<cl_bool>(name) == CL_FALSE; };
  if (lacks(CL_DEVICE_AVAILABLE)) throw DeviceError("its driver lists it as not available");
  if (lacks(CL_DEVICE_COMPILER_AVAILABLE)) throw DeviceError("its driver has no compiler");
  if (lacks(CL_DEVICE_ENDIAN_LITTLE)) throw DeviceError("it is big-endian");
  if (device.text(CL_DEVICE_PROFILE) != "FULL_PROFILE" && !device.has("cles_khr_int64")) {
    throw DeviceError("it has no 64-bit integers");
  }
}

std::array<std::int64_t, 3> longest_group(const Properties& device) {
  // Room for more axes than the three that devices have.
  const auto sizes = device.get<std::array<std::size_t, 16>>(CL_DEVICE_MAX_WORK_ITEM_SIZES);
  std::array<std::int64_t, 3> longest{};
  std::copy_n(sizes.begin(), longest.size(), longest.begin());
  return longest;
}

DeviceLimits limits_of(const Properties& device) {
  const auto group_size =
      std::min(static_cast<std::int64_t>(device.get<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE)),
               longest_group(device)[0]);
  if (group_size < 1) throw DeviceError("its driver allows no thread in a group");
  // OpenCL has no limit on groups, but some drivers count a launch's threads in 32 bits.
  const std::int64_t groups =
      std::numeric_limits<std::uint32_t>::max() / std::max<std::int64_t>(group_size, 2);
  const cl_uint subgroup_size =
      device.find<cl_uint>("cl_nv_device_attribute_query", nvidia_warp_size)
          .value_or(device.find<cl_uint>("cl_amd_device_attribute_query", amd_wavefront_width)
                        .value_or(1));
  return {
      .max_allocation_bytes =
          static_cast<std::int64_t>(device.get<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
      .max_group_size = group_size,
      .max_group_count = {groups, 65535, 65535},
      .shared_bytes = static_cast<std::int64_t>(device.get<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE)),
      .subgroup_size = std::max<cl_uint>(subgroup_size, 1),
  };
}

DeviceInfo info_of(const Properties& device) {
  DeviceInfo info{
      .kind = DeviceKind::opencl,
      .name = device.text(CL_DEVICE_NAME),
      .is_software = (device.get<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0,
      .is_integrated = device.get<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE,
      .memory = static_cast<std::int64_t>(device.get<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE)),
      .limits = limits_of(device),
  };
  if (const auto uuid = device.find<std::array<cl_uchar, 16>>("cl_khr_device_uuid", device_uuid)) {
    for (const cl_uchar byte : *uuid) info.uuid += fmt::format("{:02x}", byte);
  }
  if (!device.has("cl_khr_fp64")) info.missing_types.push_back(DType::float64);
  return info;
}

int nvidia_capability(const Properties& device) {
  const auto part = [&](cl_device_info which) {
    return device.find<cl_int>("cl_nv_device_attribute_query", which).value_or(0);
  };
  return part(nvidia_capability_major) * 10 + part(nvidia_capability_minor);
}

double watched_speed(const Properties& device, const DeviceInfo& info, int compute_units) {
  if (info.is_software) return 0;
  if (const auto limit =
          device.find<cl_bool>("cl_nv_device_attribute_query", nvidia_has_time_limit))
    return *limit != CL_FALSE ? compute_units * nvidia_unit_speed : 0;
  // AMD's compute units have 64 lanes. Intel's have 8, and other vendors' may have as few.
  return compute_units * (info.limits.subgroup_size > 1 ? amd_unit_speed : 3e9);
}

Description describe(cl_platform_id platform, cl_device_id id) {
  const Properties device(id);
  require_usable(device);
  const auto float_features = device.get<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG);
  const DeviceInfo info = info_of(device);
  const int compute_units = std::max(1, device.get<cl_int>(CL_DEVICE_MAX_COMPUTE_UNITS));
  return {
      .platform = platform,
      .device = id,
      .info = info,
      .compute_units = compute_units,
      .longest_group = longest_group(device),
      .identity = fmt::format("{}\n{}\n{}\n{}",
                              query_text(api().clGetPlatformInfo, platform, CL_PLATFORM_VERSION),
                              device.text(CL_DEVICE_NAME), device.text(CL_DEVICE_VERSION),
                              device.text(CL_DRIVER_VERSION)),
      .watched_speed = watched_speed(device, info, compute_units),
      .thread_registers = thread_registers_of(device.get<cl_uint>(CL_DEVICE_VENDOR_ID)),
      .nvidia_capability = nvidia_capability(device),
      .rounds_division_correctly = (float_features & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
      .registers =
          device.find<cl_int>("cl_nv_compiler_options", nvidia_registers_per_block).value_or(0),
      .works_in_background = !device.text(CL_DEVICE_NAME).starts_with("Oclgrind"),
  };
}

std::vector<cl_platform_id> list_platforms() {
  cl_uint count = 0;
  const cl_int status = api().clGetPlatformIDs(0, nullptr, &count);
  if (status != platform_not_found) check(status, "listing the platforms");
  if (count == 0) throw DeviceError("no OpenCL driver is installed, or none of them loads");
  std::vector<cl_platform_id> platforms(count);
  check(api().clGetPlatformIDs(count, platforms.data(), nullptr), "listing the platforms");
  return platforms;
}

std::vector<cl_device_id> list_devices(cl_platform_id platform) {
  cl_uint count = 0;
  const cl_int status = api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
  if (status != CL_DEVICE_NOT_FOUND) check(status, "listing the devices");
  if (count == 0) throw DeviceError("the platform lists no device");
  std::vector<cl_device_id> devices(count);
  check(api().clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr),
        "listing the devices");
  return devices;
}

}  // namespace

std::vector<Description> describe_devices(std::vector<UnusableDevice>& unusable) {
  std::vector<Description> usable;
  for (cl_platform_id platform : list_platforms()) {
    std::string platform_name = "a platform with no name";
    try {
      platform_name = query_text(api().clGetPlatformInfo, platform, CL_PLATFORM_NAME);
      for (cl_device_id device : list_devices(platform)) {
        std::string name = "a device of " + platform_name;
        try {
          name = query_text(api().clGetDeviceInfo, device, CL_DEVICE_NAME);
          usable.push_back(describe(platform, device));
        } catch (const Error& error) {
          unusable.push_back({DeviceKind::opencl, name, error.what()});
        }
      }
    } catch (const Error& error) {
      unusable.push_back({DeviceKind::opencl, platform_name, error.what()});
    }
  }
  return usable;
}

}  // namespace treadle::detail::opencl
