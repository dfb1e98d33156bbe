#pragma once

#include <nanobind/ndarray.h>

#include "treadle/dtype.hpp"

namespace treadle::python {

nanobind::dlpack::dtype dlpack_type(DType dtype);

}  // namespace treadle::python
