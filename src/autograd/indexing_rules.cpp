#include "autograd/indexing_rules.hpp"

#include "ops/indexing/steps.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/creation.hpp"
#include "treadle/layout.hpp"
#include "treadle/sorting.hpp"

namespace treadle::detail {
namespace {

constexpr std::string_view backward_op = "backward";

/// The gradient of a Scatter's values: that of the place which each reached, or else zero.
Tensor gradient_of_scattered(Scatter scatter, const Tensor& gradient, const Tensor& indices) {
  const std::size_t axis = scatter.axis;
  const std::int64_t size = gradient.shape()[axis];
  const Tensor places = scatter.checks_indices ? indices
                                               : clip(as_type(indices, int64),
                                                      scatter.wraps_negative ? -size : 0, size - 1);
  Tensor picked = gather_along(backward_op, gradient, places, axis, {}, {});
  switch (scatter.kind) {
    case Scatter::Kind::add:
      return scatter.checks_indices ? picked : where(places == indices, picked, 0);
    case Scatter::Kind::replace: break;
  }
  // Writing each value's turn in the same way shows which one was left at each place.
  Shape line = filled_dims(indices.shape().size(), 1);
  line[axis] = indices.shape()[axis];
  const Tensor turns = reshape(arange(line[axis], {.device = gradient.device()}), line);
  Shape shape = indices.shape();
  shape[axis] = size;
  scatter.checks_indices = false;
  const Tensor winners = scatter_onto(backward_op, scatter, turns, indices, shape, -1);
  return where(gather_along(backward_op, winners, places, axis, {}, {}) == turns, picked, 0);
}

/// For each element, the sum of it and those after it along `axis`.
Tensor sums_to_end(const Tensor& x, std::size_t axis) {
  const Slice backwards{.step = -1};
  Tensor sums = allocate(x.shape(), x.dtype(), x.device());
  cumulative_sum(slice_axis(x, axis, backwards), {.axis = static_cast<std::int64_t>(axis),
                                                  .out = slice_axis(sums, axis, backwards)});
  return sums;
}

/// Before a row's first zero, each product can be divided by a factor. The zero itself gets the
/// products without it, and what follows it changes no product.
Tensor running_product_gradient(const Tensor& x, const Tensor& gradient, std::size_t axis) {
  const auto along = static_cast<std::int64_t>(axis);
  const Tensor is_zero = x == 0;
  const Tensor zeros_so_far = cumulative_sum(is_zero, {.axis = along});
  const Tensor is_before = zeros_so_far == 0;
  const Tensor is_first_zero = logical_and(is_zero, zeros_so_far == 1);
  const Tensor terms = gradient * cumulative_prod(where(is_first_zero, 1, x), {.axis = along});
  const Tensor at_zero = sum(where(is_before, 0, terms), {.axis = along, .keepdims = true});
  return where(is_before, sums_to_end(where(is_before, terms, 0), axis) / x,
               where(is_first_zero, at_zero, 0));
}

}  // namespace

Slots needs_of(const Scatter& scatter, const Call& /*call*/, Slots wanted) {
  return Slots().set(1, wanted[0] || scatter.kind == Scatter::Kind::replace);
}

void differentiate(const Scatter& scatter, const Backward& in, const Rule::Give& give) {
  const Tensor& gradient = in.gradient();
  const std::size_t rank = gradient.shape().size();
  if (in.wanted[0])
    give(0, gradient_of_scattered(scatter, gradient, with_rank(in.values[1], rank)));
  if (!in.wanted[2]) return;
  switch (scatter.kind) {
    case Scatter::Kind::add: return give(2, gradient);
    case Scatter::Kind::replace: break;
  }
  const Tensor indices = with_rank(in.values[1], rank);
  const Tensor nothing = zeros({}, {gradient.dtype(), gradient.device()});
  const Tensor kept = allocate(gradient.shape(), gradient.dtype(), gradient.device());
  scatter_into(backward_op, scatter, broadcast_to(nothing, indices.shape()), indices, gradient,
               kept);
  give(2, kept);
}

Slots needs_of(const Sort& /*sort*/, const Call& /*call*/, Slots /*wanted*/) {
  return Slots().set(0);
}

void differentiate(const Sort& sort, const Backward& in, const Rule::Give& give) {
  const Tensor& x = in.values[0];
  const Tensor order =
      sort_rows(backward_op, {sort.descending, true}, x, in.gradient().shape().back());
  const Scatter rule{
      .kind = Scatter::Kind::replace, .axis = x.shape().size() - 1, .checks_indices = false};
  give(0, scatter_onto(backward_op, rule, in.gradient(), order, x.shape(), 0));
}

Slots needs_of(const Scan& scan, const Call& /*call*/, Slots /*wanted*/) {
  return Slots().set(0, scan.kind == Scan::Kind::product);
}

void differentiate(const Scan& scan, const Backward& in, const Rule::Give& give) {
  const DType wide = compute_type(in.gradient().dtype());
  const Tensor gradient = as_type(in.gradient(), wide);
  switch (scan.kind) {
    case Scan::Kind::sum: return give(0, sums_to_end(gradient, scan.axis));
    case Scan::Kind::product:
      return give(0, running_product_gradient(as_type(in.values[0], wide), gradient, scan.axis));
  }
}

Slots needs_of(const Compress& /*compress*/, const Call& /*call*/, Slots /*wanted*/) {
  return Slots().set(0);
}

void differentiate(const Compress& /*compress*/, const Backward& in, const Rule::Give& give) {
  const Tensor& mask = in.values[0];
  const std::int64_t count = in.gradient().size();
  const Tensor turns = cumulative_sum(mask);
  const Tensor picked =
      gather_slices(backward_op, in.gradient(), clip(turns - 1, 0, count - 1), 0, {}, {});
  give(1, where(logical_and(mask, turns <= count), picked, 0));
}

}  // namespace treadle::detail
