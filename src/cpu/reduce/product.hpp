#pragma once

#include "cpu/reduce/chunk.hpp"

namespace treadle::detail::cpu {

ReduceKernels prod_kernels(DType type);

}  // namespace treadle::detail::cpu
