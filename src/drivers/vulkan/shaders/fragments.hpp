// Standard SPIR-V for the matrices of fragments.glsl.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace treadle::detail::vulkan {

/// Rewrites SPV_NV_cooperative_matrix, if the module has it, as SPV_KHR_cooperative_matrix and
/// SPV_KHR_bfloat16, which only a recent glslang can write itself.
void standardise_fragments(std::vector<std::uint32_t>& spirv);

/// Whether a module has standard cooperative matrices.
bool has_fragments(std::span<const std::uint32_t> spirv);

}  // namespace treadle::detail::vulkan
