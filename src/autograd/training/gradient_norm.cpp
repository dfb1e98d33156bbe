// The norm of many gradients, and clipping by it. Each gradient is read by one Reduce.
#include "autograd/training/gradient_norm.hpp"

#include <cmath>
#include <set>

#include "ops/common.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/creation.hpp"
#include "treadle/training.hpp"

namespace treadle {
namespace detail {
namespace {

/// Writes the sum of the magnitudes' powers, or for an infinite `order` the largest magnitude.
void fold_magnitudes(std::string_view op, const Tensor& x, double order, const Tensor& out) {
  if (x.size() == 0) {
    out.assign(0);
    return;
  }
  const Reduce::Kind kind = std::isinf(order) ? Reduce::Kind::max : Reduce::Kind::sum;
  Call call(op, Reduce{kind, axis_mask(op, {}, x.shape().size()), x.shape()});
  auto& reduce = std::get<Reduce>(call.primitive);
  Formula source(call, reduce.source);
  const DType dtype = out.dtype();
  const Term value = source.input(x).cast(dtype);
  const Term size = order == 2 ? value * value : unary(Op::abs, value);
  if (order != 1 && order != 2 && !std::isinf(order)) {
    size.apply(Op::pow, dtype, source.param(order, dtype));
  }
  reduce.source_inputs = call.inputs.size();
  Formula(call).result(dtype);
  dispatch(call, {}, dtype, out);
}

}  // namespace

Tensor joint_norm(std::string_view op, const std::vector<Tensor>& tensors, double order) {
  DType dtype = float32;
  for (const Tensor& tensor : tensors) dtype = promote(dtype, tensor.dtype());
  const Tensor parts = allocate(std::ssize(tensors), dtype, tensors[0].device());
  std::int64_t position = 0;
  for (const Tensor& tensor : tensors) fold_magnitudes(op, tensor, order, parts(position++));
  if (std::isinf(order)) return max(parts);
  return order == 2 ? sqrt(sum(parts)) : pow(sum(parts), 1 / order);
}

void require_one_device(std::string_view op, const std::vector<Tensor>& parameters) {
  for (const Tensor& parameter : parameters) {
    if (parameter.device() != parameters[0].device()) {
      fail<DeviceError>("{}: all parameters must be on one device, got {} and {}", op,
                        parameters[0].device(), parameter.device());
    }
  }
}

}  // namespace detail

using namespace detail;

Tensor clip_grad_norm(const Parameters& parameters, double max_norm, const ClipOptions& options) {
  constexpr std::string_view op = "clip_grad_norm";
  if (!(max_norm >= 0)) {
    fail<ArgumentError>("{}: max_norm must be at least 0, got {}", op, max_norm);
  }
  if (!(options.norm_type > 0)) {
    fail<ArgumentError>("{}: norm_type must be above 0, got {}", op, options.norm_type);
  }
  const std::vector<Tensor>& tensors = parameters.tensors();
  if (tensors.empty()) fail<ArgumentError>("{}: needs at least one parameter", op);
  require_one_device(op, tensors);
  std::vector<Tensor> gradients;
  std::set<const TensorImpl*> seen;  // tied weights count once
  for (const Tensor& parameter : tensors) {
    if (parameter.requires_grad() && !is_leaf(parameter)) {
      fail<ArgumentError>("{}: only a leaf has a grad, got a computed tensor of shape {}", op,
                          parameter.shape());
    }
    Tensor gradient = parameter.grad();
    if (gradient.defined() && seen.insert(&gradient.impl()).second) {
      gradients.push_back(std::move(gradient));
    }
  }
  if (gradients.empty()) return zeros({}, {float32, tensors[0].device()});

  const no_grad unrecorded;
  Tensor norm = joint_norm(op, gradients, options.norm_type);
  if (std::isinf(max_norm)) return norm;
  constexpr double keeps_from_zero = 1e-6;  // as in PyTorch
  const Tensor scale = minimum(max_norm / (norm + keeps_from_zero), 1);
  for (const Tensor& gradient : gradients) gradient *= scale;
  return norm;
}

}  // namespace treadle
