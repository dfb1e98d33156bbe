#pragma once

#include <string>

#include "module.hpp"
#include "treadle/named_tensors.hpp"

namespace treadle::python {

using TensorMapping = nb::typed<nb::mapping, nb::str, Tensor>;

/// `op` opens any message.
NamedTensors named_tensors_in(const std::string& op, const TensorMapping& tensors);

}  // namespace treadle::python
