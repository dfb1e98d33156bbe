// Elementary functions on vectors. Each narrows its argument to a short interval and evaluates a
// polynomial there: a minimax fit for float32, a Taylor series for float64. A lane's result never
// depends on its neighbours. docs/reference/cpu.md has the error bounds.
#if defined(TREADLE_CPU_MATHS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_CPU_MATHS_INL
#undef TREADLE_CPU_MATHS_INL
#else
#define TREADLE_CPU_MATHS_INL
#endif

#include <cmath>
#include <limits>
#include <numbers>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE::maths {

using Floats = hn::Vec<hn::ScalableTag<float>>;
using Doubles = hn::Vec<hn::ScalableTag<double>>;
using FloatBits = hn::ScalableTag<std::int32_t>;
using DoubleBits = hn::ScalableTag<std::int64_t>;

HWY_INLINE Floats all(float value) { return hn::Set(hn::ScalableTag<float>(), value); }
HWY_INLINE Doubles all(double value) { return hn::Set(hn::ScalableTag<double>(), value); }
HWY_INLINE auto bits_of(Floats x) { return hn::BitCast(FloatBits(), x); }
HWY_INLINE auto bits_of(Doubles x) { return hn::BitCast(DoubleBits(), x); }
HWY_INLINE Floats from_bits(hn::Vec<FloatBits> bits) {
  return hn::BitCast(hn::ScalableTag<float>(), bits);
}
HWY_INLINE Doubles from_bits(hn::Vec<DoubleBits> bits) {
  return hn::BitCast(hn::ScalableTag<double>(), bits);
}

template <class V>
HWY_INLINE bool all_below(V x, hn::TFromV<V> limit) {
  return hn::AllTrue(hn::DFromV<V>(), hn::Lt(x, all(limit)));
}

/// Keeps NaN, which hn::Min does only on x86, and only in its second argument.
template <class V>
HWY_INLINE V at_most(V x, hn::TFromV<V> limit) {
  if constexpr (is_avx) return hn::Min(all(limit), x);
  return hn::IfThenElse(hn::Gt(x, all(limit)), all(limit), x);
}

template <class V>
HWY_INLINE V at_least(V x, hn::TFromV<V> limit) {
  if constexpr (is_avx) return hn::Max(all(limit), x);
  return hn::IfThenElse(hn::Lt(x, all(limit)), all(limit), x);
}

/// The coefficients start with the constant one.
template <class V, class... Higher>
HWY_INLINE V polynomial(V x, hn::TFromV<V> lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return all(lowest);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, all(lowest));
  }
}

// Adding this rounds to a whole number, which the sum's low bits then hold as an integer.
template <class T>
inline constexpr T rounder = sizeof(T) == 4 ? T(0x1.8p23) : T(0x1.8p52);
template <class T>
inline constexpr T infinity = std::numeric_limits<T>::infinity();
template <class T>
inline constexpr T not_a_number = std::numeric_limits<T>::quiet_NaN();

// ln 2 in two parts. The first is short, so its product with an exponent is exact.
template <class T>
inline constexpr T ln2_high = sizeof(T) == 4 ? T(0x1.62e4p-1) : T(0x1.62e42feep-1);
template <class T>
inline constexpr T ln2_low = sizeof(T) == 4 ? T(0x1.7f7d1cp-20) : T(0x1.a39ef35793c76p-33);

/// x * 2^k by adding to its exponent, where `rounded` is k + rounder and the result is normal.
template <class V>
HWY_INLINE V scaled(V x, V rounded) {
  constexpr int fraction_bits = std::numeric_limits<hn::TFromV<V>>::digits - 1;
  return from_bits(hn::Add(bits_of(x), hn::ShiftLeft<fraction_bits>(bits_of(rounded))));
}

/// x = k ln 2 + r, with |r| at most half of ln 2. Gives r, and sets `rounded` to k + rounder.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V reduce_by_ln2(V x, V& rounded) {
  rounded = hn::MulAdd(x, all(std::numbers::log2e_v<T>), all(rounder<T>));
  const V k = hn::Sub(rounded, all(rounder<T>));
  return hn::NegMulAdd(k, all(ln2_low<T>), hn::NegMulAdd(k, all(ln2_high<T>), x));
}

HWY_INLINE Floats exp_near_zero(Floats r) {
  return polynomial(r, 1.0F, 0.999999702F, 0.499991477F, 0.166676491F, 0.0418981574F,
                    0.00828962028F);
}

HWY_INLINE Doubles exp_near_zero(Doubles r) {
  return polynomial(r, 1.0, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040,
                    1.0 / 40320, 1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600,
                    1.0 / 6227020800);
}

/// For float32 and float64.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V exp(V x) {
  constexpr T surely_normal = sizeof(T) == 4 ? 87 : 708;
  constexpr T surely_out_of_range = sizeof(T) == 4 ? 104 : 746;
  V rounded;
#if HWY_TARGET == HWY_AVX3
  if constexpr (sizeof(T) == 4) {
    // One instruction scales by any power of 2. It skips lanes that vanish, where it would be slow.
    const auto stays = hn::Not(hn::Lt(x, all(-surely_out_of_range)));
    const V near = exp_near_zero(reduce_by_ln2(at_most(x, surely_out_of_range), rounded));
    return V{_mm512_maskz_scalef_ps(stays.raw, near.raw, hn::Sub(rounded, all(rounder<T>)).raw)};
  }
#endif
  if (HWY_LIKELY(all_below(hn::Abs(x), surely_normal))) {
    const V r = reduce_by_ln2(x, rounded);
    return scaled(exp_near_zero(r), rounded);
  }
  // Lanes that vanish are kept out of the arithmetic, where underflow is slow.
  const auto vanishes = hn::Lt(x, all(-surely_out_of_range));
  const V r = reduce_by_ln2(hn::IfThenZeroElse(vanishes, at_most(x, surely_out_of_range)), rounded);
  // 2^k may not be representable, but its two halves are.
  const V k = hn::Sub(rounded, all(rounder<T>));
  const V half = hn::MulAdd(k, all(T{0.5}), all(rounder<T>));
  const V rest = hn::Add(hn::Sub(rounded, half), all(rounder<T>));
  const V partly_scaled = hn::Mul(exp_near_zero(r), scaled(all(T{1}), half));
  return hn::IfThenZeroElse(vanishes, hn::Mul(partly_scaled, scaled(all(T{1}), rest)));
}

/// What softmax scales its float32 weights by, so that none that matters is subnormal.
inline constexpr int softmax_lift = 32;
template <class T>
inline constexpr T softmax_unit = sizeof(T) == 4 ? T(std::int64_t{1} << softmax_lift) : 1;

/// 2^Lift exp(x) for a float32 x of at most 0, or 0 if that is subnormal. It has no branch, and
/// saves a step at the price of an error that grows with x, at a third of the rate of x's own.
template <int Lift = softmax_lift>
HWY_INLINE Floats softmax_weight(Floats x) {
  constexpr float bias = 127 + Lift;
  const Floats bounded = at_least(x, -bias * std::numbers::ln2_v<float>);
  const Floats log2e = all(std::numbers::log2e_v<float>);
  const Floats rounded = hn::MulAdd(bounded, log2e, all(rounder<float> + bias));
  const Floats r = hn::MulAdd(bounded, log2e, hn::Sub(all(rounder<float> + bias), rounded));
  const Floats near =
      polynomial(r, 1.0F, 0.693147F, 0.24022242F, 0.055507336F, 0.009671518F, 0.0013264742F);
  return hn::Mul(near, from_bits(hn::ShiftLeft<23>(bits_of(rounded))));
}

/// For float64 it is exp(x).
template <int Lift = softmax_lift>
HWY_INLINE Doubles softmax_weight(Doubles x) {
  return exp(x);
}

/// factor (exp(x) - 1), where `factor` is a power of 2 and its product with exp(x) is normal.
HWY_INLINE Floats scaled_expm1(Floats x, float factor) {
  Floats rounded;
  const Floats r = reduce_by_ln2(x, rounded);
  const Floats curve =
      polynomial(r, 0.49999997F, 0.166665465F, 0.0416674353F, 0.00836625881F, 0.00138706458F);
  const Floats power = scaled(all(factor), rounded);
  return hn::MulAdd(power, hn::MulAdd(hn::Mul(r, r), curve, r), hn::Sub(power, all(factor)));
}

HWY_INLINE Floats expm1(Floats x) {
  // Below -20 the result rounds to -1. Half of it comes first, since 2^128 is not representable.
  const Floats half = scaled_expm1(hn::Max(hn::Min(x, all(89.0F)), all(-20.0F)), 0.5F);
  return hn::IfThenElse(hn::Gt(hn::Abs(x), all(0x1p-25F)), hn::Add(half, half), x);
}

HWY_INLINE Floats tanh(Floats x) {
  const Floats a = at_most(hn::Abs(x), 10.0F);
  const Floats e = scaled_expm1(hn::Add(a, a), 1.0F);
  return hn::CopySignToAbs(hn::Div(e, hn::Add(e, all(2.0F))), x);
}

/// 1 - 2^(a p(a)) for a = |x|, where p fits log2(erfc(a)) / a. One formula serves the whole range.
HWY_INLINE Floats erf(Floats x) {
  const Floats a = at_most(hn::Abs(x), 4.0F);
  const Floats p = polynomial(a, -1.62790704F, -0.918444693F, -0.148321569F, 0.0278522093F,
                              -0.000265111186F, -0.00182816724F, 0.000557353836F, -5.97538456e-05F);
  // a p = k + r, and 2^r - 1 = r slope.
  const Floats rounded = hn::MulAdd(a, p, all(rounder<float>));
  const Floats r = hn::MulAdd(a, p, hn::Sub(all(rounder<float>), rounded));
  const Floats slope = polynomial(r, 0.693147182F, 0.240226492F, 0.0555036739F, 0.00961830746F,
                                  0.00133873895F, 0.000153836547F);
  const Floats power = scaled(all(1.0F), rounded);
  return hn::CopySign(hn::MulAdd(hn::Mul(power, r), slope, hn::Sub(power, all(1.0F))), x);
}

/// max(x, 0) - a t for a = |x|, where t is the normal distribution's tail beyond a: 2^(a p(a)) / 2.
HWY_INLINE Floats gelu(Floats x) {
  // From here on the tail counts as 0.
  const Floats a = hn::IfThenElseZero(hn::Lt(hn::Abs(x), all(6.0F)), hn::Abs(x));
  const Floats p = polynomial(a, -1.1511084F, -0.45917046F, -0.05263723F, 0.007300609F,
                              -0.00033980902F, -9.535092e-05F, 1.9291014e-05F, -1.1207726e-06F);
  const Floats rounded = hn::MulAdd(a, p, all(rounder<float>));
  const Floats r = hn::MulAdd(a, p, hn::Sub(all(rounder<float>), rounded));
  const Floats half_power =
      polynomial(r, 0.5F, 0.3465735F, 0.12011121F, 0.027753668F, 0.004835759F, 0.0006632371F);
  return hn::NegMulAdd(a, scaled(half_power, rounded), at_least(x, 0.0F));
}

/// The logarithm of x 2^extra_exponent, for a positive normal x. A `Base` of 0 stands for e.
template <int Base = 0>
HWY_INLINE Floats log_of_normal(Floats x, Floats extra_exponent) {
  // x = 2^k (1 + f), with 1 + f between the square roots of 1/2 and 2.
  const auto k = hn::ShiftRight<23>(hn::Sub(bits_of(x), bits_of(all(0.70710678F))));
  const Floats f = hn::Sub(from_bits(hn::Sub(bits_of(x), hn::ShiftLeft<23>(k))), all(1.0F));
  const Floats curve = polynomial(f, -0.499999911F, 0.333339483F, -0.250017852F, 0.199621573F,
                                  -0.165700302F, 0.149167627F, -0.143098682F, 0.0874053761F);
  const Floats exponent = hn::Add(hn::ConvertTo(hn::ScalableTag<float>(), k), extra_exponent);
  const Floats part = hn::MulAdd(hn::Mul(f, f), curve, f);
  if constexpr (Base == 2) return hn::MulAdd(part, all(std::numbers::log2e_v<float>), exponent);
  if constexpr (Base == 10) {
    // log10(2) in two parts, of which the first is short.
    const Floats low = hn::Mul(exponent, all(4.60503898e-6F));
    return hn::MulAdd(exponent, all(0.301025390625F),
                      hn::MulAdd(part, all(std::numbers::log10e_v<float>), low));
  }
  return hn::MulAdd(exponent, all(std::numbers::ln2_v<float>), part);
}

/// `usual` where x is positive and finite, and log(x) elsewhere.
template <class V, class T = hn::TFromV<V>>
HWY_INLINE V with_log_edges(V x, V usual) {
  V result = hn::IfThenElse(hn::Lt(x, all(infinity<T>)), usual, x);
  result = hn::IfThenElse(hn::Lt(x, all(T{0})), all(not_a_number<T>), result);
  return hn::IfThenElse(hn::Eq(x, all(T{0})), all(-infinity<T>), result);
}

template <int Base = 0>
HWY_INLINE Floats log(Floats x) {
  const auto is_small = hn::Lt(x, all(std::numeric_limits<float>::min()));
  if (HWY_LIKELY(hn::AllTrue(hn::ScalableTag<float>(),
                             hn::AndNot(is_small, hn::Lt(x, all(infinity<float>)))))) {
    return log_of_normal<Base>(x, all(0.0F));
  }
  const Floats normal = hn::IfThenElse(is_small, hn::Mul(x, all(0x1p23F)), x);
  return with_log_edges(x, log_of_normal<Base>(normal, hn::IfThenElseZero(is_small, all(-23.0F))));
}

HWY_INLINE Floats log1p(Floats x) {
  const Floats sum = hn::Add(x, all(1.0F));
  const Floats lost = hn::Sub(x, hn::Sub(sum, all(1.0F)));
  const Floats usual = hn::Add(log_of_normal(sum, all(0.0F)), hn::Div(lost, sum));
  return hn::IfThenElse(hn::Eq(x, all(0.0F)), x, with_log_edges(sum, usual));
}

/// sin(a - turns pi), for a difference within half of pi.
HWY_INLINE Floats sin_after_turns(Floats a, Floats turns) {
  Floats r = hn::NegMulAdd(turns, all(0x1.921fb6p+1F), a);
  r = hn::NegMulAdd(turns, all(-0x1.777a5cp-24F), r);
  r = hn::NegMulAdd(turns, all(-0x1.ee59dap-49F), r);
  const Floats square = hn::Mul(r, r);
  const Floats curve =
      polynomial(square, -0.166666597F, 0.00833306648F, -0.000198094407F, 2.60514048e-06F);
  return hn::MulAdd(hn::Mul(square, curve), r, r);
}

/// Replaces the lanes whose turns cannot be taken off exactly, which without FMA is all of them.
HWY_INLINE Floats with_far_lanes(Floats x, Floats usual, float (*exact)(float)) {
  constexpr float limit = HWY_NATIVE_FMA ? 0x1p15F : 0;
  if (HWY_LIKELY(all_below(hn::Abs(x), limit))) return usual;
  const hn::ScalableTag<float> d;
  float arguments[lanes_of<decltype(d)>];
  float results[lanes_of<decltype(d)>];
  hn::StoreU(x, d, arguments);
  hn::StoreU(usual, d, results);
  for (std::size_t i = 0; i < hn::Lanes(d); ++i) {
    if (!(std::abs(arguments[i]) < limit)) results[i] = exact(arguments[i]);
  }
  return hn::LoadU(d, results);
}

HWY_INLINE Floats negated_if_odd(Floats x, Floats rounded) {
  return hn::Xor(x, from_bits(hn::ShiftLeft<31>(bits_of(rounded))));
}

HWY_INLINE Floats sin(Floats x) {
  const Floats a = hn::Abs(x);
  const Floats rounded = hn::MulAdd(a, all(std::numbers::inv_pi_v<float>), all(rounder<float>));
  const Floats value = sin_after_turns(a, hn::Sub(rounded, all(rounder<float>)));
  return with_far_lanes(x, hn::Xor(negated_if_odd(value, rounded), hn::Xor(x, a)), ::sinf);
}

HWY_INLINE Floats cos(Floats x) {
  const Floats a = hn::Abs(x);
  const Floats rounded =
      hn::Add(hn::MulAdd(a, all(std::numbers::inv_pi_v<float>), all(0.5F)), all(rounder<float>));
  const Floats turns = hn::Sub(hn::Sub(rounded, all(rounder<float>)), all(0.5F));
  return with_far_lanes(x, negated_if_odd(sin_after_turns(a, turns), rounded), ::cosf);
}

HWY_INLINE Floats atan2(Floats y, Floats x) {
  const hn::ScalableTag<float> d;
  const Floats rise = hn::Abs(y);
  const Floats run = hn::Abs(x);
  const auto is_steep = hn::Gt(rise, run);
  const Floats ratio =
      hn::Div(hn::IfThenElse(is_steep, run, rise), hn::IfThenElse(is_steep, rise, run));
  // Two zeros lie on the axis, and two infinities on the diagonal.
  const Floats t = hn::IfThenElse(hn::Eq(rise, run),
                                  hn::IfThenZeroElse(hn::Eq(rise, all(0.0F)), all(1.0F)), ratio);
  const Floats z = hn::Mul(t, t);
  const Floats curve = polynomial(z, -0.333331667F, 0.199941295F, -0.142141432F, 0.10678672F,
                                  -0.0757999218F, 0.0435464934F, -0.0165767891F, 0.00297347962F);
  // The angle from the nearest axis, negated on the left.
  const Floats turn = hn::CopySignToAbs(hn::MulAdd(hn::Mul(t, z), curve, t), x);
  const auto is_left = hn::RebindMask(d, hn::Lt(bits_of(x), hn::Zero(FloatBits())));
  constexpr float pi = std::numbers::pi_v<float>;
  const Floats flat = hn::Add(hn::IfThenElseZero(is_left, all(pi)), turn);
  return hn::CopySign(hn::IfThenElse(is_steep, hn::Sub(all(pi / 2), turn), flat), y);
}

/// For float32 values held as float64, and accurate enough only for a float32 result.
HWY_INLINE Doubles pow_of_floats(Doubles x, Doubles y) {
  const Doubles one = all(1.0);
  const Doubles a = hn::Abs(x);
  // a = 2^k m, and log(m) = 2 atanh(s).
  const auto k = hn::ShiftRight<52>(hn::Sub(bits_of(a), bits_of(all(std::numbers::sqrt2 / 2))));
  const Doubles m = from_bits(hn::Sub(bits_of(a), hn::ShiftLeft<52>(k)));
  const Doubles s = hn::Div(hn::Sub(m, one), hn::Add(m, one));
  const Doubles series =
      polynomial(hn::Mul(s, s), 2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11);
  const Doubles whole = all(rounder<double>);
  const Doubles exponent = hn::Sub(from_bits(hn::Add(k, bits_of(whole))), whole);
  const Doubles log_a =
      with_log_edges(a, hn::MulAdd(exponent, all(std::numbers::ln2), hn::Mul(s, series)));
  const auto is_one = hn::Or(hn::Eq(y, all(0.0)), hn::Eq(a, one));
  const Doubles magnitude = exp(hn::IfThenZeroElse(is_one, hn::Mul(y, log_a)));

  const Doubles half_y = hn::Mul(y, all(0.5));
  const auto is_whole = hn::Eq(hn::Floor(y), y);
  const auto is_odd = hn::AndNot(hn::Eq(hn::Floor(half_y), half_y), is_whole);
  const auto needs_whole = hn::And(hn::Lt(x, all(0.0)), hn::Gt(x, all(-infinity<double>)));
  return hn::IfThenElse(hn::AndNot(is_whole, needs_whole), all(not_a_number<double>),
                        hn::IfThenElse(is_odd, hn::CopySign(magnitude, x), magnitude));
}

}  // namespace treadle::detail::cpu::HWY_NAMESPACE::maths
HWY_AFTER_NAMESPACE();

#endif
