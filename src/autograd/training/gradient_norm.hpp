#pragma once

#include <string_view>
#include <vector>

#include "treadle/tensor.hpp"

namespace treadle::detail {

/// The norm of all of the elements, of rank 0, in the widest type that they are computed in. There
/// is at least one tensor, and all are floats on one device. NaN wins.
Tensor joint_norm(std::string_view op, const std::vector<Tensor>& tensors, double order);

void require_one_device(std::string_view op, const std::vector<Tensor>& parameters);

}  // namespace treadle::detail
