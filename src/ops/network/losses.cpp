// Losses that are one formula for each element. The sum takes it as its source, so nothing is
// stored.
#include "ops/network/losses.hpp"

#include "ops/common.hpp"
#include "treadle/losses.hpp"

namespace treadle {
namespace detail {
namespace {

void check_broadcasts(std::string_view op, std::string_view what, const Tensor& operand,
                      const Tensor& x) {
  if (operand.defined() && !broadcasts_to(operand.shape(), x.shape())) {
    fail<ShapeError>("{}: {} must broadcast to the input's shape {}, got {}", op, what, x.shape(),
                     operand.shape());
  }
}

/// `define` takes a formula and the two operands in the compute type, and gives an element's loss.
template <class Definition>
Tensor elementwise_loss(std::string_view op, const Tensor& x, const Tensor& target,
                        const LossOptions& options, Definition define) {
  require_float(op, "the input", x);
  check_loss_reduction(op, options.reduction);
  const DType dtype = promote(x.dtype(), target.dtype());
  const bool keeps_each = options.reduction == "none";
  Call call(op);
  Expr* expr = &call.epilogue;
  if (!keeps_each) {
    call.primitive = Reduce{Reduce::Kind::sum, axis_mask(op, {}, x.shape().size()), x.shape()};
    expr = &std::get<Reduce>(call.primitive).source;
  }
  Formula each(call, *expr);
  const Term value = each.input(x).cast(compute_type(dtype));
  define(each, value, each.input(target).cast(value.type())).finish();
  if (keeps_each) return dispatch(call, x.shape(), dtype, options.out);

  std::get<Reduce>(call.primitive).source_inputs = call.inputs.size();
  Formula formula(call);
  const Term total = formula.result(dtype);
  if (options.reduction == "mean") (total / formula.param(x.size(), dtype)).finish();
  return dispatch(call, {}, dtype, options.out);
}

}  // namespace

void check_loss_reduction(std::string_view op, const std::string& reduction) {
  if (reduction != "mean" && reduction != "sum" && reduction != "none") {
    fail<ArgumentError>("{}: reduction must be mean, sum or none, got \"{}\"", op, reduction);
  }
}

}  // namespace detail

using namespace detail;

Tensor mse_loss(const Tensor& x, const Tensor& target, const LossOptions& options) {
  check_broadcasts("mse_loss", "target", target, x);
  return elementwise_loss("mse_loss", x, target, options, [](Formula&, Term value, Term wanted) {
    const Term difference = value - wanted;
    return difference * difference;
  });
}

Tensor l1_loss(const Tensor& x, const Tensor& target, const LossOptions& options) {
  check_broadcasts("l1_loss", "target", target, x);
  return elementwise_loss("l1_loss", x, target, options, [](Formula&, Term value, Term wanted) {
    return magnitude(value - wanted);
  });
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const Tensor& weight,
                                        const BinaryCrossEntropyOptions& options) {
  constexpr std::string_view op = "binary_cross_entropy_with_logits";
  if (target.shape() != logits.shape()) {
    fail<ShapeError>("{}: target must have the shape of the logits {}, got {}", op, logits.shape(),
                     target.shape());
  }
  check_broadcasts(op, "weight", weight, logits);
  check_broadcasts(op, "pos_weight", options.pos_weight, logits);
  const auto define = [&](Formula& formula, Term x, Term wanted) {
    // softplus(-x) and softplus(x), neither of which overflows or cancels.
    const Term tail = unary(Op::log1p, unary(Op::exp, -magnitude(x)));
    Term positive = (larger(-x, 0) + tail) * wanted;
    if (options.pos_weight.defined()) {
      positive = positive * formula.input(options.pos_weight).cast(x.type());
    }
    const Term rest = 1 - wanted;
    const Term loss = (larger(x, 0) + tail) * rest + positive;
    return weight.defined() ? loss * formula.input(weight).cast(x.type()) : loss;
  };
  return elementwise_loss(op, logits, target, {options.reduction, options.out}, define);
}

}  // namespace treadle
