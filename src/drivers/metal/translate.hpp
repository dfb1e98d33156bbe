// Writes a kernel in the Metal Shading Language.
#pragma once

#include "gpu/driver.hpp"

namespace treadle::detail::metal {

/// A kernel in the dialect gets its buffers whole, in the first slots. The slot after them has a
/// word of 8 bytes for each parameter: a buffer's offset, or a scalar in its low end.
/// A native kernel gets each parameter in the slot of its position.
std::string translate(const gpu::KernelSource& source);
std::string entry_point(const gpu::KernelSource& source);

}  // namespace treadle::detail::metal
