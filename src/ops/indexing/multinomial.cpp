// Draws positions by their weights, with no wait for the device.
#include <cmath>

#include "ops/indexing/steps.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/creation.hpp"
#include "treadle/layout.hpp"
#include "treadle/sorting.hpp"

namespace treadle {
namespace detail {
namespace {

constexpr std::string_view multinomial_op = "multinomial";

/// The Gumbel top-k trick: the largest of log(weight) - log(an exponential draw) are the samples.
Tensor draw_distinct(const Tensor& weights, std::int64_t count, std::optional<std::uint64_t> seed) {
  const DType dtype = compute_type(weights.dtype());
  Call call(multinomial_op);
  Formula formula(call);
  const Term draw = formula.input(
      rand(weights.shape(), {.dtype = dtype, .device = weights.device(), .seed = seed}));
  // A draw of 0 would win whatever its weight, so it moves to the middle of its step.
  const Term exponential =
      -unary(Op::log1p, -larger(draw, power_of_two(-1 - info_of(dtype).digits)));
  (unary(Op::log, formula.input(weights)) - unary(Op::log, exponential)).finish();
  const Tensor keys = dispatch(call, weights.shape(), dtype, {});
  Tensor positions = count == 1 ? argmax(keys, {.axis = -1, .keepdims = true})
                                : sort_rows(multinomial_op, {true, true}, keys, count);
  // A bad weight's key is NaN or infinity, and comes first. That of a zero is -infinity.
  const Tensor chosen =
      gather_along(multinomial_op, keys, positions, keys.shape().size() - 1, {}, {});
  require_all(
      "multinomial: weights must be finite and not negative, with enough positive ones in each row",
      abs(chosen) < HUGE_VAL);
  return positions;
}

/// Searches the running sum of the weights. That is taken in integers: rounded sums need not rise
/// steadily, and could then lead to a weight of zero.
Tensor draw_independent(const Tensor& weights, const Shape& shape,
                        std::optional<std::uint64_t> seed) {
  constexpr int share_bits = 40;
  constexpr std::int64_t draw_range = std::int64_t{1} << 62;
  const ReduceOptions by_row{.axis = -1, .keepdims = true};
  const Tensor wide = as_type(weights, compute_type(weights.dtype()));
  const Tensor peak = max(wide, by_row);
  require_all(
      "multinomial: weights must be finite and not negative, with a positive sum in each row",
      logical_and(min(wide, by_row) >= 0, logical_and(peak > 0, peak < HUGE_VAL)));
  // The sum of the weights themselves could overflow.
  const Tensor relative = wide / peak;
  const Tensor shares = (relative / sum(relative, by_row) * power_of_two(share_bits)).astype(int64);
  const Tensor ends = cumulative_sum(shares, {.axis = -1});
  const Tensor draws = randint(0, draw_range, shape, {.device = weights.device(), .seed = seed});
  const Tensor targets = remainder(draws, ends(Ellipsis{}, Slice{-1}));
  return search_rows(multinomial_op, ends(Ellipsis{}, NewAxis{}, Slice{.stop = -1}), targets, true);
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor multinomial(const Tensor& weights, std::int64_t num_samples,
                   const MultinomialOptions& options) {
  require_float(multinomial_op, "the weights", weights);
  if (weights.ndim() == 0 || weights.shape().back() == 0) {
    fail<ShapeError>("multinomial: the last axis needs at least one weight, got shape {}",
                     weights.shape());
  }
  check_length(multinomial_op, "num_samples", num_samples);
  if (!options.replacement && num_samples > weights.shape().back()) {
    fail<ShapeError>("multinomial: without replacement, {} weights cannot give {} samples",
                     weights.shape().back(), num_samples);
  }
  Shape shape = weights.shape();
  shape.back() = num_samples;
  Tensor chances = weights.detach();
  bring_together(multinomial_op, options.out, chances);
  const Tensor positions = options.replacement && num_samples > 1
                               ? draw_independent(chances, shape, options.seed)
                               : draw_distinct(chances, num_samples, options.seed);
  return deliver(multinomial_op, positions, int64, options.out);
}

}  // namespace treadle
