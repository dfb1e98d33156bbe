#include "treadle/arithmetic.hpp"

#include <cmath>

#include "ops/common.hpp"
#include "ops/elementwise/integer_ranges.hpp"
#include "ops/elementwise/lost_numbers.hpp"
#include "ops/elementwise/mapping.hpp"
#include "ops/elementwise/small_arithmetic.hpp"

namespace treadle {
namespace detail {
namespace {

struct BinaryRule {
  /// `basic` is the arithmetic that has a short cut for small tensors.
  enum class Family : std::uint8_t { basic, power, extreme, comparison, logical };

  std::string_view name;
  Op op;
  Family family;
  bool swaps_operands = false;
};

using Family = BinaryRule::Family;

constexpr BinaryRule binary_row(BinaryOp op) {
  switch (op) {
    case BinaryOp::add: return {"add", Op::add, Family::basic};
    case BinaryOp::subtract: return {"subtract", Op::subtract, Family::basic};
    case BinaryOp::multiply: return {"multiply", Op::multiply, Family::basic};
    case BinaryOp::divide: return {"divide", Op::divide, Family::basic};
    case BinaryOp::pow: return {"pow", Op::pow, Family::power};
    case BinaryOp::maximum: return {"maximum", Op::maximum, Family::extreme};
    case BinaryOp::minimum: return {"minimum", Op::minimum, Family::extreme};
    case BinaryOp::equal: return {"equal", Op::equal, Family::comparison};
    case BinaryOp::not_equal: return {"not_equal", Op::not_equal, Family::comparison};
    case BinaryOp::less: return {"less", Op::less, Family::comparison};
    case BinaryOp::less_equal: return {"less_equal", Op::less_equal, Family::comparison};
    case BinaryOp::greater: return {"greater", Op::less, Family::comparison, true};
    case BinaryOp::greater_equal:
      return {"greater_equal", Op::less_equal, Family::comparison, true};
    case BinaryOp::logical_and: return {"logical_and", Op::logical_and, Family::logical};
    case BinaryOp::logical_or: return {"logical_or", Op::logical_or, Family::logical};
  }
  return {};
}

const BinaryRule& rule_of(BinaryOp op) {
  using Rules = EnumTable<BinaryOp, binary_row>;
  if (!Rules::has(op)) {
    fail<ArgumentError>("binary: no operation has the number {}", static_cast<int>(op));
  }
  return Rules::row(op);
}

bool has_float_type(const Operand& value) {
  return is_float(value.is_scalar() ? value.scalar().dtype() : value.tensor().impl().dtype);
}

}  // namespace

Term truth(Formula& formula, const Operand& value) {
  return value.is_scalar() ? formula.param(value.scalar().as<bool>(), bool_)
                           : formula.input(value.tensor()).cast(bool_);
}

DType working_type(std::string_view op, const Operand& a, const Operand& b, DType dtype,
                   const Tensor& out) {
  if (!is_float(dtype)) return integer_working_type(op, a, b, dtype);
  DType type = number_type(dtype);
  for (const Operand* operand : {&a, &b}) {
    if (!operand->is_scalar()) {
      type = promote(type, compute_type(operand->tensor().impl().dtype));
    } else if (type == float32 && is_lost_in(operand->scalar(), float32) &&
               choose_device(out, {{a.tensor(), b.tensor()}}).supports(float64)) {
      type = float64;
    }
  }
  return type;
}

namespace {

/// A float is rounded to `dtype`, so that a float16 0.1 equals 0.1, unless that would lose it.
Term comparable(Formula& formula, const Operand& value, DType dtype, DType working) {
  if (value.is_scalar()) {
    if (working == dtype || is_lost_in(value.scalar(), dtype)) {
      return formula.param(value.scalar(), working);
    }
    return formula.param(fitted("compare", value.scalar(), dtype), dtype).cast(dtype).cast(working);
  }
  const Term given = formula.input(value.tensor());
  const DType own = value.tensor().impl().dtype;
  if (own == working && own == dtype) return given;
  const Term rounded = given.cast(dtype).cast(working);
  const bool is_in_range = is_float(own) ? promote(dtype, own) == dtype
                                         : info_of(own).digits <= info_of(dtype).max_exponent;
  if (is_in_range) return rounded;
  const Term is_zero = rounded == 0;
  const Term is_lost = is_zero.apply(Op::logical_or, bool_, unary(Op::abs, rounded) == HUGE_VAL);
  return select(is_lost, given.cast(working), rounded);
}

/// Floats compare in their promoted type. Integers compare exactly, so that 300 is never 44.
Term compare(Formula& formula, const BinaryRule& rule, const Operand& a, const Operand& b,
             const Tensor& out) {
  if (!has_float_type(a) && !has_float_type(b)) {
    return rule.swaps_operands ? compare_integers(formula, rule.op, b, a)
                               : compare_integers(formula, rule.op, a, b);
  }
  const DType dtype = result_type({&a, &b});
  const DType working = working_type(rule.name, a, b, dtype, out);
  const Term left = comparable(formula, a, dtype, working);
  const Term right = comparable(formula, b, dtype, working);
  return rule.swaps_operands ? right.apply(rule.op, bool_, left)
                             : left.apply(rule.op, bool_, right);
}

/// An operand that may become the result as it is. A number must fit, since wrapping it would give
/// another.
Term candidate(std::string_view op, Formula& formula, const Operand& value, DType dtype) {
  return formula.operand(value.is_scalar() ? fitted(op, value.scalar(), dtype) : value, dtype);
}

/// An operand of a maximum or minimum. A tensor of wider integers saturates, which keeps the order.
Term rival(std::string_view op, Formula& formula, const Operand& value, DType dtype) {
  if (value.is_scalar() || is_float(dtype) || holds_all_of(dtype, value.tensor().dtype())) {
    return candidate(op, formula, value, dtype).cast(number_type(dtype));
  }
  return saturated(formula, value.tensor(), dtype);
}

DType pairwise_extreme(Formula& formula, const BinaryRule& rule, const Operand& a,
                       const Operand& b) {
  const DType dtype = result_type({&a, &b}, rule.name);
  const Term left = rival(rule.name, formula, a, dtype);
  const Term value = left.apply(rule.op, left.type(), rival(rule.name, formula, b, dtype));
  if (dtype == bool_) value.cast(bool_);
  return dtype;
}

DType arithmetic(Formula& formula, const BinaryRule& rule, const Operand& a, const Operand& b,
                 const Tensor& out) {
  const bool divides_integers = rule.op == Op::divide && !has_float_type(a) && !has_float_type(b);
  const DType dtype = divides_integers ? float32 : result_type({&a, &b}, rule.name);
  if (rule.op == Op::subtract && dtype == bool_) {
    fail<DTypeError>("subtract: booleans cannot be subtracted; use not_equal or logical_not");
  }
  // A sum or product of integers wraps to the same bits in any width.
  const bool wraps = !is_float(dtype) && rule.op != Op::pow;
  const DType working = wraps ? number_type(dtype) : working_type(rule.name, a, b, dtype, out);
  const double exponent = rule.op == Op::pow && b.is_scalar() ? b.scalar().as<double>() : 0;
  if (exponent < 0 && !is_float(dtype)) {
    fail<ArgumentError>("pow: an integer cannot have a negative exponent, got {}", exponent);
  }
  const Term left = formula.operand(a, working);
  const Term value = exponent == 2   ? left * left
                     : exponent == 3 ? left * left * left
                                     : left.apply(rule.op, working, formula.operand(b, working));
  if (working != compute_type(dtype)) value.cast(dtype);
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
  const TypeInfo& info = info_of(dtype);
  return bound.scalar().as<double>() < 0 ? Scalar(info.lowest()) : Scalar(info.highest());
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor binary(BinaryOp op, const Operand& a, const Operand& b, const OutOptions& options) {
  const BinaryRule& rule = rule_of(op);
  if (rule.family == Family::basic && a.tensor().defined() && b.tensor().defined() &&
      !options.out.defined()) {
    if (Tensor result = try_small_arithmetic(rule.op, a.tensor(), b.tensor()); result.defined())
      return result;
  }
  const Shape shape = result_shape(rule.name, {&a, &b});
  Call call(rule.name);
  Formula formula(call);
  DType dtype = bool_;
  switch (rule.family) {
    case Family::basic:
    case Family::power: dtype = arithmetic(formula, rule, a, b, options.out); break;
    case Family::extreme: dtype = pairwise_extreme(formula, rule, a, b); break;
    case Family::comparison: compare(formula, rule, a, b, options.out); break;
    case Family::logical: {
      const Term left = truth(formula, a);
      left.apply(rule.op, bool_, truth(formula, b));
    }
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
  const DType dtype = result_type(operands, "clip");
  Call call("clip");
  Formula formula(call);
  formula.set_ties(Ties::to_left);  // a value at a bound keeps its gradient, as in PyTorch
  Term value = rival("clip", formula, values, dtype);
  if (min.defined()) value = larger(value, rival("clip", formula, bound_within(min, dtype), dtype));
  if (max.defined())
    value = smaller(value, rival("clip", formula, bound_within(max, dtype), dtype));
  return dispatch(call, result_shape("clip", operands), dtype, options.out);
}

Tensor where(const Tensor& condition, const Operand& x, const Operand& y,
             const OutOptions& options) {
  const Operand mask = condition;
  const DType dtype = result_type({&x, &y}, "where");
  Call call("where");
  Formula formula(call);
  const Term chosen = truth(formula, mask);
  const Term yes = candidate("where", formula, x, dtype);
  select(chosen, yes, candidate("where", formula, y, dtype));
  return dispatch(call, result_shape("where", {&mask, &x, &y}), dtype, options.out);
}

}  // namespace treadle
