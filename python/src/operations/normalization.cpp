// The norms.
#include "arguments.hpp"

namespace treadle::python {

void bind_normalization(nb::module_& module) {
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
  module.def(
      "rms_norm",
      [](const Tensor& x, const Shape& shape, OptionalTensor weight, std::optional<double> eps,
         OptionalTensor out) {
        return compute(out, [&] { return rms_norm(x, shape, *weight, {eps, *out}); });
      },
      "x"_a, "normalized_shape"_a, optional_argument("weight"), optional_argument("eps"),
      nb::kw_only(), out_argument(),
      "`x / sqrt(mean(x * x) + eps) * weight`, with the mean taken over the last axes,\n"
      "which have `normalized_shape`. `eps` is by default the machine epsilon of float32,\n"
      "or of float64 for such an input.");
  module.def(
      "group_norm",
      [](const Tensor& x, std::int64_t groups, OptionalTensor weight, OptionalTensor bias,
         double eps, OptionalTensor out) {
        return compute(out, [&] { return group_norm(x, groups, *weight, *bias, {eps, *out}); });
      },
      "x"_a, "num_groups"_a, optional_argument("weight"), optional_argument("bias"), "eps"_a = 1e-5,
      nb::kw_only(), out_argument(),
      "Normalises each image over each group of its channels (axis 1). `weight` and `bias`\n"
      "have one value for each channel.");
  module.def(
      "instance_norm",
      [](const Tensor& x, OptionalTensor mean, OptionalTensor variance, OptionalTensor weight,
         OptionalTensor bias, bool use_input_stats, double momentum, double eps,
         OptionalTensor out) {
        return compute(out, [&] {
          return instance_norm(x, *mean, *variance, *weight, *bias,
                               {use_input_stats, momentum, eps, *out});
        });
      },
      "x"_a, optional_argument("running_mean"), optional_argument("running_var"),
      optional_argument("weight"), optional_argument("bias"), "use_input_stats"_a = true,
      "momentum"_a = 0.1, "eps"_a = 1e-5, nb::kw_only(), out_argument(),
      "Normalises each channel (axis 1) of each image, and moves the running statistics\n"
      "towards the images' own. Without `use_input_stats`, it uses the running ones.");
  module.def(
      "normalize",
      [](const Tensor& x, double p, const Dims& axis, double eps, OptionalTensor out) {
        return compute(
            out, [&] { return normalize(x, {.p = p, .axis = axis, .eps = eps, .out = *out}); });
      },
      "x"_a, "p"_a = 2.0, "axis"_a = 1, "eps"_a = 1e-12, nb::kw_only(), out_argument(),
      "`x` divided by its `p`-norm along `axis`, or by `eps` if that is larger.");
}

}  // namespace treadle::python
