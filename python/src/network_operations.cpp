// The operations that take torch.nn.functional's arguments. `out` is always given by name.
#include "arguments.hpp"
#include "treadle/activations.hpp"

namespace treadle::python {
namespace {

void bind_chosen_activation(nb::module_& module) {
  using Kind = ActivationKind;
  nb::enum_<Kind>(module, "ActivationKind", "Names an activation, for Activation.")
      .value("identity", Kind::identity)
      .value("relu", Kind::relu)
      .value("leaky_relu", Kind::leaky_relu)
      .value("prelu", Kind::prelu)
      .value("elu", Kind::elu)
      .value("selu", Kind::selu)
      .value("sigmoid", Kind::sigmoid)
      .value("tanh", Kind::tanh)
      .value("silu", Kind::silu)
      .value("mish", Kind::mish)
      .value("softplus", Kind::softplus)
      .value("gelu", Kind::gelu)
      .value("gelu_tanh", Kind::gelu_tanh)
      .value("softmax", Kind::softmax)
      .value("log_softmax", Kind::log_softmax);
  nb::class_<Activation>(module, "Activation", "An activation as a value, for activation().")
      .def(nb::init<Kind, std::optional<double>>(), "kind"_a, optional_argument("alpha"),
           "Chooses an activation. None is the default `alpha` of its kind.")
      .def_ro("kind", &Activation::kind, "Which activation it is.")
      .def_ro("alpha", &Activation::alpha,
              "The slope, or `elu`'s alpha, or `softplus`'s beta. None is the default.");
  module.def(
      "activation",
      [](const Tensor& x, const Activation& which, OptionalTensor out) {
        return compute(
            out, [&] { return activation(x, which, {*out}); }, x);
      },
      "x"_a, "which"_a, nb::kw_only(), out_argument(),
      "The activation that `Activation(kind, alpha)` names, by an `ActivationKind`.\n"
      "`alpha` is the slope, or `elu`'s alpha, or `softplus`'s beta.");
}

void bind_convolution(nb::module_& module, const char* name,
                      Tensor (*convolve)(const Tensor&, const Tensor&, const Tensor&,
                                         const ConvOptions&)) {
  module.def(
      name,
      [convolve](const Tensor& x, const Tensor& weight, OptionalTensor bias, const Dims& stride,
                 const Like<Padding>& padding, const Dims& dilation, std::int64_t groups,
                 OptionalTensor out, std::optional<Precision> precision) {
        return compute(out, [&] {
          return convolve(x, weight, *bias,
                          {.stride = stride,
                           .padding = *padding,
                           .dilation = dilation,
                           .groups = groups,
                           .out = *out,
                           .precision = precision});
        });
      },
      "x"_a, "weight"_a, optional_argument("bias"), "stride"_a = 1, "padding"_a = 0,
      "dilation"_a = 1, "groups"_a = 1, nb::kw_only(), out_argument(),
      optional_argument("precision"),
      "Cross-correlation of `x`, which is (batch, channels, space...) or lacks the\n"
      "batch axis, with `weight`, which is (output channels, channels / groups,\n"
      "kernel...). `padding` may be `\"valid\"` or `\"same\"`.");
}

void bind_pooling(nb::module_& module) {
  module.def(
      "max_pool2d",
      [](const Tensor& x, const Dims& kernel_size, const Dims& stride, const Dims& padding,
         const Dims& dilation, bool ceil_mode, OptionalTensor out) {
        return compute(out, [&] {
          return max_pool2d(x, kernel_size,
                            {.stride = stride,
                             .padding = padding,
                             .dilation = dilation,
                             .ceil_mode = ceil_mode,
                             .out = *out});
        });
      },
      "x"_a, "kernel_size"_a, optional_argument("stride"), "padding"_a = 0, "dilation"_a = 1,
      "ceil_mode"_a = false, nb::kw_only(), out_argument(),
      "The largest value in each window over the last two axes. The stride is by\n"
      "default the size of the kernel.");
  module.def(
      "avg_pool2d",
      [](const Tensor& x, const Dims& kernel_size, const Dims& stride, const Dims& padding,
         bool ceil_mode, bool count_include_pad, std::optional<std::int64_t> divisor,
         OptionalTensor out) {
        return compute(out, [&] {
          return avg_pool2d(x, kernel_size,
                            {.stride = stride,
                             .padding = padding,
                             .ceil_mode = ceil_mode,
                             .count_include_pad = count_include_pad,
                             .divisor_override = divisor,
                             .out = *out});
        });
      },
      "x"_a, "kernel_size"_a, optional_argument("stride"), "padding"_a = 0, "ceil_mode"_a = false,
      "count_include_pad"_a = true, optional_argument("divisor_override"), nb::kw_only(),
      out_argument(),
      "The mean of each window over the last two axes. The stride is by default the\n"
      "size of the kernel.");
  module.def(
      "adaptive_avg_pool2d",
      [](const Tensor& x, const Dims& output_size, OptionalTensor out) {
        return compute(out, [&] { return adaptive_avg_pool2d(x, output_size, {*out}); });
      },
      "x"_a, "output_size"_a, nb::kw_only(), out_argument(),
      "Means over the windows that give the last two axes the size `output_size`.");
}

void bind_batch_and_layer_norm(nb::module_& module) {
  module.def(
      "batch_norm",
      [](const Tensor& x, const Operand& mean, const Operand& variance, const Operand& weight,
         const Operand& bias, bool training, double momentum, double eps, OptionalTensor out) {
        return compute(out, [&] {
          return batch_norm(x, mean, variance, weight, bias, {training, momentum, eps, *out});
        });
      },
      "x"_a, "running_mean"_a.none(), "running_var"_a.none(), optional_argument("weight"),
      optional_argument("bias"), "training"_a = false, "momentum"_a = 0.1, "eps"_a = 1e-5,
      nb::kw_only(), out_argument(),
      "Normalises each channel (axis 1). The statistics, `weight` and `bias` are each\n"
      "one number, or one for each channel. `training` uses the batch's own statistics,\n"
      "and moves the running ones towards them.");
  module.def(
      "layer_norm",
      [](const Tensor& x, const Shape& shape, OptionalTensor weight, OptionalTensor bias,
         double eps, OptionalTensor out) {
        return compute(out, [&] { return layer_norm(x, shape, *weight, *bias, {eps, *out}); });
      },
      "x"_a, "normalized_shape"_a, optional_argument("weight"), optional_argument("bias"),
      "eps"_a = 1e-5, nb::kw_only(), out_argument(),
      "Normalises over the last axes, which have `normalized_shape`, then multiplies by\n"
      "`weight` and adds `bias`.");
}

}  // namespace

void bind_activations(nb::module_& module) {
  bind_table_rows(module, Family::activations);
  module.attr("swish") = module.attr("silu");
  module.def(
      "prelu",
      [](const Tensor& x, const Operand& weight, OptionalTensor out) {
        return compute(
            out, [&] { return prelu(x, weight, {*out}); }, x, weight);
      },
      "x"_a, "weight"_a, nb::kw_only(), out_argument(),
      "`x`, or below 0, `x * weight`, with one slope or one for each channel (axis 1).");
  module.def(
      "gelu",
      [](const Tensor& x, const Choice<"'none', 'tanh'">& approximate, OptionalTensor out) {
        return compute(
            out,
            [&] {
              return gelu(x, {approximate, *out});
            },
            x);
      },
      "x"_a, "approximate"_a = "none", nb::kw_only(), out_argument(),
      "`x` times the normal distribution function of `x`, or with `\"tanh\"`, its usual\n"
      "approximation.");
  module.def(
      "glu",
      [](const Tensor& x, std::int64_t axis, OptionalTensor out) {
        return compute(
            out, [&] { return glu(x, {.axis = axis, .out = *out}); }, x);
      },
      "x"_a, "axis"_a = -1, nb::kw_only(), out_argument(),
      "The first half of `x` along `axis`, times the sigmoid of the second half.");
  bind_chosen_activation(module);
}

void bind_network(nb::module_& module) {
  module.def(
      "linear",
      [](const Tensor& x, const Tensor& weight, OptionalTensor bias, OptionalTensor out,
         std::optional<Precision> precision) {
        return compute(out, [&] { return linear(x, weight, *bias, {*out, precision}); });
      },
      "x"_a, "weight"_a, optional_argument("bias"), nb::kw_only(), out_argument(),
      optional_argument("precision"), "`x @ weight.T + bias`.");
  bind_convolution(module, "conv1d", &conv1d);
  bind_convolution(module, "conv2d", &conv2d);
  bind_convolution(module, "conv3d", &conv3d);
  bind_pooling(module);
  bind_batch_and_layer_norm(module);
  module.def(
      "embedding",
      [](const Tensor& indices, const Tensor& weight, OptionalTensor out) {
        return compute(out, [&] { return embedding(indices, weight, {*out}); });
      },
      "indices"_a, "weight"_a, nb::kw_only(), out_argument(),
      "The rows of `weight` at `indices`. A negative index is out of range.");
  module.def(
      "scaled_dot_product_attention",
      [](const Tensor& query, const Tensor& key, const Tensor& value, OptionalTensor mask,
         double dropout_p, bool is_causal, std::optional<double> scale, bool enable_gqa,
         OptionalTensor out) {
        return compute(out, [&] {
          return scaled_dot_product_attention(query, key, value, *mask,
                                              {.dropout_p = dropout_p,
                                               .is_causal = is_causal,
                                               .scale = scale,
                                               .enable_gqa = enable_gqa,
                                               .out = *out});
        });
      },
      "query"_a, "key"_a, "value"_a, optional_argument("attn_mask"), "dropout_p"_a = 0.0,
      "is_causal"_a = false, nb::kw_only(), optional_argument("scale"), "enable_gqa"_a = false,
      out_argument(),
      "`softmax(query @ key.mT * scale) @ value`. A bool mask is true where a key takes\n"
      "part, and a float one is added to the scores. A query with no key left gives\n"
      "zeros. `enable_gqa` lets a head of keys serve several of queries.");
  module.def(
      "cross_entropy",
      [](const Tensor& logits, const Tensor& target, OptionalTensor weight,
         std::int64_t ignore_index, const Choice<"'mean', 'sum', 'none'">& reduction,
         double smoothing, OptionalTensor out) {
        return compute(out, [&] {
          return cross_entropy(logits, target, *weight, {ignore_index, reduction, smoothing, *out});
        });
      },
      "logits"_a, "target"_a, optional_argument("weight"), nb::kw_only(), "ignore_index"_a = -100,
      "reduction"_a = "mean", "label_smoothing"_a = 0.0, out_argument(),
      "The loss of `logits` against `target`, which holds classes, or probabilities in\n"
      "the shape of `logits`. `reduction` may be `\"sum\"` or `\"none\"`. An ignored row\n"
      "adds nothing to the loss or to a gradient, even if it holds NaN.");
  module.def(
      "dropout",
      [](const Tensor& x, double p, bool training, std::optional<std::uint64_t> seed,
         OptionalTensor out) {
        return compute(
            out,
            [&] { return dropout(x, {.p = p, .training = training, .seed = seed, .out = *out}); },
            x);
      },
      "x"_a, "p"_a = 0.5, "training"_a = true, nb::kw_only(), optional_argument("seed"),
      out_argument(),
      "Zeros with probability `p`, and the rest divided by `1 - p`. Without `training`,\n"
      "the values of `x`.");
}

}  // namespace treadle::python
