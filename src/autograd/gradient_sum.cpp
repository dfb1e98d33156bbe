#include "autograd/gradient_sum.hpp"

#include <numeric>

#include "ops/common.hpp"
#include "treadle/activations.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/layout.hpp"

namespace treadle::detail {
namespace {

/// Outermost first.
Dims axes_in_memory_order(const Layout& layout) {
  const Strides strides = layout.strides();
  Dims axes = strides;
  std::iota(axes.begin(), axes.end(), 0);
  std::sort(axes.begin(), axes.end(), [&](std::int64_t a, std::int64_t b) {
    return std::pair(-strides[a], a) < std::pair(-strides[b], b);
  });
  return axes;
}

/// Values for the elements of `from`, arranged for `to`. Both fill the same range of memory.
Tensor rearranged(const Tensor& values, const Layout& from, const Layout& to) {
  if (from == to) return values;
  const Shape shape = to.shape();
  const Dims order = axes_in_memory_order(to);
  Shape sorted = shape;
  Dims back = order;
  for (std::size_t i = 0; i < order.size(); ++i) {
    sorted[i] = shape[order[i]];
    back[order[i]] = static_cast<std::int64_t>(i);
  }
  return transpose(reshape(transpose(values, axes_in_memory_order(from)), sorted), back);
}

}  // namespace

Layout::Layout(const Shape& shape, const Strides& strides, std::int64_t offset)
    : sizes_then_strides_(2 * shape.size()), offset_(offset) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    sizes_then_strides_[axis] = shape[axis];
    sizes_then_strides_[shape.size() + axis] = shape[axis] == 1 ? 0 : strides[axis];
  }
}

Layout::Layout(const Tensor& tensor)
    : Layout(tensor.shape(), tensor.strides(), tensor.impl().offset) {}

Dims Layout::half(std::size_t which) const {
  const std::size_t rank = sizes_then_strides_.size() / 2;
  Dims dims;
  dims.append(std::span(sizes_then_strides_).subspan(which * rank, rank));
  return dims;
}

void GradientSum::add(const Layout& view, const Tensor& part, bool is_unshared) {
  if (part.size() == 0) return;
  Shape shape = view.shape();
  const Strides strides = view.strides();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] == 0) shape[axis] = 1;
  }
  const Layout distinct(shape, strides, view.offset());
  Tensor values = as_type(sum_to(part, shape), dtype_).to(device_);
  if (!is_reordering(distinct)) {
    region(distinct) += values;
    return;
  }
  values = rearranged(values, distinct, whole_);
  value_ = value_.defined() ? value_ + values : values;
  is_unshared_ = is_unshared || &storage_of(value_) != &storage_of(part);
}

Tensor GradientSum::read(const Layout& view, bool clears) {
  if (!clears) return is_reordering(view) ? rearranged(value_, whole_, view) : region(view);
  const Tensor place = region(view);
  Tensor values = identity(place);
  place.assign(0);
  return values;
}

bool GradientSum::is_reordering(const Layout& view) const {
  return view == whole_ ||
         (view.size() == whole_.size() && is_dense(view.shape(), view.strides()) &&
          is_dense(whole_.shape(), whole_.strides()));
}

Tensor GradientSum::region(const Layout& view) {
  if (!is_unshared_ || Layout(value_).strides() != whole_.strides()) {
    const Extent extent = extent_of(whole_.shape(), whole_.strides());
    const Tensor memory = allocate(extent.last - extent.first, dtype_, device_);
    value_ = view_of(memory, whole_.shape(), whole_.strides(), -extent.first)
                 .assign(value_.defined() ? Operand(value_) : Operand(0));
    is_unshared_ = true;
  }
  return view_of(value_, view.shape(), view.strides(), view.offset() - whole_.offset());
}

AxisMask broadcast_axes(const Shape& shape, const Shape& target) {
  const std::size_t added = shape.size() - target.size();
  AxisMask axes = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != (axis < added ? 1 : target[axis - added])) axes |= AxisMask{1} << axis;
  }
  return axes;
}

Dims listed_axes(AxisMask axes) {
  Dims listed;
  for (int axis = 0; axis < max_rank; ++axis) {
    if (has_axis(axes, axis)) listed.push_back(axis);
  }
  return listed;
}

Tensor sum_to(const Tensor& x, const Shape& target) {
  if (x.shape() == target) return x;
  const AxisMask axes = broadcast_axes(x.shape(), target);
  return reshape(axes == 0 ? x : sum(x, {.axis = listed_axes(axes)}), target);
}

}  // namespace treadle::detail
