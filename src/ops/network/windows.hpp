// What the operations that slide a window over an image share.
#pragma once

#include "ops/common.hpp"
#include "treadle/layout.hpp"

namespace treadle::detail {

/// One value for each spatial axis, each at least `least`.
Dims per_axis(std::string_view op, std::string_view what, const Dims& values, std::size_t axes,
              std::int64_t least);

/// An image with a batch axis, and the way back for one that came without.
class Batched {
 public:
  Batched(std::string_view op, const Tensor& x, std::size_t spatial_axes);

  const Tensor& image() const { return image_; }
  std::int64_t channels() const { return image_.shape()[1]; }
  Dims space() const { return slice_dims(image_.shape(), 2, image_.shape().size()); }

  /// `compute(shape, out)` gives a result of that shape, in `out` if there is one. Both have a
  /// batch axis.
  template <class Compute>
  Tensor result(std::int64_t channels, const Dims& space, DType dtype, const Tensor& out,
                Compute compute) const {
    Shape shape{image_.shape()[0], channels};
    shape.append(space);
    if (!out.defined()) return had_batch_ ? compute(shape, out) : compute(shape, out)(0);
    check_out(op_, out, slice_dims(shape, had_batch_ ? 0 : 1, shape.size()), dtype);
    compute(shape, had_batch_ ? out : expand_dims(out, 0));
    return out;
  }

 private:
  std::string_view op_;
  bool had_batch_;
  Tensor image_;
};

/// How many places the window takes on each axis, with the same padding at both ends.
Dims window_counts(std::string_view op, const Dims& space, const Dims& kernel, const Window& window,
                   bool ceil_mode);

/// Turns weights (a, b / groups, kernel...) into (b, a / groups, kernel...).
Tensor with_roles_swapped(const Tensor& weight, std::int64_t groups);

/// The adaptive pools, under another name.
Tensor adaptive_mean(std::string_view op, std::size_t axes, const Tensor& x,
                     const Dims& output_size, const Tensor& out);

}  // namespace treadle::detail
