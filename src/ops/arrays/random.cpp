// Counter-based random numbers: an element depends only on the seed and its position.
#include <numbers>

#include "ops/common.hpp"
#include "runtime/seeds.hpp"
#include "runtime/tracing.hpp"
#include "treadle/creation.hpp"
#include "treadle/detail/replaying.hpp"
#include "treadle/network.hpp"

namespace treadle {
namespace detail {
namespace {

/// Independent uniform draws for each element of a Map on `device`.
class Draws {
 public:
  Draws(Formula& formula, std::optional<std::uint64_t> seed, Device device)
      : formula_(formula), position_(formula.index()), seed_(seed), device_(device) {}

  Term next(DType dtype) { return position_.apply(Op::uniform, compute_type(dtype), next_key()); }
  /// Any uint64.
  Term next_bits() { return position_.apply(Op::uniform, int64, next_key()).cast(uint64); }

 private:
  Term next_key() {
    if (seed_) return formula_.param(random_bits(count_++, *seed_), int64);
    Tracer* tracer = active_tracer();
    return tracer != nullptr ? formula_.input(tracer->fresh_key(device_))
                             : formula_.param(fresh_seed(), int64);
  }

  Formula& formula_;
  Term position_;
  std::optional<std::uint64_t> seed_;
  Device device_;
  std::uint64_t count_ = 0;
};

DType float_option(std::string_view op, const RandomOptions& options) {
  const DType dtype = options.dtype.value_or(float32);
  if (!is_float(dtype)) fail<DTypeError>("{}: dtype must be a float type, got {}", op, dtype);
  return dtype;
}

/// The high half of the 128-bit product of two uint64s, by long multiplication.
Term high_product(Term a, Term b) {
  const Term half = a.constant(32);
  const Term mask = a.constant(UINT32_MAX);
  const Term a_low = a & mask;
  const Term a_high = a >> half;
  const Term b_low = b & mask;
  const Term b_high = b >> half;
  const Term lowest = (a_low * b_low) >> half;
  const Term first = a_high * b_low + lowest;
  const Term carried = first & mask;
  const Term second = (a_low * b_high + carried) >> half;
  const Term highest = a_high * b_high + second;
  return highest + (first >> half);
}

template <class Distribution>
Tensor draw(std::string_view op, const Shape& shape, DType dtype, const RandomOptions& options,
            Distribution distribution) {
  check_shape(op, shape);
  Call call(op);
  Formula formula(call);
  const Tensor result = empty(shape, {dtype, options.device});
  Draws draws(formula, options.seed, result.device());
  distribution(formula, draws).finish();
  return dispatch(call, shape, dtype, result).requires_grad(options.requires_grad);
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor rand(const Shape& shape, const RandomOptions& options) {
  const DType dtype = float_option("rand", options);
  return draw("rand", shape, dtype, options, [&](Formula& /*formula*/, Draws& draws) {
    const Term value = draws.next(dtype);
    // A narrow type would round the highest draws up to 1.
    if (dtype == compute_type(dtype)) return value;
    return smaller(value, 1 - power_of_two(-info_of(dtype).digits));
  });
}

Tensor randn(const Shape& shape, const RandomOptions& options) {
  const DType dtype = float_option("randn", options);
  return draw("randn", shape, dtype, options, [&](Formula& /*formula*/, Draws& draws) {
    // The Box-Muller transform.
    const Term radius = unary(Op::sqrt, unary(Op::log, 1 - draws.next(dtype)) * -2);
    return radius * unary(Op::cos, draws.next(dtype) * (2 * std::numbers::pi));
  });
}

Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape,
               const RandomOptions& options) {
  const DType dtype = options.dtype.value_or(int64);
  if (is_float(dtype)) fail<DTypeError>("randint: dtype must not be a float type, got {}", dtype);
  if (low >= high) fail<ArgumentError>("randint: low must be below high, got {} and {}", low, high);
  if (!info_of(dtype).holds(low) || !info_of(dtype).holds(high - 1)) {
    fail<ArgumentError>("randint: the range must fit in {}, got {} to {}", dtype, low, high);
  }
  const std::uint64_t count = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  return draw("randint", shape, dtype, options, [&](Formula& formula, Draws& draws) {
    // The whole part of `count` times a random fraction of 128 bits. With 64 bits, some values of a
    // large range would be twice as likely as others. With 128, the chances agree to 2^-64.
    const Term range = formula.param(count, uint64);
    const Term coarse = draws.next_bits();
    const Term fine = high_product(draws.next_bits(), range);
    const Term carry = (coarse * range + fine < fine).cast(uint64);
    const Term offset = (high_product(coarse, range) + carry).cast(int64);
    return offset + formula.param(low, int64);
  });
}

void manual_seed(std::uint64_t seed) {
  // A replay would skip this call.
  turn_eager("calls manual_seed");
  restart_seeds(seed);
}

Tensor dropout(const Tensor& x, const DropoutOptions& options) {
  if (!(options.p >= 0 && options.p <= 1)) {
    fail<ArgumentError>("dropout: p must be between 0 and 1, got {}", options.p);
  }
  if (!options.training || options.p == 0) return deliver("dropout", x, x.dtype(), options.out);
  require_float("dropout", "the input", x);
  return map_unary("dropout", x, x.dtype(), options.out, [&](Formula& formula, Term v) {
    const Term chance =
        Draws(formula, options.seed, choose_device(options.out, {&x, 1})).next(float32);
    const Term dropped = chance < formula.param(options.p, float32);
    const Term kept = v * formula.param(options.p < 1 ? 1 / (1 - options.p) : 0, v.type());
    return select(dropped, v.constant(0), kept);
  });
}

}  // namespace treadle
