// The window of a convolution or a pool, from a node's attributes.
#pragma once

#include "onnx/operators/common.hpp"

/// The end of the signature of each operator that has one.
#define TREADLE_WINDOW \
  " auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID dilations kernel_shape pads strides"

namespace treadle::detail::onnx {

/// Each list has a value for each spatial axis.
struct SlidingWindow {
  /// `x` is (batch, channels, space...). `kernel_shape` is the fallback for that attribute.
  SlidingWindow(In in, const Tensor& x, const Dims& kernel_shape = {});

  std::size_t axes() const { return kernel.size(); }
  /// The positions from its first tap to its last.
  std::int64_t reach(std::size_t axis) const { return (kernel[axis] - 1) * dilation[axis] + 1; }
  /// How many places it takes.
  std::int64_t count(std::size_t axis) const;
  /// The image with all the padding that the windows read, which `ceil_mode` may add to.
  Tensor padded(const Tensor& x, Scalar value) const;
  /// A copy of each window of a padded image: (batch, channels, places..., kernel...).
  Tensor unfolded(const Tensor& padded_image) const;

  Dims space;
  Dims kernel;
  Dims stride;
  Dims dilation;
  Dims before;
  Dims after;
  bool ceil_mode;
};

/// The sizes after the first two.
inline Dims space_of(const Tensor& x) {
  return slice_dims(x.shape(), std::min(x.ndim(), 2), x.ndim());
}

}  // namespace treadle::detail::onnx
