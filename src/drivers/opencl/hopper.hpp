// Hopper's `wgmma` through NVIDIA's OpenCL. Its compiler always writes PTX for the target sm_90,
// which lacks that instruction. So a kernel has it in comments, and its binary, which is that PTX,
// is built again for sm_90a with the comments opened.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "drivers/opencl/description.hpp"
#include "gpu/accelerators.hpp"

namespace treadle::detail::opencl {

inline constexpr std::string_view hopper_comment = "//treadle_sm_90a";

/// Empty, and so never built, unless the binary is PTX with such a comment.
std::string for_hopper(std::string binary);

/// The device's matrix cores, with Hopper's if its driver runs a trial kernel that is built so.
std::vector<gpu::MatrixCores> find_matrix_cores(const Description& device, cl_context context,
                                                cl_command_queue queue);

}  // namespace treadle::detail::opencl
