#include "ops/common.hpp"
#include "treadle/treadle.hpp"

namespace treadle {
namespace detail {
namespace {

constexpr std::string_view cross_entropy_op = "cross_entropy";

struct Losses {
  Tensor each;
  /// What their sum is divided by for the mean.
  Operand total_weight;
};

/// `logs` are log-probabilities (batch, classes, ...), and `weight` is (classes) or undefined.
Tensor weighted(const Tensor& logs, const Tensor& weight) {
  return weight.defined() ? logs * per_channel(cross_entropy_op, "weight", weight, logs) : logs;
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

Losses against_classes(const Tensor& logs, const Tensor& target, const Tensor& weight,
                       const CrossEntropyOptions& options) {
  constexpr Gather strict{.wraps_negative = false};
  const Tensor counted = target != options.ignore_index;
  const Tensor classes = where(counted, target, 0);
  Tensor picked =
      squeeze(gather_along(cross_entropy_op, logs, expand_dims(classes, 1), 1, strict, {}), 1);
  // An ignored row may be NaN, so it is cleared before a product takes it to the weights' gradient.
  Tensor weights = counted;
  if (weight.defined()) {
    weights = where(counted, gather_slices(cross_entropy_op, weight, classes, 0, strict, {}), 0);
    picked = where(counted, picked, 0) * weights;
  }
  if (const double smoothing = options.label_smoothing; smoothing > 0) {
    const bool learns_weights = weight.defined() && weight.requires_grad();
    const Tensor rows = learns_weights ? where(expand_dims(counted, 1), logs, 0) : logs;
    picked = picked * (1 - smoothing) + mean(weighted(rows, weight), {.axis = 1}) * smoothing;
  }
  return {where(counted, -picked, 0), options.reduction == "mean" ? sum(weights) : Operand()};
}

void check_arguments(const Tensor& logits, const Tensor& target, const Tensor& weight,
                     const CrossEntropyOptions& options) {
  require_float(cross_entropy_op, "logits", logits);
  if (logits.ndim() == 0)
    fail<ShapeError>("{}: logits need an axis of classes, got shape ()", cross_entropy_op);
  if (target.dtype() == bool_)
    fail<DTypeError>("{}: target must be integers or floats, got bool", cross_entropy_op);
  const std::size_t class_axis = logits.ndim() == 1 ? 0 : 1;
  Shape expected = logits.shape();
  if (!is_float(target.dtype())) expected.erase(class_axis);
  if (target.shape() != expected) {
    fail<ShapeError>("{}: a {} target for logits {} must have shape {}, got {}", cross_entropy_op,
                     target.dtype(), logits.shape(), expected, target.shape());
  }
  if (weight.defined() && weight.shape() != Shape(logits.shape()[class_axis])) {
    fail<ShapeError>("{}: weight must have one value for each class of {}, got shape {}",
                     cross_entropy_op, logits.shape(), weight.shape());
  }
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1)) {
    fail<ArgumentError>("{}: label_smoothing must be between 0 and 1, got {}", cross_entropy_op,
                        options.label_smoothing);
  }
  if (options.reduction != "mean" && options.reduction != "sum" && options.reduction != "none") {
    fail<ArgumentError>("{}: reduction must be mean, sum or none, got \"{}\"", cross_entropy_op,
                        options.reduction);
  }
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor cross_entropy(const Tensor& logits, const Tensor& target, const Tensor& weight,
                     const CrossEntropyOptions& options) {
  check_arguments(logits, target, weight, options);
  const bool has_batch = logits.ndim() > 1;
  Tensor scores = has_batch ? logits : expand_dims(logits, 0);
  Tensor wanted = has_batch ? target : expand_dims(target, 0);
  Tensor weights = weight;
  bring_together(cross_entropy_op, options.out, scores, wanted, weights);
  const Tensor logs = log_softmax(as_type(scores, compute_type(scores.dtype())), 1);
  if (weights.defined()) weights = as_type(weights, logs.dtype());

  const Losses losses = is_float(wanted.dtype())
                            ? against_probabilities(logs, wanted, weights, options.label_smoothing)
                            : against_classes(logs, wanted, weights, options);
  Tensor result = has_batch ? losses.each : losses.each(0);
  if (options.reduction != "none") result = sum(result);
  if (options.reduction == "mean") result = result / losses.total_weight;
  return deliver(cross_entropy_op, result, logits.dtype(), options.out);
}

}  // namespace treadle
