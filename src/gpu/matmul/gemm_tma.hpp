// The 16-bit matrix product whose slices come by TMA; see gemm_tma.kernel.
#pragma once

#include "gpu/matmul/gemm.hpp"

namespace treadle::detail::gpu {

/// Whether a TMA's im2col mode has enough axes and bits for them.
bool can_map_windows(const Geometry& geometry);

/// Adds none unless the device has a TMA that can reach the call's two operands.
void add_tma_variants(std::vector<Variant>& variants, const Launcher& launcher, const Call& call,
                      const GemmShape& shape);

/// `bind_results` binds the epilogue, or the sums of split-K's parts.
void launch_tma_gemm(Launcher& launcher, const Call& call, const Gemm& gemm, const Variant& variant,
                     const std::function<void(KernelBuilder&)>& bind_results);

}  // namespace treadle::detail::gpu
