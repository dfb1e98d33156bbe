// Products, norms and losses.
#include "onnx/operators/common.hpp"
#include "ops/matmul.hpp"
#include "treadle/losses.hpp"
#include "treadle/products.hpp"

namespace treadle::detail::onnx {
namespace {

Tensor transposed_if(bool wanted, const Tensor& x) {
  return wanted && x.ndim() > 1 ? matrix_transpose(x) : x;
}

Tensor scaled_by(const Tensor& x, double factor) { return factor == 1 ? x : x * factor; }

Tensor general_product(In in) {
  require_rank("A", in[0], 2, 2);
  require_rank("B", in[1], 2, 2);
  const Tensor a = transposed_if(in.flag("transA"), in[0]);
  const Tensor b = transposed_if(in.flag("transB"), in[1]);
  const double alpha = in.real("alpha", 1);
  const double beta = in.real("beta", 1);
  const Tensor c = in.has(2) && beta != 0 ? scaled_by(in[2], beta) : Tensor();
  if (alpha == 1) return converted(linear(a, transpose(b), c), a.dtype());
  const Tensor product = matmul(a, b) * alpha;
  return converted(c.defined() ? product + c : product, a.dtype());
}

Tensor fused_product(In in) {
  return scaled_by(
      matmul(transposed_if(in.flag("transA"), in[0]), transposed_if(in.flag("transB"), in[1])),
      in.real("alpha", 1));
}

/// x @ W + B, where W is a batch (panels, in, width) of its columns, padded at the end. Each
/// panel's product is written beside the one before.
Tensor product_with_panels(In in) {
  const Tensor panels = in[1];
  const std::int64_t count = panels.shape()[0];
  const std::int64_t width = panels.shape()[2];
  const std::int64_t columns = in.integer("columns");
  const Tensor given = in[0];
  if (in.flag("takes_matrix")) require_rank("A", given, 2, 2);
  require_rank("A", given, 1, max_rank - 1);
  if (given.shape().back() != panels.shape()[1]) {
    fail<ShapeError>("inner sizes must match, got {} and {}", given.shape(),
                     Shape{panels.shape()[1], columns});
  }
  const Tensor x = given.ndim() == 1 ? expand_dims(given, 0) : given;
  Shape shape = x.shape();
  shape.back() = count * width;
  const auto by_panel = [&](const Tensor& whole) {
    Shape sizes{count};
    Strides strides{width * whole.strides().back()};
    sizes.append(filled_dims(shape.size() - whole.ndim(), 1));
    strides.resize(sizes.size(), 0);
    sizes.append(whole.shape());
    strides.append(whole.strides());
    sizes.back() = width;
    return view_of(whole, sizes, strides);
  };
  Dims batch_axes = axes_from(1, x.ndim() - 1);
  Product product("linear", x, batch_axes.empty() ? panels : expand_dims(panels, batch_axes));
  const Tensor y = empty(shape, in.made_as(product.dtype()));
  Term value = product.result();
  const bool has_plain_bias = in.has(2) && in.layout(2).shape() == Shape(columns);
  if (has_plain_bias) {
    const Tensor bias = pad_or_cut(in[2], {{0, count * width - columns}});
    value = value + product.formula().input(by_panel(bias)).cast(value.type());
  }
  product.run(value, y.dtype(), by_panel(y));
  Tensor result = columns < shape.back() ? y(Ellipsis{}, Slice{0, columns}) : y;
  if (given.ndim() == 1) result = result(0);
  return in.has(2) && !has_plain_bias ? result + in[2] : result;
}

enum class Centring : std::uint8_t { about_mean, about_zero };

/// A layer norm or an RMS norm over any axes. The weight and the bias broadcast to `x`.
Tensor normalized(const Tensor& x, const Dims& axes, Centring centring, double eps, Tensor weight,
                  Tensor bias) {
  const Dims last_axes = axes_from(x.ndim() - std::ssize(axes), x.ndim());
  const Tensor rows = moveaxis(x, axes, last_axes);
  const Shape shape = slice_dims(rows.shape(), x.ndim() - axes.size(), x.ndim());
  const auto take_if_it_fits = [&](Tensor& values) {
    const bool fits = values.defined() && axes == last_axes && values.shape() == shape;
    return fits ? std::exchange(values, Tensor()) : Tensor();
  };
  const Tensor own_weight = take_if_it_fits(weight);
  Tensor y = centring == Centring::about_zero
                 ? rms_norm(rows, shape, own_weight, {.eps = eps})
                 : layer_norm(rows, shape, own_weight,
                              weight.defined() ? Tensor() : take_if_it_fits(bias), {.eps = eps});
  y = moveaxis(y, last_axes, axes);
  if (weight.defined()) y = y * weight;
  return bias.defined() ? y + bias : y;
}

/// The result, the mean and the inverse of the standard deviation.
Tensors norm_with_statistics(In in, const Tensor& x, const Dims& axes, Centring centring,
                             double eps, const Tensor& weight, const Tensor& bias) {
  Tensors results{normalized(x, axes, centring, eps, weight, bias), {}, {}};
  if (!in.wants(1) && !in.wants(2)) return results;
  const ReduceOptions options{.axis = axes, .keepdims = true};
  Tensor values = converted(x, float32);
  results[1] = mean(values, options);
  if (centring == Centring::about_mean) values = values - results[1];
  results[2] = rsqrt(mean(square(values), options) + eps);
  return results;
}

template <Centring Kind>
Tensors norm_of_last_axes(In in) {
  const Tensor x = in[0];
  Tensors results = norm_with_statistics(in, x, axes_from(in.axis(-1), x.ndim()), Kind,
                                         in.real("epsilon", 1e-5F), in[1], in[2]);
  if (Kind == Centring::about_mean) return results;
  return {converted(results[0], in.layout(1).dtype())};
}

/// Its fourth output is the sum that it normalises.
template <Centring Kind>
Tensors norm_of_sum(In in) {
  constexpr bool has_shift = Kind == Centring::about_mean;
  Tensor x = in[0] + in[1];
  if (const Tensor bias = in[has_shift ? 4 : 3]; bias.defined()) x = x + bias;
  require_rank("input", x, 2, 3);
  Tensors results = norm_with_statistics(in, x, x.ndim() - 1, Kind, in.real("epsilon", 1e-12F),
                                         in[2], has_shift ? in[3] : Tensor());
  results.push_back(x);
  return results;
}

template <Centring Kind>
Tensor recognised_norm(In in) {
  return normalized(in[0], in.axes(0), Kind, in.real("epsilon"), in[1], in[2]);
}

Tensor batch_normalized(In in) {
  // A lone axis is the batch, with one channel.
  const Tensor x = in.layout(0).ndim() == 1 ? expand_dims(in[0], 1) : in[0];
  return reshape(batch_norm(x, in[3], in[4], in[1], in[2], {.eps = in.real("epsilon", 1e-5F)}),
                 in.layout(0).shape());
}

Tensor group_normalized(In in) {
  const Tensor x = in[0];
  const std::int64_t groups = in.count("num_groups");
  // At first it had a scale and a bias for each group.
  const auto per_channel = [&](const Tensor& values) {
    return in.opset() < 21 && values.size() == groups ? repeat(values, x.shape()[1] / groups)
                                                      : values;
  };
  return group_norm(x, groups, per_channel(in[1]), per_channel(in[2]),
                    {.eps = in.real("epsilon", 1e-5F)});
}

Tensor unit_norm(In in) {
  const Tensor x = widened(in[0]);
  const ReduceOptions options{.axis = in.axis(-1), .keepdims = true};
  const Tensor norm =
      in.integer("p", 2) == 1 ? sum(abs(x), options) : sqrt(sum(square(x), options));
  return converted(where(norm == 0, 0, x / norm), in.layout(0).dtype());
}

Tensor standardized(In in) {
  const Tensor x = widened(in[0]);
  const Dims axes = in.given("axes") ? in.axes(0) : Dims{0, 2, 3};
  const Tensor spread = sqrt(var(x, {.axis = axes, .keepdims = true}));
  return converted((x - mean(x, {.axis = axes, .keepdims = true})) / (spread + 1e-9),
                   in.layout(0).dtype());
}

Tensor local_response_norm(In in) {
  const Tensor x = widened(in[0]);
  const std::int64_t size = in.count("size");
  require_rank("X", x, 3, max_rank);
  const Tensor squares = expand_dims(flatten(square(x), {2, -1}), 1);
  const Tensor means = avg_pool2d(
      pad(squares, {{0, 0}, {0, 0}, {(size - 1) / 2, size / 2}, {0, 0}}), {size, 1}, {.stride = 1});
  const Tensor base = reshape(means, x.shape()) * in.real("alpha", 1e-4F) + in.real("bias", 1);
  return converted(x / pow(base, in.real("beta", 0.75)), in.layout(0).dtype());
}

Tensor likelihood_loss(In in, const Tensor& log_probabilities) {
  return nll_loss(log_probabilities, converted(in[1], int64), in[2],
                  {in.integer("ignore_index", INT64_MIN), in.text("reduction", "mean")});
}

Tensors softmax_loss(In in) {
  const Tensor log_probabilities = log_softmax(in[0], 1);
  return {likelihood_loss(in, log_probabilities), log_probabilities};
}

}  // namespace

Operators layer_operators() {
  using enum Centring;
  return {
      {"MatMul(A, B)", [](In in) { return matmul(in[0], in[1]); }},
      {"Gemm(A, B, C?) alpha beta transA transB", general_product},
      {"Einsum(Inputs...) equation",
       [](In in) { return einsum(in.text("equation"), in.tensors_from(0)); }},
      {"com.microsoft.FusedMatMul(A, B) alpha transA transB transBatchA=0 transBatchB=0",
       fused_product},
      {"*Linear(X, W, B)", [](In in) { return linear(in[0], transpose(in[1]), in[2]); }},
      {"*PanelLinear(X, W, B?) columns takes_matrix", product_with_panels},

      {"LayerNormalization(X, Scale, B?) ->3 axis epsilon stash_type=1",
       norm_of_last_axes<about_mean>},
      {"RMSNormalization(X, scale) axis epsilon stash_type=1", norm_of_last_axes<about_zero>},
      // ONNX Runtime's own, though it writes it with no domain.
      {"SimplifiedLayerNormalization(X, scale) axis epsilon stash_type=1",
       norm_of_last_axes<about_zero>},
      {"com.microsoft.SimplifiedLayerNormalization(X, scale) axis epsilon stash_type=1",
       norm_of_last_axes<about_zero>},
      {"com.microsoft.SkipLayerNormalization(input, skip, gamma, beta?, bias?) ->4 epsilon",
       norm_of_sum<about_mean>},
      {"com.microsoft.SkipSimplifiedLayerNormalization(input, skip, gamma, bias?) ->4 epsilon",
       norm_of_sum<about_zero>},
      {"*LayerNorm(X, weight?, bias?) axes epsilon", recognised_norm<about_mean>},
      {"*RmsNorm(X, weight?, bias?) axes epsilon", recognised_norm<about_zero>},
      {"BatchNormalization(X, scale, B, mean, var) epsilon momentum spatial=1 training_mode=0",
       batch_normalized},
      {"InstanceNormalization(input, scale, B) epsilon",
       [](In in) {
         return group_norm(in[0], in.layout(0).shape()[1], in[1], in[2],
                           {.eps = in.real("epsilon", 1e-5F)});
       }},
      {"GroupNormalization(X, scale, bias) epsilon num_groups stash_type=1", group_normalized},
      {"LpNormalization(input) axis p=1|2", unit_norm},
      {"MeanVarianceNormalization(X) axes", standardized},
      {"LRN(X) alpha beta bias size", local_response_norm},

      {"NegativeLogLikelihoodLoss(input, target, weight?) ignore_index reduction=none|sum|mean",
       [](In in) { return likelihood_loss(in, in[0]); }},
      {"SoftmaxCrossEntropyLoss(scores, labels, weights?) ->2 ignore_index reduction=none|sum|mean",
       softmax_loss},
  };
}

}  // namespace treadle::detail::onnx
