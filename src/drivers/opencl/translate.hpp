// From a kernel in the dialect to what an OpenCL compiler takes.
#pragma once

#include <string>

#include "drivers/opencl/description.hpp"
#include "gpu/driver.hpp"

namespace treadle::detail::opencl {

/// Each buffer becomes two parameters: a cl_mem, then a 64-bit offset in bytes. Shared memory that
/// the launch sizes comes last.
std::string translate(const gpu::KernelSource& source, const Description& device);
std::string entry_point(const gpu::KernelSource& source);
std::string build_options(const gpu::KernelSource& source, const Description& device);

/// NVIDIA's compiler ignores `#line 1 "part"`. This gives its log the places that those name.
std::string with_named_lines(std::string log, std::string_view text);

}  // namespace treadle::detail::opencl
