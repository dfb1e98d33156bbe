// The kernel dialect to GLSL.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "drivers/vulkan/shaders/spirv.hpp"
#include "gpu/driver.hpp"

namespace treadle::detail::vulkan {

/// Where a kernel's parameters go. Those that do not fit in push constants spill into a buffer,
/// whose address is then the first push constant. A native kernel has them all pushed, in the order
/// and with the padding of a C struct.
struct ParameterLayout {
  struct Slot {
    gpu::Parameter::Kind kind = gpu::Parameter::Kind::scalar;
    bool is_spilled = false;
    std::uint32_t offset = 0;
    std::uint32_t bytes = 0;
  };

  ParameterLayout(const gpu::KernelSource& source, std::uint32_t push_limit);

  std::vector<Slot> slots;
  std::uint32_t pushed_bytes = 0;
  std::uint32_t spilled_bytes = 0;
};

std::string translate_to_glsl(const gpu::KernelSource& source, const ParameterLayout& layout,
                              const FloatModes& modes);

}  // namespace treadle::detail::vulkan
