// One rule for each primitive, in terms of operations and primitives, so every device has them all.
#pragma once

#include "autograd/rule.hpp"

namespace treadle::detail {

/// A call as its primitive's rule sees it. No own input is empty.
struct Backward {
  const Call& call;
  /// What `primitive_needs` asked for, and the gradient of the primitive's result, in any float
  /// type.
  const Values& values;
  /// Among the primitive's own inputs.
  Slots wanted;
  const Rule& rule;
  /// Of the first input.
  DType dtype;

  const Tensor& gradient() const { return values[gradient_slot]; }
  /// Uninitialised, with an input's shape and its order in memory.
  Tensor allocate_like(std::size_t slot, DType type) const;
};

/// The values that the gradients of the `wanted` own inputs are computed from.
Slots primitive_needs(const Call& call, Slots wanted);
/// A gradient may still have axes that its input was broadcast over.
void for_each_gradient(const Backward& backward, const Rule::Give& give);

/// The sum of `a * b` over `axes`, which stay, in the compute type. Both have `a`'s rank.
Tensor sum_of_products(const Tensor& a, const Tensor& b, AxisMask axes);
/// The gradient of a softmax's input, as `dtype`.
Tensor softmax_gradient(const Tensor& gradient, const Tensor& result, AxisMask axes, DType dtype);
/// `a @ b` as `dtype`, into `out` if there is one.
Tensor product_as(const Tensor& a, const Tensor& b, Precision precision, DType dtype,
                  const Tensor& out = {});

Tensor conv_weight_gradient(const Conv& conv, const Tensor& gradient, const Tensor& image,
                            const Shape& weight_shape);

}  // namespace treadle::detail
