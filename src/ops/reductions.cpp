#include "treadle/reductions.hpp"

#include "ops/common.hpp"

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

  Formula source() { return {call_, reduce_.source}; }

  /// Ends the source, and gives what it reduces to.
  Term result(DType dtype) {
    reduce_.source_inputs = call_.inputs.size();
    return Formula(call_).result(dtype);
  }

  void divide(DType dtype, double divisor) {
    const Term total = result(dtype);
    (total / Formula(call_).param(divisor, dtype)).finish();
  }

  Tensor run(DType dtype, bool keepdims, const Tensor& out) {
    return dispatch(call_, reduced_shape(reduce_.shape, reduce_.axes, keepdims), dtype, out);
  }

 private:
  Call call_;
  Reduce& reduce_;
};

Tensor extreme(std::string_view op, Reduce::Kind kind, const Tensor& x,
               const ReduceOptions& options) {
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
  Formula source = reduction.source();
  const Term value = source.input(values).cast(centre.dtype());
  const Term distance = value - source.input(centre);
  (distance * distance).finish();
  reduction.divide(dtype, std::max(static_cast<double>(reduction.count()) - options.ddof, 0.0));
  return reduction.run(dtype, options.keepdims, options.out);
}

}  // namespace detail

using namespace detail;

Tensor sum(const Tensor& x, const ReduceOptions& options) {
  const DType dtype = is_float(x.dtype()) ? x.dtype() : int64;
  Reduction reduction("sum", Reduce::Kind::sum, x, options.axis);
  reduction.source().input(x).cast(dtype);
  reduction.result(dtype);
  return reduction.run(dtype, options.keepdims, options.out);
}

Tensor mean(const Tensor& x, const ReduceOptions& options) {
  return mean_as("mean", x, float_type(x.dtype()), options);
}

Tensor var(const Tensor& x, const VarOptions& options) {
  Tensor values = x;
  bring_together("var", options.out, values);
  const DType dtype = float_type(x.dtype());
  // Two passes: squares of the values themselves would cancel. The variance is flat in the mean.
  const Tensor centre = mean_as("var", values.detach(), compute_type(dtype),
                                {.axis = options.axis, .keepdims = true});
  return var_about(values, centre, dtype, options);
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
