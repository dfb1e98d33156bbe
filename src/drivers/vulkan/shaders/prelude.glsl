// The dialect's words in GLSL. Those that take real work are in maths.glsl.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_GOOGLE_cpp_style_line_directive : require
#if TD_EXACT_HALF
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif

#define u8 uint8_t
#define u16 uint16_t
#define i64 int64_t
#define u64 uint64_t
#define uint2 uvec2
#define int4 ivec4
#define i64x4 i64vec4
#define uint4 uvec4
#define u64x4 u64vec4
#define float4 vec4
#define double4 dvec4

#define make_uint2 uvec2
#define make_int4 ivec4
#define make_i64x4 i64vec4
#define make_uint4 uvec4
#define make_u64x4 u64vec4
#define make_float4 vec4
#define make_double4 dvec4

#define to_u8(x) uint8_t(uint(x))
#define to_u16(x) uint16_t(uint(x))
#define to_int(x) int(x)
#define to_uint(x) uint(x)
#define to_u64(x) uint64_t(x)
#define to_float(x) float(x)
#define to_double(x) double(x)

#define float_bits(x) floatBitsToUint(x)
#define float_from_bits(bits) uintBitsToFloat(bits)
#define double_bits(x) doubleBitsToUint64(x)
#define double_from_bits(bits) uint64BitsToDouble(bits)
#define fabs(x) abs(x)

#define local_id(axis) gl_LocalInvocationID[axis]
#define group_id(axis) gl_WorkGroupID[axis]
#define global_id(axis) gl_GlobalInvocationID[axis]
#define local_size(axis) gl_WorkGroupSize[axis]
#define group_count(axis) gl_NumWorkGroups[axis]

#define SHARED shared
#define LAUNCH_SHARED(type, name) \
  shared type name[(LAUNCH_SHARED_BYTES + TD_BYTES_OF(type) - 1u) / TD_BYTES_OF(type)]
#define atomic_add atomicAdd
#define shared_lane(type, vector, i) vector[i]
#define UNROLL [[unroll]]

#define TD_BYTES_OF(type) TD_BYTES_##type
#define TD_BYTES_bool 4u
#define TD_BYTES_int 4u
#define TD_BYTES_uint 4u
#define TD_BYTES_float 4u
#define TD_BYTES_int64_t 8u
#define TD_BYTES_uint64_t 8u
#define TD_BYTES_double 8u
#define TD_BYTES_uvec2 8u
#define TD_BYTES_ivec4 16u
#define TD_BYTES_uvec4 16u
#define TD_BYTES_vec4 16u
#define TD_BYTES_i64vec4 32u
#define TD_BYTES_u64vec4 32u
#define TD_BYTES_dvec4 32u

#define TD_FIRST(a, b) (a)
#define TD_SECOND(a, b) (b)

// Mesa 22 compares a widened negative int with a constant as if it were unsigned, unless the
// widening is spelled out.
i64 to_i64(int x) { return packInt2x32(ivec2(x, x >> 31)); }
i64 to_i64(uint x) { return i64(x); }
i64 to_i64(i64 x) { return x; }
i64 to_i64(u64 x) { return i64(x); }
i64 to_i64(float x) { return i64(x); }
i64 to_i64(double x) { return i64(x); }

uint mul_hi(uint a, uint b) {
  uint high, low;
  umulExtended(a, b, high, low);
  return high;
}

#if TD_EXACT_HALF
uint half_bits(float x) {
  // NVIDIA's compiler drops a conversion to float16 and back, unless something that it cannot work
  // out comes between them.
  uint zero = uint(gl_WorkGroupID.x == gl_NumWorkGroups.x);
  return packFloat2x16(f16vec2(float16_t(x), float16_t(0))) ^ zero;
}

// Only for values that go straight to a buffer.
#define half_pair_bits(low, high) packFloat2x16(f16vec2(vec2(low, high)))

float half_from_bits(uint bits) { return float(unpackFloat2x16(bits).x); }
#else
// packHalf2x16 may round either way, and it and its inverse may drop subnormals.
uint half_bits(float x) {
  uint bits = floatBitsToUint(x);
  uint size = bits & 0x7fffffffu;
  uint normal = min((size - 0x37fff001u + ((size >> 13) & 1u)) >> 13, 0x7c00u);
  // Floats near 0.5 are as far apart as float16's subnormals, so the addition does the rounding.
  uint subnormal = floatBitsToUint(uintBitsToFloat(size) + 0.5) - 0x3f000000u;
  uint rounded = size < 0x38800000u ? subnormal : normal;
  return (size > 0x7f800000u ? 0x7e00u : rounded) | ((bits >> 16) & 0x8000u);
}

float half_from_bits(uint bits) {
  uint size = bits & 0x7fffu;
  uint normal = (size << 13) + (size >= 0x7c00u ? 0x70000000u : 0x38000000u);
  uint subnormal = floatBitsToUint(float(size) / 16777216.0);
  return uintBitsToFloat((size < 0x400u ? subnormal : normal) | ((bits & 0x8000u) << 16));
}
#endif
