// Operators on integers that stand for reals: real = (integer - zero point) * scale.
#include "onnx/operators/integer_product.hpp"
#include "onnx/operators/windows.hpp"
#include "ops/common.hpp"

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

/// Three Maps, after the two extremes. With int8, the codes and the zero point are 128 lower.
template <DType Type>
Tensors quantized_by_range(In in) {
  constexpr double steps = 255;
  constexpr double lowest = Type == int8 ? -128 : 0;
  const Tensor x = converted(in[0], float32);
  const Tensor least = x.size() > 0 ? min(x) : zeros({}, in.made_as(float32));
  const Tensor most = x.size() > 0 ? max(x) : least;
  const auto map = [](const Tensor& source, DType dtype, const auto& define) {
    Call call("DynamicQuantizeLinear");
    Formula formula(call);
    define(formula, formula.input(source)).finish();
    return dispatch(call, source.shape(), dtype, {});
  };
  const Tensor scale = map(least, float32, [&](Formula& formula, Term low) {
    const Term floor = smaller(low, 0);
    const Term range = larger(formula.input(most), 0) - floor;
    const Term step = range / range.constant(steps);
    return select(range == 0, range.constant(1), step);
  });
  const auto saturated = [](Term code) { return smaller(larger(code, lowest), lowest + steps); };
  const Tensor zero_point = map(least, Type, [&](Formula& formula, Term low) {
    const Term distance = -smaller(low, 0);
    return saturated(unary(Op::round, distance / formula.input(scale)) + lowest);
  });
  const Tensor codes = map(x, Type, [&](Formula& formula, Term value) {
    const Term rounded = unary(Op::round, value / formula.input(scale));
    return saturated(rounded + formula.input(zero_point).cast(float32));
  });
  return {codes, scale, zero_point};
}

/// One value for a whole matrix, or one for each of its columns.
Tensor per_column(const Tensor& values) {
  return values.defined() && values.size() == 1 ? reshape(values, {}) : values;
}

Tensor per_row(const Tensor& values) {
  const Tensor each = per_column(values);
  return each.defined() && each.ndim() == 1 ? expand_dims(each, 1) : each;
}

/// With a scale, it stands for a Cast to float32, a Mul and perhaps an Add too.
Tensor scaled_product(In in) {
  const Codes a{in[0], per_row(in[2])};
  const Codes b{in[1], per_column(in[3]), in[4]};
  const auto is_per_column = [&](const Tensor& term) {
    return !term.defined() ||
           (term.dtype() == float32 && broadcasts_to(term.shape(), {b.codes.shape().back()}));
  };
  if (is_per_column(in[5]) && is_per_column(in[6])) return integer_product(a, b, in[5], in[6]);
  const Tensor scaled = integer_product(a, b).astype(float32) * in[5];
  return in.has(6) ? scaled + in[6] : scaled;
}

Tensor quantized_product(In in) {
  const Tensor sums = integer_product({in[0], per_row(in[2])}, {in[3], per_column(in[5]), in[8]});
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
  const Codes rows{reshape(weight, {groups, filters / groups, depth}),
                   is_per_filter ? reshape(weight_zero, {groups, -1, 1}) : per_column(weight_zero)};
  return reshape(integer_product(rows, {columns, zero}), shape);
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
      {"DynamicQuantizeLinear(x) ->3", quantized_by_range<uint8>},
      {"*DynamicQuantizeSigned(x) ->3", quantized_by_range<int8>},
      {"MatMulInteger(A, B, a_zero_point?, b_zero_point?)", scaled_product},
      {"*MatMulInteger(A, B, a_zero_point?, b_zero_point?, b_sums, scale?, bias?)", scaled_product},
      {"*QLinearMatMul(a, a_scale, a_zero_point, b, b_scale, b_zero_point?, y_scale, y_zero_point, "
       "b_sums)",
       quantized_product},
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
