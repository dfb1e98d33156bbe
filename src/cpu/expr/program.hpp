// An expression, translated into kernel calls for tiles with known steps.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/expr/kernels.hpp"
#include "cpu/operands.hpp"

namespace treadle::detail::cpu {

/// The axes of a tile along which a value changes, as two bits. A value is computed only as often
/// as it changes.
enum Varies : std::uint8_t { never = 0, by_row = 1, by_column = 2, by_element = 3 };

using StepId = std::uint16_t;

/// The bytes of one element.
using Literal = std::array<std::byte, 8>;

inline bool is_literal(const Node& node) { return node.op == Op::param || node.op == Op::constant; }

inline Scalar value_of(const Call& call, const Node& literal) {
  return literal.op == Op::param ? call.params[literal.args[0]] : Scalar(literal.constant);
}

/// The same value, as the bytes of the node's compute type.
Literal literal_of(const Call& call, const Node& node);
/// For any other node but a leaf or a cast.
Kernel kernel_of(const Expr& expr, const Node& node);

/// Makes one value, as packed elements.
struct Step {
  enum class Action : std::uint8_t {
    literal,
    /// Reads `slot`, in place where it is packed already.
    load,
    result,
    index,
    /// Repeats its argument, which varies by row or by column, over a block.
    spread,
    compute,
  };

  Action action;
  Varies varies;
  DType type;
  std::uint8_t slot = 0;
  std::uint8_t arity = 0;
  bool is_slow = false;
  std::array<StepId, 4> arguments{};
  /// Where it may put the value.
  StepId buffer = 0;
  union {
    Kernel kernel = nullptr;
    const std::byte* first_element;
    alignas(8) Literal literal;
  };
};

// A node takes at most a cast, a narrowing, a widening and a spread, and the output a cast more.
inline constexpr std::size_t max_steps = 4 * max_nodes + 4;

struct Program {
  /// The value is given as `type`. Steps are by slot.
  Program(const Call& call, const Expr& expr, DType type, const PerSlot& row_steps,
          const PerSlot& column_steps);

  FixedVector<Step, max_steps> steps;
  /// The steps to run for each way of varying, in order.
  std::array<FixedVector<StepId, max_steps>, 4> schedule;
  StepId value = 0;
  /// Of the kernels that run for every element: how many, and the one that takes longest.
  int sweeps = 0;
  StepId slowest = 0;
  bool has_slow_sweep = false;
  /// Steps that never vary need no buffer; the others share this many.
  std::int64_t buffers = 0;
  std::int64_t widest_item = 1;
  /// Whether any arithmetic is the same for every row.
  bool computes_by_column = false;
  /// Whether an input's neighbours in memory lie in different rows.
  bool transposes = false;
};

}  // namespace treadle::detail::cpu
