// Sorting, and the distinct values that it brings together.
#include "treadle/sorting.hpp"

#include "ops/indexing/steps.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/layout.hpp"

namespace treadle {
namespace detail {
namespace {

/// The first `count` along `axis`, in order.
Tensor sort_along(std::string_view op, Sort rule, const Tensor& x, std::size_t axis,
                  std::int64_t count, const Tensor& out) {
  if (axis + 1 == x.shape().size()) return sort_rows(op, rule, x, count, out);
  const auto as_rows = [&](const Tensor& y) {
    return swapaxes(y, static_cast<std::int64_t>(axis), -1);
  };
  if (!out.defined()) return as_rows(sort_rows(op, rule, as_rows(x), count));
  check_out(op, out, x.shape(), rule.gives_positions ? int64 : x.dtype());
  sort_rows(op, rule, as_rows(x), count, as_rows(out));
  return out;
}

Tensor sort_whole(std::string_view op, bool gives_positions, const Tensor& x,
                  const SortOptions& options) {
  const std::size_t axis = normalize_axis(op, options.axis, x.shape().size());
  return sort_along(op, {options.descending, gives_positions}, x, axis, x.shape()[axis],
                    options.out);
}

/// The runs of equal values in a tensor that is taken as flat and sorted.
class SortedRuns {
 public:
  /// `first_indices` and `inverse_indices` need `keeps_order`.
  SortedRuns(std::string_view op, const Tensor& x, const SizeOptions& options, bool keeps_order)
      : op_(op), shape_(x.shape()), edges_(allocate(x.size() + 1, bool_, x.device())) {
    const Tensor flat = flatten(x);
    if (keeps_order) order_ = sort_rows(op, {.gives_positions = true}, flat, x.size());
    sorted_ = keeps_order ? gather_slices(op, flat, order_, 0, {}, {})
                          : sort_rows(op, {}, flat, x.size());
    edges_(Slice{.step = std::max<std::int64_t>(x.size(), 1)}).assign(true);
    not_equal(sorted_(Slice{1}), sorted_(Slice{.stop = -1}), {edges_(Slice{1, -1})});
    count_ = count_selected(op, starts(), options.size);
  }

  Tensor values() const { return compress(op_, starts(), count_, sorted_); }
  Tensor first_indices() const { return compress(op_, starts(), count_, order_); }

  Tensor counts() const {
    const Tensor places = compress(op_, edges_, count_ + 1);
    // Past the last run, the places are padding.
    return maximum(places(Slice{1}) - places(Slice{.stop = -1}), 0);
  }

  Tensor inverse_indices() const {
    const Tensor runs = cumulative_sum(starts()) - 1;
    const Scatter rule{.kind = Scatter::Kind::replace, .checks_indices = false};
    return reshape(scatter_onto(op_, rule, runs, order_, runs.shape(), 0), shape_);
  }

 private:
  Tensor starts() const { return edges_(Slice{.stop = -1}); }

  std::string_view op_;
  Shape shape_;
  /// True where a run starts, and at the end.
  Tensor edges_;
  Tensor order_;
  Tensor sorted_;
  std::int64_t count_ = 0;
};

}  // namespace
}  // namespace detail

using namespace detail;

Tensor sort(const Tensor& x, const SortOptions& options) {
  return sort_whole("sort", false, x, options);
}

Tensor argsort(const Tensor& x, const SortOptions& options) {
  return sort_whole("argsort", true, x, options);
}

TopKResult topk(const Tensor& x, std::int64_t k, const TopKOptions& options) {
  const std::size_t axis = normalize_axis("topk", options.axis, x.shape().size());
  if (k < 0 || k > x.shape()[axis]) {
    fail<ShapeError>("topk: k must be from 0 to the size of axis {} of {}, got {}", axis, x.shape(),
                     k);
  }
  const Tensor indices = sort_along("topk", {options.largest, true}, x, axis, k, {});
  return {gather_along("topk", x, indices, axis, {}, {}), indices};
}

Tensor unique_values(const Tensor& x, const SizeOptions& options) {
  return SortedRuns("unique_values", x, options, false).values();
}

UniqueCountsResult unique_counts(const Tensor& x, const SizeOptions& options) {
  const SortedRuns runs("unique_counts", x, options, false);
  return {runs.values(), runs.counts()};
}

UniqueInverseResult unique_inverse(const Tensor& x, const SizeOptions& options) {
  const SortedRuns runs("unique_inverse", x, options, true);
  return {runs.values(), runs.inverse_indices()};
}

UniqueAllResult unique_all(const Tensor& x, const SizeOptions& options) {
  const SortedRuns runs("unique_all", x, options, true);
  return {runs.values(), runs.first_indices(), runs.inverse_indices(), runs.counts()};
}

}  // namespace treadle
