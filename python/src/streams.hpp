#pragma once

#include "module.hpp"

namespace treadle::python {

/// Streams and events, and sharing them and memory with other code.
void bind_streams(nb::module_& module);

}  // namespace treadle::python
