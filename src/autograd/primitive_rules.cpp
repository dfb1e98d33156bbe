#include "autograd/primitive_rules.hpp"

#include <concepts>

#include "autograd/attention_gradient.hpp"
#include "autograd/indexing_rules.hpp"
#include "autograd/product_gradient.hpp"
#include "ops/matmul.hpp"
#include "ops/network/windows.hpp"
#include "treadle/activations.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/creation.hpp"
#include "treadle/layout.hpp"

namespace treadle::detail {
namespace {

using Give = Rule::Give;

/// One Map, with a result of `dtype`. `define` takes a formula, and the inputs in the compute type.
template <class Definition, class... Tensors>
Tensor map_over(DType dtype, Definition define, const Tensors&... inputs) {
  Call call("backward");
  Formula formula(call);
  Shape shape;
  ((shape = broadcast("backward", shape, inputs.shape())), ...);
  const std::array terms{formula.input(inputs).cast(compute_type(dtype))...};
  std::apply([&](auto... each) { return define(formula, each...); }, terms).finish();
  return dispatch(call, shape, dtype, {});
}

/// Elements that tie for the maximum or minimum share its gradient.
Tensor share_among_ties(const Tensor& x, const Tensor& extreme, const Tensor& gradient,
                        AxisMask axes) {
  const auto if_tied = [](Term value, Term best, Term share) {
    const Term is_best = value == best;
    const Term ties = is_best.apply(Op::logical_or, bool_, !(value == value));
    return select(ties, share, share.constant(0));
  };
  const Tensor tied = map_over(
      compute_type(x.dtype()),
      [&](Formula&, Term value, Term best) { return if_tied(value, best, value.constant(1)); }, x,
      extreme);
  const Tensor count = sum(tied, {.axis = listed_axes(axes), .keepdims = true});
  return map_over(
      x.dtype(),
      [&](Formula&, Term value, Term best, Term share) { return if_tied(value, best, share); }, x,
      extreme, gradient / count);
}

// Each primitive has `needs_of`, for the values that its rule reads, and `differentiate`.

Slots needs_of(const Reduce& reduce, const Call& call, Slots wanted) {
  Slots needs = Derivative(call, reduce.source, wanted, false).needs();
  switch (reduce.kind) {
    case Reduce::Kind::sum: return needs;
    case Reduce::Kind::product: return needs.set(0);
    case Reduce::Kind::max:
    case Reduce::Kind::min: return needs.set(0).set(result_slot);
    case Reduce::Kind::argmax:
    case Reduce::Kind::argmin: break;  // a position is no float, so the tape never records it
  }
  unhandled();
}

/// The gradient of each element that was reduced. In all but a sum, those are the first input's.
Tensor gradient_of_source(const Reduce& reduce, const Backward& in) {
  const Shape kept = reduced_shape(reduce.shape, reduce.axes, true);
  const Tensor gradient = reshape(in.gradient(), kept);
  const Tensor& x = in.values[0];
  switch (reduce.kind) {
    case Reduce::Kind::sum: return broadcast_to(gradient, reduce.shape);
    case Reduce::Kind::product: return product_of_others(x, reduce.axes) * gradient;
    case Reduce::Kind::max:
    case Reduce::Kind::min:
      return share_among_ties(x, reshape(in.values[result_slot], kept), gradient, reduce.axes);
    case Reduce::Kind::argmax:
    case Reduce::Kind::argmin: break;
  }
  unhandled();
}

void differentiate(const Reduce& reduce, const Backward& in, const Give& give) {
  Values values = in.values;
  values[gradient_slot] = gradient_of_source(reduce, in);
  const Derivative source(in.call, reduce.source, in.wanted, false);
  for (std::size_t slot = 0; slot < reduce.source_inputs; ++slot) {
    if (!source.reaches(slot)) continue;
    give(slot, source.evaluate(slot, values, in.rule.layout(slot).shape(), in.dtype));
  }
}

Tensor log_softmax_gradient(const Normalize& normalize, const Backward& in) {
  const Tensor gradient = as_type(in.gradient(), compute_type(in.dtype));
  const Tensor total = sum(gradient, {.axis = listed_axes(normalize.axes), .keepdims = true});
  const auto define = [](Formula&, Term g, Term y, Term all) {
    // A row that nothing depends on may be NaN, as an ignored one of `cross_entropy` often is.
    const Term is_unused = all == 0;
    const Term factor = -all;
    return select(is_unused, g, unary(Op::exp, y) * factor + g);
  };
  return map_over(in.dtype, define, gradient, in.values[result_slot], total);
}

Tensor layer_norm_gradient(const Normalize& normalize, const Backward& in) {
  const Tensor& result = in.values[result_slot];
  const Dims axes = listed_axes(normalize.axes);
  const DType wide = compute_type(in.dtype);
  const Tensor gradient = as_type(in.gradient(), wide);
  const Tensor total = sum(gradient, {.axis = axes, .keepdims = true});
  const auto define = [&](Formula& formula, Term g, Term y, Term all, Term along, Term spread) {
    const Term shift = (all + y * along) / formula.param(gradient.size() / total.size(), wide);
    const Term scale = unary(Op::rsqrt, spread + formula.param(normalize.eps, wide));
    return (g - shift) * scale;
  };
  const Tensor along = sum_of_products(gradient, result, normalize.axes);
  const Tensor spread = var(as_type(in.values[0], wide), {.axis = axes, .keepdims = true});
  return map_over(in.dtype, define, gradient, result, total, along, spread);
}

Tensor rms_norm_gradient(const Normalize& normalize, const Backward& in) {
  const Tensor& x = in.values[0];
  const DType wide = compute_type(in.dtype);
  const Tensor squares = sum_of_products(x, x, normalize.axes);
  const auto define = [&](Formula& formula, Term g, Term value, Term along, Term all) {
    const Term count = formula.param(x.size() / squares.size(), wide);
    const Term mean_square = all / count;
    const Term scale = unary(Op::rsqrt, mean_square + formula.param(normalize.eps, wide));
    const Term share = along / count * scale;
    const Term result = value * scale;
    return (g - result * share) * scale;
  };
  const Tensor along = sum_of_products(in.gradient(), x, normalize.axes);
  return map_over(in.dtype, define, in.gradient(), x, along, squares);
}

Slots needs_of(const Normalize& normalize, const Call& /*call*/, Slots /*wanted*/) {
  switch (normalize.kind) {
    case Normalize::Kind::softmax:
    case Normalize::Kind::log_softmax: return Slots().set(result_slot);
    case Normalize::Kind::layer_norm: return Slots().set(result_slot).set(0);
    case Normalize::Kind::rms_norm: return Slots().set(0);
  }
  unhandled();
}

void differentiate(const Normalize& normalize, const Backward& in, const Give& give) {
  switch (normalize.kind) {
    case Normalize::Kind::softmax:
      return give(
          0, softmax_gradient(in.gradient(), in.values[result_slot], normalize.axes, in.dtype));
    case Normalize::Kind::log_softmax: return give(0, log_softmax_gradient(normalize, in));
    case Normalize::Kind::layer_norm: return give(0, layer_norm_gradient(normalize, in));
    case Normalize::Kind::rms_norm: return give(0, rms_norm_gradient(normalize, in));
  }
}

/// These are linear in each float operand, so the gradient of one needs only the other.
template <OneOf<Matmul, Conv, ConvTranspose, Gather> Bilinear>
Slots needs_of(const Bilinear& /*primitive*/, const Call& /*call*/, Slots wanted) {
  return Slots().set(0, wanted[1]).set(1, wanted[0]);
}

/// `a @ b`, for the operand in `slot`.
Tensor product_for(const Backward& in, std::size_t slot, Tensor a, Tensor b, Precision precision) {
  const Shape shape = in.rule.layout(slot).shape();
  const std::int64_t rows = shape[shape.size() - 2];
  if (element_count(shape) != rows * shape.back()) return product_as(a, b, precision, in.dtype);
  // One matrix served the whole batch, which thus joins the inner axis.
  a = transpose(reshape(matrix_transpose(a), {-1, rows}));
  b = reshape(b, {-1, shape.back()});
  const Strides strides = in.rule.layout(slot).strides();
  const bool is_column_major = std::abs(strides[shape.size() - 2]) < std::abs(strides.back());
  return reshape(is_column_major
                     ? transpose(product_as(transpose(b), transpose(a), precision, in.dtype))
                     : product_as(a, b, precision, in.dtype),
                 shape);
}

void differentiate(const Matmul& matmul, const Backward& in, const Give& give) {
  const Tensor gradient = as_type(in.gradient(), in.dtype);
  if (in.wanted[0]) {
    give(0, product_for(in, 0, gradient, matrix_transpose(in.values[1]), matmul.precision));
  }
  if (in.wanted[1]) {
    give(1, product_for(in, 1, matrix_transpose(in.values[0]), gradient, matmul.precision));
  }
}

Slots needs_of(const QuantizedMatmul& /*matmul*/, const Call& call, Slots /*wanted*/) {
  Slots needs;
  for (std::size_t slot = codes_slot; slot < call.own_inputs(); ++slot) needs.set(slot);
  return needs;
}

/// The weights are dequantised a band of rows at a time, so that they never exist at full width.
void differentiate(const QuantizedMatmul& matmul, const Backward& in, const Give& give) {
  constexpr std::int64_t band_size = 1 << 21;
  const Tensor gradient = as_type(in.gradient(), in.dtype);
  const std::int64_t rows = gradient.shape()[1];
  const std::int64_t depth = in.rule.layout(0).shape()[1];
  const std::int64_t band = ceil_div(band_size, depth);
  Tensor total;
  for (std::int64_t first = 0; first < rows; first += band) {
    const std::int64_t last = std::min(first + band, rows);
    Call call("backward", Dequantize{matmul.format});
    call.is_transient = true;
    call.inputs = {arange(first, last, {int64, gradient.device()})};
    for (std::size_t slot = codes_slot; slot < in.call.own_inputs(); ++slot) {
      call.inputs.push_back(in.values[slot]);
    }
    Formula(call).result(float32);
    Product product("backward", slice_axis(gradient, 1, {first, last}),
                    dispatch(call, {last - first, depth}, in.dtype, {}), matmul.precision);
    Term value = product.result();
    if (total.defined()) value = value + product.formula().input(total);
    total = product.run(value, last == rows ? in.dtype : float32, {});
  }
  give(0, total);
}

/// Runs a primitive with no epilogue.
Tensor run_into(Call& call, const Tensor& out) {
  Formula(call).result(out.dtype());
  return dispatch(call, out.shape(), out.dtype(), out);
}

/// The result's gradient in the image's type, and not as a broadcast view.
Tensor image_gradient(const Backward& in) {
  const Tensor gradient = as_type(in.gradient(), in.dtype);
  return gradient.is_read_only() ? identity(gradient) : gradient;
}

/// Conv and ConvTranspose are each the gradient of the other's image.
template <class Opposite>
Tensor convolve_back(const Opposite& opposite, std::int64_t groups, const Tensor& gradient,
                     const Backward& in) {
  Call call("backward", opposite);
  call.inputs = {gradient, with_roles_swapped(in.values[1], groups)};
  return run_into(call, in.allocate_like(0, in.dtype));
}

void differentiate(const Conv& conv, const Backward& in, const Give& give) {
  const Tensor gradient = image_gradient(in);
  if (in.wanted[1]) {
    give(1, conv_weight_gradient(conv, gradient, in.values[0], in.rule.layout(1).shape()));
  }
  if (in.wanted[0]) give(0, convolve_back(ConvTranspose{conv}, conv.groups, gradient, in));
}

void differentiate(const ConvTranspose& transposed, const Backward& in, const Give& give) {
  const Conv& conv = transposed.conv;
  const Tensor gradient = image_gradient(in);
  if (in.wanted[1]) {
    Shape swapped = in.rule.layout(1).shape();
    swapped[1] = std::exchange(swapped[0], swapped[1] * conv.groups) / conv.groups;
    give(1, with_roles_swapped(conv_weight_gradient(conv, in.values[0], gradient, swapped),
                               conv.groups));
  }
  if (in.wanted[0]) give(0, convolve_back(conv, conv.groups, gradient, in));
}

Slots needs_of(const Resize& /*resize*/, const Call& /*call*/, Slots /*wanted*/) { return {}; }

void differentiate(Resize resize, const Backward& in, const Give& give) {
  resize.is_transposed = !resize.is_transposed;
  Call call("backward", resize);
  call.inputs = {as_type(in.gradient(), in.dtype)};
  give(0, run_into(call, in.allocate_like(0, in.dtype)));
}

/// Whether the image's values, and not only its shape, decide where a window's gradient goes.
bool reads_image(Pool::Kind kind) {
  switch (kind) {
    case Pool::Kind::max: return true;
    case Pool::Kind::sum:
    case Pool::Kind::mean:
    case Pool::Kind::padded_mean:
    case Pool::Kind::adaptive_mean: return false;
  }
  unhandled();
}

Slots needs_of(const Pool& pool, const Call& /*call*/, Slots /*wanted*/) {
  return Slots().set(0, reads_image(pool.kind));
}

void differentiate(const Pool& pool, const Backward& in, const Give& give) {
  const DType wide = compute_type(in.dtype);
  Call call("backward", Unpool{pool});
  call.inputs = {as_type(in.gradient(), wide)};
  if (reads_image(pool.kind)) call.inputs.push_back(as_type(in.values[0], wide));
  give(0, run_into(call, in.allocate_like(0, wide)));
}

void differentiate(const Gather& gather, const Backward& in, const Give& give) {
  const Shape& shape = in.gradient().shape();
  Shape source = in.rule.layout(0).shape();
  while (source.size() <= shape.size()) source.insert(0, 1);
  const Tensor indices = broadcast_to(in.values[1], shape);
  // The result's axes are Scatter's rows where the source is broadcast, its columns where the
  // indices are, and otherwise its batch.
  std::array<Dims, 3> groups;
  Shape sizes{1, 1, 1};
  Shape distinct = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::size_t shared = indices.strides()[axis] == 0 ? 2 : 0;
    const std::size_t group = source[axis] == 1 ? 1 : shared;
    groups[group].push_back(static_cast<std::int64_t>(axis));
    sizes[group] *= shape[axis];
    if (group == 2) distinct[axis] = 1;
  }
  Dims order;
  for (const Dims& group : groups) order.append(group);

  const DType wide = compute_type(in.dtype);
  const Tensor sums = zeros({sizes[0], source.back(), sizes[2]}, {wide, indices.device()});
  Call call("backward",
            Scatter{.axis = 1, .wraps_negative = gather.wraps_negative, .checks_indices = false});
  call.inputs = {reshape(transpose(as_type(in.gradient(), wide), order), sizes),
                 reshape(transpose(view_of(indices, distinct, indices.strides()), order),
                         {sizes[0], sizes[1], 1}),
                 sums};
  run_into(call, sums);

  Strides strides = filled_dims(source.size(), 0);
  std::int64_t step = 1;
  for (const std::size_t group : {2, 0}) {
    for (std::size_t i = groups[group].size(); i-- > 0;) {
      strides[groups[group][i]] = std::exchange(step, step * shape[groups[group][i]]);
    }
    if (group == 2) strides.back() = std::exchange(step, step * source.back());
  }
  give(0, view_of(sums, source, strides));
}

Slots needs_of(const Attention& /*attention*/, const Call& call, Slots /*wanted*/) {
  Slots needs;
  for (std::size_t slot = 0; slot < call.own_inputs(); ++slot) needs.set(slot);
  return needs;
}

/// Map has no inputs of its own, Dequantize none that is learned, and Unpool runs only in
/// `backward`.
template <class T>
concept HasNoRule = OneOf<T, Map, Dequantize, Unpool>;

Slots needs_of(const HasNoRule auto& /*primitive*/, const Call& /*call*/, Slots /*wanted*/) {
  return {};
}

void differentiate(const HasNoRule auto& /*primitive*/, const Backward& in, const Give& /*give*/) {
  fail<ArgumentError>("backward: {} has no gradient", in.call.name);
}

}  // namespace

Tensor Backward::allocate_like(std::size_t slot, DType type) const {
  const Layout& layout = rule.layout(slot);
  return allocate(layout.shape(), layout.dense_strides(), type, gradient().device());
}

Slots primitive_needs(const Call& call, Slots wanted) {
  return std::visit([&](const auto& primitive) { return needs_of(primitive, call, wanted); },
                    call.primitive);
}

void for_each_gradient(const Backward& backward, const Give& give) {
  std::visit([&](const auto& primitive) { differentiate(primitive, backward, give); },
             backward.call.primitive);
}

Tensor sum_of_products(const Tensor& a, const Tensor& b, AxisMask axes) {
  const DType dtype = compute_type(b.dtype());
  Call call("backward",
            Reduce{Reduce::Kind::sum, axes, broadcast("backward", a.shape(), b.shape()), {}, 2});
  auto& reduce = std::get<Reduce>(call.primitive);
  Formula source(call, reduce.source);
  const Term left = source.input(a).cast(dtype);
  (left * source.input(b).cast(dtype)).finish();
  Formula(call).result(dtype);
  return dispatch(call, reduced_shape(reduce.shape, axes, true), dtype, {});
}

Tensor softmax_gradient(const Tensor& gradient, const Tensor& result, AxisMask axes, DType dtype) {
  return map_over(
      dtype, [](Formula&, Term g, Term y, Term along) { return y * (g - along); }, gradient, result,
      sum_of_products(gradient, result, axes));
}

Tensor product_as(const Tensor& a, const Tensor& b, Precision precision, DType dtype,
                  const Tensor& out) {
  Product product("backward", a, b, precision);
  return product.run(product.result(), dtype, out);
}

}  // namespace treadle::detail
