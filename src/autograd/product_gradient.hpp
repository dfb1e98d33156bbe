#pragma once

#include "core/shapes.hpp"
#include "treadle/tensor.hpp"

namespace treadle::detail {

/// For each element of `x`, the product of the others along `axes`, in the compute type.
Tensor product_of_others(const Tensor& x, AxisMask axes);

}  // namespace treadle::detail
