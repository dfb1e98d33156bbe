// The dialect of docs/guide/kernels.md, spelled in the Metal Shading Language 3.0. Metal's own names stay
// in their namespace, so that they clash with no kernel's.
#include <metal_stdlib>

using metal::float4;
using metal::int4;
using metal::max;
using metal::min;
using metal::uint;
using metal::uint2;
using metal::uint4;

typedef uchar u8;
typedef ushort u16;
typedef long i64;
typedef ulong u64;
typedef metal::long4 i64x4;
typedef metal::ulong4 u64x4;

#define make_uint2(x, y) uint2(uint(x), uint(y))
#define make_int4(x, y, z, w) int4(int(x), int(y), int(z), int(w))
#define make_i64x4(x, y, z, w) i64x4(long(x), long(y), long(z), long(w))
#define make_uint4(x, y, z, w) uint4(uint(x), uint(y), uint(z), uint(w))
#define make_u64x4(x, y, z, w) u64x4(ulong(x), ulong(y), ulong(z), ulong(w))
#define make_float4(x, y, z, w) float4(float(x), float(y), float(z), float(w))

#define to_u8(x) ((uchar)(x))
#define to_u16(x) ((ushort)(x))
#define to_int(x) ((int)(x))
#define to_uint(x) ((uint)(x))
#define to_i64(x) ((long)(x))
#define to_u64(x) ((ulong)(x))
#define to_float(x) ((float)(x))

inline uint float_bits(float x) { return as_type<uint>(x); }
inline float float_from_bits(uint bits) { return as_type<float>(bits); }
inline uint half_bits(float x) { return as_type<ushort>(half(x)); }
inline float half_from_bits(uint bits) { return float(as_type<half>(ushort(bits))); }
inline uint mul_hi(uint a, uint b) { return metal::mulhi(a, b); }
inline bool is_nan(float x) { return metal::isnan(x); }

#define sqrt(x) metal::precise::sqrt(to_float(x))
#define rsqrt(x) metal::precise::rsqrt(to_float(x))
#define exp(x) metal::precise::exp(to_float(x))
#define careful_divide(a, b) ((a) / (b))
#define loose_divide careful_divide
#define loose_exp(x) exp(x)
#define log(x) metal::precise::log(to_float(x))
#define log2(x) metal::precise::log2(to_float(x))
#define log10(x) metal::precise::log10(to_float(x))
#define sin(x) metal::precise::sin(to_float(x))
#define cos(x) metal::precise::cos(to_float(x))
#define pow(x, y) metal::precise::pow(to_float(x), to_float(y))
#define fabs(x) metal::fabs(to_float(x))
#define fma(a, b, c) metal::fma(to_float(a), to_float(b), to_float(c))
#define floor(x) metal::floor(to_float(x))
#define ceil(x) metal::ceil(to_float(x))
#define trunc(x) metal::trunc(to_float(x))
#define rint(x) metal::rint(to_float(x))
#define fmod(x, y) metal::precise::fmod(to_float(x), to_float(y))
#define copysign(x, y) metal::copysign(to_float(x), to_float(y))

// The limits are exact, whatever the library's formula does with a large argument.
inline float treadle_tanh(float x) {
  return fabs(x) > 9.1f ? copysign(1.0f, x) : metal::precise::tanh(x);
}
#define tanh(x) treadle_tanh(x)

// Two zeros or two infinities have an angle, whatever the library makes of their quotient.
inline float treadle_atan2(float y, float x) {
  if (fabs(y) != fabs(x)) return metal::precise::atan2(y, x);
  float from_axis = y == 0.0f ? 0.0f : 0.785398163f;
  return copysign(copysign(1.0f, x) < 0.0f ? 3.14159265f - from_axis : from_axis, y);
}
#define atan2(y, x) treadle_atan2(y, x)

// Metal has no expm1, log1p or erf.
inline float treadle_expm1(float x) {
  if (!(fabs(x) < 0.7f)) return exp(x) - 1.0f;
  float series = 1.0f;
  for (int term = 9; term >= 2; --term) series = 1.0f + series * x * (1.0f / float(term));
  return x * series;
}
#define expm1(x) treadle_expm1(x)

inline float treadle_log1p(float x) {
  float sum = 1.0f + x;
  // The quotient makes up for what the sum has rounded away.
  return sum == 1.0f ? x : sum > 1e8f ? log(sum) : log(sum) * (x / (sum - 1.0f));
}
#define log1p(x) treadle_log1p(x)

// Minimax polynomials: of erf(x) / x below 1, and of log2(erfc(x)) from there on.
inline float treadle_erf(float x) {
  float a = fabs(x) > 4.0f ? 4.0f : fabs(x);
  float z = a * a;
  if (a < 1.0f) {
    return fma(x, 0.128379166f + z * (-0.376126271f + z * (0.112836f + z * (-0.026854439f +
                  z * (0.00518952457f + z * (-0.000802074504f + z * 7.88879741e-5f))))), x);
  }
  float power = -0.000825193433f + a * (-1.62465953f + a * (-0.923015468f + a * (-0.146635671f +
                a * (0.030462115f + a * (-0.00398356028f + a * 0.000240591109f)))));
  return copysign(1.0f - metal::precise::exp2(power), x);
}
#define erf(x) treadle_erf(x)

#define TREADLE_ATOMIC_ADD(type)                                                        \
  inline type treadle_atomic_add(device volatile type* element, type value) {           \
    return metal::atomic_fetch_add_explicit((device metal::atomic_##type*)element, value, \
                                            metal::memory_order_relaxed);               \
  }                                                                                     \
  inline type treadle_atomic_add(threadgroup type* element, type value) {               \
    return metal::atomic_fetch_add_explicit((threadgroup metal::atomic_##type*)element, value, \
                                            metal::memory_order_relaxed);               \
  }
TREADLE_ATOMIC_ADD(int)
TREADLE_ATOMIC_ADD(uint)
#define atomic_add(element, value) treadle_atomic_add(&(element), value)

// These are the entry point's parameters, so a function cannot use them.
#define local_id(axis) treadle_local_id[axis]
#define group_id(axis) treadle_group_id[axis]
#define group_count(axis) treadle_group_count[axis]
#define global_id(axis) (group_id(axis) * local_size(axis) + local_id(axis))

#define SHARED threadgroup
#define LAUNCH_SHARED(type, name) threadgroup type* const name = (threadgroup type*)treadle_shared
#define shared_lane(type, vector, i) (((threadgroup type*)&(vector))[i])
#define barrier() metal::threadgroup_barrier(metal::mem_flags::mem_threadgroup)

#define UNROLL _Pragma("clang loop unroll(full)")

// Metal's keywords that are ordinary names in the dialect.
#define half treadle_word_half
#define thread treadle_word_thread
#define vertex treadle_word_vertex
#define fragment treadle_word_fragment
