// Views and copies that reorder or repeat a tensor's elements, and differences between neighbours.
#include "ops/common.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/creation.hpp"
#include "treadle/layout.hpp"

namespace treadle {
namespace detail {
namespace {

/// `shift` is in [0, size).
Tensor roll_axis(const Tensor& x, std::size_t axis, std::int64_t shift) {
  return concatenate({slice_axis(x, axis, {-shift}), slice_axis(x, axis, {0, -shift})},
                     {static_cast<std::int64_t>(axis)});
}

/// One end of `diff`'s axis, with the shape of `x` on the other axes.
Tensor diff_end(std::string_view name, const Operand& end, const Tensor& x, std::size_t axis,
                DType dtype) {
  Shape shape = x.shape();
  shape[axis] = 1;
  if (end.is_scalar()) {
    return full(shape, fitted("diff", end.scalar(), dtype), {dtype, x.device()});
  }
  const Tensor& given = end.tensor();
  if (given.ndim() == 0) return broadcast_to(as_type(given, dtype), shape);
  if (given.ndim() == x.ndim()) shape[axis] = given.shape()[axis];
  if (given.shape() != shape) {
    fail<ShapeError>("diff: {} may differ from shape {} only on axis {}, got {}", name, x.shape(),
                     axis, given.shape());
  }
  return given;
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor moveaxis(const Tensor& x, const Dims& source, const Dims& destination) {
  if (source.size() != destination.size()) {
    fail<ShapeError>("moveaxis: source and destination must list as many axes, got {} and {}",
                     source, destination);
  }
  const std::size_t rank = x.shape().size();
  const AxisMask moved = axis_mask("moveaxis", source, rank);
  const AxisMask taken = axis_mask("moveaxis", destination, rank);
  Dims order = filled_dims(rank, 0);
  for (std::size_t i = 0; i < source.size(); ++i) {
    order[normalize_axis("moveaxis", destination[i], rank)] = source[i];
  }
  for (std::size_t place = 0, next = 0; place < rank; ++place) {
    if (has_axis(taken, place)) continue;
    while (has_axis(moved, next)) ++next;
    order[place] = static_cast<std::int64_t>(next++);
  }
  return transpose(x, order);
}

Tensor flip(const Tensor& x, const Axes& axis) {
  const AxisMask mask = axis_mask("flip", axis, x.shape().size());
  std::vector<Index> items;
  for (std::size_t i = 0; i < x.shape().size(); ++i) {
    items.emplace_back(Slice{.step = has_axis(mask, i) ? -1 : 1});
  }
  return x(std::span<const Index>(items));
}

std::vector<Tensor> broadcast_arrays(const std::vector<Tensor>& tensors) {
  Shape shape;
  for (const Tensor& x : tensors) shape = broadcast("broadcast_arrays", shape, x.shape());
  std::vector<Tensor> views;
  for (const Tensor& x : tensors) views.push_back(broadcast_to(x, shape));
  return views;
}

std::vector<Tensor> unstack(const Tensor& x, const SplitOptions& options) {
  normalize_axis("unstack", options.axis, x.shape().size());
  const Tensor slices = moveaxis(x, options.axis, 0);
  std::vector<Tensor> parts;
  parts.reserve(static_cast<std::size_t>(slices.shape()[0]));
  for (std::int64_t i = 0; i < slices.shape()[0]; ++i) parts.push_back(slices(i));
  return parts;
}

Tensor roll(const Tensor& x, const Dims& shift, const RollOptions& options) {
  const Dims axes = options.axis.listed().value_or(Dims(0));
  const std::optional<Shape> pairs = try_broadcast(std::ssize(shift), std::ssize(axes));
  if (!pairs) {
    fail<ShapeError>("roll: needs one shift, or one for each axis, got {} for axes {}", shift,
                     axes);
  }
  Tensor result = options.axis.listed() ? x : flatten(x);
  const Shape shape = result.shape();
  // As in NumPy, the shifts of an axis that is listed twice add up.
  Dims totals = filled_dims(shape.size(), 0);
  for (std::int64_t i = 0; i < pairs->back(); ++i) {
    const std::size_t axis = normalize_axis("roll", axes[i % std::ssize(axes)], shape.size());
    const std::int64_t size = std::max<std::int64_t>(shape[axis], 1);
    totals[axis] = (totals[axis] + shift[i % std::ssize(shift)] % size + size) % size;
  }
  if (totals == filled_dims(shape.size(), 0)) result = result.copy();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (totals[axis] != 0) result = roll_axis(result, axis, totals[axis]);
  }
  return deliver("roll", reshape(result, x.shape()), x.dtype(), options.out);
}

Tensor tile(const Tensor& x, const Dims& repetitions, const OutOptions& options) {
  if (std::ranges::any_of(repetitions, [](std::int64_t count) { return count < 0; })) {
    fail<ShapeError>("tile: repetitions must not be negative, got {}", repetitions);
  }
  const std::size_t rank = std::max(x.shape().size(), repetitions.size());
  const auto with_leading_ones = [&](const Dims& dims) {
    Dims padded = filled_dims(rank - dims.size(), 1);
    padded.append(dims);
    return padded;
  };
  const Dims counts = with_leading_ones(repetitions);
  Shape shape = with_leading_ones(x.shape());
  Shape whole = shape;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    check_shape("tile", {counts[axis], shape[axis]});
    whole[axis] *= counts[axis];
  }
  check_shape("tile", whole);

  // Each pass at least doubles the size, so together they cost less than twice the last.
  Tensor result = whole == shape ? x.copy() : x;
  const bool is_empty = element_count(whole) == 0;
  for (std::size_t axis = rank; axis-- > 0;) {
    if (counts[axis] == 1 || (is_empty && counts[axis] != 0)) continue;
    const std::int64_t before = element_count(slice_dims(shape, 0, axis));
    const std::int64_t block = element_count(slice_dims(shape, axis, rank));
    result =
        broadcast_to(reshape(result, {before, 1, block}), {before, counts[axis], block}).copy();
    shape[axis] = whole[axis];
  }
  return deliver("tile", reshape(result, whole), x.dtype(), options.out);
}

Tensor diff(const Tensor& x, const DiffOptions& options) {
  const std::size_t axis = normalize_axis("diff", options.axis, x.shape().size());
  if (options.n < 0) fail<ArgumentError>("diff: n must not be negative, got {}", options.n);
  const Operand middle = x;
  const Operand& first = options.prepend.defined() ? options.prepend : middle;
  const Operand& last = options.append.defined() ? options.append : middle;
  const DType dtype = detail::result_type({&first, &middle, &last}, "diff");
  std::vector<Tensor> parts;
  if (options.prepend.defined()) parts.push_back(diff_end("prepend", first, x, axis, dtype));
  parts.push_back(x);
  if (options.append.defined()) parts.push_back(diff_end("append", last, x, axis, dtype));

  Tensor result = parts.size() > 1 || options.n == 0 ? concatenate(parts, {options.axis}) : x;
  // Once the axis is empty, more passes change nothing.
  const std::int64_t passes = std::min(options.n, result.shape()[axis] + 1);
  for (std::int64_t pass = 0; pass < passes; ++pass) {
    const Tensor later = slice_axis(result, axis, {1});
    const Tensor earlier = slice_axis(result, axis, {0, -1});
    result = dtype == bool_ ? not_equal(later, earlier) : subtract(later, earlier);
  }
  return deliver("diff", result, dtype, options.out);
}

}  // namespace treadle
