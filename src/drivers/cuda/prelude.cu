// The dialect in CUDA C++. NVRTC is told that every function runs on the device.
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int uint;
typedef long long i64;
typedef unsigned long long u64;

template <class T>
struct __align__(16) Four {
  T x, y, z, w;
};
#define i64x4 Four<i64>
#define u64x4 Four<u64>
#define double4 Four<double>
#define make_i64x4(...) (Four<i64>{__VA_ARGS__})
#define make_u64x4(...) (Four<u64>{__VA_ARGS__})
#define make_double4(...) (Four<double>{__VA_ARGS__})

#define to_u8(x) ((u8)(x))
#define to_u16(x) ((u16)(x))
#define to_int(x) ((int)(x))
#define to_uint(x) ((uint)(x))
#define to_i64(x) ((i64)(x))
#define to_u64(x) ((u64)(x))
#define to_float(x) ((float)(x))
#define to_double(x) ((double)(x))

#define float_bits __float_as_uint
#define float_from_bits __uint_as_float
#define double_bits(x) ((u64)__double_as_longlong(x))
#define double_from_bits(bits) __longlong_as_double((i64)(bits))
#define mul_hi __umulhi
#define careful_divide(a, b) ((a) / (b))
#define loose_divide careful_divide
#define is_nan(x) ((x) != (x))

inline float loose_exp(float x) { return exp2f(x * 1.44269504f); }
inline double loose_exp(double x) { return exp(x); }

inline uint half_bits(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

inline float half_from_bits(uint bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((u16)bits));
  return value;
}

inline int byte_dot(uint a, uint b, int sum) {
  asm("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
  return sum;
}

// A kernel may start while the one before it still runs, and so begins with this wait. A compiler may
// move a read-only load above the wait, but not above a branch on a value that comes after it.
inline bool earlier_kernels_have_ended() {
#if __CUDA_ARCH__ >= 900
  i64 time;
  asm volatile("griddepcontrol.wait; mov.u64 %0, %%clock64;" : "=l"(time) : : "memory");
  return time != -1;
#else
  return true;
#endif
}

// A kernel's helpers may replace these, to add attributes or to do some work before the wait.
#define TREADLE_BOUNDS __launch_bounds__
#define TREADLE_START if (!earlier_kernels_have_ended()) return;

#define ON_AXIS(triple, axis) ((axis) == 0 ? triple.x : (axis) == 1 ? triple.y : triple.z)
#define local_id(axis) ON_AXIS(threadIdx, axis)
#define group_id(axis) ON_AXIS(blockIdx, axis)
#define local_size(axis) ON_AXIS(blockDim, axis)
#define group_count(axis) ON_AXIS(gridDim, axis)
#define global_id(axis) (group_id(axis) * local_size(axis) + local_id(axis))

#define SHARED __shared__
#define LAUNCH_SHARED(type, name) extern __shared__ __align__(16) type name[]
#define atomic_add(element, value) atomicAdd(&(element), value)
#define barrier() __syncthreads()
#define shared_lane(type, vector, i) (((type*)&(vector))[i])
#define UNROLL _Pragma("unroll")
