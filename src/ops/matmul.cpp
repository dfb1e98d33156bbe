#include "ops/matmul.hpp"

#include "treadle/layout.hpp"
#include "treadle/network.hpp"

namespace treadle {
namespace detail {
namespace {

Shape product_shape(std::string_view op, const Shape& a, const Shape& b) {
  std::optional<Shape> shape =
      try_broadcast(slice_dims(a, 0, a.size() - 2), slice_dims(b, 0, b.size() - 2));
  if (!shape) fail<ShapeError>("{}: batch axes must broadcast, got {} and {}", op, a, b);
  shape->push_back(a[a.size() - 2]);
  shape->push_back(b.back());
  return *shape;
}

/// `a @ b + bias` by NumPy's rules. A vector gains an axis, which the result then loses.
Tensor multiply_matrices(std::string_view op, const Tensor& a, const Tensor& b, const Tensor& bias,
                         const MatmulOptions& options) {
  const Tensor& out = options.out;
  Dims added_axes;
  if (a.ndim() == 1) added_axes.push_back(-2);
  if (b.ndim() == 1) added_axes.push_back(-1);
  Product product(op, a.ndim() == 1 ? expand_dims(a, 0) : a, b.ndim() == 1 ? expand_dims(b, 1) : b,
                  options.precision.value_or(scoped_precision()));
  const std::size_t rank = product.shape().size();
  const Shape shape = reduced_shape(product.shape(), axis_mask(op, added_axes, rank), false);

  DType dtype = product.dtype();
  Term value = product.result();
  if (bias.defined()) {
    if (!broadcasts_to(bias.shape(), shape)) {
      fail<ShapeError>("{}: bias must broadcast to the result {}, got {}", op, shape, bias.shape());
    }
    dtype = promote(dtype, bias.dtype(), op);
    const Tensor addend =
        added_axes.empty() ? bias : expand_dims(broadcast_to(bias, shape), added_axes);
    value = value.cast(number_type(dtype));
    value = value + product.formula().input(addend).cast(value.type());
  }
  if (dtype == bool_) value = value.cast(bool_);
  if (added_axes.empty()) return product.run(value, dtype, out);
  if (!out.defined()) return squeeze(product.run(value, dtype, out), added_axes);
  check_out(op, out, shape, dtype);
  product.run(value, dtype, expand_dims(out, added_axes));
  return out;
}

}  // namespace

Product::Product(std::string_view op, const Tensor& a, const Tensor& b, Precision precision)
    : dtype_(promote(a.dtype(), b.dtype(), op)),
      shape_(product_shape(op, a.shape(), b.shape())),
      call_(op, Matmul{precision}),
      formula_(call_),
      result_(formula_.result(number_type(dtype_))) {
  const DType operand_type = dtype_ == bool_ ? uint8 : dtype_;
  call_.inputs = {as_type(a, operand_type), as_type(b, operand_type)};
}

}  // namespace detail

using namespace detail;

Tensor matmul(const Tensor& a, const Tensor& b, const MatmulOptions& options) {
  if (a.ndim() == 0 || b.ndim() == 0) {
    fail<ShapeError>("matmul: operands need at least one axis, got {} and {}", a.shape(),
                     b.shape());
  }
  if (a.shape().back() != b.shape()[std::max(b.ndim() - 2, 0)]) {
    fail<ShapeError>("matmul: inner sizes must match, got {} and {}", a.shape(), b.shape());
  }
  return multiply_matrices("matmul", a, b, {}, options);
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const MatmulOptions& options) {
  if (x.ndim() == 0 || weight.ndim() == 0 || weight.ndim() > 2 ||
      x.shape().back() != weight.shape().back()) {
    fail<ShapeError>("linear: the input must be (..., in) and weight (out, in), got {} and {}",
                     x.shape(), weight.shape());
  }
  return multiply_matrices("linear", x, transpose(weight), bias, options);
}

}  // namespace treadle
