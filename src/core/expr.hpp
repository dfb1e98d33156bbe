// The small expressions that Map evaluates, and that other primitives take as an epilogue.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "treadle/detail/fixed_vector.hpp"
#include "treadle/dtype.hpp"

namespace treadle::detail {

/// Unless noted, an operation's arguments and value have one type: float32, float64, int32, int64
/// or bool. Floats follow IEEE 754 and C's maths library at NaN, infinity and domain edges.
/// Integers wrap.
enum class Op : std::uint8_t {
  // Leaves.
  input,     // an element of the call's input number `args[0]`; `type` is that tensor's
  param,     // the call's scalar number `args[0]`, as `type`
  constant,  // `constant`, as `type`
  index,     // the element's row-major position in the output, as int64; only in Map
  result,    // what the primitive computed for this element; only in an epilogue

  // To any of the eight types, as if stored and loaded again. Floats become int32 and int64 by
  // truncating and saturating, with NaN as 0. uint8 is reached through int32, and wraps. A float
  // is rounded once, to nearest even. Anything but zero is true.
  cast,

  // Numbers.
  negative,
  abs,
  // Floats.
  sqrt,
  rsqrt,
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  erf,  // exactly 1 from 6 on
  tanh,
  // Booleans.
  logical_not,

  // Numbers.
  add,
  subtract,
  multiply,
  pow,      // an integer to a negative power is 0, unless it is 1 or -1
  maximum,  // NaN if either is, and so is minimum
  minimum,
  // Floats.
  divide,
  // Numbers to a boolean.
  equal,
  not_equal,
  less,
  less_equal,
  // Booleans.
  logical_and,
  logical_or,
  // An int64 counter and an int64 key to a float in [0, 1): the top 24 or 53 of `random_bits`.
  uniform,

  // A boolean and two values of any one type.
  select,
};

/// How many of a node's `args` are other nodes.
constexpr int arity(Op op) {
  if (op < Op::cast) return 0;
  if (op < Op::add) return 1;
  return op < Op::select ? 2 : 3;
}

std::string_view name_of(Op op);

/// Draw number `counter` of the SplitMix64 sequence that starts at `key`.
constexpr std::uint64_t random_bits(std::uint64_t counter, std::uint64_t key) {
  std::uint64_t z = key + (counter + 1) * 0x9e3779b97f4a7c15U;
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
  z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
  return z ^ (z >> 31);
}

struct Node {
  Op op = Op::constant;
  /// The value is held in `compute_type(type)`. Only `input` and `cast` may name a narrow type.
  DType type = float32;
  std::array<std::uint8_t, 3> args{};
  /// Finite or infinite, never NaN.
  double constant = 0;

  friend bool operator==(const Node&, const Node&) = default;
};

inline constexpr std::size_t max_nodes = 128;

/// Nodes refer only to earlier ones, and the last is the value. It holds no sizes and no values of
/// the user's, so it can key a cache of kernels.
using Expr = FixedVector<Node, max_nodes>;

inline bool uses(const Expr& expr, Op op) {
  return std::any_of(expr.begin(), expr.end(), [&](const Node& node) { return node.op == op; });
}

}  // namespace treadle::detail
