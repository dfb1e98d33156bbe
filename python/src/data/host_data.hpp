#pragma once

#include <optional>

#include "module.hpp"

namespace treadle::python {

/// A view of an array's memory. Empty for other data, and for an array that no tensor can show.
std::optional<Tensor> view_of_data(nb::handle data);

}  // namespace treadle::python
