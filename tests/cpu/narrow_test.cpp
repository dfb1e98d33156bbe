// Products of 8-bit and 16-bit operands. For matmul, values are whole numbers
// whose sums are exact in any order, so plain loops give the very same results.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "calls.hpp"
#include "treadle/treadle.hpp"

namespace treadle::detail::cpu {
namespace {

enum class Layout : std::uint8_t { by_rows, by_columns, with_gaps, off_words };

struct Matrix {
  std::vector<double> values;
  Tensor tensor;
};

/// What lies around a view is NaN, which would show if it were read.
Matrix whole_numbers(const Shape& shape, DType dtype, Layout layout, int limit) {
  static std::minstd_rand random(1);
  std::vector<double> values(element_count(shape));
  for (double& value : values) value = static_cast<double>(random() % (2 * limit)) - limit;
  Shape stored = shape;
  if (layout == Layout::by_columns) std::swap(stored[shape.size() - 2], stored.back());
  if (layout == Layout::with_gaps) stored.back() *= 2;
  if (layout == Layout::off_words) stored.back() += 1;
  Tensor view = converted(holding(std::vector<float>(element_count(stored), NAN)), dtype);
  view = view.reshape(stored);
  if (layout == Layout::by_columns) view = matrix_transpose(view);
  if (layout == Layout::with_gaps) view = view(Ellipsis{}, Slice{0, stored.back(), 2});
  if (layout == Layout::off_words) view = view(Ellipsis{}, Slice{1, stored.back()});
  view.assign(converted(holding(values).reshape(shape), dtype));
  return {values, view};
}

/// The sums, before they are narrowed.
Tensor wide_product(const Tensor& a, const Tensor& b) {
  Call call("test", Matmul{});
  call.inputs = {a, b};
  Formula(call).result(a.dtype());
  Shape shape = a.shape();
  shape.back() = b.shape().back();
  call.out = blank(shape, compute_type(a.dtype()));
  run(call, Matmul{});
  return call.out;
}

class NarrowProducts : public testing::TestWithParam<DType> {
 protected:
  ~NarrowProducts() override { set_num_threads(0); }

  static void check(std::int64_t batch, std::int64_t rows, std::int64_t depth, std::int64_t columns,
                    Layout left = Layout::by_rows, Layout right = Layout::by_columns) {
    const DType dtype = GetParam();
    // One operand fills the type's digits, as far as the sums allow.
    const int digits = std::min(info_of(dtype).digits, 13);
    const int wide = dtype == int8 ? 128 : std::min<int>(1 << digits, (1 << 22) / depth);
    const int narrow = dtype == int8 ? 128 : 4;
    const bool is_left_wide = (rows + depth) % 2 == 0;
    const Matrix a = whole_numbers({batch, rows, depth}, dtype, left, is_left_wide ? wide : narrow);
    const Matrix b =
        whole_numbers({batch, depth, columns}, dtype, right, is_left_wide ? narrow : wide);
    std::vector<double> expected(batch * rows * columns);
    for (std::int64_t i = 0; i < batch * rows * depth; ++i) {
      const double factor = a.values[i];
      const double* line = &b.values[(i / (rows * depth) * depth + i % depth) * columns];
      double* sums = &expected[i / depth * columns];
      for (std::int64_t j = 0; j < columns; ++j) sums[j] += factor * line[j];
    }
    for (const int threads : {1, 7}) {
      set_num_threads(threads);
      EXPECT_TRUE(contents<double>(converted(wide_product(a.tensor, b.tensor), float64)) ==
                  expected)
          << rows << " by " << depth << " by " << columns << ", layouts " << static_cast<int>(left)
          << " and " << static_cast<int>(right) << ", " << threads << " threads";
    }
  }
};

TEST_P(NarrowProducts, TakeEveryLayout) {
  for (const Layout layout :
       {Layout::by_rows, Layout::by_columns, Layout::with_gaps, Layout::off_words}) {
    check(1, 1, 75, 50, Layout::with_gaps, layout);
    check(1, 19, 67, 83, layout, layout);
    check(1, 83, 64, 16, layout, Layout::by_rows);
    check(1, 16, 128, 96, Layout::by_rows, layout);
  }
}

TEST_P(NarrowProducts, TakeAFewRows) {
  for (const std::int64_t rows : {1, 2, 3, 6, 7, 12}) check(1, rows, 301, 53);
  check(1, 2, 5000, 9);
}

TEST_P(NarrowProducts, SpanBlocksBoxesAndBatches) {
  check(1, 35, 1101, 70);
  check(1, 3, 4300, 530);
  check(3, 17, 40, 33);
  check(1, 131, 259, 130, Layout::by_rows, Layout::by_rows);
  check(1, 130, 131, 129, Layout::by_columns, Layout::with_gaps);
}

INSTANTIATE_TEST_SUITE_P(, NarrowProducts, testing::Values(int8, bfloat16, float16, float32),
                         [](const auto& info) { return std::string(to_string(info.param)); });

// The bfloat16 parts of an infinity would add up to NaN.
TEST(Float16Products, KeepInfiniteHugeAndTinyValues) {
  constexpr std::int64_t side = 160;
  const Tensor all_ones = ones({side, side}, {float16, "cpu"});
  for (const float value : {INFINITY, 65504.0F, 0x3ffp-24F}) {
    const Tensor x = zeros({side, side}, {float16, "cpu"});
    x(7, 150).assign(value);
    EXPECT_EQ(wide_product(x, all_ones)(7, 3).item<float>(), value);
    EXPECT_EQ(wide_product(all_ones, x)(3, 150).item<float>(), value);
  }
}

Tensor normal(const Shape& shape, DType dtype, std::uint64_t seed) {
  return randn(shape, {.dtype = dtype, .device = "cpu", .seed = seed});
}

double error_by_norm(const Tensor& actual, const Tensor& exact) {
  const Tensor difference = actual.astype(float64) - exact;
  return std::sqrt(sum(difference * difference).item<double>() / sum(exact * exact).item<double>());
}

/// The result, which must have the same bits on one thread and on several.
template <class Work>
Tensor on_any_threads(const Work& work) {
  set_num_threads(1);
  Tensor first = work();
  set_num_threads(7);
  const Tensor second = work();
  set_num_threads(0);
  EXPECT_TRUE(contents<double>(converted(first, float64)) ==
              contents<double>(converted(second, float64)));
  return first;
}

TEST(QuantizedProducts, HoldTheirBoundWithOutliersOnAnyRows) {
  for (const QuantizeOptions& options : {QuantizeOptions{4, 32}, {8, 16}, {4, 512}}) {
    const Quantized weight = quantize(normal({150, 1100}, float32, 1), options);
    const Tensor exact_weight = dequantize(weight).astype(float64);
    for (const auto& [dtype, bound] : {std::pair{float32, 1e-4}, {bfloat16, 4e-3}}) {
      for (const std::int64_t rows : {1, 6, 70}) {
        const Tensor x = normal({rows, 1100}, dtype, 2);
        x(Slice{}, 40).assign(300);
        const Tensor y = on_any_threads([&] { return linear(x, weight); });
        EXPECT_LT(error_by_norm(y, linear(x.astype(float64), exact_weight)), bound) << rows;
      }
    }
  }
}

TEST(AttentionProducts, OfAFewQueriesSplitTheirKeys) {
  const Tensor lengths = tensor({0, 1, 300, 9000}, {.device = "cpu"});
  for (const auto& [dtype, bound] : {std::pair{float32, 1e-6}, {float16, 4e-4}, {bfloat16, 3e-3}}) {
    // The heads come inside the positions, as in many caches.
    const Tensor key = transpose(normal({4, 9001, 2, 48}, dtype, 1), {0, 2, 1, 3});
    const Tensor value = normal({4, 2, 9001, 80}, dtype, 2);
    for (const auto& [heads, queries] : {std::pair{2, 1}, {6, 1}, {14, 1}, {2, 4}}) {
      const Tensor query = normal({4, heads, queries, 48}, dtype, 3);
      const Tensor scores = normal({heads, queries, 9001}, dtype, 4);
      // Whole spans of keys are hidden.
      scores(Slice{}, Slice{}, Slice{0, 700}).assign(-INFINITY);
      for (const Tensor& mask : {Tensor(), scores, scores(0, 0) > 0}) {
        const auto attend = [&](DType type) {
          const bool is_added = mask.defined() && mask.dtype() != bool_;
          return scaled_dot_product_attention(
              query.astype(type), key.astype(type), value.astype(type),
              is_added ? mask.astype(type) : mask,
              {.is_causal = !mask.defined(), .enable_gqa = true, .key_lengths = lengths});
        };
        const Tensor y = on_any_threads([&, type = dtype] { return attend(type); });
        EXPECT_LT(error_by_norm(y, attend(float64)), bound) << dtype << ", " << heads << " heads";
      }
    }
  }
}

// float64 attention shares no product kernel with it, and the case list checks that one.
TEST(AttentionProducts, InBfloat16RoundLittleButTheResult) {
  const Tensor query = normal({2, 300, 40}, bfloat16, 1);
  const Tensor key = normal({2, 300, 40}, bfloat16, 2);
  const Tensor value = normal({2, 300, 24}, bfloat16, 3);
  const auto attend = [&](DType dtype, bool is_causal) {
    return scaled_dot_product_attention(query.astype(dtype), key.astype(dtype), value.astype(dtype),
                                        {}, {.is_causal = is_causal});
  };
  for (const bool is_causal : {false, true}) {
    const Tensor exact = attend(float64, is_causal);
    const Tensor y = on_any_threads([&] { return attend(bfloat16, is_causal); });
    EXPECT_LT(error_by_norm(y, exact), 1.01 * error_by_norm(exact.astype(bfloat16), exact));
  }
  value(1, 290, 5).assign(INFINITY);
  const Tensor y = on_any_threads([&] { return attend(bfloat16, false); });
  EXPECT_TRUE(all(y(1, Slice{}, 5) == INFINITY).item<bool>());
  EXPECT_EQ(sum(isfinite(y)).item<std::int64_t>(), y.size() - 300);
}

}  // namespace
}  // namespace treadle::detail::cpu
