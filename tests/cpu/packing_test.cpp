// Prepared products and convolutions, and the epilogues that the micro-kernel does itself. Values
// are small integers, so every order of summing gives the same, and plain loops are the reference.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "calls.hpp"
#include "cpu/backend.hpp"
#include "treadle/treadle.hpp"

namespace treadle::detail::cpu {
namespace {

Tensor small_integers(const Shape& shape, DType dtype = float32) {
  static std::minstd_rand random(1);
  std::vector<float> values(element_count(shape));
  for (float& value : values) value = static_cast<float>(random() % 5) - 2;
  return converted(holding(values).reshape(shape), dtype);
}

std::vector<double> doubles_of(const Tensor& x) { return contents<double>(converted(x, float64)); }

std::vector<double> plain_product(const Tensor& a, const Tensor& b, Shape shape) {
  const std::int64_t rows = shape[shape.size() - 2];
  const std::int64_t columns = shape.back();
  const std::int64_t depth = a.shape().back();
  std::vector<double> sums(element_count(shape));
  shape.back() = depth;
  const std::vector<double> left = doubles_of(broadcast_to(a, shape));
  shape[shape.size() - 2] = depth;
  shape.back() = columns;
  const std::vector<double> right = doubles_of(broadcast_to(b, shape));
  for (std::int64_t i = 0; i < std::ssize(sums); ++i) {
    const double* row = &left[i / columns * depth];
    const double* column = &right[i / columns / rows * depth * columns + i % columns];
    double sum = 0;
    for (std::int64_t k = 0; k < depth; ++k) sum += row[k] * column[k * columns];
    sums[i] = sum;
  }
  return sums;
}

/// relu(a @ b + bias + residual).
Call layer(const Tensor& a, const Tensor& b, const Tensor& bias, const Tensor& residual) {
  Call call("test", Matmul{});
  call.inputs = {a, b};
  Formula formula(call);
  const Term product = formula.result(a.dtype());
  const Term biased = product + formula.input(bias);
  larger(biased + formula.input(residual), 0);
  call.out = blank(residual.shape(), compute_type(a.dtype()));
  return call;
}

class Packing : public testing::Test {
 protected:
  ~Packing() override { set_num_threads(0); }

  /// Gives whether the constant input was packed.
  bool check(const Tensor& a, const Tensor& b, const Shape& shape, std::size_t constant) {
    SCOPED_TRACE(testing::Message() << a.size() << " by " << b.size() << " elements");
    const DType dtype = compute_type(a.dtype());
    const Tensor bias = small_integers({shape.back()}, dtype);
    const Call call = layer(a, b, bias, small_integers(shape, dtype));
    std::vector<double> expected = plain_product(a, b, shape);
    const std::vector<double> biases = doubles_of(bias);
    const std::vector<double> residuals = doubles_of(call.inputs[3]);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      expected[i] = std::max(expected[i] + biases[i % biases.size()] + residuals[i], 0.0);
    }

    const Tasks tasks = backend->prepare(call, 1U << constant);
    if (tasks.size() == 2) {
      tasks[0]->run(*queue);
      call.inputs[constant].assign(zeros({}, {.dtype = a.dtype(), .device = "cpu"}));
    }
    for (const int threads : {1, 5, 32}) {
      set_num_threads(threads);
      call.out.assign(bias);
      tasks.back()->run(*queue);
      EXPECT_TRUE(doubles_of(call.out) == expected) << threads << " threads";
    }
    return tasks.size() == 2;
  }

  std::unique_ptr<Backend> backend = make_backend();
  std::shared_ptr<Queue> queue = backend->create_queue();
};

Tensor transposed(const Shape& shape, DType dtype = float32) {
  return matrix_transpose(small_integers(shape, dtype));
}

TEST_F(Packing, RightOperand) {
  for (const DType dtype : {float32, float64, int32}) {
    EXPECT_TRUE(check(small_integers({53, 530}, dtype), transposed({75, 530}, dtype), {53, 75}, 1));
  }
  EXPECT_TRUE(check(small_integers({3, 70}), small_integers({70, 301}), {3, 301}, 1));
  // So deep that it is summed in ranges.
  EXPECT_TRUE(check(small_integers({9, 2100}), transposed({20, 2100}), {9, 20}, 1));
}

TEST_F(Packing, LeftOperand) {
  EXPECT_TRUE(check(transposed({530, 55}), small_integers({530, 128}), {55, 128}, 0));
  EXPECT_TRUE(check(transposed({90, 55}), small_integers({2, 90, 64}), {2, 55, 64}, 0));
  // With vectors, it is computed as its transpose.
  EXPECT_TRUE(check(transposed({530, 128}), transposed({3, 530}), {128, 3}, 0));
}

TEST_F(Packing, NarrowWeightsGetNoWiderCopy) {
  for (const DType dtype : {float16, bfloat16, int8}) {
    EXPECT_FALSE(check(small_integers({53, 90}, dtype), transposed({75, 90}, dtype), {53, 75}, 1));
    EXPECT_FALSE(check(transposed({90, 55}, dtype), small_integers({90, 64}, dtype), {55, 64}, 0));
  }
}

TEST_F(Packing, BatchesThatShareSomeMatrices) {
  EXPECT_TRUE(
      check(small_integers({2, 3, 2, 7, 40}), transposed({2, 1, 2, 33, 40}), {2, 3, 2, 7, 33}, 1));
}

TEST_F(Packing, IsSkippedWhereItGainsNothing) {
  EXPECT_FALSE(check(small_integers({1, 200}), transposed({90, 200}), {1, 90}, 1));
  EXPECT_FALSE(check(small_integers({5, 8, 16}), small_integers({5, 16, 16}), {5, 8, 16}, 1));
  EXPECT_FALSE(check(small_integers({55, 90}), small_integers({90, 128}), {55, 128}, 0));
}

// Threads take shrinking pieces of a strip's rows, and keep or share the strip's panels.
TEST_F(Packing, PiecesCoverEveryRowAndColumn) {
  for (const std::int64_t columns : {65, 131, 150}) {
    EXPECT_TRUE(check(small_integers({101, 600}), transposed({columns, 600}), {101, columns}, 1));
    check(small_integers({2, 77, 600}), small_integers({600, columns}), {2, 77, columns}, 0);
  }
  // Too deep for a strip to stay in the cache.
  check(small_integers({4, 43, 4200}), small_integers({4200, 130}), {4, 43, 130}, 0);
}

TEST_F(Packing, RangesPackTheirOwnPanels) {
  check(small_integers({241, 2100}), transposed({64, 2100}), {241, 64}, 0);
}

TEST_F(Packing, NanPassesThroughAFusedRelu) {
  const Call call = layer(small_integers({7, 5}), small_integers({5, 67}), small_integers({67}),
                          holding(std::vector<float>(469, NAN)).reshape({7, 67}));
  run(call, Matmul{});
  for (const double value : doubles_of(call.out)) ASSERT_TRUE(std::isnan(value));
}

}  // namespace
}  // namespace treadle::detail::cpu
