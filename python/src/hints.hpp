#pragma once

#include "module.hpp"

namespace treadle::python {

/// From now on, a TypeError from a function of this module or class names the right spelling, where
/// treadle/_hints.py knows one.
void add_hints(nb::handle owner);

}  // namespace treadle::python
