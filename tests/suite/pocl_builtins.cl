// The built-in functions that the dialect uses, declared as PoCL 3.1 defines them. The tests put
// this in place of PoCL's own list of thousands, which takes longer to parse than most kernels take
// to build.
#define BUILTIN __attribute__((overloadable))
#define PURE __attribute__((overloadable, const))
#define MATHS(T)         \
  PURE T sqrt(T);        \
  PURE T rsqrt(T);       \
  PURE T exp(T);         \
  PURE T expm1(T);       \
  PURE T log(T);         \
  PURE T log1p(T);       \
  PURE T log2(T);        \
  PURE T log10(T);       \
  PURE T sin(T);         \
  PURE T cos(T);         \
  PURE T erf(T);         \
  PURE T tanh(T);        \
  PURE T floor(T);       \
  PURE T ceil(T);        \
  PURE T trunc(T);       \
  PURE T rint(T);        \
  PURE T fabs(T);        \
  PURE T fmod(T, T);     \
  PURE T atan2(T, T);    \
  PURE T pow(T, T);      \
  PURE T copysign(T, T); \
  PURE T fma(T, T, T);   \
  PURE int isnan(T);
#define ORDER(T)         \
  PURE T min(T, T);      \
  PURE T max(T, T);
#define ATOMIC(T)                              \
  BUILTIN T atomic_add(volatile __global T*, T); \
  BUILTIN T atomic_add(volatile __local T*, T);

MATHS(float)
MATHS(double)
ORDER(float)
ORDER(double)
ORDER(int)
ORDER(uint)
ORDER(long)
ORDER(ulong)
ATOMIC(int)
ATOMIC(uint)
PURE uint mul_hi(uint, uint);
PURE size_t get_global_id(uint);
PURE size_t get_local_size(uint);
PURE size_t get_local_id(uint);
PURE size_t get_group_id(uint);
PURE size_t get_num_groups(uint);
BUILTIN __attribute__((convergent)) void barrier(cl_mem_fence_flags);
BUILTIN float vload_half(size_t, const __private half*);
BUILTIN void vstore_half_rte(float, size_t, __private half*);

#undef BUILTIN
#undef PURE
#undef MATHS
#undef ORDER
#undef ATOMIC
