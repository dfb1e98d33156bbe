// Operators on integers that stand for reals: real = (integer - zero point) * scale.
#include "onnx/operators/windows.hpp"

namespace treadle::detail::onnx {
namespace {

/// A scale or a zero point, placed to broadcast against `x`. There is one for the whole tensor, one
/// for each position along the axis, or one for each block along it.
Tensor spread_over(In in, const Tensor& x, const Tensor& values) {
  if (values.size() == 1) return reshape(values, {});
  const std::int64_t axis = in.axis(1);
  if (in.integer("block_size", 0) == 0) return placed_along(values, axis, x.ndim());
  const Tensor blocks = floor_divide(flatten(positions_along(x, axis)), in.count("block_size"));
  return take(values, blocks, {axis});
}

/// `steps` rounded to even, moved by the zero point if there is one, and saturated.
Tensor as_codes(const Tensor& steps, const Tensor& zero_point, DType dtype) {
  if (!is_integer(dtype) || itemsize(dtype) > 2) {
    refuse_form(fmt::format("quantising to {}", dtype));
  }
  Tensor codes = round(widened(steps));
  if (zero_point.defined()) codes = codes + zero_point;
  return clip(codes, lowest_of(dtype), highest_of(dtype)).astype(dtype);
}

Tensor quantized(In in) {
  const Tensor x = in[0];
  const DType precision = in.type("precision", float32);
  const Tensor steps = converted(x, precision) / spread_over(in, x, converted(in[1], precision));
  if (!in.has(2)) return as_codes(steps, {}, in.type("output_dtype", uint8));
  return as_codes(steps, spread_over(in, x, in[2]), in.layout(2).dtype());
}

/// Exact for up to 24 bits.
Tensor from_zero_point(const Tensor& codes, const Tensor& zero_point) {
  const Tensor reals = codes.astype(float32);
  return zero_point.defined() ? reals - zero_point : reals;
}

Tensor dequantized(In in) {
  const Tensor x = in[0];
  const Tensor steps = from_zero_point(x, in.has(2) ? spread_over(in, x, in[2]) : Tensor());
  return converted(steps * spread_over(in, x, in[1]),
                   in.type("output_dtype", in.layout(1).dtype()));
}

Tensors quantized_by_range(In in) {
  const Tensor x = in[0];
  const Tensor zero = zeros({}, in.made_as(x.dtype()));
  const Tensor low = x.size() > 0 ? minimum(min(x), 0) : zero;
  const Tensor high = x.size() > 0 ? maximum(max(x), 0) : zero;
  const Tensor scale = where(high == low, 1, (high - low) / 255);
  const Tensor zero_point = as_codes(-low / scale, {}, uint8);
  return {as_codes(x / scale, zero_point, uint8), scale, zero_point};
}

/// The int32 product of two matrices of 8-bit codes. It runs on the float32 kernels, in pieces so
/// short that every sum is exact.
Tensor exact_product(const Tensor& a, const Tensor& a_zero, const Tensor& b, const Tensor& b_zero) {
  constexpr std::int64_t piece = 256;
  static_assert(piece * 255 * 255 < 1 << 24);
  if (itemsize(a.dtype()) != 1 || itemsize(b.dtype()) != 1) {
    fail<DTypeError>("the operands must have 8 bits, got {} and {}", a.dtype(), b.dtype());
  }
  require_rank("A", a, 1, max_rank);
  require_rank("B", b, 1, max_rank);
  const std::int64_t b_axis = std::max(b.ndim() - 2, 0);
  const std::int64_t depth = a.shape().back();
  if (depth != b.shape()[b_axis]) {
    fail<ShapeError>("inner sizes must match, got {} and {}", a.shape(), b.shape());
  }
  Tensor total;
  for (std::int64_t start = 0; start == 0 || start < depth; start += piece) {
    const Slice range{start, start + piece};
    const Tensor part = matmul(from_zero_point(a(Ellipsis{}, range), a_zero),
                               from_zero_point(along(b, b_axis, range), b_zero))
                            .astype(int32);
    total = total.defined() ? total + part : part;
  }
  return total;
}

/// One value for a whole matrix, or one for each of its columns.
Tensor per_column(const Tensor& values) {
  return values.defined() && values.size() == 1 ? reshape(values, {}) : values;
}

Tensor per_row(const Tensor& values) {
  const Tensor each = per_column(values);
  return each.defined() && each.ndim() == 1 ? expand_dims(each, 1) : each;
}

Tensor quantized_product(In in) {
  const Tensor sums = exact_product(in[0], per_row(in[2]), in[3], per_column(in[5]));
  const Tensor scale =
      per_row(widened(in[1])) * per_column(widened(in[4])) / per_row(widened(in[6]));
  return as_codes(sums * scale, per_row(in[7]), in.layout(7).dtype());
}

/// By im2col, since a float convolution may use a method that is not exact.
Tensor exact_convolution(In in, const Tensor& x, const Tensor& x_zero, const Tensor& weight,
                         const Tensor& weight_zero) {
  const SlidingWindow window(in, x, space_of(weight));
  require_rank("the weight", weight, x.ndim(), x.ndim());
  const std::int64_t groups = in.count("group", 1);
  const std::int64_t filters = weight.shape()[0];
  const std::int64_t depth = weight.shape()[1] * element_count(window.kernel);
  const Tensor zero = x_zero.defined() ? reshape(x_zero, {}) : x_zero;
  // The padding is the zero point, which only the device knows.
  Tensor image = window.padded(x, 0);
  if (zero.defined()) {
    const Tensor is_inside = ones(x(Slice{0, 1}, Slice{0, 1}).shape(), in.made_as(bool_));
    image = where(window.padded(is_inside, false), image, zero);
  }
  const Dims taps = axes_from(x.ndim(), x.ndim() + window.axes());
  const Tensor windows = window.unfolded(image);
  Shape shape = slice_dims(windows.shape(), 0, x.ndim());
  shape[1] = filters;
  const Tensor columns =
      reshape(moveaxis(windows, taps, axes_from(2, x.ndim())),
              {shape[0], groups, depth, element_count(slice_dims(shape, 2, shape.size()))});
  const bool is_per_filter = weight_zero.defined() && weight_zero.size() > 1;
  return reshape(
      exact_product(reshape(weight, {groups, filters / groups, depth}),
                    is_per_filter ? reshape(weight_zero, {groups, -1, 1}) : per_column(weight_zero),
                    columns, zero),
      shape);
}

Tensor quantized_convolution(In in) {
  Tensor sums = exact_convolution(in, in[0], in[2], in[3], in[5]);
  if (in.has(8)) sums = sums + placed_along(in[8], 1, sums.ndim());
  const Tensor scale =
      reshape(in[1], {}) * placed_along(in[4], 1, sums.ndim()) / reshape(in[6], {});
  return as_codes(sums * scale, reshape(in[7], {}), in.layout(7).dtype());
}

}  // namespace

Operators quantized_operators() {
  return {
      {"QuantizeLinear(x, y_scale, y_zero_point?) axis block_size output_dtype=type precision=type "
       "saturate",
       quantized},
      {"DequantizeLinear(x, x_scale, x_zero_point?) axis block_size output_dtype=type",
       dequantized},
      {"DynamicQuantizeLinear(x) ->3", quantized_by_range},
      {"MatMulInteger(A, B, a_zero_point?, b_zero_point?)",
       [](In in) { return exact_product(in[0], per_row(in[2]), in[1], per_column(in[3])); }},
      {"QLinearMatMul(a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale, y_zero_point)",
       quantized_product},
      {"ConvInteger(x, w, x_zero_point?, w_zero_point?) group" TREADLE_WINDOW,
       [](In in) { return exact_convolution(in, in[0], in[2], in[1], in[3]); }},
      {"QLinearConv(x, x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale, y_zero_point, B?) "
       "group" TREADLE_WINDOW,
       quantized_convolution},
  };
}

}  // namespace treadle::detail::onnx
