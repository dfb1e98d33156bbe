// The activations whose expressions a back end may recognise, and run as one step.
#pragma once

#include <numbers>

#include "core/formula.hpp"

namespace treadle::detail {

/// Below this, the gate of every `x * gate(x)` has reached 0.
inline constexpr double gate_floor = -1e4;
/// Above this, mish's gate has reached 1.
inline constexpr double mish_ceiling = 20;

/// Stands in for x in `x * gate(x)`, where -inf times 0 would be NaN.
inline Term finite_below(Term x) { return larger(x, gate_floor); }

/// x * sigmoid(-minus_z)
inline Term gated(Term x, Term minus_z) { return finite_below(x) / (unary(Op::exp, minus_z) + 1); }

inline Term sigmoid_of(Term x) { return 1 / (unary(Op::exp, -x) + 1); }

inline Term silu_of(Term x) { return gated(x, -x); }

inline Term mish_of(Term x) {
  // tanh(log(1 + e)) is n / (n + 2) with n = e * (e + 2).
  const Term e = unary(Op::exp, smaller(x, mish_ceiling));
  const Term n = e * (e + 2);
  const Term gate = n / (n + 2);
  return finite_below(x) * gate;
}

inline Term gelu_of(Term x) {
  const Term gate = unary(Op::erf, x * (std::numbers::sqrt2 / 2)) * 0.5 + 0.5;
  return finite_below(x) * gate;
}

inline Term hardswish_of(Term x) {
  const Term inner = smaller(larger(x, -3), 3);
  const Term curve = inner * (inner + 3) * (1.0 / 6);
  // The kinks belong to the straight parts, so their gradients are 0 and 1, as in PyTorch.
  const Term below_three = select(inner == -3, x.constant(0), curve);
  return select(inner == 3, x, below_three);
}

}  // namespace treadle::detail
