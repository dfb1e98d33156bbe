// Differentiates an expression, with one rule for each of its operations.
#pragma once

#include <array>
#include <bitset>
#include <optional>

#include "core/call.hpp"

namespace treadle::detail {

// A rule's values are numbered as a call's inputs, and then these.
/// What the primitive computed, before the epilogue.
inline constexpr std::size_t result_slot = max_inputs;
/// What the call stored.
inline constexpr std::size_t output_slot = max_inputs + 1;
/// The gradient of the expression's value.
inline constexpr std::size_t gradient_slot = max_inputs + 2;

using Slots = std::bitset<gradient_slot + 1>;
using Values = std::array<Tensor, gradient_slot + 1>;

class Derivative {
 public:
  /// Of `expr`, one of `call`'s, by each of the `wanted` inputs. With `has_output`, the
  /// expression's value is at hand, and is used where that spares its inputs.
  Derivative(const Call& call, const Expr& expr, Slots wanted, bool has_output);

  /// The values that `evaluate` reads.
  Slots needs() const;
  /// Whether the expression's value depends on that slot smoothly.
  bool reaches(std::size_t slot) const { return gradients_[slot].has_value(); }
  /// The gradient of `slot`, which has `shape`. `values[gradient_slot]` has the shape that the
  /// expression ran over, and may be what is returned; any other result has `dtype`.
  Tensor evaluate(std::size_t slot, const Values& values, const Shape& shape, DType dtype) const;

 private:
  const Call& call_;
  /// The original nodes, then those of the gradients. `Op::input` reaches every slot.
  Expr nodes_;
  std::array<std::optional<std::uint8_t>, result_slot + 1> gradients_;
};

}  // namespace treadle::detail
