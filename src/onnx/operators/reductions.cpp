// Reductions, running totals and the softmaxes.
#include "onnx/operators/common.hpp"
#include "treadle/sorting.hpp"

namespace treadle::detail::onnx {
namespace {

using Reduction = Tensor (*)(const Tensor&, const ReduceOptions&);

/// The result has the input's type, whatever that of the steps.
template <Reduction Function>
Tensor reduced(In in) {
  const Tensor x = in[0];
  const Dims axes = in.integers("axes");
  const bool takes_all = axes.empty() && !in.flag("noop_with_empty_axes");
  const ReduceOptions options{.axis = takes_all ? axes_from(0, x.ndim()) : axes,
                              .keepdims = in.flag("keepdims", true)};
  return converted(Function(x, options), x.dtype());
}

/// Integers stay exact.
Tensor widened_if_float(const Tensor& x) { return is_float(x.dtype()) ? widened(x) : x; }

Tensor sum_of_sizes(const Tensor& x, const ReduceOptions& options) { return sum(abs(x), options); }

Tensor sum_of_squares(const Tensor& x, const ReduceOptions& options) {
  return sum(square(widened_if_float(x)), options);
}

Tensor euclidean_norm(const Tensor& x, const ReduceOptions& options) {
  return sqrt(sum(square(widened(x)), options));
}

Tensor log_of_sum(const Tensor& x, const ReduceOptions& options) {
  return log(sum(widened(x), options));
}

Tensor log_sum_exp(const Tensor& x, const ReduceOptions& options) {
  return x.size() == 0 ? log_of_sum(x, options) : logsumexp(widened(x), options);
}

Tensor average(const Tensor& x, const ReduceOptions& options) {
  if (is_float(x.dtype())) return mean(x, options);
  const Tensor total = sum(x, options);
  return x.size() == 0 ? total : truncated_quotient(total, x.size() / total.size());
}

template <Reduction Function, Scalar (*OfNothing)(DType)>
Tensor extreme(const Tensor& x, const ReduceOptions& options) {
  if (x.size() > 0) return Function(x, options);
  return full(sum(x, options).shape(), OfNothing(x.dtype()), {x.dtype(), x.device()});
}

template <Reduction Function>
Tensor position_of_extreme(In in) {
  const std::int64_t axis = in.axis(0);
  const ReduceOptions options{.axis = axis, .keepdims = in.flag("keepdims", true)};
  if (!in.flag("select_last_index")) return Function(in[0], options);
  return in.layout(0).shape()[axis] - 1 - Function(flip(in[0], axis), options);
}

template <Tensor (*Function)(const Tensor&, const CumulativeOptions&)>
Tensor running_total(In in) {
  const std::int64_t axis = in.axis({});
  const auto in_order = [&](const Tensor& x) { return in.flag("reverse") ? flip(x, axis) : x; };
  const Tensor x = in_order(in[0]);
  const Tensor totals =
      Function(x, {.axis = axis, .dtype = x.dtype(), .include_initial = in.flag("exclusive")});
  return in_order(along(totals, axis, Slice{0, x.shape()[axis]}));
}

/// Before opset 13, these take all the axes from `axis` on as one.
Dims softmax_axes(In in) {
  return in.opset() < 13 ? axes_from(in.axis(1), in.layout(0).ndim()) : Dims(in.axis(-1));
}

Tensor hardmax(In in) {
  const Tensor x = in[0];
  const Dims axes = softmax_axes(in);
  Shape spanned = filled_dims(x.ndim(), 1);
  for (const std::int64_t axis : axes) spanned[axis] = x.shape()[axis];
  const Tensor positions = reshape(arange(element_count(spanned), in.made_as(int64)), spanned);
  return (positions == argmax(x, {.axis = axes, .keepdims = true})).astype(x.dtype());
}

}  // namespace

Operators reduction_operators() {
#define TREADLE_REDUCE "(data, #axes?) axes keepdims noop_with_empty_axes"
  return {
      {"ReduceSum" TREADLE_REDUCE, reduced<sum>},
      {"ReduceProd" TREADLE_REDUCE, reduced<prod>},
      {"ReduceMean" TREADLE_REDUCE, reduced<average>},
      {"ReduceMax" TREADLE_REDUCE, reduced<extreme<max, lowest_of>>},
      {"ReduceMin" TREADLE_REDUCE, reduced<extreme<min, highest_of>>},
      {"ReduceL1" TREADLE_REDUCE, reduced<sum_of_sizes>},
      {"ReduceL2" TREADLE_REDUCE, reduced<euclidean_norm>},
      {"ReduceSumSquare" TREADLE_REDUCE, reduced<sum_of_squares>},
      {"ReduceLogSum" TREADLE_REDUCE, reduced<log_of_sum>},
      {"ReduceLogSumExp" TREADLE_REDUCE, reduced<log_sum_exp>},
      {"ArgMax(data) axis keepdims select_last_index", position_of_extreme<argmax>},
      {"ArgMin(data) axis keepdims select_last_index", position_of_extreme<argmin>},
      {"CumSum(x, #axis) exclusive reverse", running_total<cumulative_sum>},
      {"CumProd(x, #axis) exclusive reverse", running_total<cumulative_prod>},
      {"Softmax(input) axis", [](In in) { return softmax(in[0], {.axis = softmax_axes(in)}); }},
      {"LogSoftmax(input) axis",
       [](In in) { return log_softmax(in[0], {.axis = softmax_axes(in)}); }},
      {"Hardmax(input) axis", hardmax},
  };
#undef TREADLE_REDUCE
}

}  // namespace treadle::detail::onnx
