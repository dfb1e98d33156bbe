// New tensors whose values follow from their positions, or whose form follows another tensor's.
#include <cmath>

#include "ops/common.hpp"
#include "treadle/creation.hpp"
#include "treadle/layout.hpp"

namespace treadle {
namespace detail {
namespace {

CreateOptions options_like(const Tensor& x, const CreateOptions& given) {
  return {given.dtype.value_or(x.dtype()), given.device.value_or(x.device()), given.requires_grad};
}

Tensor triangle(std::string_view op, const Tensor& x, bool is_lower,
                const TriangleOptions& options) {
  if (x.ndim() < 2) {
    fail<ShapeError>("{}: the tensor needs at least 2 axes, got shape {}", op, x.shape());
  }
  // The other axes of an empty tensor may be too long to number.
  const std::int64_t rows = x.size() > 0 ? x.shape()[-2] : 1;
  const std::int64_t columns = x.size() > 0 ? x.shape()[-1] : 1;
  const std::int64_t k = std::clamp(options.k, -rows, columns);
  const CreateOptions counting{fits(rows + columns, int32) ? int32 : int64,
                               choose_device(options.out, {&x, 1})};
  Call call(op);
  Formula formula(call);
  const Term value = formula.input(x);
  const Term diagonal = formula.input(expand_dims(arange(k, k + rows, counting), 1));
  const Term column = formula.input(arange(columns, counting));
  const Term is_kept = is_lower ? column <= diagonal : diagonal <= column;
  select(is_kept, value, value.constant(0)).finish();
  return dispatch(call, x.shape(), x.dtype(), options.out);
}

/// Each half counts from its own end, so both ends are exact and no distance overflows.
Term evenly_spaced(Formula& formula, double start, double stop, std::int64_t steps, DType dtype) {
  const auto count = static_cast<double>(steps);
  const double step =
      std::isfinite(stop - start) ? (stop - start) / count : stop / count - start / count;
  const Term position = formula.index();
  const Term is_early = position <= formula.param(steps / 2, int64);
  const Term from_end = select(is_early, position, position - formula.param(steps, int64));
  const Term end = select(is_early, formula.param(start, dtype), formula.param(stop, dtype));
  const Term distance = from_end.cast(end.type()) * formula.param(steps > 1 ? step : 0.0, dtype);
  return select(from_end == 0, end, end + distance);
}

/// The division comes last, so that a value that should be whole is not rounded down past that.
Term evenly_spaced_integers(Formula& formula, double start, double stop, std::int64_t steps,
                            DType real) {
  const Term scaled = formula.index().cast(real) * formula.param(stop - start, real);
  const Term distance = scaled / formula.param(std::max<std::int64_t>(steps, 1), real);
  return rounded_down(distance + formula.param(start, real));
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor empty_like(const Tensor& x, const CreateOptions& options) {
  return empty(x.shape(), options_like(x, options));
}

Tensor zeros_like(const Tensor& x, const CreateOptions& options) {
  return zeros(x.shape(), options_like(x, options));
}

Tensor ones_like(const Tensor& x, const CreateOptions& options) {
  return ones(x.shape(), options_like(x, options));
}

Tensor full_like(const Tensor& x, Scalar value, const CreateOptions& options) {
  const CreateOptions form = options_like(x, options);
  return full(x.shape(), fitted("full_like", value, *form.dtype), form);
}

Tensor eye(std::int64_t n_rows, const EyeOptions& options) {
  const std::int64_t n_cols = options.n_cols.value_or(n_rows);
  check_shape("eye", {n_rows, n_cols});
  const Tensor result = zeros({n_rows, n_cols}, {options.dtype, options.device});
  const std::int64_t k = std::clamp(options.k, -n_rows, n_cols);
  const std::int64_t length = k >= 0 ? std::min(n_rows, n_cols - k) : std::min(n_rows + k, n_cols);
  if (length > 0) view_of(result, length, n_cols + 1, k >= 0 ? k : -k * n_cols).assign(1);
  return result.requires_grad(options.requires_grad);
}

Tensor tril(const Tensor& x, const TriangleOptions& options) {
  return triangle("tril", x, true, options);
}

Tensor triu(const Tensor& x, const TriangleOptions& options) {
  return triangle("triu", x, false, options);
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& vectors, const MeshgridOptions& options) {
  if (options.indexing != "xy" && options.indexing != "ij") {
    fail<ArgumentError>("meshgrid: indexing must be xy or ij, got \"{}\"", options.indexing);
  }
  const std::size_t rank = vectors.size();
  if (rank > max_rank) {
    fail<ShapeError>("meshgrid: a tensor has at most {} axes, got {} vectors", max_rank, rank);
  }
  const bool swaps = options.indexing == "xy" && rank > 1;
  const auto axis_of = [&](std::size_t i) { return swaps && i < 2 ? 1 - i : i; };
  Shape shape = filled_dims(rank, 1);
  for (std::size_t i = 0; i < rank; ++i) {
    if (vectors[i].ndim() > 1) {
      fail<ShapeError>("meshgrid: each tensor must be a vector, got shape {}", vectors[i].shape());
    }
    shape[axis_of(i)] = vectors[i].size();
  }
  check_shape("meshgrid", shape);
  std::vector<Tensor> grids;
  for (std::size_t i = 0; i < rank; ++i) {
    Shape along = filled_dims(rank, 1);
    along[axis_of(i)] = vectors[i].size();
    grids.push_back(broadcast_to(reshape(vectors[i], along), shape).copy());
  }
  return grids;
}

Tensor linspace(double start, double stop, std::int64_t num, const LinspaceOptions& options) {
  if (!std::isfinite(start) || !std::isfinite(stop)) {
    fail<ArgumentError>("linspace: start and stop must be finite, got {} and {}", start, stop);
  }
  check_shape("linspace", num);
  const DType dtype = options.dtype.value_or(float32);
  if (dtype == bool_) fail<DTypeError>("linspace: dtype must be a type of numbers, got bool");
  Call call("linspace");
  call.out = empty(num, {dtype, options.device});
  Formula formula(call);
  const std::int64_t steps = options.endpoint ? num - 1 : num;
  if (is_float(dtype)) {
    evenly_spaced(formula, start, stop, steps, dtype).finish();
  } else {
    fitted("linspace", std::floor(start), dtype);
    if (options.endpoint) fitted("linspace", std::floor(stop), dtype);
    const DType real = call.out.device().supports(float64) ? float64 : float32;
    evenly_spaced_integers(formula, start, stop, steps, real).finish();
  }
  dispatch(call);
  return call.out.requires_grad(options.requires_grad);
}

}  // namespace treadle
