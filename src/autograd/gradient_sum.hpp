// A tensor and all its views have one gradient, which is seen through the same views. So views need
// no rules, and no place on the tape.
#pragma once

#include <cstdint>
#include <vector>

#include "core/shapes.hpp"
#include "treadle/tensor.hpp"

namespace treadle::detail {

/// Which elements of its storage a tensor shows, in little space. An axis of size 1 has stride 0.
class Layout {
 public:
  Layout(const Shape& shape, const Strides& strides, std::int64_t offset);
  explicit Layout(const Tensor& tensor);

  Shape shape() const { return half(0); }
  Strides strides() const { return half(1); }
  std::int64_t offset() const { return offset_; }
  std::int64_t size() const { return element_count(shape()); }
  /// Gapless strides with the same order of axes in memory.
  Strides dense_strides() const { return dense_strides_like(shape(), strides()); }

  bool operator==(const Layout&) const = default;

 private:
  Dims half(std::size_t which) const;

  std::vector<std::int64_t> sizes_then_strides_;
  std::int64_t offset_;
};

/// The gradient of a tensor that is no view, while its parts come in.
class GradientSum {
 public:
  GradientSum(Layout whole, DType dtype, Device device)
      : whole_(std::move(whole)), dtype_(dtype), device_(device) {}

  /// `part` has the shape of `view`. If it `is_unshared`, it may be kept and written.
  void add(const Layout& view, const Tensor& part, bool is_unshared);
  /// The gradient of `view`, which is no broadcast. With `clears`, it is taken out of the sum.
  Tensor read(const Layout& view, bool clears);

  /// Undefined while it is all zeros.
  const Tensor& value() const { return value_; }
  bool is_unshared() const { return is_unshared_; }

 private:
  bool is_reordering(const Layout& view) const;
  /// A view that may be written.
  Tensor region(const Layout& view);

  Layout whole_;
  DType dtype_;
  Device device_;
  Tensor value_;
  bool is_unshared_ = false;
};

/// The axes that `shape` has to be summed over to undo a broadcast from `target`.
AxisMask broadcast_axes(const Shape& shape, const Shape& target);
Dims listed_axes(AxisMask axes);
/// Undoes a broadcast from `target`.
Tensor sum_to(const Tensor& x, const Shape& target);

}  // namespace treadle::detail
