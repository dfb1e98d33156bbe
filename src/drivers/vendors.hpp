// What is known of vendors' GPUs that no API tells.
#pragma once

#include <cstdint>

namespace treadle::detail {

// Their PCI numbers, which Vulkan and OpenCL both report.
inline constexpr std::uint32_t vendor_amd = 0x1002;
inline constexpr std::uint32_t vendor_nvidia = 0x10de;
inline constexpr std::uint32_t vendor_intel = 0x8086;

// The multiply-adds that a compute unit does in a second, on a slow card and in a plain kernel.
inline constexpr double nvidia_unit_speed = 64e9;
inline constexpr double amd_unit_speed = 25e9;

/// Intel's threads have 128 registers in the narrowest subgroups, and fewer in wider ones. RDNA 3
/// hands them out in twelves.
constexpr int thread_registers_of(std::uint32_t vendor) {
  if (vendor == vendor_intel) return 128;
  return vendor == vendor_amd ? 252 : 256;
}

}  // namespace treadle::detail
