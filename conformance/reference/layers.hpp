// Transposed convolution, resampling, and the further norms and losses. See reference.hpp.
#pragma once

#include "reference/reference.hpp"
#include "treadle/losses.hpp"
#include "treadle/resampling.hpp"

namespace treadle::reference {

Array conv_transpose(const Array& x, const Array& weight, const OptionalArray& bias,
                     const ConvTransposeOptions& options);
Array rms_norm(const Array& x, int trailing_axes, const OptionalArray& weight, double eps);
Array group_norm(const Array& x, std::int64_t groups, const OptionalArray& weight,
                 const OptionalArray& bias, double eps);
Array normalize(const Array& x, const NormalizeOptions& options);

/// `loss` takes a position, and gives that element's loss.
Array reduce_loss(const Array& x, const std::string& reduction,
                  const std::function<double(const Position&)>& loss);
Array nll_loss(const Array& x, const Array& target, const OptionalArray& weight,
               const NllLossOptions& options);

Array interpolate(const Array& x, const InterpolateOptions& options);
Array grid_sample(const Array& x, const Array& grid, const GridSampleOptions& options);
Array pixel_shuffle(const Array& x, std::int64_t factor);

}  // namespace treadle::reference
