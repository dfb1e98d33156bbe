#pragma once

#include "treadle/detail/ordered_map.hpp"
#include "treadle/tensor.hpp"

namespace treadle {

/// Tensors by name, in the order in which they were added. It is used as a `std::map` is, and
/// converts to and from one.
using NamedTensors = detail::OrderedMap<Tensor>;

}  // namespace treadle
