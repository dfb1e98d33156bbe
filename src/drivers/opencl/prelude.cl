// The dialect of docs/guide/kernels.md, spelled in OpenCL C 1.2. Some compilers define their built-in
// functions as macros, so each one that is respelled is wrapped first and undefined after.
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// The tests name a file here, to stand in for a compiler's slow header.
#ifdef TREADLE_INCLUDE
#include TREADLE_INCLUDE
#endif

typedef uchar u8;
typedef ushort u16;
typedef long i64;
typedef ulong u64;
typedef long4 i64x4;
typedef ulong4 u64x4;

#define make_uint2(x, y) ((uint2)((uint)(x), (uint)(y)))
#define make_int4(x, y, z, w) ((int4)((int)(x), (int)(y), (int)(z), (int)(w)))
#define make_i64x4(x, y, z, w) ((long4)((long)(x), (long)(y), (long)(z), (long)(w)))
#define make_uint4(x, y, z, w) ((uint4)((uint)(x), (uint)(y), (uint)(z), (uint)(w)))
#define make_u64x4(x, y, z, w) ((ulong4)((ulong)(x), (ulong)(y), (ulong)(z), (ulong)(w)))
#define make_float4(x, y, z, w) ((float4)((float)(x), (float)(y), (float)(z), (float)(w)))
#define make_double4(x, y, z, w) ((double4)((double)(x), (double)(y), (double)(z), (double)(w)))

#define to_u8(x) ((uchar)(x))
#define to_u16(x) ((ushort)(x))
#define to_int(x) ((int)(x))
#define to_uint(x) ((uint)(x))
#define to_i64(x) ((long)(x))
#define to_u64(x) ((ulong)(x))
#define to_float(x) ((float)(x))
#define to_double(x) ((double)(x))

#define float_bits(x) as_uint((float)(x))
#define float_from_bits(bits) as_float((uint)(bits))
#define double_bits(x) as_ulong((double)(x))
#define double_from_bits(bits) as_double((ulong)(bits))
#define careful_divide(a, b) ((a) / (b))
#define loose_divide careful_divide
#define loose_exp exp
#define is_nan(x) (isnan(x) != 0)

uint treadle_mul_hi(uint a, uint b) { return mul_hi(a, b); }
#undef mul_hi
#define mul_hi treadle_mul_hi

#ifdef POCL_DEVICE_ADDRESS_BITS
// PoCL's float tanh stops one ULP short of its limits.
__attribute__((overloadable)) float treadle_tanh(float x) {
  return fabs(x) > 9.1f ? copysign(1.0f, x) : tanh(x);
}
#ifdef cl_khr_fp64
__attribute__((overloadable)) double treadle_tanh(double x) { return tanh(x); }
#endif
#undef tanh
#define tanh treadle_tanh
#endif

// Without cl_khr_fp16, a half exists only behind a pointer.
uint half_bits(float x) {
  ushort stored;
  vstore_half_rte(x, 0, (__private half*)&stored);
  return stored;
}
float half_from_bits(uint bits) {
  const ushort stored = (ushort)bits;
  return vload_half(0, (const __private half*)&stored);
}

#ifdef __NV_CL_C_VERSION
static int byte_dot(uint a, uint b, int sum) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}
#endif

#define local_id(axis) ((uint)get_local_id(axis))
#define group_id(axis) ((uint)get_group_id(axis))
#define group_count(axis) ((uint)get_num_groups(axis))
#define global_id(axis) (group_id(axis) * local_size(axis) + local_id(axis))

#define SHARED __local __attribute__((aligned(16)))
#define LAUNCH_SHARED(type, name) __local type* const name = (__local type*)treadle_shared
#define shared_lane(type, vector, i) (((__local type*)&(vector))[i])
void treadle_barrier(void) { barrier(CLK_LOCAL_MEM_FENCE); }
#undef barrier
#define barrier treadle_barrier

#define OVERLOADED __attribute__((overloadable))

#define TREADLE_ATOMIC_ADD(space, type) \
  OVERLOADED type treadle_atomic_add(space type* element, type value) { \
    return atomic_add(element, value); \
  }
TREADLE_ATOMIC_ADD(__global, int)
TREADLE_ATOMIC_ADD(__global, uint)
TREADLE_ATOMIC_ADD(__local, int)
TREADLE_ATOMIC_ADD(__local, uint)
#undef atomic_add
#define atomic_add(element, value) treadle_atomic_add(&(element), value)

#define UNROLL _Pragma("unroll")
#ifdef __AMDGCN__
// AMD's compiler would unroll such a loop, start all its loads at once, and spill them.
#define NEED_NOT_UNROLL _Pragma("unroll 1")
#endif

// OpenCL's keywords that are ordinary names in the dialect.
#undef kernel
#define kernel treadle_word_kernel
#define global treadle_word_global
#define local treadle_word_local
#define constant treadle_word_constant
#define generic treadle_word_generic
#define half treadle_word_half
