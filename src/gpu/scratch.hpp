// Temporary tensors that planners make with launches of their own.
#pragma once

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

/// Row-major, with the type and device of `like`, and `value` in every element.
Tensor filled_scratch(Launcher& launcher, const Shape& shape, const Tensor& like, double value);

/// A copy that is row-major but for `axis`, which comes last in memory, and is followed by zeros up
/// to a multiple of `multiple`.
Tensor packed_along(Launcher& launcher, const Tensor& tensor, std::size_t axis,
                    std::int64_t multiple);

}  // namespace treadle::detail::gpu
