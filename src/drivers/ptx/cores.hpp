// NVIDIA's matrix cores, as the drivers that take inline PTX share them.
#pragma once

#include <vector>

#include "gpu/accelerators.hpp"

namespace treadle::detail::ptx {

/// The first compute capability that has `dp4a`.
inline constexpr int byte_dot_capability = 61;

/// For a compute capability such as 90. Hopper's own instructions need the target sm_90a.
std::vector<gpu::MatrixCores> matrix_cores(int capability, bool has_hopper_instructions);

}  // namespace treadle::detail::ptx
