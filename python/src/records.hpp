#pragma once

#include "module.hpp"

namespace treadle::python {

/// `Name(field=value, ...)`, for a class that is only a set of fields.
nb::str describe_fields(nb::handle record);

}  // namespace treadle::python
