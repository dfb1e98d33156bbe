// C++ that looks right either means what it seems to, or is refused.
#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

CPU_TEST(Misreads, PositionsInAShape) {
  const Tensor x = empty({2, 3, 5});
  EXPECT_EQ(x.shape()[-1], 5);
  EXPECT_EQ(x.strides()[-3], 15);
  EXPECT_ERROR(ShapeError, x.shape()[3], "position 3", "(2, 3, 5)");
  EXPECT_ERROR(ShapeError, x.shape()[-4], "position -4", "(2, 3, 5)");
  EXPECT_ERROR(ShapeError, x.shape()[x.shape().size() - 4], "(2, 3, 5)");
  EXPECT_ERROR(ShapeError, Shape().back(), "()");
  EXPECT_ERROR(ShapeError, Shape().pop_back(), "()");

  Shape shape = x.shape();
  shape[-2] = 4;
  shape.insert(-1, 7);
  shape.insert(4, 9);
  shape.erase(-5);
  EXPECT_EQ(shape, (Shape{4, 7, 5, 9}));
  EXPECT_ERROR(ShapeError, shape.insert(5, 1), "position 5");
  EXPECT_ERROR(ShapeError, shape.erase(4), "position 4");
}

#define COMPILES(...)                 \
  [](const auto& x) {                 \
    return requires { __VA_ARGS__; }; \
  }(Tensor())

CPU_TEST(Misreads, AListDoesNotSpillIntoTheNextOption) {
  EXPECT_FALSE(COMPILES(sum(x, {0, 1})));
  EXPECT_FALSE(COMPILES(var(x, {0, 1})));
  EXPECT_FALSE(COMPILES(var(x, {0, {}, true})));
  EXPECT_FALSE(COMPILES(conv2d(x, x, {2, 2})));
  EXPECT_FALSE(COMPILES(max_pool2d(x, 3, {2, 1})));
  EXPECT_FALSE(COMPILES(avg_pool2d(x, 3, {2, 1})));
  EXPECT_TRUE(COMPILES(sum(x, {1})));
  EXPECT_TRUE(COMPILES(conv2d(x, x, {.stride = {2, 2}, .padding = 1})));
  EXPECT_EQ(sum(counting({2, 3}), {{0, 1}}).item(), 15);
}

CPU_TEST(Misreads, ALoneIntegerIsTheAxis) {
  const Tensor table = counting({2, 3});
  EXPECT_EQ(floats(sum(table, 1)), (Floats{3, 12}));
  EXPECT_EQ(floats(mean(table, 0U)), (Floats{1.5, 2.5, 3.5}));
  EXPECT_EQ(floats(var(table, 0)), Floats(3, 2.25));
  EXPECT_EQ(floats(max(table, -1)), (Floats{2, 5}));
  EXPECT_EQ(sum(table, {}).item(), 15);
  EXPECT_FALSE(COMPILES(sum(x, true)));
  EXPECT_FALSE(COMPILES(var(x, 1.0)));
}

CPU_TEST(Misreads, FlagsAndNumbersDoNotSwapPlaces) {
  EXPECT_FALSE(COMPILES(sum(x, {true})));
  EXPECT_FALSE(COMPILES(var(x, {1.0})));
  EXPECT_FALSE(COMPILES(max_pool2d(x, 3, {true})));
  EXPECT_FALSE(COMPILES(scaled_dot_product_attention(x, x, x, {true})));
  EXPECT_FALSE(COMPILES(dropout(x, {0.5, 1})));
  EXPECT_FALSE(COMPILES(randn(x.shape(), {float32, "cpu", true})));
  EXPECT_FALSE(COMPILES(SGD(std::vector{x}, {0.1, 0.9, true})));
  EXPECT_TRUE(COMPILES(SGD(std::vector{x}, {0.1, 0.9})));
}

CPU_TEST(Misreads, EmptyBracesAreTheDefaultOptions) {
  const Tensor x = zeros({1, 4});
  EXPECT_EQ(floats(softmax(x, {})), Floats(4, 0.25));
  EXPECT_EQ(floats(log_softmax(x, {})), floats(log_softmax(x, -1)));
  EXPECT_EQ(floats(softmax(x, 0)), Floats(4, 1));
}

}  // namespace
}  // namespace treadle::suite
