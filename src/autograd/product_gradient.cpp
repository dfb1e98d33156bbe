// The product of the others is that of the elements before times that of those after. Dividing the
// whole product would go wrong at a zero, at an infinity and where it underflows.
#include "autograd/product_gradient.hpp"

#include "autograd/gradient_sum.hpp"
#include "ops/common.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/layout.hpp"

namespace treadle::detail {
namespace {

/// The product of the elements before each one in its row of a matrix.
Tensor products_before(const Tensor& rows) {
  Tensor products = allocate(rows.shape(), compute_type(rows.dtype()), rows.device());
  slice_axis(products, 1, {0, 1}).assign(1);
  Call call("backward", Scan{Scan::Kind::product, 1});
  call.inputs = {slice_axis(rows, 1, {0, -1})};
  call.out = slice_axis(products, 1, {1});
  Formula(call).result(products.dtype());
  dispatch(call);
  return products;
}

}  // namespace

Tensor product_of_others(const Tensor& x, AxisMask axes) {
  const Dims reduced = listed_axes(axes);
  Dims last;
  for (std::int64_t axis = -std::ssize(reduced); axis < 0; ++axis) last.push_back(axis);
  const Tensor moved = moveaxis(x, reduced, last);
  const Tensor rows = reshape(moved, {element_count(reduced_shape(x.shape(), axes, false)), -1});
  const Tensor others = products_before(rows) * flip(products_before(flip(rows, 1)), 1);
  return moveaxis(reshape(others, moved.shape()), last, reduced);
}

}  // namespace treadle::detail
