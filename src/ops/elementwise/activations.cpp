// Each activation is one expression, which every back end then runs.
#include "treadle/activations.hpp"

#include <numbers>

#include "core/activation_terms.hpp"
#include "ops/common.hpp"

namespace treadle {
namespace detail {
namespace {

/// `x` above 0. At 0 itself, the gradient is that of `otherwise`, as in PyTorch.
Term if_positive(Term x, Term otherwise) { return select(x.constant(0) < x, x, otherwise); }

/// The larger of `x` and 0. At 0 itself, the gradient is 0, as in PyTorch.
Term rectified(Formula& formula, Term x) {
  formula.set_ties(Ties::to_right);
  return larger(x, 0);
}

Term sloped(Term x, Term slope) {
  // A slope of 0 gives 0 at -inf too.
  const Term is_flat = slope == 0;
  const Term base = select(is_flat, larger(x, -0x1p127), x);
  return if_positive(x, base * slope);
}

Term exponential_unit(Term x, Term alpha) { return if_positive(x, unary(Op::expm1, x) * alpha); }

template <class Definition>
Tensor activate(std::string_view op, const Tensor& x, const Tensor& out, Definition define) {
  return map_unary(op, x, float_type(x.dtype()), out, define);
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor identity(const Tensor& x, const OutOptions& options) {
  Call call("identity");
  Formula(call).input(x);
  return dispatch(call, x.shape(), x.dtype(), options.out);
}

Tensor relu(const Tensor& x, const OutOptions& options) {
  return map_unary("relu", x, x.dtype(), options.out, rectified);
}

Tensor leaky_relu(const Tensor& x, const LeakyReluOptions& options) {
  return activate("leaky_relu", x, options.out, [&](Formula& formula, Term v) {
    if (static_cast<float>(options.negative_slope) == 0) return rectified(formula, v);
    return if_positive(v, v * formula.param(options.negative_slope, v.type()));
  });
}

Tensor prelu(const Tensor& x, const Operand& weight, const OutOptions& options) {
  const Operand slope = per_channel("prelu", "weight", weight, x);
  return activate("prelu", x, options.out, [&](Formula& formula, Term v) {
    return sloped(v, formula.operand(slope, v.type()));
  });
}

Tensor elu(const Tensor& x, const EluOptions& options) {
  return activate("elu", x, options.out, [&](Formula& formula, Term v) {
    return exponential_unit(v, formula.param(options.alpha, v.type()));
  });
}

Tensor selu(const Tensor& x, const OutOptions& options) {
  return activate("selu", x, options.out, [](Formula&, Term v) {
    return exponential_unit(v, v.constant(1.6732632423543772)) * 1.0507009873554805;
  });
}

Tensor sigmoid(const Tensor& x, const OutOptions& options) {
  return activate("sigmoid", x, options.out, [](Formula&, Term v) { return sigmoid_of(v); });
}

Tensor tanh(const Tensor& x, const OutOptions& options) {
  return activate("tanh", x, options.out, [](Formula&, Term v) { return unary(Op::tanh, v); });
}

Tensor silu(const Tensor& x, const OutOptions& options) {
  return activate("silu", x, options.out, [](Formula&, Term v) { return silu_of(v); });
}

Tensor mish(const Tensor& x, const OutOptions& options) {
  return activate("mish", x, options.out, [](Formula&, Term v) { return mish_of(v); });
}

Tensor hardswish(const Tensor& x, const OutOptions& options) {
  return activate("hardswish", x, options.out, [](Formula&, Term v) { return hardswish_of(v); });
}

Tensor hardsigmoid(const Tensor& x, const OutOptions& options) {
  return activate("hardsigmoid", x, options.out, [](Formula& formula, Term v) {
    return smaller(rectified(formula, v + 3), 6) * (1.0 / 6);
  });
}

Tensor hardtanh(const Tensor& x, const HardtanhOptions& options) {
  if (!(options.min_val <= options.max_val)) {
    fail<ArgumentError>("hardtanh: min_val must be at most max_val, got {} and {}", options.min_val,
                        options.max_val);
  }
  return activate("hardtanh", x, options.out, [&](Formula& formula, Term v) {
    formula.set_ties(Ties::to_right);  // a value at a bound has no gradient, as in PyTorch
    const Term raised = larger(v, formula.param(options.min_val, v.type()));
    return smaller(raised, formula.param(options.max_val, v.type()));
  });
}

Tensor glu(const Tensor& x, const GluOptions& options) {
  const std::size_t axis = normalize_axis("glu", options.axis, x.shape().size());
  const std::int64_t size = x.shape()[axis];
  if (size % 2 != 0) {
    fail<ShapeError>("glu: axis {} must have an even size, got shape {}", options.axis, x.shape());
  }
  const Tensor gates = slice_axis(x, axis, {.start = size / 2});
  return activate("glu", slice_axis(x, axis, {.stop = size / 2}), options.out,
                  [&](Formula& formula, Term v) {
                    return v * sigmoid_of(formula.input(gates).cast(v.type()));
                  });
}

Tensor softplus(const Tensor& x, const SoftplusOptions& options) {
  if (options.beta == 0) fail<ArgumentError>("softplus: beta must not be 0");
  return activate("softplus", x, options.out, [&](Formula& formula, Term v) {
    const Term beta = formula.param(options.beta, v.type());
    const Term z = v * beta;
    const Term tail = unary(Op::log1p, unary(Op::exp, -unary(Op::abs, z)));
    const Term smooth = (larger(z, 0) + tail) / beta;
    return select(formula.param(options.threshold, v.type()) < z, v, smooth);
  });
}

Tensor gelu(const Tensor& x, const GeluOptions& options) {
  if (options.approximate == "tanh") {
    return activate("gelu", x, options.out, [](Formula&, Term v) {
      // (1 + tanh(u)) / 2 is sigmoid(2u), which keeps its precision in the negative tail.
      constexpr double scale = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
      return gated(v, v * (v * v * (scale * 0.044715) + scale));
    });
  }
  if (options.approximate != "none") {
    fail<ArgumentError>(R"(gelu: approximate must be "none" or "tanh", got "{}")",
                        options.approximate);
  }
  return activate("gelu", x, options.out, [](Formula&, Term v) { return gelu_of(v); });
}

Tensor activation(const Tensor& x, const Activation& which, const OutOptions& options) {
  const Tensor& out = options.out;
  switch (which.kind) {
    case ActivationKind::identity: return identity(x, options);
    case ActivationKind::relu: return relu(x, options);
    case ActivationKind::leaky_relu:
      return leaky_relu(x, {.negative_slope = which.alpha.value_or(0.01), .out = out});
    case ActivationKind::prelu: return prelu(x, which.alpha.value_or(0.25), options);
    case ActivationKind::elu: return elu(x, {.alpha = which.alpha.value_or(1), .out = out});
    case ActivationKind::selu: return selu(x, options);
    case ActivationKind::sigmoid: return sigmoid(x, options);
    case ActivationKind::tanh: return tanh(x, options);
    case ActivationKind::silu: return silu(x, options);
    case ActivationKind::mish: return mish(x, options);
    case ActivationKind::softplus:
      return softplus(x, {.beta = which.alpha.value_or(1), .out = out});
    case ActivationKind::gelu: return gelu(x, {.out = out});
    case ActivationKind::gelu_tanh: return gelu(x, {.approximate = "tanh", .out = out});
    case ActivationKind::softmax: return softmax(x, {.out = out});
    case ActivationKind::log_softmax: return log_softmax(x, {.out = out});
  }
  fail<ArgumentError>("activation: no kind has the number {}", static_cast<int>(which.kind));
}

}  // namespace treadle
