// For language bindings, whose arrays may have any strides.
#pragma once

#include "treadle/creation.hpp"

namespace treadle::detail {

/// `copy_from_host` for a view of the caller's memory. Unlike `tensor(view)`, it is a constant in a
/// compiled function.
TREADLE_API Tensor copy_from_host(const Tensor& view, const CreateOptions& options);

}  // namespace treadle::detail
