// Tensors past 2^31 elements, where a 32-bit index would wrap.
#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

bool runs_large_tests(Device device, std::int64_t bytes) {
  return setting("TREADLE_TEST_LARGE") == "1" && device.limits().max_allocation_bytes >= bytes &&
         device.memory() >= 2 * bytes;
}

constexpr const char* why_not_large = "needs TREADLE_TEST_LARGE=1 and room for a tensor this large";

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

/// On a GPU these run on matrix cores. A bias keeps them from a vendor's library.
DEVICE_TEST(Large, ProductsPast32BitIndices) {
  constexpr std::int64_t rows = 2'097'408;
  if (!runs_large_tests(device, rows * 1024 * 2)) GTEST_SKIP() << why_not_large;
  for (const auto& [inner, columns] : {std::pair(1024, 64), std::pair(64, 1024)}) {
    const Tensor x = ones({rows, inner}, {float16});
    x(-2).assign(0.5);
    const Tensor weight = ones({columns, inner}, {float16});
    for (const Tensor& bias : {Tensor(), zeros(columns, {float16})}) {
      const Tensor product = linear(x, weight, bias);
      for (const std::int64_t row : {std::int64_t{0}, rows / 2, rows - 3, rows - 2, rows - 1}) {
        EXPECT_EQ(floats(product(row)), Floats(columns, row == rows - 2 ? inner / 2 : inner))
            << "in row " << row << " of " << product.shape();
      }
      EXPECT_EQ(min(product(Slice{0, -2})).item(), inner);
    }
  }
}

DEVICE_TEST(Large, WindowsPast32BitIndices) {
  constexpr std::int64_t images = 8194;
  if (!runs_large_tests(device, images * 16 * 128 * 128 * 2)) GTEST_SKIP() << why_not_large;
  const Tensor x = ones({images, 16, 128, 128}, {float16});
  x(-1).assign(2);
  const Tensor last_corners = max_pool2d(x, 2)(Slice{-3}, -1, -1, -1);
  EXPECT_EQ(floats(last_corners), (Floats{1, 1, 2}));
  const Tensor result =
      conv2d(x, ones({16, 16, 3, 3}, {float16}), zeros(16, {float16}), {.stride = 1, .padding = 1});
  EXPECT_EQ(floats(result(Slice{-3}, -1, -2, -2)), (Floats{144, 144, 288}));
  EXPECT_EQ(min(result).item(), 64);
}

}  // namespace
}  // namespace treadle::suite
