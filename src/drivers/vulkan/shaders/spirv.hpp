// GLSL to SPIR-V, through glslang.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace treadle::detail::vulkan {

/// What a device will promise about floats, if a kernel asks.
struct FloatModes {
  /// NaN, infinity and the sign of zero.
  bool float_keeps_specials = false;
  bool double_keeps_specials = false;
  bool float_keeps_subnormals = false;
  /// Its conversions of float16 round to nearest even, and keep specials and subnormals.
  bool half_is_exact = false;
  /// Its division is within its bound for any divisor, which Vulkan does not ask.
  bool divides_by_anything = false;
};

struct Target {
  /// If not, the device has Vulkan 1.1, and takes SPIR-V 1.3 with extensions.
  bool has_vulkan_1_2 = true;
  FloatModes float_modes;
};

/// A compute shader that asks for the float modes, or a CompileError with the compiler's log.
std::vector<std::uint32_t> compile_to_spirv(const std::string& text, const Target& target);

/// What its shared variables take, but for arrays whose size is a specialisation constant.
std::int64_t fixed_shared_bytes_of(std::span<const std::uint32_t> spirv);

/// Whether it has a buffer or image that is bound through a descriptor.
bool needs_descriptors(std::span<const std::uint32_t> spirv);

/// All but the text that the result depends on.
std::string spirv_identity(const Target& target);

}  // namespace treadle::detail::vulkan
