// The operations that take torch.nn.functional's arguments. `out` is always given by name.
#include "arguments.hpp"
#include "data/quantized.hpp"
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
      [](const Tensor& x, const WeightObject& weight, OptionalTensor bias, OptionalTensor out,
         std::optional<Precision> precision) {
        return compute_with_weight("linear", weight, out, [&](const auto& held) {
          return linear(x, held, *bias, {*out, precision});
        });
      },
      "x"_a, "weight"_a, optional_argument("bias"), nb::kw_only(), out_argument(),
      optional_argument("precision"), "`x @ weight.T + bias`.");
  bind_windows(module);
  bind_resampling(module);
  bind_normalization(module);
  module.def(
      "embedding",
      [](const Tensor& indices, const WeightObject& weight, OptionalTensor out) {
        return compute_with_weight("embedding", weight, out, [&](const auto& held) {
          return embedding(indices, held, {*out});
        });
      },
      "indices"_a, "weight"_a, nb::kw_only(), out_argument(),
      "The rows of `weight` at `indices`. A negative index is out of range.");
  module.def(
      "scaled_dot_product_attention",
      [](const Tensor& query, const Tensor& key, const Tensor& value, OptionalTensor mask,
         double dropout_p, bool is_causal, std::optional<double> scale, bool enable_gqa,
         OptionalTensor key_lengths, OptionalTensor out) {
        return compute(out, [&] {
          return scaled_dot_product_attention(query, key, value, *mask,
                                              {.dropout_p = dropout_p,
                                               .is_causal = is_causal,
                                               .scale = scale,
                                               .enable_gqa = enable_gqa,
                                               .out = *out,
                                               .key_lengths = *key_lengths});
        });
      },
      "query"_a, "key"_a, "value"_a, optional_argument("attn_mask"), "dropout_p"_a = 0.0,
      "is_causal"_a = false, nb::kw_only(), optional_argument("scale"), "enable_gqa"_a = false,
      optional_argument("key_lengths"), out_argument(),
      "`softmax(query @ key.mT * scale) @ value`. A bool mask is true where a key takes\n"
      "part, and a float one is added to the scores. A query with no key left gives\n"
      "zeros. `enable_gqa` lets a head of keys serve several of queries.\n"
      "`key_lengths` is an integer tensor with one length, or one for each batch (axis 0).\n"
      "Later keys are never read, and `is_causal` then aligns the last query with the last\n"
      "live key.");
  module.def(
      "dropout",
      [](const Tensor& x, double p, bool training, const SeedObject& seed, OptionalTensor out) {
        const DropoutOptions options{
            .p = p, .training = training, .seed = to_optional_seed("dropout", seed), .out = *out};
        return compute(
            out, [&] { return dropout(x, options); }, x);
      },
      "x"_a, "p"_a = 0.5, "training"_a = true, nb::kw_only(), optional_argument("seed"),
      out_argument(),
      "Zeros with probability `p`, and the rest divided by `1 - p`. Without `training`,\n"
      "the values of `x`.");
  bind_losses(module);
}

}  // namespace treadle::python
