// Packed weights, as a user meets them. The reference is the eager call in float64.
#include <gtest/gtest.h>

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
    EXPECT_NE(compiled.plan(x).find("pack weights"), std::string::npos) << compiled.plan(x);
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
  check(block, {1, 50, 13, 14}, {50, 50, 3, 3});                 // by Winograd's method
  check(block, {3, 48, 35, 38}, {48, 48, 3, 3}, float32, 3e-6);  // and with its larger tiles
}

TEST_F(CompiledLayer, WeightsWithGaps) {
  const Layer layer = [](const Tensor& x, const Tensor& weights, const Tensor& bias) {
    return conv2d(x, weights(Slice{}, Slice{}, Slice{0, 2}, Slice{1, 3}), bias);
  };
  check(layer, {1, 6, 9, 9}, {40, 6, 3, 3});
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
