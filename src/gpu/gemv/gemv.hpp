// Products of one row with a matrix of floats, or of a few rows with a quantised one.
#pragma once

#include "gpu/fusing.hpp"

namespace treadle::detail::gpu {

/// Whether it is such a product, and its operands can be read where they lie.
bool is_gemv(const Launcher& launcher, const FusedCall& fused);

/// For a Matmul alone, a reduction is as quick, unless it would load 16-bit values one by one.
bool is_ragged_gemv(const Call& call);

PlannedLaunch plan_gemv(const Launcher& launcher, const FusedCall& fused);

}  // namespace treadle::detail::gpu
