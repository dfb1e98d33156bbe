#include <limits>

#include "ops/common.hpp"
#include "treadle/activations.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/layout.hpp"
#include "treadle/network.hpp"
#include "treadle/training.hpp"

namespace treadle {
namespace detail {
namespace {

Tensor exponentiate(std::string_view op, Normalize::Kind kind, const Tensor& x,
                    const SoftmaxOptions& options) {
  const DType dtype = float_type(x.dtype());
  Call call(op, Normalize{kind, axis_mask(op, options.axis, x.shape().size())});
  call.inputs = {as_type(x, dtype)};
  Formula(call).result(dtype);
  return dispatch(call, x.shape(), dtype, options.out);
}

/// It sets the axes of `normalize`.
Tensor normalize_last_axes(std::string_view op, Normalize normalize, const Tensor& x,
                           const Shape& normalized_shape, const Tensor& weight, const Tensor& bias,
                           const Tensor& out) {
  require_float(op, "the input", x);
  const std::size_t rank = x.shape().size();
  const std::size_t first = rank - std::min(normalized_shape.size(), rank);
  if (normalized_shape.empty() || slice_dims(x.shape(), first, rank) != normalized_shape) {
    fail<ShapeError>("{}: normalized_shape must be the input's last sizes, got {} for {}", op,
                     normalized_shape, x.shape());
  }
  normalize.axes = (AxisMask{1} << rank) - (AxisMask{1} << first);
  Call call(op, normalize);
  call.inputs = {x};
  Formula formula(call);
  Term value = formula.result(x.dtype());
  const auto affine = [&](std::string_view what, const Tensor& values) {
    if (values.shape() != normalized_shape) {
      fail<ShapeError>("{}: {} must have shape {}, got {}", op, what, normalized_shape,
                       values.shape());
    }
    return formula.input(values).cast(value.type());
  };
  if (weight.defined()) value = value * affine("weight", weight);
  if (bias.defined()) value = value + affine("bias", bias);
  return dispatch(call, x.shape(), x.dtype(), out);
}

struct Statistics {
  Operand mean;
  Operand var;
};

void move_towards(const Operand& running, const Tensor& observed, double momentum) {
  if (!running.defined()) return;
  const Tensor& values = running.tensor();
  values.assign(values * (1 - momentum) + reshape(observed, values.shape()) * momentum);
}

/// The batch's own statistics. The running ones move towards them.
Statistics observe(const Tensor& x, const Statistics& running, double momentum) {
  const std::int64_t channels = x.shape()[1];
  for (const Operand* values : {&running.mean, &running.var}) {
    if (values->is_scalar() || (values->defined() && values->tensor().size() != channels)) {
      fail<ShapeError>(
          "batch_norm: in training, running statistics must be tensors with one value "
          "for each channel of {}",
          x.shape());
    }
  }
  if (x.size() == channels) {
    fail<ShapeError>("batch_norm: training needs more than one value in a channel, got shape {}",
                     x.shape());
  }
  Dims axes{0};
  for (int axis = 2; axis < x.ndim(); ++axis) axes.push_back(axis);
  const DType dtype = compute_type(x.dtype());
  const Tensor centre = mean_as("batch_norm", x, dtype, {.axis = axes, .keepdims = true});
  const Tensor spread = var_about(x, centre.detach(), dtype, {.axis = axes, .keepdims = true});
  if (x.size() > 0) {
    const no_grad unrecorded;
    const double count = static_cast<double>(x.size()) / static_cast<double>(channels);
    move_towards(running.mean, centre, momentum);
    if (running.var.defined()) move_towards(running.var, spread * (count / (count - 1)), momentum);
  }
  return {centre, spread};
}

/// The same values as the plain form, from only two tensors that need gradients besides `x`. Each
/// of those costs `backward` a sum over the batch.
Tensor normalize_for_gradients(const Tensor& x, const Statistics& batch, const Operand& gain,
                               const Operand& shift, const BatchNormOptions& options) {
  const Tensor& mean = batch.mean.tensor();
  const Tensor centre = mean.detach();
  Tensor scale = rsqrt(batch.var + options.eps);
  if (gain.defined()) scale = scale * gain;
  Tensor offset = (centre - mean) * scale.detach();
  if (shift.defined()) offset = offset + shift;
  return map_unary("batch_norm", x, x.dtype(), options.out, [&](Formula& formula, Term v) {
    const Term distance = v - formula.operand(centre, v.type());
    const Term scaled = distance * formula.operand(scale, v.type());
    return scaled + formula.operand(offset, v.type());
  });
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor softmax(const Tensor& x, const SoftmaxOptions& options) {
  return exponentiate("softmax", Normalize::Kind::softmax, x, options);
}

Tensor log_softmax(const Tensor& x, const SoftmaxOptions& options) {
  return exponentiate("log_softmax", Normalize::Kind::log_softmax, x, options);
}

Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight,
                  const Tensor& bias, const LayerNormOptions& options) {
  return normalize_last_axes("layer_norm", {Normalize::Kind::layer_norm, 0, options.eps}, x,
                             normalized_shape, weight, bias, options.out);
}

Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight,
                const RmsNormOptions& options) {
  const double eps =
      options.eps.value_or(x.dtype() == float64 ? std::numeric_limits<double>::epsilon()
                                                : std::numeric_limits<float>::epsilon());
  return normalize_last_axes("rms_norm", {Normalize::Kind::rms_norm, 0, eps}, x, normalized_shape,
                             weight, {}, options.out);
}

Tensor batch_norm(const Tensor& x, const Operand& running_mean, const Operand& running_var,
                  const Operand& weight, const Operand& bias, const BatchNormOptions& options) {
  constexpr std::string_view op = "batch_norm";
  require_float(op, "the input", x);
  if (x.ndim() < 2) {
    fail<ShapeError>("batch_norm: the input must be (batch, channels, ...), got shape {}",
                     x.shape());
  }
  Statistics statistics{per_channel(op, "running_mean", running_mean, x),
                        per_channel(op, "running_var", running_var, x)};
  const Operand gain = per_channel(op, "weight", weight, x);
  const Operand shift = per_channel(op, "bias", bias, x);
  if (options.out.defined()) check_out(op, options.out, x.shape(), x.dtype());
  if (options.training) {
    statistics = observe(x, statistics, options.momentum);
    if (statistics.mean.tensor().requires_grad()) {
      return normalize_for_gradients(x, statistics, gain, shift, options);
    }
  } else if (!running_mean.defined() || !running_var.defined()) {
    fail<ArgumentError>("batch_norm: running_mean and running_var are needed unless training");
  }
  return map_unary(op, x, x.dtype(), options.out, [&](Formula& formula, Term v) {
    const Term spread = formula.operand(statistics.var, v.type());
    Term scale = unary(Op::rsqrt, spread + formula.param(options.eps, v.type()));
    if (gain.defined()) scale = scale * formula.operand(gain, v.type());
    const Term scaled = (v - formula.operand(statistics.mean, v.type())) * scale;
    return shift.defined() ? scaled + formula.operand(shift, v.type()) : scaled;
  });
}

}  // namespace treadle
