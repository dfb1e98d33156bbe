// The dialect's maths. GLSL's own functions are loose, undefined at the edges, and missing for
// double. Each one here narrows its argument to a short interval, and evaluates a minimax
// polynomial there.
//
// The text serves both widths: `real` is float or double, `whole` is the integer of that size, and
// by_width(a, b) picks for one or the other. A kernel gets only the sections that it needs, so a
// section is titled with its function's name and uses only those above it.
//
// A device may split an fma, reorder what is not `precise`, treat subnormals as zero and assume
// that nothing is NaN. So exact products have short factors, and specials are told by their bits.

#undef TD_FRACTION_BITS
#define TD_FRACTION_BITS by_width(23, 52)
#undef TD_BIAS
#define TD_BIAS by_width(127, 1023)
#undef TD_INFINITE
#define TD_INFINITE by_width(0x7f800000, 0x7ff0000000000000l)
// Further from 0 than this, exp is 0 or infinite.
#undef TD_EXP_RANGE
#define TD_EXP_RANGE by_width(105.0, 747.0)
// ln 2 in two parts. The first is short, so its product with an exponent is exact.
#undef TD_LN2_HIGH
#define TD_LN2_HIGH by_width(0.693145751953125, 0.69314718056011770386)
#undef TD_LN2_LOW
#define TD_LN2_LOW by_width(1.42860682e-6, -1.7239444525614834773e-13)

//# td_bits
whole td_bits(real x) { return by_width(floatBitsToInt(x), doubleBitsToInt64(x)); }

//# td_real
real td_real(whole bits) { return by_width(intBitsToFloat(bits), int64BitsToDouble(bits)); }

//# td_size
// The bits of |x|, which are in the order of the values.
whole td_size(real x) { return td_bits(x) & by_width(0x7fffffff, 0x7fffffffffffffffl); }

//# TD_NAN
#define TD_NAN td_real(TD_INFINITE | (TD_INFINITE >> 1))

//# td_is_nan
bool td_is_nan(real x) { return td_size(x) > TD_INFINITE; }

//# td_signed
// Negates `value` if `x` has its sign set.
real td_signed(real value, real x) { return td_real(td_bits(value) ^ td_bits(x) ^ td_size(x)); }

//# td_copysign
real td_copysign(real value, real x) { return td_signed(td_real(td_size(value)), x); }

//# td_trunc
// Mesa's trunc of a double loses the sign of a zero.
real td_trunc(real x) { return td_signed(floor(abs(x)), x); }

//# td_rint
real td_rint(real x) {
  // Mesa's roundEven of a double takes 1.5 to 1.
  real below = floor(abs(x));
  precise real rest = abs(x) - below;
  bool goes_up = rest > 0.5 || (rest == 0.5 && floor(0.5 * below) != 0.5 * below);
  return td_copysign(by_width(roundEven(x), goes_up ? below + 1.0 : below), x);
}

//# td_sqrt
real td_sqrt(real x) { return x < 0.0 ? TD_NAN : sqrt(x); }

//# td_rsqrt
real td_rsqrt(real x) {
  real root = x < 0.0 ? TD_NAN : by_width(inversesqrt(x), 1.0 / sqrt(x));
  return td_size(x) == 0 ? td_signed(td_real(TD_INFINITE), x) : root;
}

//# td_power_of_two
real td_power_of_two(whole n) { return td_real((n + TD_BIAS) << TD_FRACTION_BITS); }

//# td_scaled
// x 2^n, where 2^n itself may be out of range.
real td_scaled(real x, int n) {
  precise real result = x * td_power_of_two(whole(n >> 1)) * td_power_of_two(whole(n - (n >> 1)));
  return result;
}

//# td_reduce
// x + extra = n ln 2 + r, with |r| at most about half of ln 2. Gives r.
real td_reduce(real x, real extra, out int n) {
  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
  n = floatBitsToInt(fma(float(x + extra), 1.44269504f, 12582912.0f)) - 0x4b400000;
  precise real exact = x - real(n) * TD_LN2_HIGH;
  return fma(real(n), -TD_LN2_LOW, exact + extra);
}

//# td_expm1_near_zero
real td_expm1_near_zero(real r) {
  real curve = by_width(
      0.5 + r * (0.166665425 + r * (0.041666285 + r * (0.00836663897 + r * 0.00139462272))),
      0.50000000000000057 + r * (0.16666666666666683 + r * (0.041666666666572667 +
      r * (0.0083333333333168971 + r * (0.0013888888932656661 + r * (0.00019841269897868337 +
      r * (2.4801504132653276e-5 + r * (2.7557232670556896e-6 + r * (2.7626446718712633e-7 +
      r * 2.5112956181542079e-8)))))))));
  return fma(r * r, curve, r);
}

//# td_exp
real td_exp(real x) {
  int n;
  real r = td_reduce(clamp(x, -TD_EXP_RANGE, TD_EXP_RANGE), -0.0, n);
  real result = td_scaled(1.0 + td_expm1_near_zero(r), n);
  return td_is_nan(x) ? x : result;
}

//# td_divisor_scale
// GLSL's division may multiply by the reciprocal, and so fails where that or the divisor is not
// normal. This factor brings any divisor into the range where both are.
real td_divisor_scale(real b) {
  whole exponent = td_size(b) >> TD_FRACTION_BITS;
  return exponent >= 2 * TD_BIAS - 1 ? 0.25 : exponent == 0 ? 18014398509481984.0 : 1.0;  // 2^54
}

//# loose_divide
real loose_divide(real a, real b) {
#if TD_ANY_DIVISOR
  return a / b;
#else
  real scale = td_divisor_scale(b);
  precise real quotient = (a * scale) / (b * scale);
  return quotient;
#endif
}

//# careful_divide
// GLSL's division may be 2.5 ULP off, and then 41 / 41 is not 1. Where `fma` is fused, residuals are
// exact, and the smaller one marks the correctly rounded quotient. Elsewhere a correction is taken
// only if it gives back the dividend, which spares a division that is already right.
real careful_divide(real dividend, real divisor) {
  real scale = td_divisor_scale(divisor);
  precise real a = dividend * scale;
  precise real b = divisor * scale;
  precise real rough = a / b;
  precise real residual = fma(-rough, b, a);
  precise real corrected = rough + residual / b;
  precise real from_rough = rough * b;
  precise real from_corrected = corrected * b;
  bool improves = td_bits(from_rough) != td_bits(a) && td_bits(from_corrected) == td_bits(a);
  precise real lost = fma(rough, b, -from_rough);
  precise real new_residual = fma(-corrected, b, a);
  if (lost != 0) improves = abs(new_residual) < abs(residual);
  return improves && td_size(corrected) < TD_INFINITE ? corrected : rough;
}

//# loose_exp
real loose_exp(real x) { return by_width(exp2(x * 1.44269504), td_exp(x)); }

//# td_expm1
real td_expm1(real x) {
  int n;
  real near = td_expm1_near_zero(td_reduce(clamp(x, -40.0, TD_EXP_RANGE), -0.0, n));
  precise real sum = near + (1.0 - td_power_of_two(whole(-min(n, 60))));
  real result = td_scaled(sum, n);
  return td_is_nan(x) || abs(x) < 1e-18 ? x : result;
}

//# td_tanh
real td_tanh(real x) {
  real a = min(abs(x), 20.0);
  int n;
  real near = td_expm1_near_zero(td_reduce(a + a, -0.0, n));
  real power = td_power_of_two(whole(n));
  precise real less_one = power - 1.0;
  real e = fma(power, near, less_one);
  // Taking the distance from 1 keeps a loose division from passing it.
  real part = min(e, 2.0) / (e + 2.0);
  return td_is_nan(x) ? x : td_signed(e > 2.0 ? 1.0 - part : part, x);
}

//# td_erf
real td_erf(real x) {
  real a = min(abs(x), by_width(4.0, 6.0));
  real z = a * a;
  real slope = by_width(
      0.128379166 + z * (-0.376126271 + z * (0.112836 + z * (-0.026854439 + z * (0.00518952457 +
      z * (-0.000802074504 + z * 7.88879741e-5))))),
      0.12837916709551257 + z * (-0.37612638903183546 + z * (0.11283791670945246 +
      z * (-0.026866170643275119 + z * (0.005223977607414934 + z * (-0.00085483259893090909 +
      z * (0.00012055295309485335 + z * (-1.492474446209311e-5 + z * (1.6447515310025934e-6 +
      z * (-1.6209158582264466e-7 + z * (1.37229044853264e-8 + z * -7.8010603120622504e-10)))))))))));
  // From 1 on, erfc is small enough to hide the error of GLSL's exp2. At the cap it rounds away.
  real u = by_width(a, (a - 2.0) / (a + 2.0));
  real complement = by_width(
      exp2(-0.000825193433 + u * (-1.62465953 + u * (-0.923015468 + u * (-0.146635671 +
      u * (0.030462115 + u * (-0.00398356028 + u * 0.000240591109)))))),
      td_exp(-z) * (0.25539567631050575 + u * (-0.42718584741395829 + u * (0.24165819424245821 +
      u * (-0.078978581015872859 + u * (0.0037328924051887288 + u * (0.0069974617633958534 +
      u * (-0.0008471431983564382 + u * (-0.0009819781311653621 + u * (4.3549422240124439e-5 +
      u * (0.00017436973443474244 + u * (2.7666339037262114e-5 + u * (-2.7315754669069416e-5 +
      u * (-1.4607607879597589e-5 + u * -1.6280644261881778e-6))))))))))))));
  // Both are named, so that the choice needs no branch.
  real near = fma(a, slope, a);
  real far = 1.0 - complement;
  real result = td_signed(mix(far, near, a < 1.0), x);
  return td_is_nan(x) ? x : result;
}

//# td_fraction
// |x| = 2^k (1 + f), with 1 + f between the square roots of 1/2 and 2. Gives f.
real td_fraction(real x, out real k) {
  whole size = td_size(x);
  // A subnormal's bits, read as an integer, are its value times a power of 2.
  bool is_subnormal = size >> TD_FRACTION_BITS == 0;
  whole bits = is_subnormal ? td_bits(real(size)) : size;
  whole exponent = (bits - td_bits(real(0.70710678))) >> TD_FRACTION_BITS;
  k = real(int(exponent) - (is_subnormal ? TD_BIAS + TD_FRACTION_BITS - 1 : 0));
  precise real f = td_real(bits - (exponent << TD_FRACTION_BITS)) - 1.0;
  return f;
}

//# td_log_tail
// log(1 + f) = s (2 + tail), for s = f / (2 + f).
real td_log_tail(real s) {
  real z = s * s;
  return z * by_width(
      0.666666656 + z * (0.400003359 + z * (0.285372716 + z * 0.235827839)),
      0.66666666666666661 + z * (0.40000000000006256 + z * (0.28571428569083649 +
      z * (0.22222222647065156 + z * (0.18181775647886781 + z * (0.15387091403378741 +
      z * (0.13250105728814498 + z * 0.13251426395804583)))))));
}

//# td_log_edges
// `result` where x is positive and finite, and its logarithm elsewhere.
real td_log_edges(real x, real result) {
  result = td_size(x) >= TD_INFINITE ? x : result;
  result = td_bits(x) < 0 ? TD_NAN : result;
  return td_size(x) == 0 ? -td_real(TD_INFINITE) : result;
}

//# td_log
real td_log(real x) {
  real k;
  real f = td_fraction(x, k);
  real s = f / (2.0 + f);
  // 2 s = f - s f, which leaves only a small term to the division's error.
  return td_log_edges(x, fma(k, TD_LN2_HIGH, f - fma(s, f - td_log_tail(s), -k * TD_LN2_LOW)));
}

//# td_log_of_fraction
// |x| = 2^k m, as in td_fraction. Gives log(m).
real td_log_of_fraction(real x, out real k) {
  real f = td_fraction(x, k);
  real s = f / (2.0 + f);
  return f - s * (f - td_log_tail(s));
}

//# td_log2
real td_log2(real x) {
  real k;
  real part = td_log_of_fraction(x, k);
  return td_log_edges(x, fma(part, 1.4426950408889634, k));
}

//# td_log10
real td_log10(real x) {
  real k;
  real part = td_log_of_fraction(x, k);
  // log10(2) in two parts, of which the first is short.
  precise real result =
      k * 0.301025390625 + (k * 4.6050389811952137e-6 + part * 0.43429448190325183);
  return td_log_edges(x, result);
}

//# td_log1p
real td_log1p(real x) {
  precise real sum = 1.0 + x;
  precise real lost = x - (sum - 1.0);
  real result = td_log(sum);
  result = sum > 0.0 && sum < 1e18 ? result + lost / sum : result;
  return td_is_nan(x) || abs(x) < 1e-18 ? x : result;
}

//# td_high
// The leading half of the digits. The product of two such halves is exact.
real td_high(real x) { return td_real(td_bits(x) & -by_width(0x1000, 0x8000000l)); }

//# td_pow
real td_pow(real x, real y) {
  // The result's relative error is the absolute error of y log|x|, so that is kept in two parts.
  real k;
  real f = td_fraction(x, k);
  precise real d = 2.0 + f;
  real d_high = td_high(d);
  real s_high = td_high(f / d);
  precise real s_low = ((f - s_high * d_high) - s_high * (f - (d_high - 2.0))) / d;
  precise real s = s_high + s_low;
  precise real rest = 2.0 * s_low + s * td_log_tail(s) + k * TD_LN2_LOW;
  real log_high = td_high(k * TD_LN2_HIGH + 2.0 * s_high + rest);
  precise real log_low = ((k * TD_LN2_HIGH - log_high) + 2.0 * s_high) + rest;
  real y_high = td_high(y);
  precise real high = y_high * log_high;
  precise real low = (y - y_high) * log_high + y * log_low;
  int n;
  real near = td_expm1_near_zero(td_reduce(high, low, n));
  real result = td_scaled(1.0 + near, n);

  whole size = td_size(x);
  whole one = td_bits(real(1.0));
  bool is_extreme = size == 0 || size == TD_INFINITE || abs(high) > TD_EXP_RANGE;
  if (is_extreme) result = (size < one) == (td_bits(y) < 0) ? td_real(TD_INFINITE) : 0.0;
  if (size == one) result = 1.0;
  bool is_whole = floor(y) == y;
  if (is_whole && floor(0.5 * y) != 0.5 * y) result = td_signed(result, x);
  if (!is_whole && td_bits(x) < 0 && size != 0 && size != TD_INFINITE) result = TD_NAN;
  if (y == 1.0) result = x;
  if (y == 2.0) result = x * x;
  if (td_is_nan(x) || td_is_nan(y)) result = TD_NAN;
  return td_size(y) == 0 || td_bits(x) == one ? 1.0 : result;
}

//# td_reduce_far
// As td_quarter_turns, for any size: multiplies by just those digits of 1 / 2 pi that give parts of
// a turn.
real td_reduce_far(real a, out int quarters) {
  const uint64_t digits[] = by_width(
      uint64_t[](0ul, 0x28be60db9391054aul, 0x7f09d5f47d4d3770ul, 0x36d8a5664f10e410ul,
                 0x7f9458eaf7aef158ul, 0x6dc91b8e909374b8ul),
      uint64_t[](0ul, 0x28be60db9391054aul, 0x7f09d5f47d4d3770ul, 0x36d8a5664f10e410ul,
                 0x7f9458eaf7aef158ul, 0x6dc91b8e909374b8ul, 0x01924bba82746487ul,
                 0x3f877ac72c4a69cful, 0xba208d7d4baed121ul, 0x3a671c09ad17df90ul,
                 0x4e64758e60d4ce7dul, 0x272117e2ef7e4a0eul, 0xc7fe25fff7816603ul,
                 0xfbcbc462d6829b47ul, 0xdb4d9fb3c9f2c26dul, 0xd3d18fd9a797fa8bul,
                 0x5d49eeb1faf97c5eul, 0xcf41ce7de294a4baul, 0x9afed7ec47e35742ul,
                 0x1580cc11bf1edaeaul));
  whole bits = td_size(a);
  whole unit = whole(1) << TD_FRACTION_BITS;
  uint64_t mantissa = uint64_t(bits & (unit - 1) | unit);
  int skipped = max(int(bits >> TD_FRACTION_BITS) - TD_BIAS - TD_FRACTION_BITS + 64, 0);
  int shift = skipped & 63;
  // The product's 64-bit words, from the third most significant up to the first.
  uint64_t top = 0ul, next = 0ul, carry = 0ul;
  [[unroll]] for (int i = 2; i >= 0; --i) {
    int at = (skipped >> 6) + i;
    uint64_t word = digits[at] << shift | digits[at + 1] >> 1 >> (63 - shift);
    uint64_t lowest = (mantissa & 0xfffffffful) * (word & 0xfffffffful);
    uint64_t middle = (mantissa & 0xfffffffful) * (word >> 32) + (lowest >> 32);
    uint64_t other = (mantissa >> 32) * (word & 0xfffffffful) + (middle & 0xfffffffful);
    next = top;
    top = mantissa * word + carry;
    carry = (mantissa >> 32) * (word >> 32) + (middle >> 32) + (other >> 32) + uint64_t(top < carry);
  }
  quarters = int((top + (1ul << 61)) >> 62);
  const real tiny = 1.0 / 9223372036854775808.0;  // 2^-63
  real part = real(int64_t(top << 2 | next >> 62)) + real(int64_t(next << 2 >> 1)) * tiny;
  return part * (0.78539816339744831 * tiny);
}

//# td_quarter_turns
// a = quarters pi / 2 + r, with |r| at most about pi / 4. Gives r.
real td_quarter_turns(real a, out int quarters) {
  if (a > by_width(400.0, 1e6)) return td_reduce_far(a, quarters);
  quarters = int(a * 0.63661977236758134 + 0.5);
  real k = real(quarters);
  // pi / 2 in parts, of which all but the last are short enough for exact products.
  precise real r = a - k * by_width(1.57080078125, 1.5707963267341256142) -
                   k * by_width(-4.4543994590640068e-6, 6.0771005063039659766e-11) -
                   k * by_width(-5.5644377994212846e-11, 2.0222662487111664558e-21) -
                   k * by_width(6.1232339957367659e-17, 8.478427660368899644e-32);
  return r;
}

//# td_shifted_sin
// sin(|x| + extra pi / 2).
real td_shifted_sin(real x, int extra) {
  int quarters;
  real r = td_quarter_turns(abs(x), quarters);
  quarters += extra;
  real z = r * r;
  real odd = by_width(
      -0.166666548 + z * (0.00833216714 + z * -0.000195157648),
      -0.16666666666666631 + z * (0.0083333333333221242 + z * (-0.00019841269829568767 +
      z * (2.7557313606459064e-6 + z * (-2.5050744349084838e-8 + z * 1.5895976118504015e-10)))));
  real even = by_width(
      -0.5 + z * (0.0416666226 + z * (-0.001388674 + z * 2.43881937e-5)),
      -0.5 + z * (0.041666666666666482 + z * (-0.0013888888888863239 + z * (2.4801587284656925e-5 +
      z * (-2.7557313246074636e-7 + z * (2.087559659897511e-9 + z * -1.1353915150865439e-11))))));
  real value = (quarters & 1) == 0 ? fma(r * z, odd, r) : fma(z, even, 1.0);
  return td_size(x) >= TD_INFINITE ? TD_NAN : (quarters & 2) == 0 ? value : -value;
}

//# td_sin
real td_sin(real x) { return td_signed(td_shifted_sin(x, 0), x); }

//# td_cos
real td_cos(real x) { return td_shifted_sin(x, 1); }

//# td_atan2
real td_atan2(real y, real x) {
  bool is_steep = td_size(y) > td_size(x);
  real near = abs(is_steep ? x : y);
  real far = abs(is_steep ? y : x);
  real scale = td_divisor_scale(far);
  precise real ratio = (near * scale) / (far * scale);
  if (td_size(y) == td_size(x)) ratio = td_size(y) == 0 ? 0.0 : 1.0;
  // atan(t) = pi / 4 + atan((t - 1) / (t + 1))
  real t = ratio > 0.5 ? (ratio - 1.0) / (ratio + 1.0) : ratio;
  real z = t * t;
  real curve = by_width(
      -0.333332366 + z * (0.199943168 + z * (-0.141761014 + z * (0.101652147 + z * -0.051411383))),
      -0.33333333333332992 + z * (0.1999999999990555 + z * (-0.14285714276582952 +
      z * (0.11111110667567316 + z * (-0.090908964300943601 + z * (0.076920766358560935 +
      z * (-0.066638368242407669 + z * (0.058584666156619783 + z * (-0.051227130203144573 +
      z * (0.041883927734812455 + z * (-0.027463884013414652 + z * 0.010136226367661274)))))))))));
  precise real angle = fma(t * z, curve, t) + (ratio > 0.5 ? 0.78539816339744831 : 0.0);
  if (is_steep) angle = 1.5707963267948966 + (td_bits(x) < 0 ? angle : -angle);
  if (!is_steep && td_bits(x) < 0) angle = 3.1415926535897932 - angle;
  return td_is_nan(x) || td_is_nan(y) ? TD_NAN : td_signed(angle, y);
}

//# td_digits
// |x| = digits 2^(exponent - TD_BIAS - TD_FRACTION_BITS). Gives the digits.
uint64_t td_digits(real x, out int exponent) {
  exponent = max(int(td_size(x) >> TD_FRACTION_BITS), 1);
  return uint64_t(td_size(x) - (whole(exponent - 1) << TD_FRACTION_BITS));
}

//# td_fmod
// Long division of the digits, which is exact.
real td_fmod(real x, real y) {
  if (td_size(x) >= TD_INFINITE || td_size(y) == 0 || td_is_nan(y)) return TD_NAN;
  if (td_size(x) < td_size(y)) return x;
  int high, low;
  uint64_t rest = td_digits(x, high);
  uint64_t divisor = td_digits(y, low);
  do {
    int places = min(high - low, 63 - TD_FRACTION_BITS);
    rest = (rest << places) % divisor;
    high -= places;
  } while (high > low);
  return td_signed(td_scaled(real(whole(rest)), low - TD_BIAS - TD_FRACTION_BITS), x);
}
