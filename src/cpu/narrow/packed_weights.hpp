// int8 weights that their owner keeps as panels of words alone. No strides can describe those, so
// only a Matmul with `has_packed_weights` may read them.
#pragma once

#include "treadle/tensor.hpp"

namespace treadle::detail::cpu::narrow {

/// Whether this int8 matrix (k, n) gains by it. Its device and shape alone decide that.
bool is_worth_packing(const Tensor& weights);

/// A tensor of the same shape.
Tensor pack_weights(const Tensor& weights);

}  // namespace treadle::detail::cpu::narrow
