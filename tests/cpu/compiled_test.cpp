// Packed weights, as a user meets them. The reference is the eager call in float64.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <functional>
#include <string>

#include "treadle/treadle.hpp"

namespace treadle {
namespace {

using Layer = std::function<Tensor(const Tensor& x, const Tensor& weights, const Tensor& bias)>;

Tensor random(const Shape& shape, DType dtype) {
  static std::uint64_t seed = 0;
  return randn(shape, {.dtype = dtype, .device = "cpu", .seed = ++seed});
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  const Tensor difference = actual.astype(float64) - expected;
  return std::sqrt(sum(difference * difference).item<double>() /
                   sum(expected * expected).item<double>());
}

class CompiledLayer : public testing::Test {
 protected:
  ~CompiledLayer() override { set_num_threads(0); }

  static void check(const Layer& layer, const Shape& input, const Shape& weight_shape,
                    DType dtype = float32, double float32_bound = 1e-6) {
    const double bound = dtype == float16 ? 1e-3 : dtype == float32 ? float32_bound : 1e-14;
    const Tensor x = random(input, dtype);
    const Tensor weights = random(weight_shape, dtype);
    const Tensor bias = random({weight_shape[0]}, dtype);
    const auto compiled = compile([&](const Tensor& in) { return layer(in, weights, bias); });
    const auto exact = [&] {
      return layer(x.astype(float64), weights.astype(float64), bias.astype(float64));
    };

    set_num_threads(1);
    const Tensor first = compiled(x);
    EXPECT_LT(relative_error(first, exact()), bound);
    const bool is_packed = compiled.plan(x).find("pack weights") != std::string::npos;
    EXPECT_EQ(is_packed, dtype != float16) << compiled.plan(x);
    for (const int threads : {3, 16}) {
      set_num_threads(threads);
      EXPECT_EQ(relative_error(compiled(x), first.astype(float64)), 0) << threads << " threads";
    }
    weights.assign(random(weight_shape, dtype));
    EXPECT_LT(relative_error(compiled(x), exact()), bound) << "after the weights changed";
  }
};

Layer rectified_conv(const ConvOptions& options) {
  return [=](const Tensor& x, const Tensor& weights, const Tensor& bias) {
    return relu(x.ndim() == 4 ? conv2d(x, weights, bias, options)
                              : conv3d(x, weights, bias, options));
  };
}

TEST_F(CompiledLayer, StridedConvolution) {
  for (const DType dtype : {float32, float16, float64}) {
    check(rectified_conv({.stride = 2, .padding = 1}), {2, 61, 13, 9}, {67, 61, 3, 3}, dtype);
  }
}

TEST_F(CompiledLayer, GroupedConvolution) {
  check(rectified_conv({.padding = 1, .groups = 3}), {2, 15, 9, 8}, {99, 5, 3, 3});
  check(rectified_conv({.groups = 2}), {2, 80, 9, 8}, {70, 40, 1, 1}, float16);
}

TEST_F(CompiledLayer, DepthwiseConvolution) {
  const Layer channels_last = [](const Tensor& x, const Tensor& weights, const Tensor& bias) {
    return hardswish(conv2d(transpose(x, {0, 3, 1, 2}), weights, bias,
                            {.padding = weights.shape()[2] / 2, .groups = weights.shape()[0]}));
  };
  check(channels_last, {2, 7, 9, 200}, {200, 1, 5, 5});
  check(channels_last, {1, 19, 37, 64}, {64, 1, 3, 3});
}

TEST_F(CompiledLayer, DepthwiseRowsOfEveryWindow) {
  using Activation = Tensor (*)(const Tensor&);
  const std::array<Activation, 4> activations{
      [](const Tensor& y) { return y; }, [](const Tensor& y) { return relu(y); },
      [](const Tensor& y) { return silu(y); }, [](const Tensor& y) { return tanh(y / 8); }};
  std::size_t turn = 0;
  for (const std::int64_t taps : {3, 5, 7}) {
    for (const std::int64_t stride : {1, 2}) {
      for (const std::int64_t padding : {std::int64_t{0}, taps / 2, taps + 8}) {
        const Activation activation = activations[turn++ % activations.size()];
        const Layer layer = [=](const Tensor& x, const Tensor& weights, const Tensor& bias) {
          return activation(conv2d(transpose(x, {0, 3, 1, 2}), weights, bias,
                                   {.stride = stride,
                                    .padding = padding,
                                    .dilation = {2, 1},
                                    .groups = weights.shape()[0]}));
        };
        SCOPED_TRACE(testing::Message()
                     << taps << " taps, stride " << stride << ", padding " << padding);
        check(layer, {2, 9, 23, 21}, {21, 1, 3, taps});
        check(layer, {1, 7, 7, 472}, {472, 1, 2, taps});
      }
    }
  }
  const Layer volume = [](const Tensor& x, const Tensor& weights, const Tensor& bias) {
    return relu(conv3d(transpose(x, {0, 4, 1, 2, 3}), weights, bias, {.padding = 1, .groups = 24}));
  };
  check(volume, {2, 4, 5, 9, 24}, {24, 1, 3, 3, 3});
}

TEST_F(CompiledLayer, AnActivationFollowsTheFusedSums) {
  const Layer block = [](const Tensor& x, const Tensor& weights, const Tensor& bias) {
    const ConvOptions same{.padding = weights.shape()[2] / 2};
    const Tensor y = hardswish(conv2d(transpose(x, {0, 3, 1, 2}), weights, bias, same));
    return silu(conv2d(y, weights, bias, same) + y);
  };
  check(block, {2, 7, 9, 75}, {75, 75, 1, 1});
  check(block, {1, 3, 5, 600}, {600, 600, 1, 1});
  check(block, {2, 7, 9, 20}, {20, 20, 5, 5});
}

TEST_F(CompiledLayer, VolumeConvolution) {
  check(rectified_conv({.padding = 1}), {1, 4, 5, 6, 7}, {35, 4, 2, 3, 3});
}

TEST_F(CompiledLayer, ResidualBlocks) {
  // The first convolution hands the second its input with the channels last.
  const Layer block = [](const Tensor& x, const Tensor& weights, const Tensor& bias) {
    const ConvOptions same{.padding = weights.shape()[2] / 2};
    const Tensor y = relu(conv2d(x, weights, bias, same));
    return relu(conv2d(y, weights, bias, same) + y);
  };
  check(block, {2, 75, 7, 9}, {75, 75, 1, 1});
  check(block, {2, 35, 7, 9}, {35, 35, 3, 3});
  check(block, {1, 50, 13, 14}, {50, 50, 3, 3}, float32, 3e-6);  // by Winograd's method
}

/// Eager calls too. In float64 the sum is direct.
class Winograd : public CompiledLayer {
 protected:
  static void check(const Tensor& x, const Tensor& weights, const Dims& padding,
                    const Dims& dilation = 1) {
    SCOPED_TRACE(testing::Message() << x.shape() << " by " << weights.shape());
    const Layer layer = rectified_conv({.padding = padding, .dilation = dilation});
    const Tensor bias = random({weights.shape()[0]}, x.dtype());
    const Tensor exact = layer(x.astype(float64), weights.astype(float64), bias.astype(float64));
    const auto compiled = compile([&](const Tensor& in) { return layer(in, weights, bias); });
    set_num_threads(1);
    const Tensor first = layer(x, weights, bias).astype(float64);
    EXPECT_LT(relative_error(first, exact), x.dtype() == float16 ? 1e-3 : 2e-6);
    for (const int threads : {3, 16}) {
      set_num_threads(threads);
      EXPECT_EQ(relative_error(layer(x, weights, bias), first), 0) << threads << " threads";
      EXPECT_EQ(relative_error(compiled(x), first), 0) << threads << " threads, compiled";
    }
  }

  static Tensor channels_last(const Shape& shape) {
    return transpose(random({shape[0], shape[2], shape[3], shape[1]}, float32), {0, 3, 1, 2});
  }
};

TEST_F(Winograd, FewTilesSpreadTheirOwnWeights) {
  check(channels_last({2, 50, 21, 15}), random({67, 50, 3, 3}, float32), 1);
  check(random({3, 49, 8, 10}, float16), random({48, 49, 3, 3}, float16), 0);
  check(random({1, 261, 7, 9}, float32), channels_last({49, 261, 3, 3}), 2);
  check(random({5, 64, 6, 6}, float32), random({130, 64, 3, 3}, float32), 1);  // small tiles
}

TEST_F(Winograd, ManyThreadsSplitTheInputsOfASmallImage) {
  const Tensor x = channels_last({1, 300, 14, 13});
  // The outputs here are computed directly, and one row is zero only in the first split.
  x(Slice{}, Slice{}, Slice{0, 5}).assign(x(Slice{}, Slice{}, Slice{0, 5}) * 1e-9);
  x(Slice{}, Slice{0, 150}, 9).assign(0);
  check(x, random({150, 300, 3, 3}, float32), 1);
  check(random({1, 260, 7, 7}, float32), random({70, 260, 3, 3}, float32), 1);
}

TEST_F(Winograd, ManyTilesShareTheirWeights) {
  check(random({3, 48, 35, 38}, float32), random({50, 48, 3, 3}, float32), 1);
}

TEST_F(Winograd, Volumes) {
  check(random({2, 49, 3, 8, 7}, float32), random({50, 49, 3, 3, 3}, float32), 1);
  check(random({2, 48, 12, 12, 11}, float32), random({48, 48, 2, 3, 3}, float32), {0, 1, 1});
}

TEST_F(Winograd, DilatedTilesInterleave) {
  check(random({1, 50, 23, 30}, float32), random({49, 50, 3, 3}, float32), 2, 2);
  check(channels_last({2, 48, 37, 50}), random({48, 48, 3, 3}, float32), 1, {4, 3});
  check(random({1, 48, 4, 9, 14}, float32), random({48, 48, 3, 3, 3}, float32), 1, {1, 1, 2});
}

TEST_F(Winograd, AnInfinityReachesOnlyItsOwnWindows) {
  const Tensor x = random({1, 48, 12, 12}, float32);
  const Tensor weights = abs(random({48, 48, 3, 3}, float32));
  x(0, 7, 5, 5).assign(INFINITY);
  const auto layer = [&](const Tensor& in) { return conv2d(in, weights, {}, {.padding = 1}); };
  const Tensor exact = conv2d(x.astype(float64), weights.astype(float64), {}, {.padding = 1});
  const Tensor is_infinite = equal(exact, INFINITY);
  ASSERT_EQ(sum(is_infinite).item<int>(), 48 * 9);
  for (const Tensor& y : {layer(x), compile(layer)(x)}) {
    EXPECT_EQ(sum(equal(y, INFINITY)).item<int>(), 48 * 9);
    EXPECT_LT(relative_error(where(is_infinite, 0, y), where(is_infinite, 0, exact)), 1e-6);
  }
}

TEST_F(CompiledLayer, WeightsWithGaps) {
  const Layer layer = [](const Tensor& x, const Tensor& weights, const Tensor& bias) {
    return conv2d(x, weights(Slice{}, Slice{}, Slice{0, 2}, Slice{1, 3}), bias);
  };
  check(layer, {1, 6, 9, 9}, {40, 6, 3, 3});
}

TEST_F(CompiledLayer, ArgumentsAndResultsMayMoveBetweenCalls) {
  const Tensor weights = random({40, 300}, float32);
  const auto compiled = compile([&](const Tensor& x) { return linear(x, weights); });
  const std::array inputs{random({30, 300}, float32), random({30, 300}, float32)};
  const std::array results{compiled(inputs[0]), compiled(inputs[1]), compiled(inputs[1])};
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Tensor x = inputs[i == 0 ? 0 : 1].astype(float64);
    EXPECT_LT(relative_error(results[i], linear(x, weights.astype(float64))), 1e-6) << i;
  }
}

TEST_F(CompiledLayer, Linear) {
  const Layer layer = [](const Tensor& x, const Tensor& weights, const Tensor& bias) {
    return gelu(linear(x, weights, bias));
  };
  for (const DType dtype : {float32, float16, float64})
    check(layer, {2, 29, 530}, {75, 530}, dtype);
}

}  // namespace
}  // namespace treadle
