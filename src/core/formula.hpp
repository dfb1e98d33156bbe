// Writes an expression into a call with ordinary operators: `select(x < 0, x * slope, x)`.
#pragma once

#include <cstdint>

#include "core/call.hpp"
#include "core/types.hpp"

namespace treadle::detail {

/// One node of an expression that is being written.
class Term {
 public:
  Term(Expr& expr, const Node& node) : expr_(&expr), id_(static_cast<std::uint8_t>(expr.size())) {
    expr.push_back(node);
  }

  /// Its position in the expression.
  std::uint8_t id() const { return id_; }
  /// The type in which the value is held.
  DType type() const { return compute_type((*expr_)[id_].type); }

  /// A literal of this term's type.
  Term constant(double value) const { return {*expr_, {Op::constant, type(), {}, value}}; }

  template <class... Others>
  Term apply(Op op, DType result_type, Others... others) const {
    return {*expr_, {op, result_type, {id_, others.id_...}}};
  }

  /// The value as `dtype` would store it.
  Term cast(DType dtype) const {
    return dtype == (*expr_)[id_].type || dtype == type() ? *this : apply(Op::cast, dtype);
  }

  /// Makes this the value of the whole expression. Later nodes cannot feed it, so they go.
  void finish() const { expr_->resize(id_ + 1U); }

 private:
  Expr* expr_;
  std::uint8_t id_;
};

/// Makes the leaves of one of a call's expressions. Its value is the last term made.
class Formula {
 public:
  explicit Formula(Call& call) : Formula(call, call.epilogue) {}
  Formula(Call& call, Expr& expr) : call_(call), expr_(expr) {}

  Term input(const Tensor& tensor) {
    const auto slot = static_cast<std::uint8_t>(call_.inputs.size());
    call_.inputs.push_back(tensor);
    return {expr_, {Op::input, tensor.dtype(), {slot}}};
  }

  /// A value that is passed at run time, so that it compiles no new kernel. A real `value` needs a
  /// float `dtype`.
  Term param(Scalar value, DType dtype) {
    const auto slot = static_cast<std::uint8_t>(call_.params.size());
    call_.params.push_back(value);
    return {expr_, {Op::param, compute_type(dtype), {slot}}};
  }

  /// A tensor cast to `dtype`, or a scalar in that type's compute type.
  Term operand(const Operand& value, DType dtype) {
    return value.is_scalar() ? param(value.scalar(), dtype) : input(value.tensor()).cast(dtype);
  }

  /// Holds for every `larger` and `smaller` of the call.
  void set_ties(Ties ties) { call_.ties = ties; }

  Term index() { return {expr_, {Op::index, int64}}; }
  Term result(DType dtype) { return {expr_, {Op::result, compute_type(dtype)}}; }

 private:
  Call& call_;
  Expr& expr_;
};

inline Term unary(Op op, Term x) { return x.apply(op, x.type()); }
inline Term operator-(Term x) { return unary(Op::negative, x); }
inline Term operator!(Term x) { return unary(Op::logical_not, x); }

inline Term operator+(Term a, Term b) { return a.apply(Op::add, a.type(), b); }
inline Term operator-(Term a, Term b) { return a.apply(Op::subtract, a.type(), b); }
inline Term operator*(Term a, Term b) { return a.apply(Op::multiply, a.type(), b); }
inline Term operator/(Term a, Term b) { return a.apply(Op::divide, a.type(), b); }
/// Python's `//` and `%`, for any numbers.
inline Term floored_quotient(Term a, Term b) { return a.apply(Op::floor_divide, a.type(), b); }
inline Term operator%(Term a, Term b) { return a.apply(Op::remainder, a.type(), b); }
inline Term operator<<(Term a, Term b) { return a.apply(Op::shift_left, a.type(), b); }
inline Term operator>>(Term a, Term b) { return a.apply(Op::shift_right, a.type(), b); }
/// This and `|` take two booleans, or two integers.
inline Term operator&(Term a, Term b) {
  return a.apply(a.type() == bool_ ? Op::logical_and : Op::bitwise_and, a.type(), b);
}
inline Term operator|(Term a, Term b) {
  return a.apply(a.type() == bool_ ? Op::logical_or : Op::bitwise_or, a.type(), b);
}
inline Term operator<=(Term a, Term b) { return a.apply(Op::less_equal, bool_, b); }
inline Term operator<(Term a, Term b) { return a.apply(Op::less, bool_, b); }
inline Term operator==(Term a, Term b) { return a.apply(Op::equal, bool_, b); }
inline Term larger(Term a, Term b) { return a.apply(Op::maximum, a.type(), b); }
inline Term smaller(Term a, Term b) { return a.apply(Op::minimum, a.type(), b); }

inline Term operator+(Term a, double b) { return a + a.constant(b); }
inline Term operator-(Term a, double b) { return a - a.constant(b); }
inline Term operator*(Term a, double b) { return a * a.constant(b); }
inline Term operator-(double a, Term b) { return b.constant(a) - b; }
inline Term operator/(double a, Term b) { return b.constant(a) / b; }
inline Term operator<(Term a, double b) { return a < a.constant(b); }
inline Term operator>(Term a, double b) { return a.constant(b) < a; }
inline Term operator==(Term a, double b) { return a == a.constant(b); }
inline Term larger(Term a, double b) { return larger(a, a.constant(b)); }
inline Term smaller(Term a, double b) { return smaller(a, a.constant(b)); }

inline Term magnitude(Term x) { return unary(Op::abs, x); }
inline Term rounded_down(Term x) { return unary(Op::floor, x); }
inline Term with_sign_of(Term a, Term b) { return a.apply(Op::copysign, a.type(), b); }
inline Term is_not_a_number(Term x) { return x.apply(Op::not_equal, bool_, x); }

/// `value`, whose gradient is worked out as if it were `surrogate`.
inline Term straight_through(Term value, Term surrogate) {
  return value.apply(Op::straight_through, value.type(), surrogate);
}
/// A float that passes on no gradient.
inline Term detached(Term x) { return straight_through(x, x.constant(0)); }

inline Term select(Term condition, Term yes, Term no) {
  return condition.apply(Op::select, yes.type(), yes, no);
}

}  // namespace treadle::detail
