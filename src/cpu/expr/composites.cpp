#include "cpu/expr/composites.hpp"

#include <array>

#include "core/activation_terms.hpp"

namespace treadle::detail::cpu {
namespace {

/// An activation's expression, whose one input stands for any node.
struct Pattern {
  Pattern(Composite composite, Term (*define)(Term)) : composite(composite) {
    define(Term(expr, {Op::input, float32})).finish();
  }

  bool matches(std::size_t own_id, const Expr& other, std::uint8_t id,
               std::optional<std::uint8_t>& argument) const {
    const Node& wanted = expr[own_id];
    const Node& node = other[id];
    if (wanted.op == Op::input) {
      if (!argument) argument = id;
      return *argument == id;
    }
    if (node.op != wanted.op || node.type != wanted.type || node.constant != wanted.constant) {
      return false;
    }
    for (int i = 0; i < arity(node.op); ++i) {
      if (!matches(wanted.args[i], other, node.args[i], argument)) return false;
    }
    return true;
  }

  Composite composite;
  Expr expr;
};

}  // namespace

std::optional<CompositeUse> find_composite(const Expr& expr, std::size_t id) {
  // They are never destroyed, so that calls made during exit still work.
  static const auto& patterns =
      *new std::array{Pattern(Composite::sigmoid, sigmoid_of), Pattern(Composite::silu, silu_of),
                      Pattern(Composite::mish, mish_of), Pattern(Composite::gelu, gelu_of),
                      Pattern(Composite::hardswish, hardswish_of)};
  for (const Pattern& pattern : patterns) {
    std::optional<std::uint8_t> argument;
    const bool is_match =
        pattern.matches(pattern.expr.size() - 1, expr, static_cast<std::uint8_t>(id), argument);
    if (is_match && argument) return CompositeUse{pattern.composite, *argument};
  }
  return std::nullopt;
}

}  // namespace treadle::detail::cpu
