// The losses.
#include "treadle/losses.hpp"

#include "arguments.hpp"

namespace treadle::python {
namespace {

using LossReduction = Choice<"'mean', 'sum', 'none'">;

void bind_distance_loss(nb::module_& module, const char* name,
                        Tensor (*loss)(const Tensor&, const Tensor&, const LossOptions&),
                        const char* description) {
  module.def(
      name,
      [loss](const Tensor& x, const Tensor& target, const LossReduction& reduction,
             OptionalTensor out) {
        return compute(out, [&] { return loss(x, target, {reduction, *out}); });
      },
      "x"_a, "target"_a, nb::kw_only(), "reduction"_a = "mean", out_argument(), description);
}

}  // namespace

void bind_losses(nb::module_& module) {
  module.def(
      "cross_entropy",
      [](const Tensor& logits, const Tensor& target, OptionalTensor weight,
         std::int64_t ignore_index, const LossReduction& reduction, double smoothing,
         OptionalTensor out) {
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
      "nll_loss",
      [](const Tensor& x, const Tensor& target, OptionalTensor weight, std::int64_t ignore_index,
         const LossReduction& reduction, OptionalTensor out) {
        return compute(out, [&] {
          return nll_loss(x, target, *weight, {ignore_index, reduction, *out});
        });
      },
      "x"_a, "target"_a, optional_argument("weight"), nb::kw_only(), "ignore_index"_a = -100,
      "reduction"_a = "mean", out_argument(),
      "`cross_entropy` for an `x` that holds log-probabilities, and a `target` of classes.");
  module.def(
      "binary_cross_entropy_with_logits",
      [](const Tensor& logits, const Tensor& target, OptionalTensor weight,
         const LossReduction& reduction, OptionalTensor pos_weight, OptionalTensor out) {
        return compute(out, [&] {
          return binary_cross_entropy_with_logits(logits, target, *weight,
                                                  {reduction, *pos_weight, *out});
        });
      },
      "logits"_a, "target"_a, optional_argument("weight"), nb::kw_only(), "reduction"_a = "mean",
      optional_argument("pos_weight"), out_argument(),
      "The loss of `sigmoid(logits)` against the probabilities in `target`. `weight`\n"
      "multiplies each loss, and `pos_weight` only the part from the positive class.");
  bind_distance_loss(module, "mse_loss", &mse_loss,
                     "The mean of `(x - target) ** 2`. `target` must broadcast to `x`.");
  bind_distance_loss(module, "l1_loss", &l1_loss,
                     "The mean of `abs(x - target)`. `target` must broadcast to `x`.");
}

}  // namespace treadle::python
