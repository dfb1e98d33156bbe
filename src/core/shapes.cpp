#include "core/shapes.hpp"

#include <algorithm>
#include <cstdlib>
#include <ostream>

#include "core/fail.hpp"

namespace treadle {

std::string to_string(const Dims& dims) {
  std::string text = "(";
  for (std::size_t i = 0; i < dims.size(); ++i) {
    text += fmt::format("{}{}", i > 0 ? ", " : "", dims[i]);
  }
  return text + (dims.size() == 1 ? ",)" : ")");
}

std::ostream& operator<<(std::ostream& stream, const Dims& dims) {
  return stream << to_string(dims);
}

namespace detail {

void throw_too_many(std::size_t capacity) {
  fail<ShapeError>("too many axes or operands: the most is {}", capacity);
}

void throw_bad_position(const Dims& dims, std::int64_t position) {
  fail<ShapeError>("position {} is out of range for the {} axes of {}", position, dims.size(),
                   dims);
}

void throw_bad_position(const Dims& dims, std::uint64_t position) {
  fail<ShapeError>("position {} is out of range for the {} axes of {}", position, dims.size(),
                   dims);
}

void check_shape(std::string_view op, const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) fail<ShapeError>("{}: sizes must not be negative, got {}", op, shape);
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(size, 1), &count) ||
        count > max_elements) {
      fail<ShapeError>("{}: a tensor has at most 2^59 elements, got {}", op, shape);
    }
  }
}

Dims filled_dims(std::size_t count, std::int64_t value) {
  Dims dims;
  dims.resize(count, value);
  return dims;
}

Dims slice_dims(const Dims& dims, std::size_t first, std::size_t last) {
  Dims part;
  for (std::size_t i = first; i < last; ++i) part.push_back(dims[i]);
  return part;
}

std::size_t normalize_axis(std::string_view op, std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) {
    fail<ShapeError>("{}: axis {} is out of range for {} axes", op, axis, rank);
  }
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

AxisMask axis_mask(std::string_view op, const Axes& axes, std::size_t rank) {
  if (!axes.listed()) return (AxisMask{1} << rank) - 1;
  // As in NumPy and PyTorch, a lone value may be reduced over its first or last axis.
  if (rank == 0 && (axes.listed() == Dims(0) || axes.listed() == Dims(-1))) return 0;
  AxisMask mask = 0;
  for (const std::int64_t listed : *axes.listed()) {
    const std::size_t axis = normalize_axis(op, listed, rank);
    if (has_axis(mask, axis)) {
      fail<ShapeError>("{}: axes must not repeat, got {}", op, *axes.listed());
    }
    mask |= AxisMask{1} << axis;
  }
  return mask;
}

Shape reduced_shape(const Shape& shape, AxisMask axes, bool keepdims) {
  Shape result;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!has_axis(axes, axis)) {
      result.push_back(shape[axis]);
    } else if (keepdims) {
      result.push_back(1);
    }
  }
  return result;
}

std::optional<Shape> try_broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return try_broadcast(b, a);
  Shape result = a;
  const std::size_t skipped = a.size() - b.size();
  for (std::size_t i = 0; i < b.size(); ++i) {
    std::int64_t& size = result[skipped + i];
    if (size == 1) size = b[i];
    if (b[i] != size && b[i] != 1) return std::nullopt;
  }
  return result;
}

Shape broadcast(std::string_view op, const Shape& a, const Shape& b) {
  if (a == b) return a;
  const std::optional<Shape> result = try_broadcast(a, b);
  if (!result) fail<ShapeError>("{}: shapes must broadcast, got {} and {}", op, a, b);
  return *result;
}

bool broadcasts_to(const Shape& shape, const Shape& target) {
  return try_broadcast(shape, target) == target;
}

Strides broadcast_strides(const Shape& shape, const Strides& strides, std::size_t rank) {
  Strides result = filled_dims(rank - shape.size(), 0);
  for (std::size_t i = 0; i < shape.size(); ++i) result.push_back(shape[i] == 1 ? 0 : strides[i]);
  return result;
}

Strides row_major_strides(const Shape& shape) {
  Strides strides = shape;
  std::int64_t step = 1;
  for (std::size_t i = shape.size(); i-- > 0;) {
    strides[i] = step;
    step *= std::max<std::int64_t>(shape[i], 1);
  }
  return strides;
}

Strides dense_strides_like(const Shape& shape, const Strides& model) {
  // Axes that the model does not step along keep their row-major place.
  Dims order;
  Dims movable;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    order.push_back(static_cast<std::int64_t>(axis));
    if (model[axis] != 0) movable.push_back(static_cast<std::int64_t>(axis));
  }
  Dims sorted = movable;
  std::sort(sorted.begin(), sorted.end(), [&](std::int64_t a, std::int64_t b) {
    return std::pair(-std::abs(model[a]), a) < std::pair(-std::abs(model[b]), b);
  });
  for (std::size_t i = 0; i < movable.size(); ++i) order[movable[i]] = sorted[i];

  Strides strides = shape;
  std::int64_t step = 1;
  for (std::size_t i = shape.size(); i-- > 0;) {
    strides[order[i]] = step;
    step *= std::max<std::int64_t>(shape[order[i]], 1);
  }
  return strides;
}

bool is_row_major(const Shape& shape, const Strides& strides) {
  std::int64_t step = 1;
  for (std::size_t i = shape.size(); i-- > 0;) {
    if (shape[i] != 1 && strides[i] != step) return element_count(shape) == 0;
    step *= shape[i];
  }
  return true;
}

bool is_dense(const Shape& shape, const Strides& strides) {
  if (is_row_major(shape, strides)) return true;
  const Strides stepped = broadcast_strides(shape, strides, shape.size());
  return stepped == broadcast_strides(shape, dense_strides_like(shape, stepped), shape.size());
}

bool is_broadcast(const Shape& shape, const Strides& strides) {
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (strides[i] == 0 && shape[i] > 1) return element_count(shape) > 0;
  }
  return false;
}

std::optional<Strides> reshaped_strides(const Shape& shape, const Strides& strides,
                                        const Shape& new_shape) {
  if (is_row_major(shape, strides)) return row_major_strides(new_shape);
  // From the last axis, new axes are cut from a run of old ones that is evenly spaced in memory.
  Strides result = new_shape;
  std::size_t old_axis = shape.size();
  std::int64_t run_left = 1;
  std::int64_t step = 1;
  for (std::size_t axis = new_shape.size(); axis-- > 0;) {
    while (run_left % new_shape[axis] != 0) {
      --old_axis;
      if (shape[old_axis] == 1) continue;
      if (run_left == 1) step = strides[old_axis];
      if (strides[old_axis] != step * run_left) return std::nullopt;
      run_left *= shape[old_axis];
    }
    result[axis] = step;
    step *= new_shape[axis];
    run_left /= new_shape[axis];
  }
  return result;
}

Extent extent_of(const Shape& shape, const Strides& strides) {
  Extent extent{0, 1};
  for (std::size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 0) return {};
    (strides[i] < 0 ? extent.first : extent.last) += (shape[i] - 1) * strides[i];
  }
  return extent;
}

}  // namespace detail
}  // namespace treadle
