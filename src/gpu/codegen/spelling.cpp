#include "gpu/codegen/spelling.hpp"

#include <bit>
#include <cmath>

#include "core/fail.hpp"
#include "core/types.hpp"

namespace treadle::detail::gpu {
namespace {

std::string variable(std::size_t node) { return fmt::format("v{}", node); }

/// How a type lies in the low bits of a uint. In each pattern, `{}` stands for the operand.
struct BitPatterns {
  const char* from_bits;
  const char* to_bits;
  /// A value of the compute type, as if stored and loaded again.
  const char* round_trip;
};

/// For the types of under four bytes.
BitPatterns bit_patterns(DType dtype) {
  switch (dtype) {
    case float16: return {"half_from_bits({})", "half_bits({})", "half_from_bits(half_bits({}))"};
    case bfloat16:
      return {"bfloat_from_bits({})", "bfloat_bits({})", "bfloat_from_bits(bfloat_bits({}))"};
    case uint8: return {"to_int({} & 255u)", "(to_uint({}) & 255u)", "({} & 255)"};
    case uint16: return {"to_int({} & 65535u)", "(to_uint({}) & 65535u)", "({} & 65535)"};
    // Flipping the sign bit and then taking its value away extends the sign.
    case int8:
      return {"((to_int({} & 255u) ^ 128) - 128)", "(to_uint({}) & 255u)",
              "((({} & 255) ^ 128) - 128)"};
    case int16:
      return {"((to_int({} & 65535u) ^ 32768) - 32768)", "(to_uint({}) & 65535u)",
              "((({} & 65535) ^ 32768) - 32768)"};
    case bool_: return {"(({} & 255u) != 0u)", "({} ? 1u : 0u)", "{}"};
    case float32:
    case float64:
    case int32:
    case int64:
    case uint32:
    case uint64: break;
  }
  unhandled();
}

/// Signed overflow is undefined in C, so integers take the way through their unsigned twins.
std::string wrapping(const std::string& a, std::string_view symbol, const std::string& b,
                     DType type) {
  return fmt::format("to_{0}(to_{1}({2}) {3} to_{1}({4}))", value_type_name(type),
                     itemsize(type) == 8 ? "u64" : "uint", a, symbol, b);
}

std::string uniform_text(const std::string& counter, const std::string& key, DType type) {
  if (type == int64) return fmt::format("to_i64(random_bits({}, {}))", counter, key);
  const int bits = info_of(type).digits;
  return fmt::format("to_{}(random_bits({}, {}) >> {}) * {}", value_type_name(type), counter, key,
                     64 - bits, literal(power_of_two(-bits), type));
}

/// An infinite `value` stands for the end of the range.
std::string signed_literal(double value, DType type, std::string_view suffix) {
  if (!std::isinf(value)) return fmt::format("({}{})", static_cast<std::int64_t>(value), suffix);
  const std::string highest = fmt::format("{}{}", info_of(type).highest(), suffix);
  return value > 0 ? highest : fmt::format("(-{} - 1)", highest);
}

/// Likewise, and a negative `value` wraps.
std::string unsigned_literal(double value, DType type, std::string_view suffix) {
  const std::uint64_t highest = info_of(type).highest();
  if (std::isinf(value)) return fmt::format("{}{}", value > 0 ? highest : 0, suffix);
  const auto size = static_cast<std::uint64_t>(std::abs(value));
  return fmt::format("{}{}", (value < 0 ? -size : size) & highest, suffix);
}

/// The helper that takes `from` to float on its way to `to`, if a plain conversion will not do.
std::string_view odd_rounding_helper(DType from, DType to) {
  if (!needs_odd_rounding(from, to)) return {};
  return from == float64 ? "odd_float_of_double" : "odd_float_of_integer";
}

/// `value` in the compute type of `to`, from which storing does the rest.
std::string storable_text(const std::string& value, DType from, DType to) {
  const std::string_view helper = odd_rounding_helper(from, to);
  if (helper.empty()) return cast_text(value, from, compute_type(to));
  if (from == uint64) return fmt::format("odd_float_of_unsigned({})", value);
  return fmt::format("{}({})", helper, is_float(from) ? value : cast_text(value, from, int64));
}

std::string bit_cast_text(const std::string& value, DType to) {
  const bool is_wide = itemsize(to) == 8;
  const char* real = is_wide ? "double" : "float";
  if (is_float(to)) {
    return fmt::format("{}_from_bits(to_{}({}))", real, is_wide ? "u64" : "uint", value);
  }
  return fmt::format("to_{}({}_bits({}))", value_type_name(to), real, value);
}

/// `part` is "quotient" or "remainder". Their functions are in common.kernel.
std::string floored_text(std::string_view part, const std::string& a, const std::string& b,
                         DType type) {
  if (is_unsigned(type)) {
    // A device may divide before it chooses.
    return fmt::format("{1} == {3} ? {3} : {0} {2} max({1}, to_{4}(1))", a, b,
                       part == "quotient" ? '/' : '%', literal(0, type), value_type_name(type));
  }
  return fmt::format("{}_{}_{}({}, {})", is_float(type) ? "real" : "integer", part, itemsize(type),
                     a, b);
}

std::string_view floored_helper(DType type) {
  switch (computed_as(type)) {
    case ComputeType::float32: return "floored_float32";
    case ComputeType::float64: return "floored_float64";
    case ComputeType::int32: return "floored_int32";
    case ComputeType::int64: return "floored_int64";
    case ComputeType::uint32:
    case ComputeType::uint64:
    case ComputeType::bool_: break;
  }
  return {};
}

/// Each API has its own idea of a count outside the width, so none is given one.
std::string shift_text(const std::string& value, std::string_view symbol, const std::string& count,
                       DType type) {
  const std::size_t last = 8 * itemsize(type) - 1;
  const char* bits = itemsize(type) == 8 ? "u64" : "uint";
  const std::string is_within = fmt::format("to_{0}({1}) <= to_{0}({2})", bits, count, last);
  if (symbol == ">>" && !is_unsigned(type)) {
    return fmt::format("{} >> ({} ? to_int({}) : {})", value, is_within, count, last);
  }
  return fmt::format("{} ? to_{}(to_{}({}) {} (to_int({}) & {})) : {}", is_within,
                     value_type_name(type), bits, value, symbol, count, last, literal(0, type));
}

/// Whether it is a sum or a product with an exponential in it, at most `depth` steps down.
bool is_made_from_exp(const Expr& expr, const Node& node, int depth = 2) {
  if (node.op == Op::exp) return true;
  if (depth == 0 || (node.op != Op::add && node.op != Op::multiply)) return false;
  return is_made_from_exp(expr, expr[node.args[0]], depth - 1) ||
         is_made_from_exp(expr, expr[node.args[1]], depth - 1);
}

std::string node_text(const Expr& expr, const Node& node) {
  const DType type = node.type;
  const bool is_real = is_float(type);
  const std::string a = variable(node.args[0]);
  const std::string b = variable(node.args[1]);
  const auto infix = [&](std::string_view symbol) {
    return is_integer(type) ? wrapping(a, symbol, b, type) : fmt::format("{} {} {}", a, symbol, b);
  };
  const auto negated = [&] { return is_real ? "-" + a : wrapping(literal(0, type), "-", a, type); };
  const auto extreme = [&](std::string_view function, std::string_view beats) {
    if (!is_real) return fmt::format("{}({}, {})", function, a, b);
    return fmt::format("is_nan({0}) || (!is_nan({1}) && {0} {2} {1}) ? {0} : {1}", a, b, beats);
  };
  switch (node.op) {
    case Op::constant: return literal(node.constant, type);
    case Op::cast: return cast_text(a, compute_type(expr[node.args[0]].type), type);
    case Op::bit_cast: return bit_cast_text(a, type);
    case Op::negative: return negated();
    case Op::abs:
      if (is_real) return fmt::format("fabs({})", a);
      if (is_unsigned(type)) return variable(node.args[0]);
      return fmt::format("{0} < {1} ? {2} : {0}", a, literal(0, type), negated());
    case Op::sqrt: return fmt::format("sqrt({})", a);
    case Op::rsqrt: return fmt::format("rsqrt({})", a);
    case Op::exp: return fmt::format("exp({})", a);
    case Op::expm1: return fmt::format("expm1({})", a);
    case Op::log: return fmt::format("log({})", a);
    case Op::log1p: return fmt::format("log1p({})", a);
    case Op::log2: return fmt::format("log2({})", a);
    case Op::log10: return fmt::format("log10({})", a);
    case Op::sin: return fmt::format("sin({})", a);
    case Op::cos: return fmt::format("cos({})", a);
    case Op::erf: return fmt::format("erf({})", a);
    case Op::tanh: return fmt::format("tanh({})", a);
    case Op::floor: return fmt::format("floor({})", a);
    case Op::ceil: return fmt::format("ceil({})", a);
    case Op::trunc: return fmt::format("trunc({})", a);
    case Op::round: return fmt::format("rint({})", a);
    case Op::bitwise_not: return "~" + a;
    case Op::logical_not: return "!" + a;
    case Op::add: return infix("+");
    case Op::subtract: return infix("-");
    case Op::multiply: return infix("*");
    case Op::divide:
      // An activation's divisor is inexact anyway, and the care would take longer than the rest.
      if (is_made_from_exp(expr, expr[node.args[1]]))
        return fmt::format("loose_divide({}, {})", a, b);
      return fmt::format("careful_divide({}, {})", a, b);
    case Op::floor_divide: return floored_text("quotient", a, b, type);
    case Op::remainder: return floored_text("remainder", a, b, type);
    case Op::bitwise_and: return infix("&");
    case Op::bitwise_or: return infix("|");
    case Op::bitwise_xor: return infix("^");
    case Op::shift_left: return shift_text(a, "<<", b, type);
    case Op::shift_right: return shift_text(a, ">>", b, type);
    case Op::atan2: return fmt::format("atan2({}, {})", a, b);
    case Op::copysign: return fmt::format("copysign({}, {})", a, b);
    case Op::straight_through: return variable(node.args[0]);
    case Op::equal: return infix("==");
    case Op::not_equal:
      // A compiler that assumes there is no NaN would fold this test for one.
      if (a == b && is_float(expr[node.args[0]].type)) return fmt::format("is_nan({})", a);
      return infix("!=");
    case Op::less: return infix("<");
    case Op::less_equal: return infix("<=");
    case Op::logical_and: return infix("&&");
    case Op::logical_or: return infix("||");
    case Op::pow:
      if (is_real) return fmt::format("pow({}, {})", a, b);
      if (type == uint64) return fmt::format("unsigned_pow({}, {})", a, b);
      return fmt::format("to_{}(integer_pow(to_i64({}), to_i64({})))", value_type_name(type), a, b);
    case Op::maximum: return extreme("max", ">");
    case Op::minimum: return extreme("min", "<");
    case Op::uniform: return uniform_text(a, b, type);
    case Op::select: return fmt::format("{} ? {} : {}", a, b, variable(node.args[2]));
    // These are the function's parameters.
    case Op::input:
    case Op::param:
    case Op::index:
    case Op::result: break;
  }
  unhandled();
}

}  // namespace

std::string_view value_type_name(DType dtype) {
  const DType type = compute_type(dtype);
  return type == bool_ ? "bool" : stored_type_name(type, false);
}

std::string_view stored_type_name(DType dtype, bool as_vectors) {
  return as_vectors ? info_of(dtype).vector_word : info_of(dtype).element_word;
}

std::string from_bits(const std::string& bits, DType dtype) {
  return fmt::format(fmt::runtime(bit_patterns(dtype).from_bits), bits);
}

std::string to_bits(const std::string& value, DType dtype) {
  return fmt::format(fmt::runtime(bit_patterns(dtype).to_bits), value);
}

std::string literal(double value, DType dtype) {
  switch (computed_as(dtype)) {
    case ComputeType::float32: {
      const auto single = static_cast<float>(value);
      if (std::isfinite(single)) return fmt::format("({:.8e}f)", single);
      return fmt::format("float_from_bits({:#x}u)", std::bit_cast<std::uint32_t>(single));
    }
    case ComputeType::float64:
      // The APIs share no suffix for doubles, and a bare literal is a float in GLSL.
      return fmt::format("double_from_bits({:#x}ul)", std::bit_cast<std::uint64_t>(value));
    case ComputeType::int32: return signed_literal(value, int32, "");
    case ComputeType::int64: return signed_literal(value, int64, "l");
    case ComputeType::uint32: return unsigned_literal(value, uint32, "u");
    case ComputeType::uint64: return unsigned_literal(value, uint64, "ul");
    case ComputeType::bool_: return value != 0 ? "true" : "false";
  }
  unhandled();
}

std::string cast_text(const std::string& value, DType from, DType to) {
  if (from == to) return value;
  if (to == bool_) {
    return is_float(from) ? fmt::format("(is_nan({0}) || {0} != {1})", value, literal(0, from))
                          : fmt::format("({} != {})", value, literal(0, from));
  }
  if (from == bool_) return fmt::format("({} ? {} : {})", value, literal(1, to), literal(0, to));
  if (compute_type(to) != to) {
    return fmt::format(fmt::runtime(bit_patterns(to).round_trip), storable_text(value, from, to));
  }
  // Only `to_i64` is sure to extend the sign on every driver.
  if (from == int32 && to == uint64) return fmt::format("to_u64(to_i64({}))", value);
  std::string converted = fmt::format("to_{}({})", value_type_name(to), value);
  if (!is_float(from) || is_float(to)) return converted;
  const double limit = power_of_two(info_of(to).digits);
  const auto lowest = static_cast<double>(info_of(to).lowest());
  return fmt::format("(is_nan({0}) ? {1} : {0} >= {2} ? {3} : {0} <= {4} ? {5} : {6})", value,
                     literal(0, to), literal(limit, from), literal(HUGE_VAL, to),
                     literal(lowest, from), literal(-HUGE_VAL, to), converted);
}

std::string function_text(std::string_view name, const Expr& expr, DType dtype) {
  std::string parameters;
  std::string body;
  for (std::size_t id = 0; id < expr.size(); ++id) {
    const Node& node = expr[id];
    const std::string declared = fmt::format("{} {}", value_type_name(node.type), variable(id));
    if (arity(node.op) == 0 && node.op != Op::constant) {
      parameters += (parameters.empty() ? "" : ", ") + declared;
    } else {
      body += fmt::format("  {} = {};\n", declared, node_text(expr, node));
    }
  }
  // Storing does the rounding and wrapping of the narrow types.
  const std::string value =
      storable_text(variable(expr.size() - 1), compute_type(expr.back().type), dtype);
  return fmt::format("{} {}({}) {{\n{}  return {};\n}}\n", value_type_name(dtype), name, parameters,
                     body, value);
}

std::vector<std::string_view> helpers_of(const Expr& expr, DType dtype) {
  std::vector<std::string_view> helpers{odd_rounding_helper(compute_type(expr.back().type), dtype)};
  for (const Node& node : expr) {
    if (node.op == Op::uniform) helpers.emplace_back("random_bits");
    if (node.op == Op::pow && !is_float(node.type)) helpers.emplace_back("integer_pow");
    if (node.op == Op::floor_divide || node.op == Op::remainder) {
      helpers.push_back(floored_helper(node.type));
    }
    if (node.op == Op::cast) {
      helpers.push_back(odd_rounding_helper(compute_type(expr[node.args[0]].type), node.type));
    }
  }
  std::erase(helpers, std::string_view());
  return helpers;
}

}  // namespace treadle::detail::gpu
