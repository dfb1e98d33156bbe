#include "ops/indexing/steps.hpp"

#include "treadle/activations.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/creation.hpp"
#include "treadle/detail/replaying.hpp"
#include "treadle/layout.hpp"

namespace treadle::detail {

void refuse_index_into_nothing(std::string_view op) {
  fail<ShapeError>("{}: every index is out of range for an empty axis", op);
}

Tensor run_bare(Call& call, const Shape& shape, DType dtype, const Tensor& out) {
  Formula(call).result(dtype);
  if (!out.defined() || out.dtype() == dtype) return dispatch(call, shape, dtype, out);
  check_out(call.name, out, shape, dtype);
  return deliver(call.name, dispatch(call, shape, dtype, {}), dtype, out);
}

void scatter_into(std::string_view op, const Scatter& rule, Tensor values, Tensor indices,
                  const Tensor& base, const Tensor& out) {
  if (out.shape()[rule.axis] == 0 && indices.size() > 0 && rule.checks_indices) {
    refuse_index_into_nothing(op);
  }
  if (indices.shape()[rule.axis] == 0) {
    if (!has_same_layout(base, out)) out.assign(base);
    // What needs gradients afterwards must not depend on how much a mask happened to select.
    if (values.requires_grad()) subtract(out, sum(values), {out});
    return;
  }
  // Left to dispatch, an overlap would cost a copy of the whole output.
  if (may_overlap(values, out)) values = identity(values);
  if (may_overlap(indices, out)) indices = identity(indices);
  Call call(op, rule);
  call.inputs = {values, indices, base};
  run_bare(call, out.shape(), out.dtype(), out);
}

Tensor scatter_onto(std::string_view op, const Scatter& rule, const Tensor& values,
                    const Tensor& indices, const Shape& shape, Scalar initial) {
  Tensor result = allocate(shape, values.dtype(), values.device());
  scatter_into(op, rule, values, indices, full({}, initial, {values.dtype(), values.device()}),
               result);
  return result;
}

Tensor sort_rows(std::string_view op, Sort rule, const Tensor& x, std::int64_t count,
                 const Tensor& out) {
  Shape shape = x.shape();
  shape.back() = count;
  Call call(op, rule);
  call.inputs = {x};
  return run_bare(call, shape, rule.gives_positions ? int64 : x.dtype(), out);
}

std::int64_t count_selected(std::string_view op, const Tensor& mask,
                            std::optional<std::int64_t> size) {
  if (!size) return read_size(op, sum(mask));
  check_length(op, "size", *size);
  return *size;
}

Tensor compress(std::string_view op, const Tensor& mask, std::int64_t count, const Tensor& values) {
  Call call(op, Compress{values.defined()});
  call.inputs = {flatten(mask)};
  if (values.defined()) call.inputs.push_back(flatten(values));
  return run_bare(call, count, values.defined() ? values.dtype() : int64);
}

std::int64_t read_size(std::string_view op, const Tensor& size) {
  if (is_tracing()) {
    turn_eager(fmt::format("reads a tensor's values to find the size of the result of {}", op));
  }
  return size.item<std::int64_t>();
}

void check_length(std::string_view op, std::string_view what, std::int64_t length) {
  if (length < 0) fail<ArgumentError>("{}: {} must not be negative, got {}", op, what, length);
  check_shape(op, length);
}

Tensor checked_indices(std::string_view op, const Tensor& indices) {
  if (!is_integer(indices.dtype())) {
    fail<DTypeError>("{}: indices must be integers, got {}", op, indices.dtype());
  }
  return as_indices(indices);
}

Tensor indices_on(std::string_view op, const Tensor& indices, Device device) {
  return moved_implicitly(op, checked_indices(op, indices), device);
}

Tensor values_on(std::string_view op, const Operand& values, DType dtype, Device device) {
  if (values.is_scalar()) return full({}, fitted(op, values.scalar(), dtype), {dtype, device});
  return moved_implicitly(op, as_type(values.tensor(), dtype), device);
}

Tensor with_rank(const Tensor& x, std::size_t rank) {
  Shape shape = x.shape();
  while (shape.size() > rank && shape[0] == 1) shape.erase(0);
  while (shape.size() < rank) shape.insert(0, 1);
  return shape == x.shape() ? x : reshape(x, shape);
}

Call index_check(std::string_view op, const Tensor& indices, std::int64_t size, Gather rule) {
  if (size == 0 && indices.size() > 0) refuse_index_into_nothing(op);
  // Every choice is the index itself.
  Shape shape = indices.shape();
  Strides strides = indices.strides();
  shape.push_back(size);
  strides.push_back(0);
  check_shape(op, shape);
  Call call(op, rule);
  call.inputs = {view_of(indices, shape, strides), indices};
  return call;
}

void require_all(std::string_view message, const Tensor& holds) {
  Call call = index_check(message, logical_not(holds).astype(int32), 1, {});
  run_bare(call, holds.shape(), int32);
}

}  // namespace treadle::detail
