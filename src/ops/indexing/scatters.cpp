// Operations that write or add at indices.
#include "ops/indexing/steps.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/creation.hpp"
#include "treadle/indexing.hpp"
#include "treadle/layout.hpp"

namespace treadle {
namespace detail {
namespace {

/// A tensor of one axis, laid along `axis` of `rank`.
Tensor laid_along(const Tensor& line, std::size_t axis, std::size_t rank) {
  Shape shape = filled_dims(rank, 1);
  shape[axis] = line.size();
  return reshape(line, shape);
}

/// Adds `values`, in the type that `x` is computed in, to a few slices of a narrower `x`. Only
/// those are widened, and each is rounded once.
void add_to_narrow_slices(const Tensor& x, std::size_t axis, const Tensor& indices,
                          const Tensor& values) {
  constexpr std::string_view op = "index_add";
  const std::size_t rank = x.shape().size();
  // Indices that are equal share one of their places in the list.
  const Tensor places = allocate(x.shape()[axis], int64, x.device());
  scatter_into(op, {Scatter::Kind::replace}, arange(indices.size(), {.device = x.device()}),
               indices, places, places);
  Tensor shared = gather_slices(op, places, indices, 0, {}, {});
  const Tensor sums = gather_slices(op, x, indices, axis, {}, {}).astype(values.dtype());
  scatter_into(op, {Scatter::Kind::add, axis}, values, laid_along(shared, axis, rank), sums, sums);
  scatter_into(op, {Scatter::Kind::replace, axis},
               gather_slices(op, sums, shared, axis, {}, {}).astype(x.dtype()),
               laid_along(indices, axis, rank), x, x);
}

}  // namespace
}  // namespace detail

using namespace detail;

void put_along_axis(const Tensor& x, const Tensor& indices, const Operand& values,
                    const PutAlongAxisOptions& options) {
  constexpr std::string_view op = "put_along_axis";
  check_out(op, x, x.shape(), x.dtype());
  const Tensor target = options.axis ? x : flatten(x);
  const std::size_t axis = normalize_axis(op, options.axis.value_or(0), target.shape().size());
  Shape shape = target.shape();
  if (indices.ndim() == target.ndim()) shape[axis] = indices.shape()[axis];
  if (indices.ndim() != target.ndim() || !broadcasts_to(indices.shape(), shape)) {
    fail<ShapeError>("{}: indices must match the tensor on all axes but {}, got {} and {}", op,
                     axis, target.shape(), indices.shape());
  }
  const Tensor source = with_rank(values_on(op, values, x.dtype(), x.device()), shape.size());
  if (!broadcasts_to(source.shape(), shape)) {
    fail<ShapeError>("{}: values must broadcast to {}, got {}", op, shape, values.tensor().shape());
  }
  scatter_into(op, {Scatter::Kind::replace, axis}, broadcast_to(source, shape),
               indices_on(op, indices, x.device()), target, target);
  if (&storage_of(target) != &storage_of(x)) x.assign(reshape(target, x.shape()));
}

Tensor index_add(const Tensor& x, std::int64_t axis, const Tensor& indices, const Operand& source,
                 const IndexAddOptions& options) {
  constexpr std::string_view op = "index_add";
  const std::size_t rank = x.shape().size();
  const std::size_t along = normalize_axis(op, axis, rank);
  const DType dtype = x.dtype();
  if (indices.ndim() > 1) {
    fail<ShapeError>("{}: indices must have one axis, got shape {}", op, indices.shape());
  }
  Shape shape = x.shape();
  shape[along] = indices.size();
  if (!source.is_scalar() && !broadcasts_to(source.tensor().shape(), shape)) {
    fail<ShapeError>("{}: the source must broadcast to {}, got {}", op, shape,
                     source.tensor().shape());
  }
  const DType given = source.is_scalar() ? source.scalar().dtype() : source.tensor().dtype();
  if (has_higher_kind(given, dtype) ||
      (is_float(options.alpha.dtype()) && !is_float(dtype) && options.alpha.as<double>() != 1)) {
    fail<DTypeError>("{}: a tensor of {} cannot hold {} times a source of {}", op, dtype,
                     number_text(options.alpha), given);
  }
  const Tensor& out = options.out;
  if (out.defined()) check_out(op, out, x.shape(), dtype);

  const Device device = choose_device(out, {{x, indices, source.tensor()}});
  const DType wide = number_type(dtype);
  const Tensor places = flatten(indices_on(op, indices, device));
  Tensor values = values_on(op, source, wide, device);
  if (options.alpha.as<double>() != 1) values = values * options.alpha;
  values = broadcast_to(values, shape);

  const bool is_in_place = out.defined() && has_same_layout(out, x);
  if (is_in_place && wide != dtype && 0 < places.size() && places.size() < x.shape()[along]) {
    add_to_narrow_slices(x, along, places, values);
    return out;
  }
  const bool is_direct = out.defined() && out.dtype() == dtype && wide == dtype;
  const Tensor sums = is_direct ? out : allocate(x.shape(), wide, device);
  scatter_into(op, {Scatter::Kind::add, along}, values, laid_along(places, along, rank),
               as_type(x, wide), sums);
  return is_direct ? out : deliver(op, dtype == bool_ ? sums != 0 : sums, dtype, out);
}

Tensor bincount(const Tensor& x, const BincountOptions& options) {
  constexpr std::string_view op = "bincount";
  const Tensor& weights = options.weights;
  if (x.ndim() != 1) fail<ShapeError>("{}: the tensor must have one axis, got {}", op, x.shape());
  if (is_float(x.dtype())) fail<DTypeError>("{}: values must be integers, got {}", op, x.dtype());
  if (weights.defined() && weights.shape() != x.shape()) {
    fail<ShapeError>("{}: weights must have the tensor's shape {}, got {}", op, x.shape(),
                     weights.shape());
  }
  check_length(op, "minlength", options.minlength);
  const Device device = choose_device(options.out, {{x, weights}});
  const Tensor bins = indices_on(op, x.dtype() == bool_ ? x.astype(int32) : x, device);

  std::int64_t length = options.minlength;
  if (options.size) {
    check_length(op, "size", *options.size);
    if (*options.size < length) {
      fail<ArgumentError>("{}: size must be at least minlength, got {} and {}", op, *options.size,
                          length);
    }
    length = *options.size;
  } else if (bins.size() > 0) {
    const Tensor highest = max(bins);
    if (const std::int64_t lowest = read_size(op, min(bins)); lowest < 0) {
      fail<ShapeError>("{}: values must not be negative, got {}", op, lowest);
    }
    const std::int64_t last = read_size(op, highest);
    check_shape(op, last);
    length = std::max(length, last + 1);
  }
  const DType dtype = weights.defined() && is_float(weights.dtype()) ? weights.dtype() : int64;
  const Tensor terms =
      values_on(op, weights.defined() ? Operand(weights) : 1, compute_type(dtype), device);
  const Tensor sums = scatter_onto(op, {.kind = Scatter::Kind::add, .wraps_negative = false},
                                   broadcast_to(terms, x.shape()), bins, length, 0);
  return deliver(op, sums, dtype, options.out);
}

}  // namespace treadle
