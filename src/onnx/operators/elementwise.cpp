// Arithmetic, logic, casts and activations.
#include "onnx/operators/common.hpp"

namespace treadle::detail::onnx {
namespace {

template <Tensor (*Function)(const Tensor&, const OutOptions&)>
Tensor of_one(In in) {
  return Function(in[0], {});
}

template <Tensor (*Function)(const Operand&, const Operand&, const OutOptions&)>
Tensor of_two(In in) {
  const Operand b = in.operand(1);
  return Function(b.is_scalar() ? in[0] : in.operand(0), b, {});
}

template <Tensor (*Function)(const Operand&, const Operand&, const OutOptions&)>
Tensor of_all(In in) {
  Tensor result = in[0];
  for (const Tensor& next : in.tensors_from(1)) result = Function(result, next, {});
  return result;
}

Tensor quotient(In in) {
  return is_float(in.layout(0).dtype()) ? of_two<divide>(in)
                                        : truncated_quotient(in[0], in.operand(1));
}

Tensor modulo(In in) {
  if (!in.flag("fmod")) return of_two<remainder>(in);
  const Tensor a = in[0];
  const Tensor b = in[1];
  return is_float(a.dtype()) ? copysign(abs(a) % abs(b), a) : a - truncated_quotient(a, b) * b;
}

/// The result has the base's type, whatever the exponent's.
Tensor power(In in) {
  const Tensor x = in[0];
  const Operand exponent = in.operand(1);
  if (is_float(x.dtype())) return converted(pow(x, exponent), x.dtype());
  if (is_float(in.layout(1).dtype())) return pow(widened(x), exponent).astype(x.dtype());
  return pow(x, converted(in[1], x.dtype()));
}

Tensor mean_of_all(In in) {
  Tensor total = widened(in[0]);
  for (const Tensor& next : in.tensors_from(1)) total = total + next;
  return converted(total / std::ssize(in.node().inputs), in.layout(0).dtype());
}

Tensor clipped(In in) {
  const auto bound = [&](std::size_t position, std::string_view name) {
    return in.node().attribute(name) != nullptr ? Operand(in.real(name)) : in.operand(position);
  };
  const Operand low = bound(1, "min");
  const Operand high = bound(2, "max");
  return low.defined() || high.defined() ? clip(in[0], low, high) : in[0];
}

Tensor is_infinite(In in) {
  const Tensor x = in[0];
  const bool positive = in.flag("detect_positive", true);
  const bool negative = in.flag("detect_negative", true);
  if (positive != negative) return x == (positive ? infinity : -infinity);
  return positive ? isinf(x) : zeros(x.shape(), in.made_as(bool_));
}

Tensor shrink(In in) {
  const Tensor x = widened(in[0]);
  const double bias = in.real("bias", 0);
  const double edge = in.real("lambd", 0.5);
  return converted(where(x < -edge, x + bias, where(x > edge, x - bias, 0)), in.layout(0).dtype());
}

Tensor hard_sigmoid(In in) {
  const double alpha = in.real("alpha", 0.2F);
  const double beta = in.real("beta", 0.5);
  if (alpha == 1.0F / 6 && beta == 0.5) return hardsigmoid(in[0]);
  return clip(in[0] * alpha + beta, 0, 1);
}

Tensor swish_of(const Tensor& x, double alpha) {
  return alpha == 1 ? silu(x) : x * sigmoid(x * alpha);
}

Tensor gelu_with_bias(In in, const char* approximate) {
  return gelu(in.has(1) ? in[0] + in[1] : in[0], {.approximate = approximate});
}

Tensors dropout_at_inference(In in) {
  if (in.flag("training_mode") && in.real("ratio", 0.5) != 0) refuse_form("training_mode");
  const Tensor x = in[0];
  return {x, in.wants(1) ? ones(x.shape(), in.made_as(in.opset() < 10 ? x.dtype() : bool_)) : x};
}

}  // namespace

Operators elementwise_operators() {
  return {
      {"Add(A, B)", of_two<add>},
      {"Sub(A, B)", of_two<subtract>},
      {"Mul(A, B)", of_two<multiply>},
      {"Div(A, B)", quotient},
      {"Mod(A, B) fmod", modulo},
      {"Pow(X, Y)", power},
      {"Max(data...)", of_all<maximum>},
      {"Min(data...)", of_all<minimum>},
      {"Sum(data...)", of_all<add>},
      {"Mean(data...)", mean_of_all},
      {"Clip(input, min?, max?) min max", clipped},
      {"Where(condition, X, Y)", [](In in) { return where(in[0], in[1], in[2]); }},

      {"Equal(A, B)", of_two<equal>},
      {"Greater(A, B)", of_two<greater>},
      {"GreaterOrEqual(A, B)", of_two<greater_equal>},
      {"Less(A, B)", of_two<less>},
      {"LessOrEqual(A, B)", of_two<less_equal>},
      {"And(A, B)", of_two<logical_and>},
      {"Or(A, B)", of_two<logical_or>},
      {"Xor(A, B)", of_two<logical_xor>},
      {"Not(X)", of_one<logical_not>},
      {"IsNaN(X)", of_one<isnan>},
      {"IsInf(X) detect_negative detect_positive", is_infinite},

      {"BitwiseAnd(A, B)", of_two<bitwise_and>},
      {"BitwiseOr(A, B)", of_two<bitwise_or>},
      {"BitwiseXor(A, B)", of_two<bitwise_xor>},
      {"BitwiseNot(X)", of_one<bitwise_invert>},
      {"BitShift(X, Y) direction=LEFT|RIGHT",
       [](In in) { return in.text("direction") == "LEFT" ? in[0] << in[1] : in[0] >> in[1]; }},

      {"Abs(X)", of_one<abs>},
      {"Neg(X)", of_one<negative>},
      {"Sign(input)", of_one<sign>},
      {"Ceil(X)", of_one<ceil>},
      {"Floor(X)", of_one<floor>},
      {"Round(X)", [](In in) { return round(in[0]); }},
      {"Reciprocal(X)", of_one<reciprocal>},
      {"Sqrt(X)", of_one<sqrt>},
      {"Exp(input)", of_one<exp>},
      {"Log(input)", of_one<log>},
      {"Erf(input)", [](In in) { return converted(erf(in[0]), in.layout(0).dtype()); }},
      {"Sin(input)", of_one<sin>},
      {"Cos(input)", of_one<cos>},
      {"Tan(input)", of_one<tan>},
      {"Asin(input)", of_one<asin>},
      {"Acos(input)", of_one<acos>},
      {"Atan(input)", of_one<atan>},
      {"Sinh(input)", of_one<sinh>},
      {"Cosh(input)", of_one<cosh>},
      {"Tanh(input)", of_one<tanh>},
      {"Asinh(input)", of_one<asinh>},
      {"Acosh(input)", of_one<acosh>},
      {"Atanh(input)", of_one<atanh>},

      // `saturate` and `round_mode` concern only the 8-bit floats.
      {"Cast(input) to=type saturate round_mode",
       [](In in) { return converted(in[0], in.type("to")); }},
      {"CastLike(input, ~target_type) saturate round_mode",
       [](In in) { return converted(in[0], in.layout(1).dtype()); }},
      {"Identity(input)", [](In in) { return in[0]; }},
      {"Dropout(data, #ratio?, #training_mode?) ->2 ratio seed", dropout_at_inference},

      {"Relu(X)", of_one<relu>},
      {"Sigmoid(X)", of_one<sigmoid>},
      {"Mish(X)", of_one<mish>},
      {"HardSwish(X)", of_one<hardswish>},
      {"HardSigmoid(X) alpha beta", hard_sigmoid},
      {"Shrink(input) bias lambd", shrink},
      {"Swish(X) alpha", [](In in) { return swish_of(in[0], in.real("alpha", 1)); }},
      {"Softsign(input)", [](In in) { return in[0] / (abs(in[0]) + 1); }},
      // Past 40, float64 cannot tell the result from its argument.
      {"Softplus(X)", [](In in) { return softplus(in[0], {.threshold = 40}); }},
      {"LeakyRelu(X) alpha", [](In in) { return leaky_relu(in[0], {in.real("alpha", 0.01F)}); }},
      {"PRelu(X, slope)", [](In in) { return where(in[0] < 0, in[0] * in[1], in[0]); }},
      {"ThresholdedRelu(X) alpha",
       [](In in) { return where(in[0] > in.real("alpha", 1), in[0], 0); }},
      {"Elu(X) alpha", [](In in) { return elu(in[0], {in.real("alpha", 1)}); }},
      {"Selu(X) alpha gamma",
       [](In in) {
         return elu(in[0], {in.real("alpha", 1.67326319F)}) * in.real("gamma", 1.05070102F);
       }},
      {"Celu(X) alpha",
       [](In in) {
         const double alpha = in.real("alpha", 1);
         return relu(in[0]) + minimum(expm1(in[0] / alpha) * alpha, 0);
       }},
      {"Gelu(X) approximate=none|tanh",
       [](In in) { return gelu(in[0], {.approximate = in.text("approximate", "none")}); }},
      {"com.microsoft.Gelu(X)", [](In in) { return gelu(in[0]); }},
      {"com.microsoft.BiasGelu(A, B)", [](In in) { return gelu_with_bias(in, "none"); }},
      {"com.microsoft.FastGelu(X, bias?)", [](In in) { return gelu_with_bias(in, "tanh"); }},
      {"com.microsoft.QuickGelu(X) alpha",
       [](In in) { return swish_of(in[0], in.real("alpha", 1.702F)); }},
  };
}

}  // namespace treadle::detail::onnx
