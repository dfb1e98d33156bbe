#include "treadle/arithmetic.hpp"

#include <limits>

#include "ops/common.hpp"
#include "ops/small_arithmetic.hpp"

namespace treadle {
namespace detail {
namespace {

struct BinaryRule {
  std::string_view name;
  Op op;
  bool swaps_operands = false;
};

const BinaryRule& rule_of(BinaryOp op) {
  static constexpr std::array<BinaryRule, 15> rules{{
      {"add", Op::add},
      {"subtract", Op::subtract},
      {"multiply", Op::multiply},
      {"divide", Op::divide},
      {"pow", Op::pow},
      {"maximum", Op::maximum},
      {"minimum", Op::minimum},
      {"equal", Op::equal},
      {"not_equal", Op::not_equal},
      {"less", Op::less},
      {"less_equal", Op::less_equal},
      {"greater", Op::less, true},
      {"greater_equal", Op::less_equal, true},
      {"logical_and", Op::logical_and},
      {"logical_or", Op::logical_or},
  }};
  const auto index = static_cast<std::size_t>(op);
  if (index >= rules.size()) fail<ArgumentError>("binary: no operation has the number {}", index);
  return rules[index];
}

Term truth(Formula& formula, const Operand& value) {
  return value.is_scalar() ? formula.param(value.scalar().as<bool>(), bool_)
                           : formula.input(value.tensor()).cast(bool_);
}

/// Floats compare in their promoted type. Integers compare exactly, so that 300 is never 44.
Term compare(Formula& formula, const BinaryRule& rule, const Operand& a, const Operand& b) {
  DType dtype = result_type({&a, &b});
  const auto is_wide = [](const Operand& value) {
    return value.is_scalar() ? !fits(value.scalar(), int32) : value.tensor().dtype() == int64;
  };
  if (!is_float(dtype)) dtype = is_wide(a) || is_wide(b) ? int64 : int32;
  const Term left = formula.operand(a, dtype).cast(dtype);
  const Term right = formula.operand(b, dtype).cast(dtype);
  return rule.swaps_operands ? right.apply(rule.op, bool_, left)
                             : left.apply(rule.op, bool_, right);
}

/// For results that are one of the operands, where wrapping a scalar would give a wrong one.
void require_fit(std::string_view op, Operands operands, DType dtype) {
  for (const Operand* operand : operands) {
    if (operand->is_scalar()) fitted(op, operand->scalar(), dtype);
  }
}

DType arithmetic(Formula& formula, const BinaryRule& rule, const Operand& a, const Operand& b) {
  DType dtype = result_type({&a, &b});
  if (rule.op == Op::divide) dtype = float_type(dtype);
  if (rule.op == Op::subtract && dtype == bool_) {
    fail<DTypeError>("subtract: booleans cannot be subtracted; use not_equal or logical_not");
  }
  if (rule.op == Op::maximum || rule.op == Op::minimum) require_fit(rule.name, {&a, &b}, dtype);
  const Term left = number(formula, a, dtype);
  if (rule.op == Op::pow && b.is_scalar()) {
    const auto exponent = b.scalar().as<double>();
    if (exponent < 0 && !is_float(dtype)) {
      fail<ArgumentError>("pow: an integer cannot have a negative exponent, got {}", exponent);
    }
    if (exponent == 2 || exponent == 3) {
      (exponent == 2 ? left * left : left * left * left).finish();
      return dtype;
    }
  }
  const Term value = left.apply(rule.op, left.type(), number(formula, b, dtype));
  if (dtype == bool_) value.cast(bool_);
  return dtype;
}

Tensor maths(Op op, const Tensor& x, DType dtype, const Tensor& out) {
  return map_unary(name_of(op), x, dtype, out, [&](Formula&, Term v) { return unary(op, v); });
}

Tensor real_maths(Op op, const Tensor& x, const OutOptions& options) {
  return maths(op, x, float_type(x.dtype()), options.out);
}

/// An integer bound beyond the type's range clips nothing more than the range does.
Operand bound_within(const Operand& bound, DType dtype) {
  if (!bound.is_scalar() || fits(bound.scalar(), dtype)) return bound;
  using Limits = std::numeric_limits<std::int32_t>;
  const auto value = bound.scalar().as<std::int64_t>();
  return dtype == uint8 ? std::clamp<std::int64_t>(value, 0, 255)
                        : std::clamp<std::int64_t>(value, Limits::min(), Limits::max());
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor binary(BinaryOp op, const Operand& a, const Operand& b, const OutOptions& options) {
  const BinaryRule& rule = rule_of(op);
  if (op <= BinaryOp::divide && a.tensor().defined() && b.tensor().defined() &&
      !options.out.defined()) {
    if (Tensor result = try_small_arithmetic(rule.op, a.tensor(), b.tensor()); result.defined())
      return result;
  }
  const Shape shape = result_shape(rule.name, {&a, &b});
  Call call(rule.name);
  Formula formula(call);
  DType dtype = bool_;
  if (op >= BinaryOp::logical_and) {
    const Term left = truth(formula, a);
    left.apply(rule.op, bool_, truth(formula, b));
  } else if (op >= BinaryOp::equal) {
    compare(formula, rule, a, b);
  } else {
    dtype = arithmetic(formula, rule, a, b);
  }
  return dispatch(call, shape, dtype, options.out);
}

Tensor logical_not(const Tensor& x, const OutOptions& options) {
  Call call("logical_not");
  (!Formula(call).input(x).cast(bool_)).finish();
  return dispatch(call, x.shape(), bool_, options.out);
}

Tensor negative(const Tensor& x, const OutOptions& options) {
  if (x.dtype() == bool_) fail<DTypeError>("negative: a bool has no negative; use logical_not");
  return maths(Op::negative, x, x.dtype(), options.out);
}

Tensor abs(const Tensor& x, const OutOptions& options) {
  return maths(Op::abs, x, x.dtype(), options.out);
}

Tensor sqrt(const Tensor& x, const OutOptions& options) { return real_maths(Op::sqrt, x, options); }
Tensor rsqrt(const Tensor& x, const OutOptions& options) {
  return real_maths(Op::rsqrt, x, options);
}
Tensor exp(const Tensor& x, const OutOptions& options) { return real_maths(Op::exp, x, options); }
Tensor log(const Tensor& x, const OutOptions& options) { return real_maths(Op::log, x, options); }
Tensor sin(const Tensor& x, const OutOptions& options) { return real_maths(Op::sin, x, options); }
Tensor cos(const Tensor& x, const OutOptions& options) { return real_maths(Op::cos, x, options); }
Tensor erf(const Tensor& x, const OutOptions& options) { return real_maths(Op::erf, x, options); }

Tensor clip(const Tensor& x, const Operand& min, const Operand& max, const OutOptions& options) {
  const Operand values = x;
  const Operands operands{&values, min.defined() ? &min : &values, max.defined() ? &max : &values};
  const DType dtype = result_type(operands);
  Call call("clip");
  Formula formula(call);
  Term value = number(formula, values, dtype);
  if (min.defined()) value = larger(value, number(formula, bound_within(min, dtype), dtype));
  if (max.defined()) value = smaller(value, number(formula, bound_within(max, dtype), dtype));
  return dispatch(call, result_shape("clip", operands), dtype, options.out);
}

Tensor where(const Tensor& condition, const Operand& x, const Operand& y,
             const OutOptions& options) {
  const Operand mask = condition;
  const DType dtype = result_type({&x, &y});
  require_fit("where", {&x, &y}, dtype);
  Call call("where");
  Formula formula(call);
  const Term chosen = truth(formula, mask);
  const Term yes = formula.operand(x, dtype);
  select(chosen, yes, formula.operand(y, dtype));
  return dispatch(call, result_shape("where", {&mask, &x, &y}), dtype, options.out);
}

}  // namespace treadle
