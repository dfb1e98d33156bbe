// Finds the activations that have a float32 kernel of their own in an expression.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "cpu/expr/kernels.hpp"

namespace treadle::detail::cpu {

struct CompositeUse {
  Composite composite;
  /// The node that it is applied to.
  std::uint8_t argument;
};

/// The one whose value is node `id`, if any.
std::optional<CompositeUse> find_composite(const Expr& expr, std::size_t id);

}  // namespace treadle::detail::cpu
