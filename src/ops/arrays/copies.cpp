// Operations that move elements without computing on them.
#include "ops/common.hpp"
#include "runtime/memory/transfer.hpp"
#include "treadle/creation.hpp"
#include "treadle/layout.hpp"

namespace treadle {
namespace detail {
namespace {

void copy_into(std::string_view op, const Tensor& source, const Tensor& out) {
  Call call = copy_call(op, source, out);
  dispatch(call);
}

Tensor join(std::string_view op, const std::vector<Tensor>& tensors, const JoinOptions& options) {
  Shape shape = tensors.front().shape();
  const std::size_t axis = normalize_axis(op, options.axis, shape.size());
  DType dtype = tensors.front().dtype();
  std::int64_t total = 0;
  for (const Tensor& part : tensors) {
    if (part.shape().size() == shape.size()) shape[axis] = part.shape()[axis];
    if (part.shape() != shape) {
      fail<ShapeError>("{}: shapes may differ only on axis {}, got {} and {}", op, axis,
                       tensors.front().shape(), part.shape());
    }
    total += shape[axis];
    if (total > max_elements) {
      fail<ShapeError>("{}: a tensor has at most 2^59 elements, got at least {} on axis {}", op,
                       total, axis);
    }
    dtype = promote(dtype, part.dtype(), op);
  }
  shape[axis] = total;
  check_shape(op, shape);

  const Tensor& out = options.out;
  if (out.defined()) check_out(op, out, shape, dtype);
  const bool writes_directly =
      out.defined() && out.dtype() == dtype &&
      std::none_of(tensors.begin(), tensors.end(), [&](const Tensor& part) {
        return part.device() != out.device() || may_overlap(part, out);
      });
  Tensor result = writes_directly ? out : allocate(shape, dtype, choose_device(out, tensors));
  std::int64_t start = 0;
  for (const Tensor& part : tensors) {
    const std::int64_t stop = start + part.shape()[axis];
    copy_into(op, part, slice_axis(result, axis, {start, stop}));
    start = stop;
  }
  return writes_directly ? result : deliver(op, result, dtype, out);
}

using PadWidth = std::pair<std::int64_t, std::int64_t>;

/// Where `position`, which may lie outside [0, size), reads from.
std::int64_t padded_position(std::string_view mode, std::int64_t position, std::int64_t size) {
  if (mode == "edge" || size == 1) return std::clamp<std::int64_t>(position, 0, size - 1);
  const std::int64_t mirror_period = mode == "reflect" ? 2 * size - 2 : 2 * size;
  const std::int64_t period = mode == "wrap" ? size : mirror_period;
  const std::int64_t phase = (position % period + period) % period;
  if (phase < size) return phase;
  return mode == "reflect" ? period - phase : period - 1 - phase;
}

Tensor pad_axis_from_edges(const Tensor& x, std::size_t axis, PadWidth width,
                           std::string_view mode) {
  const std::int64_t size = x.shape()[axis];
  if (size == 0) {
    fail<ShapeError>("pad: mode \"{}\" cannot extend an empty axis, got shape {}", mode, x.shape());
  }
  std::vector<std::int64_t> positions;
  positions.reserve(static_cast<std::size_t>(width.first + size + width.second));
  for (std::int64_t i = -width.first; i < size + width.second; ++i) {
    positions.push_back(padded_position(mode, i, size));
  }
  return gather_slices("pad", x, tensor(positions, {.device = x.device()}), axis, {}, {});
}

}  // namespace

void read_as(const Tensor& x, DType dtype, void* destination) {
  prepare_to_read(x);
  if (dtype == x.dtype() && is_row_major(x.shape(), x.strides())) return download(x, destination);
  if (x.dtype() == float32 && dtype == float64 && x.size() == 1) {
    // This is the usual `item`, which is not worth a kernel.
    float value = 0;
    download(x, &value);
    *static_cast<double*>(destination) = value;
    return;
  }
  from_blob(destination, x.shape(), {.dtype = dtype}).assign(x.detach().to(cpu_device()));
}

}  // namespace detail

using namespace detail;

Tensor Tensor::to(Device target) const {
  return device() == target ? *this : copy_to(*this, target);
}

Tensor Tensor::astype(DType target) const {
  Call call("astype");
  Formula(call).input(*this);
  return dispatch(call, shape(), target, {});
}

Tensor Tensor::copy() const { return allocate(shape(), dtype(), device()).assign(*this); }

const Tensor& Tensor::assign(const Operand& source) const {
  if (source.is_scalar()) {
    Call call("assign");
    Formula(call).param(fitted("assign", source.scalar(), dtype()), dtype());
    call.out = *this;
    dispatch(call);
    return *this;
  }
  Tensor values = source.tensor();
  while (values.ndim() > ndim() && values.shape()[0] == 1) values = values(0);
  if (!broadcasts_to(values.shape(), shape())) {
    fail<ShapeError>("assign: the source must broadcast to {}, got {}", shape(),
                     source.tensor().shape());
  }
  copy_into("assign", values, *this);
  return *this;
}

void Tensor::read(void* destination, DType target) const { read_as(*this, target, destination); }

Tensor contiguous(const Tensor& x, const OutOptions& options) {
  if (!options.out.defined()) return is_row_major(x.shape(), x.strides()) ? x : x.copy();
  return deliver("contiguous", x, x.dtype(), options.out);
}

Tensor concatenate(const std::vector<Tensor>& tensors, const JoinOptions& options) {
  if (tensors.empty()) fail<ArgumentError>("concatenate: needs at least one tensor");
  return join("concatenate", tensors, options);
}

Tensor stack(const std::vector<Tensor>& tensors, const JoinOptions& options) {
  if (tensors.empty()) fail<ArgumentError>("stack: needs at least one tensor");
  const Shape& shape = tensors.front().shape();
  normalize_axis("stack", options.axis, shape.size() + 1);
  std::vector<Tensor> expanded;
  for (const Tensor& part : tensors) {
    if (part.shape() != shape) {
      fail<ShapeError>("stack: shapes must match, got {} and {}", shape, part.shape());
    }
    expanded.push_back(expand_dims(part, options.axis));
  }
  return join("stack", expanded, options);
}

Tensor pad(const Tensor& x, const std::vector<PadWidth>& pad_width, const PadOptions& options) {
  const std::size_t rank = x.shape().size();
  if (pad_width.size() != 1 && pad_width.size() != rank) {
    fail<ShapeError>("pad: needs one pair of widths, or one for each axis of {}, got {} pairs",
                     x.shape(), pad_width.size());
  }
  constexpr std::array modes{"constant", "edge", "reflect", "symmetric", "wrap"};
  if (std::find(modes.begin(), modes.end(), options.mode) == modes.end()) {
    fail<ArgumentError>("pad: mode must be constant, edge, reflect, symmetric or wrap, got \"{}\"",
                        options.mode);
  }
  const auto width_of = [&](std::size_t axis) { return pad_width[axis % pad_width.size()]; };
  Shape shape = x.shape();
  std::vector<Index> interior;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const auto [before, after] = width_of(axis);
    check_shape("pad", {before});
    check_shape("pad", {after});
    interior.emplace_back(Slice{before, before + shape[axis]});
    shape[axis] += before + after;
  }
  check_shape("pad", shape);

  Tensor result = x;
  const Device device = bring_together("pad", options.out, result);
  if (options.mode == "constant" || shape == x.shape()) {
    const Tensor padded =
        full(shape, fitted("pad", options.constant_values, x.dtype()), {x.dtype(), device});
    padded(interior).assign(result);
    result = padded;
  } else {
    for (std::size_t axis = 0; axis < rank; ++axis) {
      if (shape[axis] == x.shape()[axis]) continue;
      result = pad_axis_from_edges(result, axis, width_of(axis), options.mode);
    }
  }
  return deliver("pad", result, x.dtype(), options.out);
}

}  // namespace treadle
