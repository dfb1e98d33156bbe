// The float32 calls that have kernels of their own. In float64 the same calls take the general way.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <numbers>
#include <string>
#include <vector>

#include "treadle/treadle.hpp"

namespace treadle {
namespace {

using Function = Tensor (*)(const Tensor&);

Tensor drawn(const Shape& shape) { return randn(shape, {.device = "cpu", .seed = 1}); }

double worst_difference(const Tensor& actual, const Tensor& expected) {
  return max(abs(actual.astype(float64) - expected)).item<double>();
}

class ShortCut : public testing::Test {
 protected:
  ~ShortCut() override { set_num_threads(0); }

  /// It also gives the same bits on any number of threads.
  static void check(Function function, const Tensor& x, double bound) {
    set_num_threads(1);
    const Tensor first = function(x);
    EXPECT_LE(worst_difference(first, function(x.astype(float64))), bound);
    set_num_threads(7);
    EXPECT_EQ(worst_difference(function(x), first), 0);
  }
};

Tensor affine_norm(const Tensor& x) {
  return layer_norm(x, {x.shape()[1]}, x(Slice{0, 1}).reshape({-1}), x(Slice{1, 2}).reshape({-1}));
}

TEST_F(ShortCut, RowsOfEveryAlignment) {
  for (const std::int64_t length : {24, 47, 1031}) {
    const Tensor x = drawn({37, length + 2})(Slice{}, Slice{1, length + 1});
    check([](const Tensor& x) { return softmax(x); }, x, 2e-7);
    check([](const Tensor& x) { return log_softmax(x); }, x, 2e-6);
    check(affine_norm, x, 4e-6);
  }
}

// Large enough to be written past the caches, in rows that start anywhere in a cache line.
TEST_F(ShortCut, StreamedResults) {
  const Tensor x = drawn({61, 1031});
  const Tensor large = contiguous(broadcast_to(x, {67, 61, 1031})).reshape({-1, 1031});
  const auto repeated = [](const Tensor& small) { return broadcast_to(small, {67, 61, 1031}); };
  const auto difference = [&](const Tensor& actual, const Tensor& small) {
    return max(abs(actual.reshape({67, 61, 1031}) - repeated(small))).item<double>();
  };
  EXPECT_EQ(difference(softmax(large), softmax(x)), 0);
  EXPECT_EQ(difference(affine_norm(large), affine_norm(x)), 0);
  EXPECT_LT(difference(log_softmax(large, 0), log_softmax(x, 0) - std::log(67)), 1e-5);
  EXPECT_EQ(difference(transpose(contiguous(transpose(large))), x), 0);
}

TEST_F(ShortCut, PlaneMaxima) {
  const Tensor x = drawn({2, 3, 23, 71})(Slice{}, Slice{}, Slice{}, Slice{2, 69});
  check([](const Tensor& x) { return max_pool2d(x, 3, {.stride = 2, .padding = 1}); }, x, 0);
  check([](const Tensor& x) { return max_pool2d(x, 2, {.ceil_mode = true}); }, x, 0);
  check(
      [](const Tensor& x) {
        return max_pool2d(x, {4, 5}, {.stride = {3, 1}, .padding = 2, .dilation = {1, 2}});
      },
      x, 0);

  x(Slice{1, 2}, Slice{2, 3}, Slice{5, 6}, Slice{7, 8})
      .assign(full({}, std::numeric_limits<double>::quiet_NaN(), {.device = "cpu"}));
  const Tensor pooled = max_pool2d(x, 3, {.stride = 2, .padding = 1});
  EXPECT_EQ(sum(not_equal(pooled, pooled)).item<std::int64_t>(), 4);
}

// In one pass, in two along a long row, and in two across the rows.
TEST(Quantizing, RoundsTiesToEvenAndSaturates) {
  std::vector<float> values{NAN, INFINITY, -INFINITY, 3e38F, -3e38F};
  for (int i = -1100; i <= 1100; ++i) values.push_back(static_cast<float>(i) / 8);
  const Tensor x = tensor(values, {.device = "cpu"});
  const Tensor scale = tensor(0.5F, {.device = "cpu"});
  // The last bounds are not the type's own.
  for (const auto& [dtype, lowest, highest] :
       {std::tuple{int8, -128, 127}, {uint8, 0, 255}, {int8, -127, 127}}) {
    const auto quantize =
        compile([&, type = dtype, low = lowest, high = highest](const Tensor& in) {
          return clip(round(in / scale) + 3, low, high).astype(type);
        });
    std::vector<int> expected{0};
    for (const float value : std::span(values).subspan(1)) {
      expected.push_back(
          static_cast<int>(std::clamp<float>(std::nearbyint(value * 2) + 3, lowest, highest)));
    }
    EXPECT_EQ(quantize(x).to_vector<int>(), expected) << dtype;
  }
}

TEST(Maths, SoftmaxKeepsItsSmallestResults) {
  for (const Shape& shape : {Shape{5000, 1}, Shape{70'001, 1}, Shape{5000, 33}}) {
    const Tensor x = rand({shape[0], 1}, {.device = "cpu", .seed = 1}) * -120;
    x(0).assign(0);
    x(1).assign(-std::numeric_limits<double>::infinity());
    const std::vector<float> arguments = x.to_vector<float>();
    const auto values = softmax(contiguous(broadcast_to(x, shape)), 0).to_vector<float>();
    double total = 0;
    for (const double argument : arguments) total += std::exp(argument);
    double worst = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double argument = std::max(arguments[i / shape[1]], -200.0F);
      const double expected = std::exp(argument) / total;
      const double bound = expected * (4 - 0.65 * argument) * 0x1p-23 + 0x1p-149;
      worst = std::max(worst, std::abs(values[i] - expected) / bound);
    }
    EXPECT_LT(worst, 1) << shape;
    EXPECT_EQ(values[shape[1]], 0);
  }
}

/// In epsilons of the result, or for gelu, whose negative tail is only that exact, of the argument.
TEST(Maths, Activations) {
  const Tensor x = (rand({100'000}, {.device = "cpu", .seed = 1}) - 0.5) * 24;
  const std::vector<float> arguments = x.to_vector<float>();
  const auto measure = [&](const std::string& name, const Tensor& result, double (*exact)(double)) {
    const std::vector<float> values = result.to_vector<float>();
    double worst = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double expected = exact(arguments[i]);
      const double size = std::abs(name == "gelu" ? arguments[i] : expected);
      worst = std::max(worst, std::abs(values[i] - expected) / size * 0x1p23);
    }
    RecordProperty(name, std::to_string(worst));
    return worst;
  };
  EXPECT_LT(measure("sigmoid", sigmoid(x), [](double x) { return 1 / (1 + std::exp(-x)); }), 3);
  EXPECT_LT(measure("silu", silu(x), [](double x) { return x / (1 + std::exp(-x)); }), 3);
  EXPECT_LT(
      measure("mish", mish(x), [](double x) { return x * std::tanh(std::log1p(std::exp(x))); }), 4);
  EXPECT_LT(measure("gelu", gelu(x),
                    [](double x) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }),
            1.5);
}

}  // namespace
}  // namespace treadle
