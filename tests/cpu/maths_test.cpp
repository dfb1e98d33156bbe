// The vector maths against the C library in a wider type, and the conversions bit by bit.
// TREADLE_TEST_STEP=n tries every nth float32, where n is 20011 unless set.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include "calls.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::cpu {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

std::vector<float> edges() {
  std::vector<float> values{std::numeric_limits<float>::quiet_NaN()};
  for (const float x :
       {0.0F,   1e-45F, 1e-39F,     1.1754944e-38F, 1e-8F,         0.5F,    0.99999994F, 1.0F,
        2.0F,   3.0F,   1.5707964F, 3.1415927F,     6.0F,          87.5F,   88.72283F,   88.72284F,
        103.9F, 104.1F, 32767.9F,   16777215.0F,    3.4028235e38F, infinity}) {
    values.insert(values.end(), {x, -x});
  }
  return values;
}

/// Calls `check` with the edges, and with floats spread evenly over all bit patterns.
template <class Check>
void for_many_floats(const Check& check) {
  std::vector<float> batch = edges();
  const std::uint64_t step = std::stoull(setting("TREADLE_TEST_STEP").value_or("20011"));
  for (std::uint64_t bits = 0; bits < (std::uint64_t{1} << 32); bits += step) {
    batch.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
    if (batch.size() == 100'003) check(std::exchange(batch, {}));
  }
  if (!batch.empty()) check(batch);
}

template <class T>
std::vector<T> evaluate(Op op, const std::vector<T>& x, const std::vector<T>& y = {}) {
  Call call("test");
  Formula formula(call);
  const Term first = formula.input(holding(x));
  y.empty() ? unary(op, first) : first.apply(op, first.type(), formula.input(holding(y)));
  call.out = blank({std::ssize(x)}, dtype_of<T>());
  run(call, Map{});
  return contents<T>(call.out);
}

/// In units in the last place. A wrong sign, NaN or infinity is infinitely wrong.
template <class T, class Wide>
double error_of(T value, Wide exact) {
  if (std::isnan(exact)) return std::isnan(value) ? 0 : infinity;
  if (std::isnan(value) || std::signbit(value) != std::signbit(exact)) return infinity;
  if (std::isinf(static_cast<T>(exact))) return std::isinf(value) ? 0 : infinity;
  using Limits = std::numeric_limits<T>;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(value - exact), Limits::digits - 1 - exponent));
}

struct Worst {
  void see(double new_error, double new_argument) {
    if (new_error > error) *this = {new_error, new_argument};
  }
  void expect_within(double bound) const {
    testing::Test::RecordProperty("ulp", std::to_string(error));
    EXPECT_LE(error, bound) << "at " << argument;
  }

  double error = 0;
  double argument = 0;
};

struct Function {
  Op op;
  double (*exact)(double);
  double bound;
};

class Float32Function : public testing::TestWithParam<Function> {};

TEST_P(Float32Function, StaysWithinItsBound) {
  const Function& function = GetParam();
  Worst worst;
  for_many_floats([&](const std::vector<float>& x) {
    const std::vector<float> y = evaluate(function.op, x);
    for (std::size_t i = 0; i < x.size(); ++i)
      worst.see(error_of(y[i], function.exact(x[i])), x[i]);
  });
  worst.expect_within(function.bound);
}

TEST_P(Float32Function, GivesTheSameBitsInAnyCompany) {
  const std::vector<float> x = edges();
  const std::vector<float> together = evaluate(GetParam().op, x);
  for (std::size_t i = 1; i < x.size(); ++i) {
    const float alone = evaluate<float>(GetParam().op, {x[i]})[0];
    EXPECT_EQ(error_of(alone, double{together[i]}), 0) << "at " << x[i];
  }
}

INSTANTIATE_TEST_SUITE_P(
    Maths, Float32Function,
    testing::Values(Function{Op::sqrt, std::sqrt, 0.5},
                    Function{Op::rsqrt, [](double x) { return 1 / std::sqrt(x); }, 1.5},
                    Function{Op::exp, std::exp, 2.5}, Function{Op::expm1, std::expm1, 2},
                    Function{Op::log, std::log, 1.5}, Function{Op::log1p, std::log1p, 2},
                    Function{Op::log2, std::log2, 2.5}, Function{Op::log10, std::log10, 2.5},
                    Function{Op::round, std::nearbyint, 0}, Function{Op::floor, std::floor, 0},
                    Function{Op::sin, std::sin, 2.5}, Function{Op::cos, std::cos, 2.5},
                    Function{Op::erf, std::erf, 3.5}, Function{Op::tanh, std::tanh, 3}),
    [](const auto& test) { return std::string(name_of(test.param.op)); });

TEST(Maths, ErfReachesOne) {
  EXPECT_EQ(evaluate<float>(Op::erf, {6, -6, 1e30F}), (std::vector<float>{1, -1, 1}));
}

TEST(Maths, Float32Pow) {
  std::vector<float> x;
  std::vector<float> y;
  for (const float base : edges()) {
    for (const float exponent : edges()) {
      x.push_back(base);
      y.push_back(exponent);
    }
  }
  // Exponents that take each base over the whole range of results.
  std::mt19937 random(1);
  std::uniform_real_distribution<float> between(-1, 1);
  for (int i = 0; i < 100'000; ++i) {
    const float log_base = between(random) * (i % 2 == 0 ? 80 : 0.5F);
    x.push_back(std::exp(log_base));
    y.push_back(between(random) * 100 / log_base);
  }
  const std::vector<float> results = evaluate(Op::pow, x, y);
  Worst worst;
  for (std::size_t i = 0; i < x.size(); ++i) {
    worst.see(error_of(results[i], std::pow(double{x[i]}, double{y[i]})), x[i]);
  }
  worst.expect_within(1);
}

TEST(Maths, Float64Exp) {
  std::vector<double> x;
  for (const float edge : edges()) x.push_back(edge);
  for (int i = -50'000; i < 50'000; ++i) x.push_back(i * 0.01501);
  const std::vector<double> y = evaluate(Op::exp, x);
  Worst worst;
  for (std::size_t i = 0; i < x.size(); ++i) {
    worst.see(error_of(y[i], std::exp(static_cast<long double>(x[i]))), x[i]);
  }
  worst.expect_within(1.5);
}

void expect_round_trips(DType dtype, std::uint16_t (*narrow)(float), float (*wide)(std::uint16_t)) {
  std::vector<std::uint16_t> all(1 << 16);
  std::iota(all.begin(), all.end(), 0);
  const auto values = contents<float>(converted(holding(all, dtype), float32));
  // Each value, the tie that follows it, and the tie's neighbours.
  std::vector<float> x = edges();
  for (const std::uint16_t bits : all) {
    ASSERT_EQ(error_of(values[bits], double{wide(bits)}), 0) << "from bits " << bits;
    const float tie = wide(bits) / 2 + wide(bits + 1) / 2;
    x.insert(x.end(), {wide(bits), tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)});
  }
  x.insert(x.end(), {65519.996F, 65520, 70000});
  const auto narrowed = contents<std::uint16_t>(converted(holding(x), dtype));
  for (std::size_t i = 0; i < x.size(); ++i) {
    ASSERT_EQ(error_of(wide(narrowed[i]), double{wide(narrow(x[i]))}), 0) << "from " << x[i];
  }
}

TEST(Casts, Float16) { expect_round_trips(float16, float16_bits, from_float16_bits); }
TEST(Casts, Bfloat16) { expect_round_trips(bfloat16, bfloat16_bits, from_bfloat16_bits); }

TEST(Casts, FloatsSaturate) {
  const std::vector<float> x = edges();
  const auto narrow = contents<std::int32_t>(converted(holding(x), int32));
  const auto wide = contents<std::int64_t>(converted(holding(x), int64));
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double whole = std::isnan(x[i]) ? 0 : std::trunc(x[i]);
    EXPECT_EQ(narrow[i], std::clamp(whole, -0x1p31, 0x1p31 - 1)) << "from " << x[i];
    EXPECT_EQ(static_cast<double>(wide[i]), std::clamp(whole, -0x1p63, 0x1p63)) << "from " << x[i];
  }
}

}  // namespace
}  // namespace treadle::detail::cpu
