#pragma once

#include <array>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "treadle/detail/export.hpp"
#include "treadle/dtype.hpp"

namespace treadle {

namespace detail {
class DeviceState;
}

enum class DeviceKind : std::uint8_t { cpu, cuda, opencl, vulkan, metal };

/// What one allocation and one kernel launch may ask for. The CPU has only the first.
struct DeviceLimits {
  std::int64_t max_allocation_bytes = 0;
  std::int64_t max_group_size = 0;
  std::array<std::int64_t, 3> max_group_count{};
  std::int64_t shared_bytes = 0;
  std::int64_t subgroup_size = 0;
};

/// A cheap handle to one device. It stays valid for as long as the process runs.
class TREADLE_API Device {
 public:
  /// The same as `device(text)`.
  Device(const char* text);
  Device(const std::string& text);
  explicit Device(detail::DeviceState& state) : state_(&state) {}

  DeviceKind kind() const;
  int index() const;
  /// The maker's name for it, such as "NVIDIA H200".
  const std::string& name() const;
  /// Equal for one card seen through several APIs; empty where the driver gives none.
  const std::string& uuid() const;
  /// True for a GPU API that is emulated on the CPU.
  bool is_software() const;
  /// Total bytes.
  std::int64_t memory() const;
  const DeviceLimits& limits() const;
  bool supports(DType dtype) const;

  friend bool operator==(const Device&, const Device&) = default;

  /// For the library's own use.
  detail::DeviceState& state() const { return *state_; }

 private:
  detail::DeviceState* state_;
};

/// Every usable device, the CPU first. This loads each GPU driver.
TREADLE_API std::vector<Device> devices();

/// "cpu", "cuda", "opencl:1" and so on, or "auto" for the best hardware GPU, else the CPU.
TREADLE_API Device device(std::string_view text);

struct UnusableDevice {
  DeviceKind kind = DeviceKind::cpu;
  /// Empty when the whole API is unusable.
  std::string name{};
  std::string reason{};
};

/// Each API or device that `devices()` leaves out, with the reason.
TREADLE_API std::vector<UnusableDevice> unusable_devices();

/// Where new tensors go. It starts as TREADLE_DEVICE, or else the CPU.
TREADLE_API Device default_device();
TREADLE_API void set_default_device(Device device);

TREADLE_API std::string to_string(DeviceKind kind);
/// "cpu", "cuda:0" and so on.
TREADLE_API std::string to_string(Device device);
TREADLE_API std::ostream& operator<<(std::ostream& stream, Device device);

}  // namespace treadle
