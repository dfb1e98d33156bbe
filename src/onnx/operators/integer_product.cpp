// One int8 Matmul, whose sums are int32. Its epilogue takes the zero points out:
//
//   sum((a - za) * (b - zb)) = sum(a * b) - za * sum(b) - zb * (sum(a) - depth * za)
#include "onnx/operators/integer_product.hpp"

#include "cpu/narrow/packed_weights.hpp"
#include "onnx/operators/common.hpp"
#include "ops/matmul.hpp"

namespace treadle::detail::onnx {

Codes as_signed(const Codes& matrix) {
  constexpr int half_range = 128;
  if (matrix.codes.dtype() == int8) return matrix;
  const Tensor codes = map_unary("as_signed", matrix.codes, int8, {},
                                 [](Formula&, Term code) { return code - half_range; });
  const Tensor& zero_point = matrix.zero_point;
  return {codes, zero_point.defined() ? zero_point.astype(int32) - half_range
                                      : full({}, -half_range, {int32, codes.device()})};
}

Codes as_weights(const Codes& matrix) {
  const bool packs = cpu::narrow::is_worth_packing(matrix.codes);
  // Gapless columns are words already, so the kernels can read them where they lie.
  Codes weights = as_signed(
      {packs ? matrix.codes : transpose(contiguous(transpose(matrix.codes))), matrix.zero_point});
  weights.sums = sum(weights.codes, {.axis = 0}).astype(int32);
  if (packs) weights.codes = cpu::narrow::pack_weights(weights.codes);
  return weights;
}

Tensor integer_product(const Codes& a, const Codes& b, const Tensor& scale, const Tensor& bias) {
  const DType a_type = a.codes.dtype();
  const DType b_type = b.codes.dtype();
  if ((a_type != int8 && a_type != uint8) || (b_type != int8 && b_type != uint8)) {
    fail<DTypeError>("the operands must have 8 bits, got {} and {}", a_type, b_type);
  }
  require_rank("A", a.codes, 1, max_rank);
  require_rank("B", b.codes, 1, max_rank);
  const std::int64_t depth = a.codes.shape().back();
  if (depth != b.codes.shape()[std::max(b.codes.ndim() - 2, 0)]) {
    fail<ShapeError>("inner sizes must match, got {} and {}", a.codes.shape(), b.codes.shape());
  }
  if (a.codes.ndim() == 1) {
    return squeeze(integer_product({expand_dims(a.codes, 0), a.zero_point}, b, scale, bias), {-2});
  }
  if (b.codes.ndim() == 1) {
    return squeeze(integer_product(a, {expand_dims(b.codes, 1), b.zero_point}, scale, bias), {-1});
  }

  const Codes left = as_signed(a);
  const Codes right = as_signed(b);
  detail::Product product("integer product", left.codes, right.codes);
  if (b.sums.defined() && cpu::narrow::is_worth_packing(b.codes)) product.expect_packed_weights();
  const auto input = [&](const Tensor& x, DType dtype) {
    if (!broadcasts_to(x.shape(), product.shape())) {
      fail<ShapeError>("a zero point of shape {} does not fit the product's {}", x.shape(),
                       product.shape());
    }
    return product.formula().input(x).cast(dtype);
  };
  const auto sums_of = [&](const Codes& matrix, std::int64_t axis) {
    return input(
        matrix.sums.defined() ? matrix.sums : sum(matrix.codes, {.axis = axis, .keepdims = true}),
        int32);
  };
  Term value = product.result();
  std::optional<Term> left_zero;
  if (left.zero_point.defined()) {
    left_zero = input(left.zero_point, int32);
    value = value - *left_zero * sums_of(right, -2);
  }
  if (right.zero_point.defined()) {
    Term row_sums = sums_of(left, -1);
    if (left_zero) row_sums = row_sums - *left_zero * product.formula().param(depth, int32);
    value = value - input(right.zero_point, int32) * row_sums;
  }
  if (!scale.defined()) return product.run(value, int32, {});
  value = value.cast(float32);
  value = value * input(scale, float32);
  if (bias.defined()) value = value + input(bias, float32);
  return product.run(value, float32, {});
}

}  // namespace treadle::detail::onnx
