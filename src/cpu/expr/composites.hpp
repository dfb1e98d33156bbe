// Finds the parts of an expression that have a kernel of their own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "core/call.hpp"
#include "cpu/expr/kernels.hpp"

namespace treadle::detail::cpu {

struct CompositeUse {
  Composite composite;
  /// The node that it is applied to.
  std::uint8_t argument;
};

/// The one whose value is node `id`, if any.
std::optional<CompositeUse> find_composite(const Expr& expr, std::size_t id);

struct CodingUse {
  Coding coding;
  FixedVector<std::uint8_t, 4> arguments;
};

/// Whether node `id` quantises, if it is then cast to `type`.
std::optional<CodingUse> find_quantizing(const Call& call, const Expr& expr, std::size_t id,
                                         DType type);
/// Whether it scales an integer product's sums.
std::optional<CodingUse> find_dequantizing(const Expr& expr, std::size_t id);

}  // namespace treadle::detail::cpu
