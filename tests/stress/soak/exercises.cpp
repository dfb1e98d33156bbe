#include "stress/soak/exercises.hpp"

#include <array>
#include <cmath>
#include <numeric>
#include <random>

#include "cases/compare.hpp"
#include "cases/inputs.hpp"
#include "reference/reference.hpp"
#include "stress/soak/layers_model.hpp"

namespace treadle::soak {
namespace {

namespace ref = reference;
using ref::Array;
using Floats = std::vector<float>;
using Inputs = const std::vector<Tensor>&;

/// Wide enough for millions of draws. The case list holds the tight bounds.
constexpr cases::Tolerance roundings{256, 2048};
constexpr std::int64_t width = 24;

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  std::int64_t below(std::int64_t count) { return static_cast<std::int64_t>(random_() % count); }
  /// Each doubling is as likely as the next.
  std::int64_t size(double least, double most) {
    return std::llround(least * std::pow(most / least, static_cast<double>(below(10'000)) / 9999));
  }
  Array array(const Shape& shape) {
    return cases::draw({.shape = shape, .values = {-1, 1}}, random_);
  }
  /// -1, 0 and 1, whose sums and products are exact.
  Floats signs(std::int64_t count) {
    Floats values(count);
    for (float& value : values) value = static_cast<float>(below(3) - 1);
    return values;
  }

 private:
  std::mt19937_64 random_;
};

Floats floats_of(const Array& array) {
  Floats values;
  values.reserve(array.values.size());
  for (const ref::Value& value : array.values) values.push_back(static_cast<float>(value.real));
  return values;
}

Tensor uploaded(const Array& array) { return tensor(floats_of(array)).reshape(array.shape); }
Array plus(const Array& a, const Array& b) { return ref::binary(BinaryOp::add, a, b); }
Array times(const Array& a, const Array& b) { return ref::binary(BinaryOp::multiply, a, b); }
Array turned(const Array& matrix) { return ref::transpose(matrix, {1, 0}); }
double hyperbolic(double x) { return std::tanh(x); }

/// The inputs are dropped as soon as the work is queued.
Problem against_reference(const std::vector<Array>& inputs,
                          const std::function<Results(Inputs)>& call,
                          const std::vector<Array>& expected) {
  const auto start = [=] {
    std::vector<Tensor> tensors;
    for (const Array& input : inputs) tensors.push_back(uploaded(input));
    return call(tensors);
  };
  const auto check = [=](const Results& results) {
    for (std::size_t i = 0; i < expected.size(); ++i) {
      const std::string fault =
          cases::compare(cases::read_back(results.at(i)), expected[i], roundings);
      if (!fault.empty()) return "result " + std::to_string(i) + ": " + fault;
    }
    return std::string();
  };
  return {{}, start, check};
}

}  // namespace

struct Exercises::Shared {
  Shared() = default;
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;

  Dice dice{0};
  Array weight = dice.array({width, width});
  Array bias = dice.array(width);
  Tensor device_weight = uploaded(weight);
  Tensor device_bias = uploaded(bias);

  Array expected_of(const Array& x) const {
    Array y = x;
    for (int layer = 0; layer < 3; ++layer) {
      y = ref::softmax(ref::map(ref::linear(y, weight, bias), hyperbolic), -1);
    }
    return y;
  }

  std::function<Tensor(const Tensor&)> network = [this](const Tensor& x) {
    Tensor y = x;
    for (int layer = 0; layer < 3; ++layer) {
      y = softmax(tanh(linear(y, device_weight, device_bias)));
    }
    return y;
  };
  std::function<Tensor(const Tensor&)> compiled_network = compile(network);
  Model model = layers_model(floats_of(weight), floats_of(bias), 3);
};

namespace {

using Shared = Exercises::Shared;

Problem elementwise(Dice& dice, const Shared& /*shared*/) {
  const Shape shape{dice.size(2, 100), dice.size(2, 300)};
  const Array x = dice.array(shape);
  const Array y = dice.array(shape);
  const Array row = dice.array(shape[1]);
  return against_reference({x, y, row},
                           [](Inputs a) -> Results {
                             return {gelu(a[0] * a[1] + a[2]), a[0].astype(float16)};
                           },
                           {ref::map(plus(times(x, y), row), ref::gelu), ref::astype(x, float16)});
}

Problem reductions(Dice& dice, const Shared& /*shared*/) {
  const Array x = dice.array({dice.size(2, 100), dice.size(2, 600)});
  const std::int64_t axis = dice.below(2);
  return against_reference(
      {x},
      [=](Inputs a) -> Results {
        return {sum(a[0], {axis}), argmax(a[0], {axis}), softmax(a[0], axis)};
      },
      {ref::reduce(ref::Reduction::sum, x, axis, false),
       ref::reduce(ref::Reduction::argmax, x, axis, false), ref::softmax(x, axis)});
}

Problem small_product(Dice& dice, const Shared& /*shared*/) {
  const Array x = dice.array({dice.size(1, 70), dice.size(1, 200)});
  const Array y = dice.array({dice.size(1, 70), x.shape[1]});
  return against_reference({x, y},
                           [](Inputs a) -> Results { return {matmul(a[0], transpose(a[1]))}; },
                           {ref::matmul(x, turned(y))});
}

/// A row-major matrix times a vector.
std::vector<double> applied(const Floats& matrix, const std::vector<double>& vector) {
  std::vector<double> result;
  for (auto row = matrix.begin(); row != matrix.end(); row += std::ssize(vector)) {
    result.push_back(std::inner_product(vector.begin(), vector.end(), row, 0.0));
  }
  return result;
}

/// Too large for the reference, so Freivalds' check is used: (ab)v is a(bv) for a random v.
Problem large_product(Dice& dice, const Shared& /*shared*/) {
  const Device device = default_device();
  // Some are worth a vendor's library, which is then loaded early, and not taken for a leak.
  const bool is_huge = device.kind() == DeviceKind::cuda && dice.below(32) == 0;
  const auto side = [&] { return 8 * dice.size(6, device.is_software() ? 12 : 96); };
  const std::int64_t m = is_huge ? 4096 : side();
  const std::int64_t k = is_huge ? 2048 : side();
  const std::int64_t n = is_huge ? 2048 : side();
  const DType dtype = dice.below(2) == 0 ? float32 : float16;
  const Floats a = dice.signs(m * k);
  const Floats b = dice.signs(k * n);
  std::vector<double> probe(n);
  for (double& each : probe) each = static_cast<double>(1 + dice.below(1 << 20));
  const std::vector<double> expected = applied(a, applied(b, probe));
  return {{},
          [=]() -> Results {
            return {matmul(tensor(a, {dtype}).reshape({m, k}), tensor(b, {dtype}).reshape({k, n}))};
          },
          [=](const Results& results) -> std::string {
            const bool is_right = applied(results[0].to_vector<float>(), probe) == expected;
            return is_right ? "" : "the product is wrong";
          }};
}

Problem convolution(Dice& dice, const Shared& /*shared*/) {
  const Array x =
      dice.array({dice.size(1, 2), dice.size(2, 16), dice.size(4, 16), dice.size(4, 16)});
  const Array filters = dice.array({dice.size(2, 24), x.shape[1], 3, 3});
  const Array bias = dice.array(filters.shape[0]);
  const ConvOptions options{.stride = 1 + dice.below(2), .padding = 1};
  const Array image = ref::conv(x, filters, bias, options);
  return against_reference({x, filters, bias},
                           [=](Inputs a) -> Results {
                             const Tensor result = conv2d(a[0], a[1], a[2], options);
                             return {result, max_pool2d(result, 2)};
                           },
                           {image, ref::max_pool(image, 2, {})});
}

Problem attention(Dice& dice, const Shared& /*shared*/) {
  const Array x = dice.array({2, dice.size(2, 48), 16});
  const Array values = dice.array(x.shape);
  const AttentionOptions options{.is_causal = true};
  return against_reference({x, values},
                           [=](Inputs a) -> Results {
                             return {scaled_dot_product_attention(a[0], a[0], a[1], options)};
                           },
                           {ref::attention(x, x, values, {}, options)});
}

Problem views(Dice& dice, const Shared& /*shared*/) {
  const std::int64_t n = dice.size(3, 90);
  const Array x = dice.array({n, n});
  const std::vector<std::int64_t> rows{dice.below(n), dice.below(n), dice.below(n)};
  const Array indices{3, int64, {ref::whole(rows[0]), ref::whole(rows[1]), ref::whole(rows[2])}};
  const Array symmetric = plus(x, turned(x));
  const Array written = ref::concatenate(
      {ref::slice(symmetric, 0, 0, 1), ref::relu(ref::slice(symmetric, 0, n - 1, n - 1, -1))}, 0);
  return against_reference({x},
                           [=](Inputs a) -> Results {
                             a[0] += transpose(a[0]);
                             relu(a[0](Slice{n - 1, 0, -1}), {a[0](Slice{1})});
                             return {a[0], take(a[0], tensor(rows), {.axis = 0})};
                           },
                           {written, ref::take(written, indices, 0)});
}

/// Up to 8 MB goes up on a stream of its own, and is then worked on in place.
Problem transfer(Dice& dice, const Shared& /*shared*/) {
  const std::int64_t count = dice.size(1, default_device().is_software() ? 2e5 : 2e6);
  const auto first = static_cast<float>(dice.below(1000));
  const auto start = [=]() -> Results {
    Floats host(count);
    std::iota(host.begin(), host.end(), first);
    Tensor x;
    {
      const StreamScope scope{Stream(default_device())};
      x = tensor(host);
    }
    std::fill(host.begin(), host.end(), -1.0F);
    for (int step = 0; step < 4; ++step) x += 1;
    const Event counted(current_stream(x.device()));
    return {x};
  };
  const auto check = [=](const Results& results) -> std::string {
    Floats expected(count);
    std::iota(expected.begin(), expected.end(), first + 4);
    return results[0].to_vector<float>() == expected ? "" : "the values changed on the way";
  };
  return {{}, start, check};
}

/// There are more batch sizes than a function keeps traces for.
Problem shared_function(Dice& dice, const Shared& shared) {
  const Array x = dice.array({dice.size(2, 40), width});
  return against_reference(
      {x}, [&shared](Inputs a) -> Results { return {shared.compiled_network(a[0])}; },
      {shared.expected_of(x)});
}

/// The function is destroyed while its work is still queued.
Problem own_function(Dice& dice, const Shared& shared) {
  const Array x = dice.array({dice.size(2, 60), width});
  const Array once = shared.expected_of(x);
  return against_reference({x},
                           [&shared](Inputs a) -> Results {
                             const auto network = compile(shared.network);
                             const Tensor first = network(a[0]);
                             return {first, network(first)};
                           },
                           {once, shared.expected_of(once)});
}

Problem gradients(Dice& dice, const Shared& /*shared*/) {
  const Array x = dice.array({dice.size(2, 40), dice.size(2, 40)});
  const Array weight = dice.array({x.shape[1], dice.size(2, 40)});
  const Array seed = dice.array({x.shape[0], weight.shape[1]});
  const auto slope = [](double z) { return 1 - std::tanh(z) * std::tanh(z); };
  const Array inner = times(seed, ref::map(ref::matmul(x, weight), slope));
  return against_reference({x, weight, seed},
                           [](Inputs a) -> Results {
                             const Tensor input = a[0].requires_grad(true);
                             const Tensor parameter = a[1].requires_grad(true);
                             tanh(matmul(input, parameter)).backward(a[2]);
                             return {input.grad(), parameter.grad()};
                           },
                           {ref::matmul(inner, turned(weight)), ref::matmul(turned(x), inner)});
}

/// It has more shapes than the model keeps compiled.
Problem shared_model(Dice& dice, const Shared& shared) {
  const Array x = dice.array({dice.size(1, 300), width});
  return against_reference({x},
                           [&shared](Inputs a) -> Results {
                             return {shared.model({{"x", a[0]}}).at("y")};
                           },
                           {shared.expected_of(x)});
}

/// Activations of -1, 0 and 1 lose nothing when they are rounded to integers.
Problem small_weights(Dice& dice, const Shared& /*shared*/) {
  const Array weight = dice.array({dice.size(1, 100), dice.size(16, 200)});
  const Array x = ref::map(dice.array({dice.size(1, 30), weight.shape[1]}),
                           [](double value) { return std::round(value); });
  const Quantized codes = quantize(uploaded(weight), {.bits = dice.below(2) == 0 ? 4 : 8});
  const Array exact = cases::read_back(dequantize(codes));
  return against_reference({x}, [codes](Inputs a) -> Results { return {linear(a[0], codes)}; },
                           {ref::matmul(x, turned(exact))});
}

struct Kind {
  const char* name;
  Problem (*draw)(Dice&, const Shared&);
};

constexpr std::array kinds{Kind{"elementwise", elementwise},
                           Kind{"reductions", reductions},
                           Kind{"small product", small_product},
                           Kind{"large product", large_product},
                           Kind{"convolution", convolution},
                           Kind{"attention", attention},
                           Kind{"views", views},
                           Kind{"transfer", transfer},
                           Kind{"shared function", shared_function},
                           Kind{"own function", own_function},
                           Kind{"gradients", gradients},
                           Kind{"shared model", shared_model},
                           Kind{"small weights", small_weights}};

}  // namespace

Exercises::Exercises() : shared_(std::make_shared<Shared>()) {}

Problem Exercises::draw(std::uint64_t seed) const {
  const Kind& kind = kinds[seed % kinds.size()];
  Dice dice(seed);
  Problem problem = kind.draw(dice, *shared_);
  problem.name = kind.name + (", seed " + std::to_string(seed));
  return problem;
}

}  // namespace treadle::soak
