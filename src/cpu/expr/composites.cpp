#include "cpu/expr/composites.hpp"

#include <array>

#include "core/activation_terms.hpp"
#include "cpu/expr/program.hpp"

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

/// The node, and then the first argument of each in turn, if they do `ops` in float32.
template <std::size_t Count>
std::optional<std::array<const Node*, Count>> follow(const Expr& expr, std::size_t id,
                                                     const std::array<Op, Count>& ops) {
  std::array<const Node*, Count> nodes{};
  for (std::size_t i = 0; i < Count; id = nodes[i++]->args[0]) {
    nodes[i] = &expr[id];
    if (nodes[i]->op != ops[i] || nodes[i]->type != float32) return std::nullopt;
  }
  return nodes;
}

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

std::optional<CodingUse> find_quantizing(const Call& call, const Expr& expr, std::size_t id,
                                         DType type) {
  if (type != int8 && type != uint8) return std::nullopt;
  const auto nodes =
      follow(expr, id, std::array{Op::minimum, Op::maximum, Op::add, Op::round, Op::divide});
  if (!nodes) return std::nullopt;
  const auto& [ceiling, floor, sum, rounded, quotient] = *nodes;
  const auto is_bound = [&](const Node& bound, double value) {
    return is_literal(bound) && value_of(call, bound).as<double>() == value;
  };
  const double lowest = type == int8 ? -128 : 0;
  if (!is_bound(expr[floor->args[1]], lowest) || !is_bound(expr[ceiling->args[1]], lowest + 255))
    return std::nullopt;
  return CodingUse{type == int8 ? Coding::to_int8 : Coding::to_uint8,
                   {quotient->args[0], quotient->args[1], sum->args[1]}};
}

std::optional<CodingUse> find_dequantizing(const Expr& expr, std::size_t id) {
  const auto nodes = follow(expr, id, std::array{Op::add, Op::multiply, Op::cast});
  if (!nodes) return std::nullopt;
  const auto& [sum, product, cast] = *nodes;
  const Node& difference = expr[cast->args[0]];
  if (difference.op != Op::subtract || difference.type != int32 ||
      expr[difference.args[0]].op != Op::result)
    return std::nullopt;
  return CodingUse{Coding::from_sums,
                   {difference.args[0], difference.args[1], product->args[1], sum->args[1]}};
}

}  // namespace treadle::detail::cpu
