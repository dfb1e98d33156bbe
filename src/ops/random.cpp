// Counter-based random numbers: an element depends only on the seed and its position.
#include <numbers>

#include "ops/common.hpp"
#include "runtime/seeds.hpp"
#include "runtime/tracing.hpp"
#include "treadle/creation.hpp"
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

template <class Distribution>
Tensor draw(std::string_view op, const Shape& shape, const RandomOptions& options,
            Distribution distribution) {
  const DType dtype = options.dtype.value_or(float32);
  if (!is_float(dtype)) fail<DTypeError>("{}: dtype must be a float type, got {}", op, dtype);
  check_shape(op, shape);
  Call call(op);
  Formula formula(call);
  const Tensor result = empty(shape, {dtype, options.device});
  Draws draws(formula, options.seed, result.device());
  distribution(draws, dtype).finish();
  return dispatch(call, shape, dtype, result).requires_grad(options.requires_grad);
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor rand(const Shape& shape, const RandomOptions& options) {
  return draw("rand", shape, options, [](Draws& draws, DType dtype) {
    const Term value = draws.next(dtype);
    // A narrow type would round the highest draws up to 1.
    if (dtype == compute_type(dtype)) return value;
    return smaller(value, 1 - power_of_two(-info_of(dtype).digits));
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
    const Term chance =
        Draws(formula, options.seed, choose_device(options.out, {&x, 1})).next(float32);
    const Term dropped = chance < formula.param(options.p, float32);
    const Term kept = v * formula.param(options.p < 1 ? 1 / (1 - options.p) : 0, v.type());
    return select(dropped, v.constant(0), kept);
  });
}

}  // namespace treadle
