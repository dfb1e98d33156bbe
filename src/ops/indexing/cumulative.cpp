// Running sums and products.
#include "ops/indexing/steps.hpp"
#include "treadle/sorting.hpp"

namespace treadle {
namespace detail {
namespace {

Tensor accumulate_along(std::string_view op, Scan::Kind kind, int initial, const Tensor& x,
                        const CumulativeOptions& options) {
  if (!options.axis && x.ndim() > 1) {
    fail<ArgumentError>("{}: a tensor of several axes needs an axis, got shape {}", op, x.shape());
  }
  const DType dtype = options.dtype.value_or(is_unsigned(x.dtype()) ? uint64 : sum_type(x.dtype()));
  if (dtype == bool_) fail<DTypeError>("{}: dtype must be a type of numbers, got bool", op);
  // Scan widens as it reads. Any other conversion may change values, and comes first.
  const bool only_widens =
      common_type(x.dtype(), dtype) == dtype && is_float(x.dtype()) == is_float(dtype);
  Tensor terms = only_widens ? x : x.astype(dtype);
  if (x.ndim() == 0) terms = terms.reshape(1);
  const std::size_t axis = normalize_axis(op, options.axis.value_or(0), terms.shape().size());
  Call call(op, Scan{kind, axis});
  call.inputs = {terms};
  if (!options.include_initial) return run_bare(call, terms.shape(), dtype, options.out);

  Shape shape = terms.shape();
  ++shape[axis];
  const Tensor& out = options.out;
  if (out.defined()) check_out(op, out, shape, dtype);
  Tensor result = out.defined() ? out : allocate(shape, dtype, x.device());
  run_bare(call, terms.shape(), dtype, slice_axis(result, axis, {1}));
  slice_axis(result, axis, {0, 1}).assign(initial);
  return result;
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor cumulative_sum(const Tensor& x, const CumulativeOptions& options) {
  return accumulate_along("cumulative_sum", Scan::Kind::sum, 0, x, options);
}

Tensor cumulative_prod(const Tensor& x, const CumulativeOptions& options) {
  return accumulate_along("cumulative_prod", Scan::Kind::product, 1, x, options);
}

}  // namespace treadle
