// Counter-based random numbers: an element depends only on the seed and its position.
#include <atomic>
#include <numbers>
#include <random>

#include "core/platform.hpp"
#include "ops/common.hpp"
#include "treadle/creation.hpp"
#include "treadle/network.hpp"

namespace treadle {
namespace detail {
namespace {

std::uint64_t fresh_seed() {
  static const std::uint64_t entropy = [] {
    std::random_device source;
    return std::uint64_t{source()} << 32 | source();
  }();
  static std::atomic<std::uint64_t> calls = 0;
  // With the process in it, forked workers do not repeat each other.
  return random_bits(calls++, random_bits(process_id(), entropy));
}

/// Independent uniform draws for each element of a Map.
class Draws {
 public:
  Draws(Formula& formula, std::optional<std::uint64_t> seed)
      : formula_(formula), position_(formula.index()), seed_(seed ? *seed : fresh_seed()) {}

  Term next(DType dtype) {
    const Term key = formula_.param(random_bits(count_++, seed_), int64);
    return position_.apply(Op::uniform, compute_type(dtype), key);
  }

 private:
  Formula& formula_;
  Term position_;
  std::uint64_t seed_;
  std::uint64_t count_ = 0;
};

template <class Distribution>
Tensor draw(std::string_view op, const Shape& shape, const RandomOptions& options,
            Distribution distribution) {
  const DType dtype = options.dtype.value_or(float32);
  if (!is_float(dtype)) fail<DTypeError>("{}: dtype must be a float type, got {}", op, dtype);
  check_shape(op, shape);
  Call call(op);
  Formula formula(call);
  Draws draws(formula, options.seed);
  distribution(draws, dtype).finish();
  return dispatch(call, shape, dtype, empty(shape, {dtype, options.device}));
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor rand(const Shape& shape, const RandomOptions& options) {
  return draw("rand", shape, options, [](Draws& draws, DType dtype) {
    const Term value = draws.next(dtype);
    // A narrow type would round the highest draws up to 1.
    if (dtype == float16) return smaller(value, 1 - 0x1p-11);
    return dtype == bfloat16 ? smaller(value, 1 - 0x1p-8) : value;
  });
}

Tensor randn(const Shape& shape, const RandomOptions& options) {
  return draw("randn", shape, options, [](Draws& draws, DType dtype) {
    // The Box-Muller transform.
    const Term radius = unary(Op::sqrt, unary(Op::log, 1 - draws.next(dtype)) * -2);
    return radius * unary(Op::cos, draws.next(dtype) * (2 * std::numbers::pi));
  });
}

Tensor dropout(const Tensor& x, const DropoutOptions& options) {
  if (!(options.p >= 0 && options.p <= 1)) {
    fail<ArgumentError>("dropout: p must be between 0 and 1, got {}", options.p);
  }
  if (!options.training || options.p == 0) return deliver("dropout", x, x.dtype(), options.out);
  require_float("dropout", "the input", x);
  return map_unary("dropout", x, x.dtype(), options.out, [&](Formula& formula, Term v) {
    const Term chance = Draws(formula, options.seed).next(float32);
    const Term dropped = chance < formula.param(options.p, float32);
    const Term kept = v * formula.param(options.p < 1 ? 1 / (1 - options.p) : 0, v.type());
    return select(dropped, v.constant(0), kept);
  });
}

}  // namespace treadle
