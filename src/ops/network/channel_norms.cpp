// Norms of each image's channels, alone or in groups, and the scaling of vectors to length 1.
#include <cmath>

#include "ops/common.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/layout.hpp"
#include "treadle/network.hpp"
#include "treadle/training.hpp"

namespace treadle {
namespace detail {
namespace {

void check_one_for_each_channel(std::string_view op, std::string_view what, const Tensor& values,
                                const Tensor& x) {
  if (values.defined() && values.shape() != Shape(x.shape()[1])) {
    fail<ShapeError>("{}: {} must have one value for each channel of {}, got shape {}", op, what,
                     x.shape(), values.shape());
  }
}

void check_channel_norm(std::string_view op, int least_axes, const Tensor& x, const Tensor& weight,
                        const Tensor& bias) {
  require_float(op, "the input", x);
  if (x.ndim() < least_axes || x.ndim() == max_rank) {
    fail<ShapeError>(
        "{}: the input must be (batch, channels, ...) with {} to {} axes, got shape {}", op,
        least_axes, max_rank - 1, x.shape());
  }
  check_one_for_each_channel(op, "weight", weight, x);
  check_one_for_each_channel(op, "bias", bias, x);
}

/// A layer norm of the view (batch, groups, channels in a group, space...).
Tensor normalize_groups(std::string_view op, const Tensor& x, std::int64_t groups,
                        const Tensor& weight, const Tensor& bias, const GroupNormOptions& options) {
  if (options.out.defined()) check_out(op, options.out, x.shape(), x.dtype());
  Shape grouped = x.shape();
  grouped[1] /= groups;
  grouped.insert(1, groups);
  Shape each_channel = slice_dims(grouped, 1, 3);
  each_channel.resize(grouped.size() - 1, 1);

  const AxisMask axes = (AxisMask{1} << grouped.size()) - (AxisMask{1} << 2);
  Call call(op, Normalize{Normalize::Kind::layer_norm, axes, options.eps});
  call.inputs = {reshape(x, grouped)};
  Formula formula(call);
  Term value = formula.result(x.dtype());
  const auto affine = [&](const Tensor& values) {
    return formula.input(reshape(values, each_channel)).cast(value.type());
  };
  if (weight.defined()) value = value * affine(weight);
  if (bias.defined()) value = value + affine(bias);
  if (!options.out.defined()) return reshape(dispatch(call, grouped, x.dtype(), {}), x.shape());
  dispatch(call, grouped, x.dtype(), reshape(options.out, grouped));
  return options.out;
}

/// Moves the running statistics towards the mean over the batch of each image's own.
void observe_instances(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                       double momentum) {
  if (x.size() == 0 || (!running_mean.defined() && !running_var.defined())) return;
  const no_grad unrecorded;
  Dims axes;
  for (int axis = 2; axis < x.ndim(); ++axis) axes.push_back(axis);
  const DType dtype = compute_type(x.dtype());
  const auto move = [&](const Tensor& running, const Tensor& each_image) {
    const Tensor observed = reshape(mean(each_image, {.axis = 0}), running.shape());
    running.assign(running * (1 - momentum) + observed * momentum);
  };
  const Tensor centre = mean_as("instance_norm", x, dtype, {.axis = axes, .keepdims = true});
  if (running_mean.defined()) move(running_mean, centre);
  if (running_var.defined()) {
    move(running_var, var_about(x, centre, dtype, {.axis = axes, .ddof = 1}));
  }
}

/// The sum of |x|^p along the axes, which stay, or for an infinite `p` the extreme of |x|.
Tensor norm_before_root(const Tensor& x, const Dims& listed, double p) {
  const AxisMask axes = axis_mask("normalize", listed, x.shape().size());
  const DType dtype = compute_type(x.dtype());
  if (std::isinf(p) && x.size() > 0) {
    const ReduceOptions along{.axis = listed, .keepdims = true};
    return as_type(p > 0 ? max(abs(x), along) : min(abs(x), along), dtype);
  }
  Call call("normalize", Reduce{Reduce::Kind::sum, axes, x.shape(), {}, 1});
  Formula source(call, std::get<Reduce>(call.primitive).source);
  const Term value = source.input(x).cast(dtype);
  if (p == 2) {
    (value * value).finish();
  } else if (p == 0) {
    (!(value == 0)).cast(dtype).finish();
  } else if (const Term size = magnitude(value); p != 1) {
    size.apply(Op::pow, dtype, source.param(p, dtype)).finish();
  }
  Formula(call).result(dtype);
  return dispatch(call, reduced_shape(x.shape(), axes, true), dtype, {});
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor group_norm(const Tensor& x, std::int64_t num_groups, const Tensor& weight,
                  const Tensor& bias, const GroupNormOptions& options) {
  check_channel_norm("group_norm", 2, x, weight, bias);
  if (num_groups < 1) {
    fail<ArgumentError>("group_norm: num_groups must be at least 1, got {}", num_groups);
  }
  if (x.shape()[1] % num_groups != 0) {
    fail<ShapeError>("group_norm: num_groups must divide the channels, got {} for shape {}",
                     num_groups, x.shape());
  }
  return normalize_groups("group_norm", x, num_groups, weight, bias, options);
}

Tensor instance_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                     const Tensor& weight, const Tensor& bias, const InstanceNormOptions& options) {
  constexpr std::string_view op = "instance_norm";
  check_channel_norm(op, 3, x, weight, bias);
  check_one_for_each_channel(op, "running_mean", running_mean, x);
  check_one_for_each_channel(op, "running_var", running_var, x);
  if (options.out.defined()) check_out(op, options.out, x.shape(), x.dtype());
  if (!options.use_input_stats) {
    if (!running_mean.defined() || !running_var.defined()) {
      fail<ArgumentError>("{}: running_mean and running_var are needed unless use_input_stats", op);
    }
    return batch_norm(x, running_mean, running_var, weight, bias,
                      {.eps = options.eps, .out = options.out});
  }
  if (element_count(slice_dims(x.shape(), 2, x.shape().size())) == 1) {
    fail<ShapeError>("{}: needs more than one value in each channel of an image, got shape {}", op,
                     x.shape());
  }
  observe_instances(x, running_mean, running_var, options.momentum);
  return normalize_groups(op, x, std::max<std::int64_t>(x.shape()[1], 1), weight, bias,
                          {options.eps, options.out});
}

Tensor normalize(const Tensor& x, const NormalizeOptions& options) {
  constexpr std::string_view op = "normalize";
  require_float(op, "the input", x);
  const double p = options.p;
  if (std::isnan(p)) fail<ArgumentError>("normalize: p must be a number, got {}", p);
  Tensor values = x;
  bring_together(op, options.out, values);
  const Tensor powers = norm_before_root(values, options.axis, p);
  const Tensor divisor =
      map_unary(op, powers, powers.dtype(), {}, [&](Formula& formula, Term norm) {
        if (p != 0 && p != 1 && !std::isinf(p)) {
          // The root's slope is infinite at 0, which would turn a gradient of 0 into NaN.
          const Term is_zero = norm == 0;
          const Term safe = select(is_zero, norm.constant(1), norm);
          const Term root =
              p == 2 ? unary(Op::sqrt, safe)
                     : safe.apply(Op::pow, norm.type(), formula.param(1 / p, norm.type()));
          norm = select(is_zero, norm.constant(p > 0 ? 0 : HUGE_VAL), root);
        }
        formula.set_ties(Ties::to_left);
        return larger(norm, formula.param(options.eps, norm.type()));
      });
  return map_unary(op, values, x.dtype(), options.out,
                   [&](Formula& formula, Term value) { return value / formula.input(divisor); });
}

}  // namespace treadle
