// Seeded random shapes and strides, sized to cross the edges of blocks, tiles, chunks and tasks.
// Each result is compared with a plain loop, and between thread counts.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>

#include "calls.hpp"
#include "treadle/running.hpp"

namespace treadle::detail::cpu {
namespace {

using Values = std::vector<double>;

/// The offset of each element of `shape`, in row-major order.
std::vector<std::int64_t> offsets_of(const Shape& shape, const Strides& strides) {
  std::vector<std::int64_t> offsets{0};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<std::int64_t> finer(offsets.size() * shape[axis]);
    std::int64_t* next = finer.data();
    for (const std::int64_t offset : offsets) {
      for (std::int64_t i = 0; i < shape[axis]; ++i) *next++ = offset + i * strides[axis];
    }
    offsets = std::move(finer);
  }
  return offsets;
}

double element(DType dtype, const void* data, std::int64_t i) {
  if (dtype == float32) return static_cast<const float*>(data)[i];
  if (dtype == float64) return static_cast<const double*>(data)[i];
  if (dtype == float16) return from_float16_bits(static_cast<const std::uint16_t*>(data)[i]);
  if (dtype == int32) return static_cast<const std::int32_t*>(data)[i];
  if (dtype == uint8) return static_cast<const std::uint8_t*>(data)[i];
  return static_cast<double>(static_cast<const std::int64_t*>(data)[i]);
}

Values values_of(const Tensor& x, const Shape& shape) {
  const DType dtype = x.dtype();
  const void* data = data_of(x);
  Values values;
  for (const auto offset :
       offsets_of(shape, broadcast_strides(x.shape(), x.strides(), shape.size()))) {
    values.push_back(element(dtype, data, offset));
  }
  return values;
}

class RandomLayout : public testing::TestWithParam<int> {
 protected:
  RandomLayout() : random_(GetParam()) {
    const std::int64_t rank = 1 + below(4);
    do {
      shape_.clear();
      for (int i = 0; i < rank; ++i) {
        shape_.push_back(
            one_of<std::int64_t>({1, 2, 3, 7, 16, 33, 49, 130, 257, 1100, 17001, 70001}));
      }
    } while (std::accumulate(shape_.begin(), shape_.end(), 1.0, std::multiplies()) > 150'000);
    axes_ = static_cast<AxisMask>(1 + below((1 << rank) - 1));
  }
  ~RandomLayout() override { set_num_threads(0); }

  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(random_() % limit); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }

  /// Whole numbers below 12, perhaps with axes out of order, with gaps, or reversed.
  Tensor view(const Shape& shape, DType dtype) {
    std::vector<std::size_t> order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (below(3) == 0) std::shuffle(order.begin(), order.end(), random_);
    Strides strides = shape;
    std::int64_t size = below(6) == 0 ? 2 : 1;
    for (const std::size_t axis : order) {
      strides[axis] = below(8) == 0 ? -size : size;
      size *= shape[axis] + (below(5) == 0 ? 1 : 0);
    }
    std::vector<std::int32_t> values(size);
    for (std::int32_t& value : values) value = static_cast<std::int32_t>(random_() % 12);
    return view_of(converted(holding(values), dtype), shape, strides,
                   -extent_of(shape, strides).first);
  }

  Tensor broadcast_view(DType dtype) {
    const auto repeated = static_cast<AxisMask>(below(1 << shape_.size()));
    return view(reduced_shape(shape_, repeated, true), dtype);
  }

  /// For each row, the row-major positions of its elements.
  std::vector<std::vector<std::int64_t>> rows() const {
    const Strides strides = row_major_strides(shape_);
    const auto along = offsets_of(reduced_shape(shape_, ~axes_, true), strides);
    std::vector<std::vector<std::int64_t>> rows;
    for (const std::int64_t start : offsets_of(reduced_shape(shape_, axes_, true), strides)) {
      for (std::int64_t& position : rows.emplace_back(along)) position += start;
    }
    return rows;
  }

  template <class Kind>
  void expect_result(const Call& call, const Values& expected, double tolerance) {
    set_num_threads(3);
    run(call, std::get<Kind>(call.primitive));
    const Values actual = values_of(call.out, call.out.shape());
    ASSERT_EQ(actual.size(), expected.size());
    for (std::size_t i = 0; i < actual.size(); ++i) {
      if (std::abs(actual[i] - expected[i]) <= tolerance * std::abs(expected[i])) continue;
      FAIL() << actual[i] << " is not " << expected[i] << " at " << i << " of "
             << to_string(shape_);
    }
    set_num_threads(1);
    run(call, std::get<Kind>(call.primitive));
    EXPECT_TRUE(values_of(call.out, call.out.shape()) == actual);
  }

  std::minstd_rand random_;
  Shape shape_;
  AxisMask axes_ = 0;
};

TEST_P(RandomLayout, Copy) {
  const DType dtype = one_of({float32, float64, float16, uint8});
  const Tensor x = below(4) == 0 ? broadcast_view(dtype) : view(shape_, dtype);
  expect_result<Map>(copy_call("test", x, view(shape_, dtype)), values_of(x, shape_), 0);
}

TEST_P(RandomLayout, Map) {
  const DType dtype = one_of({float32, float64, int32, int64});
  Call call("test");
  Formula formula(call);
  const Term a = formula.operand(view(shape_, one_of({dtype, float16, uint8})), dtype);
  const Term b = formula.operand(broadcast_view(dtype), dtype);
  const Term c = formula.operand(broadcast_view(one_of({dtype, float16})), dtype);
  const Term scale = b * b + formula.param(2, dtype);
  select(a < c, (a - b) * scale + c, formula.index().cast(dtype) - larger(b, c));
  call.out = view(shape_, one_of({dtype, float64}));

  Values expected = values_of(call.inputs[0], shape_);
  const Values y = values_of(call.inputs[1], shape_);
  const Values z = values_of(call.inputs[2], shape_);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    expected[i] = expected[i] < z[i] ? (expected[i] - y[i]) * (y[i] * y[i] + 2) + z[i]
                                     : static_cast<double>(i) - std::max(y[i], z[i]);
  }
  expect_result<Map>(call, expected, 0);
}

TEST_P(RandomLayout, Reduce) {
  using Kind = Reduce::Kind;
  const Kind kind =
      one_of({Kind::sum, Kind::sum, Kind::max, Kind::min, Kind::argmax, Kind::argmin});
  const DType dtype = one_of({float32, float32, float64, float16, int32, int64});
  const Tensor x = view(shape_, dtype);
  Call call("test", Reduce{kind, axes_, shape_, {{Op::input, dtype, {0}}}, 1});
  call.inputs.push_back(x);
  Formula(call).result(kind >= Kind::argmax ? int64 : dtype);
  call.out = view(reduced_shape(shape_, axes_, below(2) == 0), float64);

  const Values values = values_of(x, shape_);
  const double sign = kind == Kind::max || kind == Kind::argmax ? 1 : -1;
  Values expected;
  for (const auto& row : rows()) {
    double sum = 0;
    std::size_t best = 0;
    for (std::size_t i = 0; i < row.size(); ++i) {
      sum += values[row[i]];
      if (sign * values[row[i]] > sign * values[row[best]]) best = i;
    }
    const double extreme = kind >= Kind::argmax ? static_cast<double>(best) : values[row[best]];
    expected.push_back(kind == Kind::sum ? sum : extreme);
  }
  expect_result<Reduce>(call, expected, 0);
}

TEST_P(RandomLayout, Normalize) {
  using Kind = Normalize::Kind;
  const Kind kind = one_of({Kind::softmax, Kind::log_softmax, Kind::layer_norm});
  const DType dtype = one_of({float32, float32, float64, float16});
  Call call("test", Normalize{kind, axes_, 0.5});
  call.inputs.push_back(view(shape_, dtype));
  // The offset keeps results away from zero, so that their error can be relative.
  const double offset = kind == Kind::softmax ? 0 : -10;
  const Term result = Formula(call).result(dtype);
  if (offset != 0) result + offset;
  call.out = view(shape_, result.type());

  Values values = values_of(call.inputs[0], shape_);
  for (const auto& row : rows()) {
    const auto length = static_cast<double>(row.size());
    double mean = 0;
    double mean_square = 0;
    double total = 0;
    for (const std::int64_t i : row) {
      mean += values[i] / length;
      mean_square += values[i] * values[i] / length;
      total += std::exp(values[i]);
    }
    for (const std::int64_t i : row) {
      double& x = values[i];
      if (kind == Kind::softmax) x = std::exp(x) / total;
      if (kind == Kind::log_softmax) x -= std::log(total);
      if (kind == Kind::layer_norm) x = (x - mean) / std::sqrt(mean_square - mean * mean + 0.5);
      x += offset;
    }
  }
  expect_result<Normalize>(call, values, dtype == float64 ? 1e-10 : 2e-6);
}

TEST_P(RandomLayout, Gather) {
  const DType dtype = one_of({float32, float64, float16, uint8});
  Shape source_shape = reduced_shape(shape_, axes_, true);
  source_shape.push_back(12);
  Call call("test", Gather{});
  call.inputs = {view(source_shape, dtype), broadcast_view(one_of({int32, int64}))};
  Formula(call).result(dtype);
  call.out = view(shape_, one_of({dtype, float32}));

  const Values source = values_of(call.inputs[0], source_shape);
  Values expected = values_of(call.inputs[1], shape_);
  const double* choices = source.data();
  for (const auto& row : rows()) {
    for (const std::int64_t i : row) expected[i] = choices[static_cast<int>(expected[i])];
    choices += 12;
  }
  expect_result<Gather>(call, expected, 0);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomLayout, testing::Range(1, 41));

TEST(LargeOutput, IsStreamedWhole) {
  // Rows that start anywhere in a cache line, with gaps that must stay as they are.
  constexpr std::int64_t side = 3001;
  std::vector<std::int32_t> values(side * side);
  std::iota(values.begin(), values.end(), 0);
  const Tensor x = holding(values);
  for (const Strides& strides : {Strides{side, 1}, Strides{1, side}}) {
    const Tensor all = converted(x, int32);
    const Shape shape{side, side - 2};
    run(copy_call("test", view_of(x, shape, strides), view_of(all, shape, {side, 1}, 1)), Map{});
    const auto* actual = data_of<std::int32_t>(all);
    std::int64_t wrong = 0;
    for (std::int64_t row = 0; row < side; ++row, actual += side) {
      wrong += actual[0] != row * side || actual[side - 1] != row * side + side - 1 ? 1 : 0;
      const std::int64_t step = strides[1];
      for (std::int64_t i = 1, next = row * strides[0]; i < side - 1; ++i, next += step) {
        wrong += actual[i] != next ? 1 : 0;
      }
    }
    EXPECT_EQ(wrong, 0);
  }
}

}  // namespace
}  // namespace treadle::detail::cpu
