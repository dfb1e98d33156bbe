#pragma once

#include "module.hpp"

namespace treadle::python {

void bind_optimizers(nb::module_& module);

}  // namespace treadle::python
