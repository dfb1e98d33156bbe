// The error bounds of Precision, on the inputs that strain matrix cores and Winograd's method.
#include <cmath>
#include <limits>
#include <random>

#include "cases/case_list.hpp"
#include "cases/compare.hpp"
#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

namespace ref = reference;

/// One value, from a normal draw, a uniform one in [0, 1), and its place along the inner axis.
using Strain = double (*)(double normal, double uniform, std::int64_t inner);

struct StrainedPair {
  const char* name;
  std::array<Strain, 2> operands;
};

double as_drawn(double normal, double /*uniform*/, std::int64_t /*inner*/) { return normal; }
double positive(double /*normal*/, double uniform, std::int64_t /*inner*/) { return uniform; }
template <int Span>
double of_any_size(double normal, double uniform, std::int64_t /*inner*/) {
  return normal * std::exp2(Span * (uniform - 0.5));
}
template <int Exponent>
double scaled(double normal, double uniform, std::int64_t /*inner*/) {
  return std::ldexp(std::copysign(1 + uniform, normal), Exponent);
}
/// No value is subnormal, since a GPU may flush those.
template <int Slope>
double sloping(double normal, double /*uniform*/, std::int64_t inner) {
  return std::ldexp(normal + std::copysign(1.0 / 64, normal),
                    Slope * static_cast<int>(inner * 37 % 121 - 60));
}

constexpr std::array strained_pairs{
    StrainedPair{"normal", {as_drawn, as_drawn}},
    StrainedPair{"positive", {positive, positive}},
    StrainedPair{"12 decades", {of_any_size<40>, of_any_size<40>}},
    StrainedPair{"30 decades", {of_any_size<100>, of_any_size<100>}},
    StrainedPair{"opposite slopes", {sloping<1>, sloping<-1>}},
    StrainedPair{"tiny by large", {scaled<-118>, scaled<90>}},
    StrainedPair{"huge by small", {scaled<126>, scaled<-20>}},
    StrainedPair{"near 1e15", {scaled<50>, scaled<50>}},
    StrainedPair{"huge by tiny", {scaled<126>, scaled<-124>}},
    StrainedPair{"steepest slopes", {sloping<2>, sloping<-2>}},
};

ref::Array strained(const Shape& shape, Strain strain, std::size_t inner_axis) {
  std::mt19937_64 random(ref::count_of(shape) + inner_axis);
  return ref::generate(shape, float32, [&](const ref::Position& position) {
    const double normal = std::normal_distribution<>()(random);
    const double uniform = std::uniform_real_distribution<>()(random);
    return ref::real(ref::round_to(float32, strain(normal, uniform, position[inner_axis])));
  });
}

Tensor uploaded(const ref::Array& array) {
  Floats values;
  for (const ref::Value& value : array.values) values.push_back(static_cast<float>(value.real));
  return tensor(values).reshape(array.shape);
}

ref::Array downloaded(const Tensor& x) {
  ref::Array array{x.shape(), float32};
  for (const float value : floats(x)) array.values.push_back(ref::real(value));
  return array;
}

/// An infinity of each sign and a NaN, far enough apart to meet in some results and not in others.
ref::Array with_specials(ref::Array array) {
  array.values[array.size() / 7].real = INFINITY;
  array.values[array.size() / 7 + 2].real = -INFINITY;
  array.values[array.size() / 2 + 5].real = INFINITY;
  array.values[array.size() - 9].real = NAN;
  return array;
}

DEVICE_TEST(Precision, MatmulHasAtMostTwiceThePlainLoopsError) {
  for (const std::int64_t depth : {64, device.is_software() ? 192 : 4096}) {
    for (const auto& [name, operands] : strained_pairs) {
      const ref::Array a = strained({72, depth}, operands[0], 1);
      const ref::Array b = strained({depth, 68}, operands[1], 0);
      const ref::Array exact = ref::matmul(a, b);
      EXPECT_LE(cases::error_by_norm(downloaded(matmul(uploaded(a), uploaded(b))), exact),
                2 * cases::error_by_norm(ref::matmul_in_float32(a, b), exact))
          << name << ", " << depth << " deep";
    }
  }
}

DEVICE_TEST(Precision, ConvolutionStaysWithinItsBound) {
  const std::int64_t channels = device.is_software() ? 16 : 1024;
  for (const auto& [name, operands] : strained_pairs) {
    const ref::Array x = strained({1, channels, 8, 8}, operands[0], 1);
    const ref::Array weight = strained({12, channels, 3, 3}, operands[1], 1);
    const Tensor y = conv2d(uploaded(x), uploaded(weight), {.padding = 1});
    EXPECT_LE(cases::error_by_norm(downloaded(y), ref::conv(x, weight, {}, {.padding = 1})), 1e-5)
        << name;
  }
}

DEVICE_TEST(Precision, InfinityAndNanReachOnlyTheirOwnResults) {
  const ref::Array a = with_specials(strained({72, 64}, as_drawn, 1));
  const ref::Array b = with_specials(strained({64, 68}, as_drawn, 0));
  EXPECT_EQ(cases::compare(downloaded(matmul(uploaded(a), uploaded(b))), ref::matmul(a, b), {4}),
            "");
  const ref::Array x = with_specials(strained({1, 16, 8, 8}, as_drawn, 1));
  const ref::Array weight = strained({12, 16, 3, 3}, as_drawn, 1);
  EXPECT_EQ(cases::compare(downloaded(conv2d(uploaded(x), uploaded(weight), {.padding = 1})),
                           ref::conv(x, weight, {}, {.padding = 1}), {64}),
            "");
}

/// Each row of one operand meets each row of the other, in one term among ordinary ones.
DEVICE_TEST(Precision, ExtremeValuesMultiplyAsInPlainArithmetic) {
  constexpr double largest = std::numeric_limits<float>::max();
  const std::vector<double> sizes{0, 0x1.234p-120, 1, 1.999, 3e19, 1e30, largest, INFINITY, NAN};
  const auto with_extremes = [&](ref::Array array, std::size_t first, std::size_t step) {
    for (std::size_t i = 0; i < 2 * sizes.size(); ++i) {
      array.values[first + i * step].real = ref::round_to(float32, sizes[i / 2]) * (i % 2 ? -1 : 1);
    }
    return array;
  };
  const ref::Array a = with_extremes(strained({72, 64}, as_drawn, 1), 7, 64);
  const ref::Array b = with_extremes(strained({64, 68}, as_drawn, 0), 7 * 68, 1);
  EXPECT_EQ(cases::compare(downloaded(matmul(uploaded(a), uploaded(b))), ref::matmul(a, b), {4}),
            "");
}

DEVICE_TEST(Precision, Tf32IsTakenOnlyWhereItIsAskedFor) {
  const ref::Array left = strained({72, 64}, as_drawn, 1);
  const ref::Array right = strained({64, 68}, as_drawn, 0);
  const Tensor b = uploaded(right);
  const auto error_of = [&, exact = ref::matmul(left, right)](const auto& multiply) {
    return cases::error_by_norm(downloaded(multiply(uploaded(left))), exact);
  };
  const auto with = [&](std::optional<Precision> precision) {
    return [&, precision](const Tensor& a) { return matmul(a, b, {.precision = precision}); };
  };
  const auto compiled = compile(with({}));
  constexpr double full_bound = 3e-7;
  constexpr double tf32_bound = 5e-4;
  EXPECT_LE(error_of(with(Precision::tf32)), tf32_bound);
  {
    const PrecisionScope scope(Precision::tf32);
    EXPECT_LE(error_of(compiled), tf32_bound);
    EXPECT_LE(error_of(with(Precision::full)), full_bound);
  }
  EXPECT_LE(error_of(with({})), full_bound);
  EXPECT_LE(error_of(compiled), full_bound);
}

/// On real GPUs, large enough for the rule to pick a vendor library where there is one.
DEVICE_TEST(Precision, LargeHalfProductsOfIntegersAreExact) {
  const std::int64_t size = device.is_software() || device.kind() == DeviceKind::cpu ? 64 : 3072;
  Floats x(size * size);
  Floats weight(size * size);
  Floats expected(size * size);
  for (std::int64_t i = 0; i < size * size; ++i) x[i] = static_cast<float>(i % 61);
  for (std::int64_t column = 0; column < size; ++column) {
    const std::int64_t source = (column * 7 + 3) % size;
    weight[column * size + source] = 2;
    for (std::int64_t row = 0; row < size; ++row)
      expected[row * size + column] = 2 * x[row * size + source] + x[column];
  }
  const Tensor rows = tensor(x).reshape({size, size}).astype(float16);
  const Tensor picks = tensor(weight).reshape({size, size}).astype(float16);
  const auto layer = [&](const Tensor& input) { return linear(input, picks, rows(0)); };
  EXPECT_TRUE(floats(matmul(rows, transpose(picks)) + rows(0)) == expected);
  // The fused products are own kernels, which are recorded, and the one in the middle is not.
  const Tensor unit = equal(counting({size, 1}), counting(size)).astype(float16);
  const auto chain = compile([&](Tensor y) {
    for (int link = 0; link < 7; ++link) y = link == 3 ? matmul(y, unit) : relu(matmul(y, unit));
    return layer(y);
  });
  for (int call = 0; call < 2; ++call) EXPECT_TRUE(floats(chain(rows)) == expected);
}

/// Matrix cores read 16 bytes at once, so a plan must not serve a start that is only half as
/// aligned.
DEVICE_TEST(Precision, CompiledHalvesTakeAnyAlignment) {
  constexpr std::int64_t size = 64;
  const Tensor memory = (counting(size * size + 8) * 0.25).astype(float16);
  const Tensor picks_rows = equal(counting({size, 1}), counting(size)).astype(float16);
  const auto compiled = compile([&](const Tensor& x) { return matmul(picks_rows, x); });
  for (const std::int64_t start : {0, 4, 8}) {
    const Tensor x = memory(Slice{start, start + size * size}).reshape({size, size});
    EXPECT_EQ(floats(compiled(x)), floats(x)) << start;
  }
}

}  // namespace
}  // namespace treadle::suite
