#include "autograd/derivative.hpp"

#include <numbers>

#include "autograd/gradient_sum.hpp"
#include "graph/passes/expr_writer.hpp"
#include "ops/common.hpp"
#include "treadle/layout.hpp"

namespace treadle::detail {
namespace {

/// The share of a maximum's or minimum's gradient that goes to the left operand in a tie.
double left_share(Ties ties) {
  switch (ties) {
    case Ties::shared: return 0.5;
    case Ties::to_left: return 1;
    case Ties::to_right: return 0;
  }
  unhandled();
}

Term zero_where(Term condition, Term value) { return select(condition, value.constant(0), value); }
/// Zeros that still read `gradient`, and so are made on its device.
Term no_gradient(Term gradient) { return zero_where(!(gradient == 0), gradient); }

/// The gradient of `own`, in the larger of it and `rival`.
Term if_larger(Term own, Term rival, Term gradient, double tie_share) {
  if (tie_share == 0) return zero_where(own <= rival, gradient);
  if (tie_share == 1) return zero_where(own < rival, gradient);
  const Term is_tie = own == rival;
  const Term shared = select(is_tie, gradient * tie_share, gradient);
  return zero_where(own < rival, shared);
}

int first_differentiated(const Node& node) { return node.op == Op::straight_through ? 1 : 0; }

/// Goes through the nodes from last to first, handing each one's gradient to its arguments.
class Chain {
 public:
  Chain(Expr& nodes, const Expr& expr, Slots wanted, double tie_share)
      : nodes_(nodes), tie_share_(tie_share) {
    for (Node node : expr) {
      if (node.op == Op::result) node = {Op::input, node.type, {result_slot}};
      bool varies = node.op == Op::input && wanted[node.args[0]];
      for (int i = first_differentiated(node); i < arity(node.op); ++i) {
        varies = varies || varies_[node.args[i]];
      }
      varies_[values_.size()] = varies && is_float(node.type);
      values_.emplace_back(nodes, node);
    }
    gradients_.resize(expr.size());
  }

  /// Reads the stored output in place of the last node, if its rule needs nothing else.
  void use_output() {
    const Node last = nodes_[values_.size() - 1];
    const bool is_relu = last.op == Op::maximum && tie_share_ == 0;
    if (is_relu || last.op == Op::exp || last.op == Op::tanh || last.op == Op::sqrt ||
        last.op == Op::rsqrt) {
      // A relu's output is positive just where its argument is.
      values_[is_relu ? last.args[0] : values_.size() - 1] = leaf(output_slot);
    }
  }

  template <class Found>
  void run(Found found) {
    const std::size_t last = values_.size() - 1;
    if (varies_[last]) gradients_[last] = leaf(gradient_slot);
    for (std::size_t id = last + 1; id-- > 0;) {
      const std::optional<Term> gradient = gradients_[id];
      if (!gradient) continue;
      const Node node = nodes_[id];
      if (node.op == Op::input) found(node.args[0], *gradient);
      if (id != last && (node.op == Op::exp || node.op == Op::expm1 || node.op == Op::erf)) {
        saturates_.set(id);
      }
      for (int i = first_differentiated(node); i < arity(node.op); ++i) {
        const std::size_t argument = node.args[i];
        if (!varies_[argument]) continue;
        const Term part = of_argument(id, i, *gradient);
        std::optional<Term>& sum = gradients_[argument];
        sum = sum ? *sum + part : part;
        if (saturates_[id]) saturates_.set(argument);
      }
    }
  }

 private:
  Term leaf(std::uint8_t slot) { return {nodes_, {Op::input, values_.back().type(), {slot}}}; }

  /// Inside an activation an exponential may overflow or vanish while the whole stays finite. The
  /// true gradient of that path is then 0, not 0 times infinity.
  Term times(std::size_t id, Term gradient, Term factor) {
    const Op kind = nodes_[factor.id()].op;
    if (!saturates_[id] || kind == Op::constant || kind == Op::param) return gradient * factor;
    const Term has_no_gradient = gradient == 0;
    const Term vanishes = has_no_gradient.apply(Op::logical_or, bool_, factor == 0);
    return zero_where(vanishes, gradient * factor);
  }

  /// The part of node `id`'s gradient `g` that goes to its argument number `which`.
  Term of_argument(std::size_t id, int which, Term g) {
    const Node node = nodes_[id];
    const Term a = values_[node.args[0]];
    const Term b = values_[node.args[1]];
    const Term y = values_[id];
    const bool is_left = which == 0;
    const Term own = is_left ? a : b;
    const Term other = is_left ? b : a;
    const double share = is_left ? tie_share_ : 1 - tie_share_;
    switch (node.op) {
      case Op::cast: return g.cast(a.type());
      case Op::negative: return -g;
      case Op::abs: {
        const Term is_negative = a < 0;
        const Term signed_gradient = select(is_negative, -g, g);
        return zero_where(a == 0, signed_gradient);
      }
      case Op::sqrt: return g / (y * 2);
      case Op::rsqrt: return g * (y * y * y * -0.5);
      case Op::exp: return times(id, g, y);
      case Op::expm1: return times(id, g, unary(Op::exp, a));
      case Op::log: return g / a;
      case Op::log1p: return g / (a + 1);
      case Op::log2: return g / a * std::numbers::log2e;
      case Op::log10: return g / a * std::numbers::log10e;
      case Op::floor:
      case Op::ceil:
      case Op::trunc:
      case Op::round:
      case Op::floor_divide: return no_gradient(g);
      case Op::remainder: return is_left ? g : -(g * floored_quotient(a, b));
      case Op::atan2: {
        // other / (own^2 + other^2), with no square that could overflow or vanish.
        const Term part = zero_where(other == 0, g / (own * (own / other) + other));
        return is_left ? part : -part;
      }
      case Op::copysign:
        if (!is_left) return no_gradient(g);
        return zero_where(a == 0, select(y == a, g, -g));
      case Op::straight_through: return g;
      case Op::sin: return g * unary(Op::cos, a);
      case Op::cos: return g * -unary(Op::sin, a);
      case Op::erf: return times(id, g, unary(Op::exp, -(a * a)) * (2 * std::numbers::inv_sqrtpi));
      case Op::tanh: return g * (1 - y * y);
      case Op::add: return g;
      case Op::subtract: return is_left ? g : -g;
      case Op::multiply: return times(id, g, other);
      case Op::divide: return is_left ? g / b : -(g / b * y);
      case Op::pow: {
        const Term slope = is_left ? b * a.apply(Op::pow, a.type(), b + -1) : y * unary(Op::log, a);
        // a^0 is flat in a, and 0^b in b.
        const Term has_zero_base = a == 0;
        const Term is_flat =
            is_left ? b == 0 : has_zero_base.apply(Op::logical_and, bool_, !(b < 0));
        return g * zero_where(is_flat, slope);
      }
      case Op::maximum: return if_larger(own, other, g, share);
      case Op::minimum: return if_larger(other, own, g, share);
      case Op::select: return which == 1 ? select(a, g, g.constant(0)) : zero_where(a, g);
      // These have no float argument, or no float value.
      case Op::input:
      case Op::param:
      case Op::constant:
      case Op::index:
      case Op::result:
      case Op::bit_cast:
      case Op::bitwise_not:
      case Op::bitwise_and:
      case Op::bitwise_or:
      case Op::bitwise_xor:
      case Op::shift_left:
      case Op::shift_right:
      case Op::logical_not:
      case Op::equal:
      case Op::not_equal:
      case Op::less:
      case Op::less_equal:
      case Op::logical_and:
      case Op::logical_or:
      case Op::uniform: break;
    }
    fail<ArgumentError>("backward: {} has no gradient", name_of(node.op));
  }

  Expr& nodes_;
  double tie_share_;
  FixedVector<Term, max_nodes> values_;
  FixedVector<std::optional<Term>, max_nodes> gradients_;
  std::bitset<max_nodes> varies_;
  std::bitset<max_nodes> saturates_;
};

}  // namespace

Derivative::Derivative(const Call& call, const Expr& expr, Slots wanted, bool has_output)
    : call_(call) {
  Chain chain(nodes_, expr, wanted, left_share(call.ties));
  if (has_output) chain.use_output();
  chain.run([&](std::size_t slot, Term gradient) { gradients_[slot] = gradient.id(); });
}

Slots Derivative::needs() const {
  std::bitset<max_nodes> is_read;
  for (const std::optional<std::uint8_t> id : gradients_) {
    if (id) is_read.set(*id);
  }
  Slots slots;
  for (std::size_t id = nodes_.size(); id-- > 0;) {
    if (!is_read[id]) continue;
    if (nodes_[id].op == Op::input) slots.set(nodes_[id].args[0]);
    for (int i = 0; i < arity(nodes_[id].op); ++i) is_read.set(nodes_[id].args[i]);
  }
  return slots;
}

Tensor Derivative::evaluate(std::size_t slot, const Values& values, const Shape& shape,
                            DType dtype) const {
  const Tensor& gradient = values[gradient_slot];
  Expr expr = nodes_;
  expr.resize(gradients_[slot].value_or(0) + 1U);
  const Node* uncast = &expr.back();
  while (uncast->op == Op::cast) uncast = &expr[uncast->args[0]];
  const AxisMask axes = broadcast_axes(gradient.shape(), shape);
  // A wider operand's gradient must not pass through the result's type, where a sum may overflow.
  const bool widens_sum = axes != 0 && promote(gradient.dtype(), dtype) != gradient.dtype();
  if (uncast->op == Op::input && !widens_sum) return sum_to(gradient, shape);

  const auto write = [&](Call& call, Expr& into) {
    ExprWriter writer(call, into);
    writer.finish(writer.copy(call_, expr, [&](const Node& node) -> std::optional<NodeId> {
      if (node.op != Op::input) return std::nullopt;
      return writer.stored_as(writer.input(values[node.args[0]]), compute_type(node.type));
    }));
  };
  Call call("backward");
  if (axes == 0 || uses(expr, Op::index)) {
    write(call, call.epilogue);
    return sum_to(dispatch(call, gradient.shape(), dtype, {}), shape);
  }
  Reduce& sum = call.primitive.emplace<Reduce>(Reduce{Reduce::Kind::sum, axes, gradient.shape()});
  write(call, sum.source);
  sum.source_inputs = call.inputs.size();
  Formula(call).result(sum.source.back().type);
  return reshape(dispatch(call, reduced_shape(sum.shape, axes, true), dtype, {}), shape);
}

}  // namespace treadle::detail
