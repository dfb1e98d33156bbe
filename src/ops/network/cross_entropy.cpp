#include "ops/common.hpp"
#include "ops/network/losses.hpp"
#include "treadle/treadle.hpp"

namespace treadle {
namespace detail {
namespace {

struct Losses {
  Tensor each;
  /// What their sum is divided by for the mean.
  Operand total_weight;
};

/// `logs` are log-probabilities (batch, classes, ...), and `weight` is (classes) or undefined.
Tensor weighted(const Tensor& logs, const Tensor& weight) {
  return weight.defined() ? logs * per_channel("cross_entropy", "weight", weight, logs) : logs;
}

Losses against_probabilities(const Tensor& logs, const Tensor& target, const Tensor& weight,
                             double smoothing) {
  Tensor wanted = as_type(target, logs.dtype());
  if (smoothing > 0) {
    wanted = wanted * (1 - smoothing) + smoothing / static_cast<double>(logs.shape()[1]);
  }
  Tensor each = -sum(weighted(logs, weight) * wanted, {.axis = 1});
  return {each, each.size()};
}

Losses against_classes(std::string_view op, const Tensor& logs, const Tensor& target,
                       const Tensor& weight, const CrossEntropyOptions& options) {
  constexpr Gather strict{.wraps_negative = false};
  const Tensor counted = target != options.ignore_index;
  const Tensor classes = where(counted, target, 0);
  Tensor picked = squeeze(gather_along(op, logs, expand_dims(classes, 1), 1, strict, {}), 1);
  // An ignored row may be NaN, so it is cleared before a product takes it to the weights' gradient.
  Tensor weights = counted;
  if (weight.defined()) {
    weights = where(counted, gather_slices(op, weight, classes, 0, strict, {}), 0);
    picked = where(counted, picked, 0) * weights;
  }
  if (const double smoothing = options.label_smoothing; smoothing > 0) {
    const bool learns_weights = weight.defined() && weight.requires_grad();
    const Tensor rows = learns_weights ? where(expand_dims(counted, 1), logs, 0) : logs;
    picked = picked * (1 - smoothing) + mean(weighted(rows, weight), {.axis = 1}) * smoothing;
  }
  return {where(counted, -picked, 0), options.reduction == "mean" ? sum(weights) : Operand()};
}

void check_arguments(std::string_view op, const Tensor& logits, const Tensor& target,
                     const Tensor& weight, const CrossEntropyOptions& options) {
  require_float(op, "logits", logits);
  if (logits.ndim() == 0) fail<ShapeError>("{}: logits need an axis of classes, got shape ()", op);
  if (target.dtype() == bool_)
    fail<DTypeError>("{}: target must be integers or floats, got bool", op);
  const std::size_t class_axis = logits.ndim() == 1 ? 0 : 1;
  Shape expected = logits.shape();
  if (!is_float(target.dtype())) expected.erase(class_axis);
  if (target.shape() != expected) {
    fail<ShapeError>("{}: a {} target for logits {} must have shape {}, got {}", op, target.dtype(),
                     logits.shape(), expected, target.shape());
  }
  if (weight.defined() && weight.shape() != Shape(logits.shape()[class_axis])) {
    fail<ShapeError>("{}: weight must have one value for each class of {}, got shape {}", op,
                     logits.shape(), weight.shape());
  }
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1)) {
    fail<ArgumentError>("{}: label_smoothing must be between 0 and 1, got {}", op,
                        options.label_smoothing);
  }
  check_loss_reduction(op, options.reduction);
}

/// If `are_logs`, the logits are log-probabilities already.
Tensor classification_loss(std::string_view op, bool are_logs, const Tensor& logits,
                           const Tensor& target, const Tensor& weight,
                           const CrossEntropyOptions& options) {
  check_arguments(op, logits, target, weight, options);
  const bool has_batch = logits.ndim() > 1;
  Tensor scores = has_batch ? logits : expand_dims(logits, 0);
  Tensor wanted = has_batch ? target : expand_dims(target, 0);
  Tensor weights = weight;
  bring_together(op, options.out, scores, wanted, weights);
  scores = as_type(scores, compute_type(scores.dtype()));
  const Tensor logs = are_logs ? scores : log_softmax(scores, 1);
  if (weights.defined()) weights = as_type(weights, logs.dtype());

  const Losses losses = is_float(wanted.dtype())
                            ? against_probabilities(logs, wanted, weights, options.label_smoothing)
                            : against_classes(op, logs, wanted, weights, options);
  Tensor result = has_batch ? losses.each : losses.each(0);
  if (options.reduction != "none") result = sum(result);
  if (options.reduction == "mean") result = result / losses.total_weight;
  return deliver(op, result, logits.dtype(), options.out);
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor cross_entropy(const Tensor& logits, const Tensor& target, const Tensor& weight,
                     const CrossEntropyOptions& options) {
  return classification_loss("cross_entropy", false, logits, target, weight, options);
}

Tensor nll_loss(const Tensor& x, const Tensor& target, const Tensor& weight,
                const NllLossOptions& options) {
  require_float("nll_loss", "the input", x);
  if (!is_integer(target.dtype())) {
    fail<DTypeError>("nll_loss: target must be integers, got {}", target.dtype());
  }
  return classification_loss("nll_loss", true, x, target, weight,
                             {options.ignore_index, options.reduction, 0, options.out});
}

}  // namespace treadle
