#include "treadle/reductions.hpp"

#include <limits>

#include "ops/common.hpp"
#include "treadle/layout.hpp"

namespace treadle {
namespace detail {
namespace {

/// A Reduce over `x` that is being put together: first its source, then its epilogue.
class Reduction {
 public:
  Reduction(std::string_view op, Reduce::Kind kind, const Tensor& x, const Axes& axes)
      : call_(op, Reduce{kind, axis_mask(op, axes, x.shape().size()), x.shape()}),
        reduce_(std::get<Reduce>(call_.primitive)) {}

  /// Elements for each result.
  std::int64_t count() const {
    return element_count(reduced_shape(reduce_.shape, ~reduce_.axes, false));
  }

  Shape result_shape(bool keepdims) const {
    return reduced_shape(reduce_.shape, reduce_.axes, keepdims);
  }

  Formula source() { return {call_, reduce_.source}; }

  /// Ends the source, and gives what it reduces to.
  Term result(DType dtype) {
    reduce_.source_inputs = call_.inputs.size();
    return Formula(call_).result(dtype);
  }

  Formula epilogue() { return Formula(call_); }

  Term divide(DType dtype, double divisor) {
    const Term total = result(dtype);
    return total / epilogue().param(divisor, dtype);
  }

  Tensor run(DType dtype, bool keepdims, const Tensor& out) {
    return dispatch(call_, result_shape(keepdims), dtype, out);
  }

 private:
  Call call_;
  Reduce& reduce_;
};

void refuse_dtype(std::string_view op, const ReduceOptions& options) {
  if (options.dtype) {
    fail<ArgumentError>("{}: only sum, prod and mean take a dtype, got {}", op, *options.dtype);
  }
}

/// A sum or a product, whose result has the type `usual` unless the options name one.
Tensor accumulate_axes(std::string_view op, Reduce::Kind kind, const Tensor& x, DType usual,
                       const ReduceOptions& options) {
  const DType dtype = options.dtype.value_or(usual);
  if (dtype == bool_) fail<DTypeError>("{}: dtype must be a type of numbers, got bool", op);
  Reduction reduction(op, kind, x, options.axis);
  reduction.source().input(x).cast(dtype);
  reduction.result(dtype);
  return reduction.run(dtype, options.keepdims, options.out);
}

/// Whether any element is true. With `of_opposites`, whether none is false.
Tensor find_truth(std::string_view op, const Tensor& x, bool of_opposites,
                  const ReduceOptions& options) {
  refuse_dtype(op, options);
  Reduction reduction(op, Reduce::Kind::max, x, options.axis);
  const Term is_true = reduction.source().input(x).cast(bool_);
  (of_opposites ? !is_true : is_true).cast(int32);
  const Term is_found = reduction.result(int32).cast(bool_);
  (of_opposites ? !is_found : is_found).finish();
  return reduction.run(bool_, options.keepdims, options.out);
}

/// Makes `reduction` the variance of `values` about `centre`, and gives that value.
Term mean_square_distance(Reduction& reduction, const Tensor& values, const Tensor& centre,
                          double ddof) {
  Formula source = reduction.source();
  const Term value = source.input(values).cast(centre.dtype());
  const Term distance = value - source.input(centre);
  (distance * distance).finish();
  const double degrees = std::max(static_cast<double>(reduction.count()) - ddof, 0.0);
  return reduction.divide(centre.dtype(), degrees);
}

/// `var` or `std`, in two passes: squares of the values themselves would cancel.
Tensor spread(std::string_view op, Tensor values, bool takes_root, const VarOptions& options) {
  bring_together(op, options.out, values);
  const DType dtype = float_type(values.dtype());
  // The variance is flat in the mean.
  const Tensor centre =
      mean_as(op, values.detach(), compute_type(dtype), {.axis = options.axis, .keepdims = true});
  Reduction reduction(op, Reduce::Kind::sum, values, options.axis);
  const Term variance = mean_square_distance(reduction, values, centre, options.ddof);
  if (takes_root) {
    // The root's slope at 0 is infinite, and would give equal values a gradient of NaN.
    const Term is_flat = variance == 0;
    const Term root = unary(Op::sqrt, select(is_flat, variance.constant(1), variance));
    select(is_flat, root.constant(0), root).finish();
  }
  return reduction.run(dtype, options.keepdims, options.out);
}

/// The largest value along the axes, which are kept, or 0 where that is not finite.
Tensor finite_peak(std::string_view op, const Tensor& x, DType dtype, const Axes& axes) {
  Reduction reduction(op, Reduce::Kind::max, x, axes);
  reduction.source().input(x).cast(dtype);
  const Term peak = reduction.result(dtype);
  const Term is_finite = magnitude(peak) < std::numeric_limits<double>::infinity();
  select(is_finite, peak, peak.constant(0)).finish();
  return reduction.run(dtype, true, {});
}

Tensor extreme(std::string_view op, Reduce::Kind kind, const Tensor& x,
               const ReduceOptions& options) {
  refuse_dtype(op, options);
  Reduction reduction(op, kind, x, options.axis);
  if (reduction.count() == 0) {
    fail<ShapeError>("{}: cannot reduce over an empty axis, got shape {}", op, x.shape());
  }
  reduction.source().input(x).cast(number_type(x.dtype()));
  reduction.result(finds_position(kind) ? int64 : number_type(x.dtype()));
  return reduction.run(finds_position(kind) ? int64 : x.dtype(), options.keepdims, options.out);
}

}  // namespace

Tensor mean_as(std::string_view op, const Tensor& x, DType dtype, const ReduceOptions& options) {
  Reduction reduction(op, Reduce::Kind::sum, x, options.axis);
  reduction.source().input(x).cast(compute_type(dtype));
  reduction.divide(dtype, static_cast<double>(reduction.count()));
  return reduction.run(dtype, options.keepdims, options.out);
}

Tensor var_about(const Tensor& values, const Tensor& centre, DType dtype,
                 const VarOptions& options) {
  Reduction reduction("var", Reduce::Kind::sum, values, options.axis);
  mean_square_distance(reduction, values, centre, options.ddof);
  return reduction.run(dtype, options.keepdims, options.out);
}

}  // namespace detail

using namespace detail;

Tensor sum(const Tensor& x, const ReduceOptions& options) {
  return accumulate_axes("sum", Reduce::Kind::sum, x, sum_type(x.dtype()), options);
}

Tensor prod(const Tensor& x, const ReduceOptions& options) {
  const DType usual = is_unsigned(x.dtype()) ? uint64 : sum_type(x.dtype());
  return accumulate_axes("prod", Reduce::Kind::product, x, usual, options);
}

Tensor mean(const Tensor& x, const ReduceOptions& options) {
  if (!options.dtype) return mean_as("mean", x, float_type(x.dtype()), options);
  if (!is_float(*options.dtype)) {
    fail<DTypeError>("mean: dtype must be a float type, got {}", *options.dtype);
  }
  const bool narrows = compute_type(*options.dtype) != *options.dtype;
  return mean_as("mean", narrows ? as_type(x, *options.dtype) : x, *options.dtype, options);
}

Tensor var(const Tensor& x, const VarOptions& options) { return spread("var", x, false, options); }

Tensor std(const Tensor& x, const VarOptions& options) { return spread("std", x, true, options); }

Tensor logsumexp(const Tensor& x, const ReduceOptions& options) {
  constexpr std::string_view op = "logsumexp";
  refuse_dtype(op, options);
  Tensor values = x;
  bring_together(op, options.out, values);
  const DType dtype = float_type(x.dtype());
  // The result does not depend on what is taken off and added again.
  const Tensor peak = finite_peak(op, values.detach(), compute_type(dtype), options.axis);
  Reduction reduction(op, Reduce::Kind::sum, values, options.axis);
  Formula source = reduction.source();
  const Term value = source.input(values).cast(peak.dtype());
  unary(Op::exp, value - source.input(peak)).finish();
  const Term logarithm = unary(Op::log, reduction.result(dtype));
  const Tensor shift = reshape(peak, reduction.result_shape(options.keepdims));
  (logarithm + reduction.epilogue().input(shift)).finish();
  return reduction.run(dtype, options.keepdims, options.out);
}

Tensor all(const Tensor& x, const ReduceOptions& options) {
  return find_truth("all", x, true, options);
}

Tensor any(const Tensor& x, const ReduceOptions& options) {
  return find_truth("any", x, false, options);
}

Tensor count_nonzero(const Tensor& x, const ReduceOptions& options) {
  refuse_dtype("count_nonzero", options);
  Reduction reduction("count_nonzero", Reduce::Kind::sum, x, options.axis);
  reduction.source().input(x).cast(bool_).cast(int64);
  reduction.result(int64);
  return reduction.run(int64, options.keepdims, options.out);
}

Tensor max(const Tensor& x, const ReduceOptions& options) {
  return extreme("max", Reduce::Kind::max, x, options);
}

Tensor min(const Tensor& x, const ReduceOptions& options) {
  return extreme("min", Reduce::Kind::min, x, options);
}

Tensor argmax(const Tensor& x, const ReduceOptions& options) {
  return extreme("argmax", Reduce::Kind::argmax, x, options);
}

Tensor argmin(const Tensor& x, const ReduceOptions& options) {
  return extreme("argmin", Reduce::Kind::argmin, x, options);
}

}  // namespace treadle
