// The parts of a convolution's implicit matrix product, which a transposed one shares.
#pragma once

#include "gpu/matmul/gemm.hpp"
#include "gpu/pool/window.hpp"

namespace treadle::detail::gpu {

/// The spatial sizes of the call's weights.
Dims kernel_size_of(const Call& call);

/// Whether a Conv's groups are wide enough for a matrix product.
bool suits_gemm(const Call& call);

/// Side 0 has one group's filters, and side 1 the output's pixels.
Gemm conv_outline(const Call& call, std::int64_t unit);

/// Makes the image a copy with whole units of channels, if the units need one. It gives the
/// channels that a group then has.
std::int64_t pack_image_for_units(Launcher& launcher, Call& call, std::int64_t unit);

/// `channels` are those of one group. The geometry must outlive the product.
void set_image_side(Gemm& gemm, const Tensor& image, const Geometry& geometry,
                    std::int64_t channels);

}  // namespace treadle::detail::gpu
