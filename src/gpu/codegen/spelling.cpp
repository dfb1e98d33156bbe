#include "gpu/codegen/spelling.hpp"

#include <bit>
#include <cmath>

#include "core/fail.hpp"
#include "core/types.hpp"

namespace treadle::detail::gpu {
namespace {

std::string variable(std::size_t node) { return fmt::format("v{}", node); }

std::string_view symbol_of(Op op) {
  switch (op) {
    case Op::add: return "+";
    case Op::subtract: return "-";
    case Op::multiply: return "*";
    case Op::divide: return "/";
    case Op::equal: return "==";
    case Op::not_equal: return "!=";
    case Op::less: return "<";
    case Op::less_equal: return "<=";
    case Op::logical_and: return "&&";
    case Op::logical_or: return "||";
    default: return {};
  }
}

/// Signed overflow is undefined in C, so integers take the way through their unsigned twins.
std::string wrapping(const std::string& a, std::string_view symbol, const std::string& b,
                     DType type) {
  return fmt::format("to_{0}(to_{1}({2}) {3} to_{1}({4}))", value_type_name(type),
                     type == int64 ? "u64" : "uint", a, symbol, b);
}

std::string integer_text(Op op, const std::string& a, const std::string& b, DType type) {
  const std::string zero = literal(0, type);
  switch (op) {
    case Op::negative: return wrapping(zero, "-", a, type);
    case Op::abs:
      return fmt::format("{0} < {1} ? {2} : {0}", a, zero, wrapping(zero, "-", a, type));
    case Op::maximum: return fmt::format("max({}, {})", a, b);
    case Op::minimum: return fmt::format("min({}, {})", a, b);
    case Op::pow:
      return fmt::format("to_{}(integer_pow(to_i64({}), to_i64({})))", value_type_name(type), a, b);
    default: return wrapping(a, symbol_of(op), b, type);
  }
}

std::string float_text(Op op, const std::string& a, const std::string& b, DType type) {
  switch (op) {
    case Op::negative: return "-" + a;
    case Op::abs: return fmt::format("fabs({})", a);
    case Op::pow: return fmt::format("pow({}, {})", a, b);
    case Op::maximum:
    case Op::minimum:
      return fmt::format("is_nan({0}) || (!is_nan({1}) && {0} {2} {1}) ? {0} : {1}", a, b,
                         op == Op::maximum ? ">" : "<");
    case Op::uniform: {
      const int bits = type == float64 ? 53 : 24;
      return fmt::format("to_{}(random_bits({}, {}) >> {}) * {}", value_type_name(type), a, b,
                         64 - bits, literal(std::ldexp(1.0, -bits), type));
    }
    default:
      return arity(op) == 1 ? fmt::format("{}({})", name_of(op), a)
                            : fmt::format("{} {} {}", a, symbol_of(op), b);
  }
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
  return fmt::format("{}({})", helper, from == int32 ? cast_text(value, from, int64) : value);
}

std::string node_text(const Expr& expr, const Node& node) {
  if (node.op == Op::constant) return literal(node.constant, node.type);
  const std::string a = variable(node.args[0]);
  const std::string b = variable(node.args[1]);
  if (node.op == Op::cast) return cast_text(a, compute_type(expr[node.args[0]].type), node.type);
  if (node.op == Op::select) return fmt::format("{} ? {} : {}", a, b, variable(node.args[2]));
  if (node.op == Op::logical_not) return "!" + a;
  if (node.type == bool_) return fmt::format("{} {} {}", a, symbol_of(node.op), b);
  return is_float(node.type) ? float_text(node.op, a, b, node.type)
                             : integer_text(node.op, a, b, node.type);
}

}  // namespace

std::string_view value_type_name(DType dtype) {
  const DType type = compute_type(dtype);
  return type == bool_ ? "bool" : stored_type_name(type, false);
}

std::string_view stored_type_name(DType dtype, bool as_vectors) {
  if (dtype == float32) return as_vectors ? "float4" : "float";
  if (dtype == float64) return as_vectors ? "double4" : "double";
  if (dtype == int32) return as_vectors ? "int4" : "int";
  if (dtype == int64) return as_vectors ? "i64x4" : "i64";
  if (itemsize(dtype) == 2) return as_vectors ? "uint2" : "u16";
  return as_vectors ? "uint" : "u8";
}

std::string literal(double value, DType dtype) {
  const DType type = compute_type(dtype);
  if (type == bool_) return value != 0 ? "true" : "false";
  if (type == float64) {
    // The APIs share no suffix for doubles, and a bare literal is a float in GLSL.
    return fmt::format("double_from_bits({:#x}ul)", std::bit_cast<std::uint64_t>(value));
  }
  if (type == float32) {
    const auto single = static_cast<float>(value);
    if (std::isfinite(single)) return fmt::format("({:.8e}f)", single);
    return fmt::format("float_from_bits({:#x}u)", std::bit_cast<std::uint32_t>(single));
  }
  const std::string_view highest = type == int64 ? "9223372036854775807l" : "2147483647";
  if (std::isinf(value))
    return value > 0 ? std::string(highest) : fmt::format("(-{} - 1)", highest);
  return fmt::format("({}{})", static_cast<std::int64_t>(value), type == int64 ? "l" : "");
}

std::string cast_text(const std::string& value, DType from, DType to) {
  if (from == to) return value;
  if (to == bool_) {
    return is_float(from) ? fmt::format("(is_nan({0}) || {0} != {1})", value, literal(0, from))
                          : fmt::format("({} != {})", value, literal(0, from));
  }
  if (from == bool_) return fmt::format("({} ? {} : {})", value, literal(1, to), literal(0, to));
  if (to == uint8) return fmt::format("({} & 255)", cast_text(value, from, int32));
  if (compute_type(to) != to) {
    return fmt::format("{0}_from_bits({0}_bits({1}))", to == float16 ? "half" : "bfloat",
                       storable_text(value, from, to));
  }
  std::string converted = fmt::format("to_{}({})", value_type_name(to), value);
  if (!is_float(from) || is_float(to)) return converted;
  const double limit = to == int64 ? 0x1p63 : 0x1p31;
  return fmt::format("(is_nan({0}) ? {1} : {0} >= {2} ? {3} : {0} <= {4} ? {5} : {6})", value,
                     literal(0, to), literal(limit, from), literal(HUGE_VAL, to),
                     literal(-limit, from), literal(-HUGE_VAL, to), converted);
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
    if (node.op == Op::cast) {
      helpers.push_back(odd_rounding_helper(compute_type(expr[node.args[0]].type), node.type));
    }
  }
  std::erase(helpers, std::string_view());
  return helpers;
}

}  // namespace treadle::detail::gpu
