#pragma once

#include "core/loops.hpp"

namespace treadle::detail::cpu::linear {

/// Multiplies the call's first two inputs as `plan` says, and applies its epilogue.
void multiply_matrices(const Call& call, const MatmulLoops& plan);

}  // namespace treadle::detail::cpu::linear
