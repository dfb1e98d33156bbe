// Temporary tensors that planners make with launches of their own.
#pragma once

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

void fill(Launcher& launcher, const Tensor& scratch, double value);

/// A copy that is row-major but for `axis`, which comes last in memory, and is followed by zeros up
/// to a multiple of `multiple`.
Tensor packed_along(Launcher& launcher, const Tensor& tensor, std::size_t axis,
                    std::int64_t multiple);

}  // namespace treadle::detail::gpu
