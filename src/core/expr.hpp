// The small expressions that Map evaluates, and that other primitives take as an epilogue.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "treadle/detail/enum_table.hpp"
#include "treadle/detail/fixed_vector.hpp"
#include "treadle/dtype.hpp"

namespace treadle::detail {

/// Unless noted, an operation's arguments and value have one compute type. Floats follow IEEE 754
/// and C's maths library at NaN, infinity and domain edges. Integers wrap.
enum class Op : std::uint8_t {
  // Leaves.
  input,     // an element of the call's input number `args[0]`; `type` is that tensor's
  param,     // the call's scalar number `args[0]`, as `type`
  constant,  // `constant`, as `type`
  index,     // the element's row-major position in the output, as int64; only in Map
  result,    // what the primitive computed for this element; only in an epilogue

  // To any type, as if stored and loaded again. Floats become integers of 32 and 64 bits by
  // truncating and saturating, with NaN as 0. Narrower ones are reached through int32. Integers
  // wrap. A float is rounded once, to nearest even. Anything but zero is true.
  cast,
  // The same bits, between float32 and int32 or between float64 and int64.
  bit_cast,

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
  log2,  // exact at powers of 2
  log10,
  sin,
  cos,
  erf,  // exactly 1 from 6 on
  tanh,
  floor,
  ceil,
  trunc,
  round,  // to the nearest whole number, and from halfway to the even one
  // Integers.
  bitwise_not,
  // Booleans.
  logical_not,

  // Numbers.
  add,
  subtract,
  multiply,
  pow,      // an integer to a negative power is 0, unless it is 1 or -1
  maximum,  // NaN if either is, and so is minimum
  minimum,
  // Python's `//` and `%`: the quotient rounds down, and the remainder has the divisor's sign. For
  // integers, a divisor of 0 gives 0.
  floor_divide,
  remainder,
  // Integers.
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  // A count that is negative, or at least the width, shifts every bit out.
  shift_left,
  shift_right,  // it keeps the sign
  // Floats.
  divide,
  atan2,
  copysign,
  // The first argument's value, with the second's gradient. Only `backward` reads the second.
  straight_through,
  // Numbers to a boolean.
  equal,
  not_equal,
  less,
  less_equal,
  // Booleans.
  logical_and,
  logical_or,
  // An int64 counter and an int64 key to a float in [0, 1): the top 24 or 53 of `random_bits`.
  // To an int64, all of its bits.
  uniform,

  // A boolean and two values of any one type.
  select,
};

struct OpInfo {
  enum class Role : std::uint8_t {
    leaf,
    cast,
    /// Its arguments' type, and not its own, chooses the kernel.
    comparison,
    /// Arithmetic whose pace memory sets.
    quick,
    /// Arithmetic that takes longer than reading its arguments.
    slow,
  };

  std::string_view name;
  /// How many of a node's `args` are other nodes.
  int arity;
  Role role;
};

constexpr OpInfo op_row(Op op) {
  using Role = OpInfo::Role;
  switch (op) {
    case Op::input: return {"input", 0, Role::leaf};
    case Op::param: return {"param", 0, Role::leaf};
    case Op::constant: return {"constant", 0, Role::leaf};
    case Op::index: return {"index", 0, Role::leaf};
    case Op::result: return {"result", 0, Role::leaf};
    case Op::cast: return {"cast", 1, Role::cast};
    case Op::bit_cast: return {"bit_cast", 1, Role::quick};
    case Op::negative: return {"negative", 1, Role::quick};
    case Op::abs: return {"abs", 1, Role::quick};
    case Op::sqrt: return {"sqrt", 1, Role::slow};
    case Op::rsqrt: return {"rsqrt", 1, Role::slow};
    case Op::exp: return {"exp", 1, Role::slow};
    case Op::expm1: return {"expm1", 1, Role::slow};
    case Op::log: return {"log", 1, Role::slow};
    case Op::log1p: return {"log1p", 1, Role::slow};
    case Op::log2: return {"log2", 1, Role::slow};
    case Op::log10: return {"log10", 1, Role::slow};
    case Op::sin: return {"sin", 1, Role::slow};
    case Op::cos: return {"cos", 1, Role::slow};
    case Op::erf: return {"erf", 1, Role::slow};
    case Op::tanh: return {"tanh", 1, Role::slow};
    case Op::floor: return {"floor", 1, Role::quick};
    case Op::ceil: return {"ceil", 1, Role::quick};
    case Op::trunc: return {"trunc", 1, Role::quick};
    case Op::round: return {"round", 1, Role::quick};
    case Op::bitwise_not: return {"bitwise_not", 1, Role::quick};
    case Op::logical_not: return {"logical_not", 1, Role::quick};
    case Op::add: return {"add", 2, Role::quick};
    case Op::subtract: return {"subtract", 2, Role::quick};
    case Op::multiply: return {"multiply", 2, Role::quick};
    case Op::pow: return {"pow", 2, Role::slow};
    case Op::maximum: return {"maximum", 2, Role::quick};
    case Op::minimum: return {"minimum", 2, Role::quick};
    case Op::floor_divide: return {"floor_divide", 2, Role::slow};
    case Op::remainder: return {"remainder", 2, Role::slow};
    case Op::bitwise_and: return {"bitwise_and", 2, Role::quick};
    case Op::bitwise_or: return {"bitwise_or", 2, Role::quick};
    case Op::bitwise_xor: return {"bitwise_xor", 2, Role::quick};
    case Op::shift_left: return {"shift_left", 2, Role::quick};
    case Op::shift_right: return {"shift_right", 2, Role::quick};
    case Op::divide: return {"divide", 2, Role::quick};
    case Op::atan2: return {"atan2", 2, Role::slow};
    case Op::copysign: return {"copysign", 2, Role::quick};
    case Op::straight_through: return {"straight_through", 2, Role::quick};
    case Op::equal: return {"equal", 2, Role::comparison};
    case Op::not_equal: return {"not_equal", 2, Role::comparison};
    case Op::less: return {"less", 2, Role::comparison};
    case Op::less_equal: return {"less_equal", 2, Role::comparison};
    case Op::logical_and: return {"logical_and", 2, Role::quick};
    case Op::logical_or: return {"logical_or", 2, Role::quick};
    case Op::uniform: return {"uniform", 2, Role::slow};
    case Op::select: return {"select", 3, Role::quick};
  }
  return {};
}

constexpr const OpInfo& info_of(Op op) { return EnumTable<Op, op_row>::row(op); }
constexpr std::string_view name_of(Op op) { return info_of(op).name; }
constexpr int arity(Op op) { return info_of(op).arity; }
constexpr bool is_comparison(Op op) { return info_of(op).role == OpInfo::Role::comparison; }
constexpr bool is_slow(Op op) { return info_of(op).role == OpInfo::Role::slow; }
/// Whether it passes on a value without any arithmetic.
constexpr bool is_leaf_or_cast(Op op) {
  return info_of(op).role == OpInfo::Role::leaf || info_of(op).role == OpInfo::Role::cast;
}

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
