#include "onnx/operators/common.hpp"

namespace treadle::detail::onnx {

Tensor widened(const Tensor& x) {
  if (is_float(x.dtype())) return x.dtype() == float64 ? x : converted(x, float32);
  return x.astype(itemsize(x.dtype()) >= 4 && x.device().supports(float64) ? float64 : float32);
}

Scalar lowest_of(DType dtype) {
  return is_float(dtype) ? Scalar(-infinity) : Scalar(info_of(dtype).lowest());
}

Scalar highest_of(DType dtype) {
  return is_float(dtype) ? Scalar(infinity) : Scalar(info_of(dtype).highest());
}

Tensor truncated_quotient(const Tensor& a, const Operand& b) {
  Tensor below = floor_divide(a, b);
  if (is_unsigned(below.dtype())) return below;
  return where((below < 0) & (below * b != a), below + 1, below);
}

Tensor along(const Tensor& x, std::int64_t axis, const Index& item) {
  std::vector<Index> items(axis, Slice{});
  items.push_back(item);
  return x(items);
}

Tensor placed_along(const Tensor& vector, std::int64_t axis, std::int64_t rank) {
  Shape shape = filled_dims(rank, 1);
  shape[axis] = vector.size();
  return reshape(vector, shape);
}

Tensor positions_along(const Tensor& x, std::int64_t axis) {
  return placed_along(arange(x.shape()[axis], {int64, x.device()}), axis, x.ndim());
}

Tensor flat_positions(const Tensor& x) {
  return reshape(arange(x.size(), {int64, x.device()}), x.shape());
}

Tensor pad_or_cut(Tensor x, PadWidths widths, const PadOptions& options) {
  bool grows = false;
  for (std::size_t axis = 0; axis < widths.size(); ++axis) {
    auto& [before, after] = widths[axis];
    const std::int64_t size = x.shape()[axis];
    const std::int64_t start = -std::clamp<std::int64_t>(before, -size - 1, 0);
    const std::int64_t stop = size + std::clamp<std::int64_t>(after, -size - 1, 0);
    if (start > stop) {
      fail<ShapeError>("pads of {} and {} cut more than axis {} of {} has", before, after, axis,
                       x.shape());
    }
    if (stop - start < size) x = along(x, axis, Slice{start, stop});
    before = std::max<std::int64_t>(before, 0);
    after = std::max<std::int64_t>(after, 0);
    grows |= before > 0 || after > 0;
  }
  return grows ? pad(x, widths, options) : x;
}

Dims axes_from(std::int64_t first, std::int64_t rank) {
  Dims axes;
  for (std::int64_t axis = first; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

void require_rank(std::string_view what, const Tensor& x, std::int64_t least, std::int64_t most) {
  if (x.ndim() >= least && x.ndim() <= most) return;
  if (least == most) fail<ShapeError>("{} must have {} axes, got shape {}", what, least, x.shape());
  fail<ShapeError>("{} must have {} to {} axes, got shape {}", what, least, most, x.shape());
}

void require_length(std::string_view what, std::size_t length, std::size_t expected) {
  if (length != expected)
    fail<ShapeError>("{} must have {} values, got {}", what, expected, length);
}

}  // namespace treadle::detail::onnx
