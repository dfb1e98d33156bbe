// No operand is narrowed before the arithmetic, and no value is rounded twice on its way to 16
// bits.
#include <cmath>

#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

using Doubles = std::vector<double>;

/// `value` in the vector body and in the tail.
Tensor repeated(double value, DType dtype) { return tensor(Doubles(67, value), {dtype}); }

/// Of rank 0, and uploaded, so that it costs no kernel.
Tensor lone(double value, DType dtype) { return tensor(Doubles{value}, {dtype})(0); }

#define EXPECT_ALL(x, value) EXPECT_EQ((x).to_vector<double>(), Doubles(67, value))

DEVICE_TEST(Narrowing, Float16BesideAWiderOperand) {
  const Tensor scale = lone(65536, float32);
  const Tensor product = repeated(1.0 / 64, float16) * scale;
  EXPECT_EQ(product.dtype(), float16);
  EXPECT_ALL(product, 1024);
  EXPECT_ALL(repeated(1024, float16) / scale, 1.0 / 64);
  EXPECT_ALL(scale - repeated(65504, float16), 32);
  EXPECT_ALL(repeated(1024, float16) / lone(65536, int64), 1.0 / 64);
  EXPECT_ALL(repeated(1.0 / 64, float16) * repeated(65536, int32), 1024);
  EXPECT_ALL(repeated(256, bfloat16) - lone(257, float32), -1);
}

DEVICE_TEST(Narrowing, Float32BesideAWiderOperand) {
  if (!device.supports(float64)) GTEST_SKIP() << "it has no float64";
  const Tensor tiny = repeated(0x1p-100, float32);
  EXPECT_EQ((tiny * 0x1p200).dtype(), float32);
  EXPECT_ALL(tiny * 0x1p200, 0x1p100);
  EXPECT_ALL(tiny / 0x1p-200, 0x1p100);
  EXPECT_ALL(tiny * lone(0x1p200, float64), 0x1p100);
  EXPECT_ALL(repeated(1, float32) - lone(1 + 0x1p-40, float64), -0x1p-40);
  // The result is float32 in a wider `out` too.
  EXPECT_ALL(add(repeated(1, float32), lone(0x1p-40, float64), {repeated(0, float64)}), 1);
}

DEVICE_TEST(Narrowing, IntegersBesideAWiderOperand) {
  const Tensor x = repeated(200, uint8);
  EXPECT_ALL(minimum(x, lone(300, int64)), 200);
  EXPECT_ALL(clip(x, lone(-1, int32), lone(256, int32)), 200);
  EXPECT_ALL(maximum(repeated(-5, int32), lone(-0x1p32, int64)), -5);
  EXPECT_ALL(pow(repeated(0, uint8), lone(256, int32)), 0);
  EXPECT_ALL(pow(repeated(0, int32), std::int64_t{1} << 32), 0);
}

DEVICE_TEST(Narrowing, ComparisonsLoseNoOperand) {
  const Tensor zero = repeated(0, float16);
  const Tensor infinite = repeated(HUGE_VAL, float16);
  EXPECT_ALL(zero < 1e-8, 1);
  EXPECT_ALL(infinite > 1e5, 1);
  EXPECT_ALL(zero < lone(1e-8, float32), 1);
  EXPECT_ALL(infinite > lone(1e5, float32), 1);
  EXPECT_ALL(infinite > lone(1e5, int32), 1);
  EXPECT_ALL(repeated(0.1, float16) == 0.1, 1);
  EXPECT_ALL(repeated(0.1, float16) == lone(0.1, float32), 1);
}

DEVICE_TEST(Narrowing, AWiderOperandsGradientKeepsItsRange) {
  const Tensor x = repeated(1.0 / 64, float16).requires_grad(true);
  const Tensor scale = lone(65536, float32).requires_grad(true);
  (x * scale).backward(repeated(0.25, float16));
  EXPECT_ALL(x.grad(), 16384);
  EXPECT_EQ(scale.grad().item(), 67.0 / 256);

  const Tensor shift = lone(1, float32).requires_grad(true);
  (x.detach() + shift).backward(repeated(4096, float16));
  EXPECT_EQ(shift.grad().item(), 67 * 4096);
}

/// Values on and beside ties, each with the neighbour that is nearest, or else even.
template <class T>
struct NearTies {
  /// `half` is half of a last place at `power`.
  void add(T power, T half, T nudge) {
    for (const T sign : {1, -1}) {
      for (const auto& [distance, halves] : std::vector<std::pair<T, int>>{{half - nudge, 0},
                                                                           {half, 0},
                                                                           {half + nudge, 2},
                                                                           {3 * half - nudge, 2},
                                                                           {3 * half, 4}}) {
        values.push_back(sign * (power + distance));
        rounded.push_back(static_cast<double>(sign * (power + halves * half)));
      }
    }
  }

  void check(DType dtype) const {
    EXPECT_EQ(tensor(values, {dtype}).template to_vector<double>(), rounded);
    const Tensor wide = tensor(values);
    EXPECT_EQ(wide.astype(dtype).template to_vector<double>(), rounded);
    // Here the cast is inside an expression.
    const auto there_and_back = compile([&](const Tensor& x) { return x.astype(dtype) * 1; });
    EXPECT_EQ(there_and_back(wide).template to_vector<double>(), rounded);
  }

  std::vector<T> values;
  Doubles rounded;
};

DEVICE_TEST(Narrowing, Float64IsRoundedOnce) {
  if (!device.supports(float64)) GTEST_SKIP() << "it has no float64";
  for (const auto& [dtype, bits] : {std::pair(float16, 11), std::pair(bfloat16, 8)}) {
    NearTies<double> ties;
    for (int exponent = -14; exponent <= 15; ++exponent) {
      const double power = std::ldexp(1, exponent);
      ties.add(power, std::ldexp(power, -bits), std::ldexp(power, exponent % 2 == 0 ? -30 : -52));
    }
    if (dtype == float16) ties.add(0, 0x1p-25, 0x1p-70);
    ties.values.insert(ties.values.end(), {1e300, -HUGE_VAL, 1e-300});
    ties.rounded.insert(ties.rounded.end(), {HUGE_VAL, -HUGE_VAL, 0});
    ties.check(dtype);
    EXPECT_TRUE(std::isnan(repeated(std::nan(""), float64).astype(dtype)(0).item()));
  }
  EXPECT_ALL(repeated(65520 - 1e-9, float64).astype(float16), 65504);
}

template <class T>
void check_integers() {
  NearTies<T> ties;
  for (int exponent = 9; exponent < std::numeric_limits<T>::digits; ++exponent) {
    ties.add(T{1} << exponent, T{1} << (exponent - 8), 1);
  }
  using Limits = std::numeric_limits<T>;
  const double limit = std::ldexp(1, Limits::digits);
  ties.values.insert(ties.values.end(), {0, Limits::min(), Limits::max()});
  ties.rounded.insert(ties.rounded.end(), {0, -limit, limit});
  ties.check(bfloat16);
}

DEVICE_TEST(Narrowing, IntegersAreRoundedOnce) {
  check_integers<std::int32_t>();
  check_integers<std::int64_t>();
}

DEVICE_TEST(Narrowing, NumbersAreRoundedOnce) {
  constexpr double value = 1 + 0x1p-11 + 0x1p-30;
  constexpr double rounded = 1 + 0x1p-10;
  const Tensor zero = repeated(0, float16);
  EXPECT_ALL(full(67, value, {float16}), rounded);
  EXPECT_ALL(repeated(0, float16).assign(value), rounded);
  EXPECT_ALL(pad(empty(0, {float16}), {{67, 0}}, {.constant_values = value}), rounded);
  EXPECT_ALL(where(repeated(0, bool_), zero, value), rounded);
  EXPECT_ALL(maximum(zero, value), rounded);
  EXPECT_ALL(clip(zero, value, std::nullopt), rounded);
  EXPECT_ALL(repeated(rounded, float16) == value, 1);
  EXPECT_ALL(full(67, (1 << 30) + (1 << 22) + 1, {bfloat16}), 0x1p30 + 0x1p23);
}

}  // namespace
}  // namespace treadle::suite
