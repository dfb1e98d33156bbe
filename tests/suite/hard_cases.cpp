// Faults that users of other tensor libraries have met, each with its known answer.
#include <cmath>
#include <limits>

#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

constexpr float inf = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

/// `value` in the vector body and in the tail.
Tensor repeated(float value, DType dtype = float32) { return tensor(Floats(67, value), {dtype}); }

void expect_all_near(const Tensor& x, double expected, double tolerance = 0) {
  for (const float value : floats(x)) ASSERT_NEAR(value, expected, tolerance);
}

bool runs_large_tests(Device device, std::int64_t bytes) {
  return setting("TREADLE_TEST_LARGE") == "1" && device.limits().max_allocation_bytes >= bytes &&
         device.memory() >= 2 * bytes;
}

constexpr const char* why_not_large = "needs TREADLE_TEST_LARGE=1 and room for a tensor this large";

DEVICE_TEST(HardCases, ActivationsDoNotOverflowInside) {
  expect_all_near(tanh(repeated(45)), 1);
  expect_all_near(tanh(repeated(-100)), -1);
  expect_all_near(gelu(repeated(10.5F), {"tanh"}), 10.5);
  expect_all_near(gelu(repeated(-13.24F), {"tanh"}), 0, 1e-30);
  expect_all_near(mish(repeated(20, float16)), 20);
}

DEVICE_TEST(HardCases, NanIsNotDropped) {
  for (const float value : floats(relu(repeated(not_a_number)))) ASSERT_TRUE(std::isnan(value));
  const Floats top =
      floats(max(tensor({{1.0F, 2.0F, 3.0F}, {not_a_number, 5.0F, 6.0F}}), {.axis = 0}));
  EXPECT_TRUE(std::isnan(top[0]));
  EXPECT_EQ(Floats(top.begin() + 1, top.end()), (Floats{5, 6}));
  const Tensor window = tensor({1.0F, not_a_number, 5.0F, 6.0F}).reshape({1, 1, 2, 2});
  EXPECT_TRUE(std::isnan(max_pool2d(window, 2).item()));
}

DEVICE_TEST(HardCases, PowAtTheEdgesOfItsDomain) {
  expect_all_near(pow(repeated(-2), repeated(3)), -8);
  expect_all_near(pow(repeated(-2), 3), -8);
  expect_all_near(pow(repeated(0), repeated(0)), 1);
}

DEVICE_TEST(HardCases, AccumulatorsAreWide) {
  EXPECT_EQ(sum(ones(4096, {float16})).item(), 4096);
  EXPECT_EQ(mean(full(3, 40000, {float16})).item(), 40000);
  EXPECT_EQ(sum(ones(1 << 25)).item(), 1 << 25);
}

DEVICE_TEST(HardCases, Float16RoundsToNearest) {
  expect_all_near(repeated(1.0009F).astype(float16), 1.0009765625);
  EXPECT_EQ(floats(repeated(70000).astype(float16)), Floats(67, inf));
}

DEVICE_TEST(HardCases, LayerNormDoesNotCancel) {
  const Floats result = floats(layer_norm(tensor({40000.0F, 40001.0F, 40002.0F, 40003.0F}), 4));
  const Floats expected{-1.341635F, -0.447212F, 0.447212F, 1.341635F};
  for (std::size_t i = 0; i < 4; ++i) EXPECT_NEAR(result[i], expected[i], 2e-6);
}

DEVICE_TEST(HardCases, FillReachesPastTheSmallestGrid) {
  constexpr std::int64_t count = 33'685'504;
  const Tensor filled = full(count, 3, {uint8});
  EXPECT_TRUE(filled.to_vector<std::uint8_t>() == std::vector<std::uint8_t>(count, 3));
}

DEVICE_TEST(HardCases, ConvolutionReachesEveryPixel) {
  const Tensor result = conv2d(ones({1, 2, 258, 258}), ones({3, 2, 3, 3}));
  EXPECT_EQ(result.shape(), (Shape{1, 3, 256, 256}));
  expect_all_near(result, 18, 1e-4);
}

DEVICE_TEST(HardCases, WritingOneRowLeavesTheOthers) {
  const Tensor matrix = counting({3, 67});
  Floats expected = floats(matrix);
  std::fill_n(expected.begin() + 67, 67, 1.0F);
  tanh(matrix(1), {.out = matrix(1)});
  EXPECT_EQ(floats(matrix), expected);
}

DEVICE_TEST(HardCases, Float16ViewFromElementOne) {
  const Tensor view = (counting(1025) * 0.01).astype(float16)(Slice{1});
  const Tensor packed = view.copy();
  EXPECT_EQ(floats(gelu(view)), floats(gelu(packed)));
  EXPECT_EQ(max(view).item(), max(packed).item());
}

DEVICE_TEST(HardCases, EmptyAxes) {
  const Tensor product = matmul(empty({3, 2, 0}), empty({3, 0, 3}));
  EXPECT_EQ(product.shape(), (Shape{3, 2, 3}));
  EXPECT_EQ(floats(product), Floats(18, 0));
  EXPECT_EQ(max(empty({0, 2}), {.axis = -1}).shape(), Shape(0));
  EXPECT_THROW(max(empty({2, 0}), {.axis = -1}), ShapeError);
}

DEVICE_TEST(HardCases, PoolingWindowOfMinusInfinity) {
  EXPECT_EQ(floats(max_pool2d(full({1, 1, 2, 2}, -inf), 2, {.padding = 1})), Floats(4, -inf));
}

DEVICE_TEST(HardCases, AddingATransposeInPlace) {
  const Tensor small = counting({2, 2});
  small += transpose(small);
  EXPECT_EQ(floats(small), (Floats{0, 3, 3, 6}));
  constexpr int n = 301;
  const Tensor large = counting({n, n});
  large += transpose(large);
  const Floats values = floats(large);
  for (int i = 0; i < n * n; ++i) ASSERT_EQ(values[i], (i / n + i % n) * (n + 1)) << "at " << i;
}

DEVICE_TEST(HardCases, EverChangingShapesDoNotLeak) {
  constexpr std::int64_t longest = 4096;
  const Tensor source = counting(2 * longest);
  const auto churn = [&](std::int64_t first_call, std::int64_t calls) {
    for (std::int64_t call = first_call; call < first_call + calls; ++call) {
      relu(source(Slice{0, 1 + call * 7919 % longest}));
    }
    synchronize(device);
    return stats(device);
  };
  // A launch on a software GPU costs a hundred times what it does elsewhere.
  const bool is_slow = device.is_software() && setting("TREADLE_TEST_LARGE") != "1";
  const std::int64_t calls = is_slow ? 10'000 : 100'000;
  const Stats early = churn(0, longest);
  const Stats late = churn(longest, calls);
  EXPECT_EQ(late.bytes_in_use, early.bytes_in_use);
  EXPECT_EQ(late.active_buffers, early.active_buffers);
  EXPECT_LE(late.bytes_cached, early.bytes_cached);
  EXPECT_EQ(late.compiles, early.compiles);
}

DEVICE_TEST(Large, SoftmaxPast32BitIndices) {
  constexpr std::int64_t rows = 2'097'200;
  if (!runs_large_tests(device, rows * 1024 * 2)) GTEST_SKIP() << why_not_large;
  const Tensor x = zeros({rows, 1024}, {float16});
  x(-1, 1000).assign(100);
  const Tensor result = softmax(x);
  for (const std::int64_t row : {std::int64_t{0}, rows / 2, rows - 48, rows - 2}) {
    EXPECT_EQ(floats(result(row)), Floats(1024, 1.0F / 1024)) << "in row " << row;
  }
  Floats last(1024, 0);
  last[1000] = 1;
  EXPECT_EQ(floats(result(-1)), last);
}

DEVICE_TEST(Large, TensorPast32BitIndices) {
  constexpr std::int64_t rows = 32'769;
  constexpr std::int64_t columns = 65'537;
  constexpr std::int64_t count = rows * columns;
  if (!runs_large_tests(device, count)) GTEST_SKIP() << why_not_large;
  const Tensor x = full(count, 1, {uint8});
  x(count - 2).assign(7);
  x += 1;
  EXPECT_EQ(integers(x(Slice{-3})), (Integers{2, 8, 2}));
  EXPECT_EQ(sum(x).item<std::int64_t>(), 2 * count + 6);
  EXPECT_EQ(argmax(x).item<std::int64_t>(), count - 2);
  EXPECT_EQ(integers(take(x, tensor({count - 2, count - 1}))), (Integers{8, 2}));
  const Tensor matrix = x.reshape({rows, columns});
  EXPECT_EQ(integers(max(matrix, {.axis = 0})(Slice{-3})), (Integers{2, 8, 2}));
  EXPECT_EQ(integers(contiguous(transpose(matrix))(Slice{-3}, -1)), (Integers{2, 8, 2}));
  EXPECT_EQ(integers(x(Slice{.step = -1}).copy()(Slice{0, 3})), (Integers{2, 8, 2}));
}

}  // namespace
}  // namespace treadle::suite
