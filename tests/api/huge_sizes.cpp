// Sizes that overflow are refused, and windows far larger than the data cost only what the data
// does.
#include <cmath>

#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

constexpr std::int64_t most_elements = std::int64_t{1} << 59;
constexpr std::int64_t largest_window = (std::int64_t{1} << 31) - 1;

Tensor stretched(const Shape& shape, DType dtype = float32) {
  return broadcast_to(empty({}, {dtype}), shape);
}

DEVICE_TEST(HugeSizes, OverflowIsAShapeError) {
  std::vector<Tensor> parts(32, stretched(most_elements));
  EXPECT_ERROR(ShapeError, stack(parts), "stack: ", "2^59");
  parts.push_back(stretched(2));
  EXPECT_ERROR(ShapeError, concatenate(parts), "concatenate: ", "2^59");

  // The window spans 2^64 + 1 positions, which would wrap to 1.
  const Tensor weight = stretched({1, 1, (1LL << 34) + 1});
  EXPECT_ERROR(ShapeError, conv1d(stretched({1, 1, 4}), weight, {.dilation = 1 << 30}), "conv1d: ");
  EXPECT_ERROR(ShapeError,
               conv1d(stretched({1, 1, 4}), weight, {.padding = "same", .dilation = 1 << 30}),
               "conv1d: ", "2^62");
  EXPECT_ERROR(ShapeError, adaptive_avg_pool2d(stretched({1, 1, 1LL << 58}), {1, 64}),
               "adaptive_avg_pool2d: ", "2^59");

  Shape source = Integers(16, 1);
  Shape picks = source;
  source[1] = picks[2] = 1LL << 32;
  EXPECT_ERROR(ShapeError, take_along_axis(stretched(source), stretched(picks, int64)),
               "take_along_axis: ", "2^59");
  EXPECT_ERROR(ShapeError, split(empty(0), 4 * most_elements), "split: ");
  EXPECT_ERROR(ShapeError, arange(4 * most_elements), "arange: ", "2^53");
}

DEVICE_TEST(HugeSizes, PoolingWindows) {
  // The last needs 64-bit indices on a GPU, and the one before has a divisor past 32 bits.
  for (const std::int64_t window : {std::int64_t{100'001}, largest_window}) {
    SCOPED_TRACE(window);
    const Tensor x = counting({1, 4, 4}).requires_grad(true);
    const Tensor largest = max_pool2d(x, window, {.stride = 1, .padding = window / 2});
    EXPECT_EQ(floats(largest), Floats(16, 15));
    largest.backward(counting({1, 4, 4}));
    Floats expected(16, 0);
    expected.back() = 120;
    EXPECT_EQ(floats(x.grad()), expected);

    x.zero_grad();
    const double area = static_cast<double>(window) * static_cast<double>(window);
    const Tensor padded_mean = avg_pool2d(x, window, {.padding = window / 2});
    EXPECT_NEAR(padded_mean.item() * area, 120, 1e-4);
    padded_mean.backward();
    for (const float slope : floats(x.grad())) EXPECT_NEAR(slope * area, 1, 1e-6);

    const AvgPoolOptions inside{.padding = window / 2, .count_include_pad = false};
    EXPECT_EQ(avg_pool2d(x, window, inside).item(), 7.5);
    EXPECT_EQ(floats(max_pool2d(x, {window, 1}, {.padding = {window / 2, 0}})),
              (Floats{12, 13, 14, 15}));
  }
}

DEVICE_TEST(HugeSizes, PoolingWindowsThatHangOverTheEnd) {
  const Tensor x = counting({1, 1, 4});
  constexpr std::int64_t half = largest_window / 2;
  // The second window starts at position 2.
  const AvgPoolOptions two_windows{
      .stride = half + 2, .padding = {0, half}, .ceil_mode = true, .divisor_override = 1};
  EXPECT_EQ(floats(avg_pool2d(x, {1, largest_window}, two_windows)), (Floats{6, 5}));
  const MaxPoolOptions dilated{.stride = largest_window, .dilation = {1, 2}, .ceil_mode = true};
  EXPECT_EQ(max_pool2d(x, {1, half}, dilated).item(), 2);
  // Its taps are at -1, 4, 9 and so on.
  const MaxPoolOptions missing{
      .stride = largest_window, .padding = {0, 1}, .dilation = {1, 5}, .ceil_mode = true};
  EXPECT_EQ(max_pool2d(x, {1, 1000}, missing).item(), -HUGE_VAL);
}

DEVICE_TEST(HugeSizes, ConvolutionWithAWideDilation) {
  // Only the middle tap ever lies in the image.
  constexpr std::int64_t far = 1 << 20;
  const Tensor x = counting({1, 1, 16, 16}).requires_grad(true);
  const Tensor weight = counting({1, 1, 3, 3}).requires_grad(true);
  const Tensor y = conv2d(x, weight, {.padding = far, .dilation = far});
  Floats expected = floats(x);
  for (float& value : expected) value *= 4;
  EXPECT_EQ(floats(y), expected);
  y.backward(tensor(Floats(256, 1)).reshape(y.shape()));
  EXPECT_EQ(floats(x.grad()), Floats(256, 4));
  EXPECT_EQ(floats(weight.grad()), (Floats{0, 0, 0, 0, 255 * 128, 0, 0, 0, 0}));
}

DEVICE_TEST(HugeSizes, ConvolutionWithALongStride) {
  // Of 3 by 3 windows, only the middle one lies in the image, which it covers.
  constexpr std::int64_t far = largest_window;
  const Tensor x = counting({1, 3, 2, 2}).requires_grad(true);
  const Tensor weight = tensor(Floats(144, 1)).reshape({12, 3, 2, 2}).requires_grad(true);
  const Tensor y = conv2d(x, weight, {.stride = far, .padding = far});
  EXPECT_EQ(floats(y(0, 11)), (Floats{0, 0, 0, 0, 66, 0, 0, 0, 0}));
  y.backward(tensor(Floats(108, 1)).reshape(y.shape()));
  EXPECT_EQ(floats(x.grad()), Floats(12, 12));
  EXPECT_EQ(floats(weight.grad()(11)), floats(x));
}

DEVICE_TEST(HugeSizes, LongLoopsAreRightOrRefused) {
  const auto check = [&](const std::function<Tensor()>& result, const Floats& expected) {
    if (device.is_software() && device.kind() == DeviceKind::vulkan) {
      EXPECT_ERROR(DeviceError, result(), "32768 steps");
    } else {
      EXPECT_EQ(floats(result()), expected);
    }
  };
  const Tensor row = tensor(Floats(1 << 18, 1)).reshape({1, 1, -1});
  check([&] { return adaptive_avg_pool2d(row, {1, 2}); }, {1, 1});
  check(
      [&] {
        const Tensor x = counting({1, 1, 1}).requires_grad(true);
        adaptive_avg_pool2d(x, {1, row.size()}).backward(row);
        return x.grad();
      },
      {1 << 18});
}

}  // namespace
}  // namespace treadle::suite
