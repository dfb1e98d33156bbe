// The exact product of two matrices of 8-bit codes, each less its zero point.
#pragma once

#include "treadle/tensor.hpp"

namespace treadle::detail::onnx {

struct Codes {
  Tensor codes;
  /// It broadcasts against the product. Undefined for 0.
  Tensor zero_point{};
  /// Along the inner axis. Only `as_weights` gives them, and its codes may be packed.
  Tensor sums{};
};

/// The same differences in int8, which is what the dot-product instructions take.
Codes as_signed(const Codes& matrix);

/// A constant second operand, in the form that its device multiplies fastest.
Codes as_weights(const Codes& matrix);

/// The int32 product. With a float32 `scale`, it is instead the float32 `product * scale + bias`.
Tensor integer_product(const Codes& a, const Codes& b, const Tensor& scale = {},
                       const Tensor& bias = {});

}  // namespace treadle::detail::onnx
