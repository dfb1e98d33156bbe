// Operations that change only how memory is seen.
#include "ops/common.hpp"
#include "treadle/layout.hpp"

namespace treadle {
namespace detail {
namespace {

/// A view, built one axis at a time.
struct ViewBuilder {
  Shape shape;
  Strides strides;
  std::int64_t shift = 0;

  void add(std::int64_t size, std::int64_t stride) {
    shape.push_back(size);
    strides.push_back(stride);
  }
  void keep(const Tensor& x, std::size_t axis) { add(x.shape()[axis], x.strides()[axis]); }

  void slice(const Slice& range, std::int64_t size, std::int64_t stride) {
    if (range.step == 0) fail<ArgumentError>("index: a slice's step must not be 0");
    // A step past the axis's length takes one element whatever it is, and must not overflow.
    const std::int64_t step = std::clamp(range.step, -size - 1, size + 1);
    const std::int64_t low = step > 0 ? 0 : -1;
    const auto bound = [&](std::optional<std::int64_t> given, bool is_high) {
      if (!given) return is_high ? low + size : low;
      return std::clamp(*given < 0 ? *given + size : *given, low, low + size);
    };
    const std::int64_t start = bound(range.start, step < 0);
    const std::int64_t span = (bound(range.stop, step > 0) - start) * (step > 0 ? 1 : -1);
    const std::int64_t count = span > 0 ? ceil_div(span, std::abs(step)) : 0;
    if (count > 0) shift += start * stride;
    add(count, count > 1 ? stride * step : stride);
  }

  Tensor of(const Tensor& x) const { return view_of(x, shape, strides, shift); }
};

/// `shape` with its -1, if any, worked out.
Shape resolved_shape(const Tensor& x, const Shape& shape) {
  Shape resolved = shape;
  std::int64_t* unknown = std::find(resolved.begin(), resolved.end(), -1);
  if (unknown != resolved.end()) *unknown = 1;
  const bool is_valid =
      std::all_of(resolved.begin(), resolved.end(), [](auto n) { return n >= 0; });
  if (!is_valid) fail<ShapeError>("reshape: only one size may be -1, and none less, got {}", shape);
  check_shape("reshape", resolved);
  const std::int64_t known = element_count(resolved);
  if (unknown != resolved.end() && known > 0) *unknown = x.size() / known;
  if (element_count(resolved) != x.size() || (unknown != resolved.end() && known == 0)) {
    fail<ShapeError>("reshape: the number of elements must stay the same, got {} to {}", x.shape(),
                     shape);
  }
  return resolved;
}

Tensor swapped(std::string_view op, const Tensor& x, std::int64_t axis1, std::int64_t axis2) {
  ViewBuilder view{x.shape(), x.strides()};
  const std::size_t a = normalize_axis(op, axis1, x.shape().size());
  const std::size_t b = normalize_axis(op, axis2, x.shape().size());
  std::swap(view.shape[a], view.shape[b]);
  std::swap(view.strides[a], view.strides[b]);
  return view.of(x);
}

}  // namespace

void throw_huge_index(std::uint64_t position) {
  fail<ShapeError>("index: {} is out of range for any axis", position);
}

Tensor slice_axis(const Tensor& x, std::size_t axis, const Slice& range) {
  ViewBuilder view;
  for (std::size_t i = 0; i < x.shape().size(); ++i) {
    view.slice(i == axis ? range : Slice{}, x.shape()[i], x.strides()[i]);
  }
  return view.of(x);
}

}  // namespace detail

using namespace detail;

Tensor Tensor::operator()(std::span<const Index> items) const {
  std::size_t indexed = 0;
  std::size_t ellipses = 0;
  for (const Index& item : items) {
    if (std::holds_alternative<Ellipsis>(item)) {
      ++ellipses;
    } else if (!std::holds_alternative<NewAxis>(item)) {
      ++indexed;
    }
  }
  const std::size_t rank = shape().size();
  if (ellipses > 1) fail<ShapeError>("index: at most one ellipsis is allowed, got {}", ellipses);
  if (indexed > rank)
    fail<ShapeError>("index: too many indices for shape {}, got {}", shape(), indexed);

  ViewBuilder view;
  std::size_t axis = 0;
  for (const Index& item : items) {
    if (const auto* position = std::get_if<std::int64_t>(&item)) {
      const std::int64_t size = shape()[axis];
      if (*position < -size || *position >= size) {
        fail<ShapeError>("index: {} is out of range for axis {} of shape {}", *position, axis,
                         shape());
      }
      view.shift += (*position < 0 ? *position + size : *position) * strides()[axis++];
    } else if (const auto* range = std::get_if<Slice>(&item)) {
      view.slice(*range, shape()[axis], strides()[axis]);
      ++axis;
    } else if (std::holds_alternative<NewAxis>(item)) {
      view.add(1, 1);
    } else {
      for (std::size_t i = indexed; i < rank; ++i) view.keep(*this, axis++);
    }
  }
  while (axis < rank) view.keep(*this, axis++);
  return view.of(*this);
}

Tensor Tensor::reshape(const Shape& shape) const { return treadle::reshape(*this, shape); }

Tensor reshape(const Tensor& x, const Shape& shape, const ReshapeOptions& options) {
  const Shape resolved = resolved_shape(x, shape);
  const std::optional<Strides> strides = reshaped_strides(x.shape(), x.strides(), resolved);
  if (strides && options.copy != true) return view_of(x, resolved, *strides);
  if (options.copy == false) {
    fail<ShapeError>("reshape: copy is false, but shape {} with strides {} has no view as {}",
                     x.shape(), x.strides(), resolved);
  }
  return view_of(x.copy(), resolved, row_major_strides(resolved));
}

Tensor flatten(const Tensor& x, const FlattenOptions& options) {
  const Shape old = x.ndim() == 0 ? Shape(1) : x.shape();
  const std::size_t first = normalize_axis("flatten", options.start_axis, old.size());
  const std::size_t last = normalize_axis("flatten", options.end_axis, old.size());
  if (first > last) {
    fail<ShapeError>("flatten: start_axis must not come after end_axis, got {} and {}",
                     options.start_axis, options.end_axis);
  }
  Shape shape = slice_dims(old, 0, first);
  shape.push_back(element_count(slice_dims(old, first, last + 1)));
  shape.append(slice_dims(old, last + 1, old.size()));
  return reshape(x, shape);
}

Tensor transpose(const Tensor& x, const Axes& axes) {
  const std::size_t rank = x.shape().size();
  if (axes.listed() && axes.listed()->size() != rank) {
    fail<ShapeError>("transpose: axes must list each axis of {} once, got {}", x.shape(),
                     *axes.listed());
  }
  axis_mask("transpose", axes, rank);
  ViewBuilder view;
  for (std::size_t i = 0; i < rank; ++i) {
    view.keep(
        x, axes.listed() ? normalize_axis("transpose", (*axes.listed())[i], rank) : rank - 1 - i);
  }
  return view.of(x);
}

Tensor matrix_transpose(const Tensor& x) {
  if (x.ndim() < 2) {
    fail<ShapeError>("matrix_transpose: the tensor needs at least 2 axes, got shape {}", x.shape());
  }
  return swapped("matrix_transpose", x, -2, -1);
}

Tensor swapaxes(const Tensor& x, std::int64_t axis1, std::int64_t axis2) {
  return swapped("swapaxes", x, axis1, axis2);
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  check_shape("broadcast_to", shape);
  if (!broadcasts_to(x.shape(), shape)) {
    fail<ShapeError>("broadcast_to: cannot broadcast {} to {}", x.shape(), shape);
  }
  return view_of(x, shape, broadcast_strides(x.shape(), x.strides(), shape.size()));
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  check_shape("broadcast_shapes", a);
  check_shape("broadcast_shapes", b);
  return broadcast("broadcast_shapes", a, b);
}

bool is_broadcastable(const Shape& a, const Shape& b) {
  const std::optional<Shape> shape = try_broadcast(a, b);
  return shape && std::all_of(shape->begin(), shape->end(), [](auto size) { return size >= 0; });
}

Tensor squeeze(const Tensor& x, const Axes& axis) {
  const AxisMask mask = axis_mask("squeeze", axis, x.shape().size());
  ViewBuilder view;
  for (std::size_t i = 0; i < x.shape().size(); ++i) {
    if (has_axis(mask, i) && x.shape()[i] == 1) continue;
    if (has_axis(mask, i) && axis.listed()) {
      fail<ShapeError>("squeeze: axis {} must have size 1, got shape {}", i, x.shape());
    }
    view.keep(x, i);
  }
  return view.of(x);
}

Tensor expand_dims(const Tensor& x, const Dims& axis) {
  const std::size_t rank = x.shape().size() + axis.size();
  if (rank > max_rank) {
    fail<ShapeError>("expand_dims: a tensor has at most {} axes, got {}", max_rank, rank);
  }
  const AxisMask mask = axis_mask("expand_dims", axis, rank);
  ViewBuilder view;
  for (std::size_t i = 0, old = 0; i < rank; ++i) {
    if (has_axis(mask, i)) {
      view.add(1, 1);
    } else {
      view.keep(x, old++);
    }
  }
  return view.of(x);
}

std::vector<Tensor> split(const Tensor& x, std::int64_t sections, const SplitOptions& options) {
  const std::int64_t size = x.shape()[normalize_axis("split", options.axis, x.shape().size())];
  if (sections <= 0 || size % sections != 0) {
    fail<ShapeError>("split: axis {} of {} does not divide into {} equal sections", options.axis,
                     x.shape(), sections);
  }
  // An empty axis divides into any number of them.
  check_shape("split", sections);
  std::vector<std::int64_t> indices;
  indices.reserve(static_cast<std::size_t>(sections - 1));
  for (std::int64_t i = 1; i < sections; ++i) indices.push_back(i * (size / sections));
  return split(x, indices, options);
}

std::vector<Tensor> split(const Tensor& x, const std::vector<std::int64_t>& indices,
                          const SplitOptions& options) {
  const std::size_t axis = normalize_axis("split", options.axis, x.shape().size());
  std::vector<Tensor> parts;
  parts.reserve(indices.size() + 1);
  std::int64_t start = 0;
  for (const std::int64_t stop : indices) {
    parts.push_back(slice_axis(x, axis, {std::exchange(start, stop), stop}));
  }
  parts.push_back(slice_axis(x, axis, {start}));
  return parts;
}

}  // namespace treadle
