// Operations that pick elements by index.
#include "ops/indexing/steps.hpp"
#include "treadle/layout.hpp"
#include "treadle/network.hpp"

namespace treadle {
namespace detail {
namespace {

/// `first_choices` holds choice 0 for each position, and further choices lie `step` apart.
struct Choices {
  Tensor first_choices;
  std::int64_t count = 0;
  std::int64_t step = 0;
};

Tensor gather(std::string_view op, const Choices& choices, const Tensor& indices, Gather rule,
              const Tensor& out) {
  const Tensor& first = choices.first_choices;
  const Shape shape = broadcast(op, first.shape(), indices.shape());
  check_shape(op, shape);
  if (choices.count == 0 && element_count(shape) > 0) refuse_index_into_nothing(op);
  if (shape.size() == max_rank) {
    // The source needs one axis more than the result, so the fullest rank goes slice by slice.
    const Tensor result = allocate(shape, first.dtype(), choose_device(out, {{first, indices}}));
    for (std::int64_t i = 0; i < shape[0]; ++i) {
      gather(op, {broadcast_to(first, shape)(i), choices.count, choices.step},
             broadcast_to(indices, shape)(i), rule, result(i));
    }
    return deliver(op, result, first.dtype(), out);
  }
  Shape source_shape = first.shape();
  Strides source_strides = first.strides();
  source_shape.push_back(choices.count);
  source_strides.push_back(choices.step);
  Call call(op, rule);
  call.inputs = {view_of(first, source_shape, source_strides), indices};
  Formula(call).result(first.dtype());
  return dispatch(call, shape, first.dtype(), out);
}

}  // namespace

Tensor gather_slices(std::string_view op, const Tensor& x, const Tensor& indices, std::size_t axis,
                     Gather rule, const Tensor& out) {
  const Tensor picks = checked_indices(op, indices);
  Shape shape = x.shape();
  Strides strides = x.strides();
  shape.erase(axis);
  strides.erase(axis);
  for (int i = 0; i < picks.ndim(); ++i) {
    shape.insert(axis, 1);
    strides.insert(axis, 0);
  }
  Shape pick_shape = picks.shape();
  Strides pick_strides = picks.strides();
  pick_shape.resize(shape.size() - axis, 1);
  pick_strides.resize(shape.size() - axis, 0);
  return gather(op, {view_of(x, shape, strides), x.shape()[axis], x.strides()[axis]},
                view_of(picks, pick_shape, pick_strides), rule, out);
}

Tensor gather_along(std::string_view op, const Tensor& x, const Tensor& indices, std::size_t axis,
                    Gather rule, const Tensor& out) {
  Shape shape = x.shape();
  shape[axis] = 1;
  if (indices.ndim() != x.ndim() || !try_broadcast(shape, indices.shape())) {
    fail<ShapeError>("{}: indices must match the tensor on all axes but {}, got {} and {}", op,
                     axis, x.shape(), indices.shape());
  }
  return gather(op, {view_of(x, shape, x.strides()), x.shape()[axis], x.strides()[axis]},
                checked_indices(op, indices), rule, out);
}

}  // namespace detail

using namespace detail;

Tensor take(const Tensor& x, const Tensor& indices, const TakeOptions& options) {
  const Tensor source = options.axis ? x : flatten(x);
  const std::size_t axis = normalize_axis("take", options.axis.value_or(0), source.shape().size());
  return gather_slices("take", source, indices, axis, {}, options.out);
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices,
                       const TakeAlongAxisOptions& options) {
  const Tensor source = options.axis ? x : flatten(x);
  const std::size_t axis =
      normalize_axis("take_along_axis", options.axis.value_or(0), source.shape().size());
  return gather_along("take_along_axis", source, indices, axis, {}, options.out);
}

Tensor embedding(const Tensor& indices, const Tensor& weight, const OutOptions& options) {
  if (weight.ndim() != 2) {
    fail<ShapeError>("embedding: weight must have 2 axes, got shape {}", weight.shape());
  }
  return gather_slices("embedding", weight, indices, 0, {.wraps_negative = false}, options.out);
}

}  // namespace treadle
