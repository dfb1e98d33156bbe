// Matrix cores for any kernel that names `SumFragment`. The kernel defines IS_BFLOAT, CORE_ROWS,
// CORE_COLUMNS and CORE_DEPTH from one of the driver's MatrixCores, and its group is whole teams.
// This is NVIDIA's older syntax, which every glslang knows; fragments.cpp makes standard SPIR-V of it.
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_NV_cooperative_matrix : require

// A team is a subgroup. All of its lanes must reach a load, a store or a product together.
#define TEAM int(gl_SubgroupID)
#define LANE int(gl_SubgroupInvocationID)

// The scope also carries the matrix's use, and whether its 16-bit values are bfloat16.
#define TD_FRAGMENT(bits, use, is_bfloat, rows, columns) \
  fcoopmatNV<bits, (gl_ScopeSubgroup + 16 * use + 64 * is_bfloat), (rows), (columns)>
#define LeftFragment TD_FRAGMENT(16, 0, IS_BFLOAT, CORE_ROWS, CORE_DEPTH)
#define RightFragment TD_FRAGMENT(16, 1, IS_BFLOAT, CORE_DEPTH, CORE_COLUMNS)
#define SumFragment TD_FRAGMENT(32, 2, 0, CORE_ROWS, CORE_COLUMNS)

// `array` is a shared array of float, uint, uint2 or uint4, or WORDS_FROM. `first` and `pitch` count
// its elements, and come to multiples of 16 bytes. `by_columns` is a constant.
#define LOAD_FRAGMENT(fragment, array, first, pitch, by_columns) \
  coopMatLoadNV(fragment, array, uint(first), uint(pitch), by_columns)
#define STORE_FRAGMENT(fragment, array, first, pitch, by_columns) \
  coopMatStoreNV(fragment, array, uint(first), uint(pitch), by_columns)

// A buffer as an array of uint4, from so many bytes on.
layout(buffer_reference, std430, buffer_reference_align = 16) buffer td_Words { uvec4 td_words[]; };
#define WORDS_FROM(name, bytes) td_Words(td_address_##name + uint64_t(int64_t(bytes))).td_words

// Sums also take +, - and a product with a float.
#define CLEAR_SUM(sum) sum = SumFragment(0.0f)
#define ADD_SUM(sum, more) sum += more
#define MULTIPLY(sum, left, right) sum = coopMatMulAddNV(left, right, sum)

// A lane's own elements, as floats. The device decides which of the matrix's they are. LENGTH_OF
// serves only in a kernel's body.
#define LENGTH_OF(fragment) fragment.length()
#define ELEMENT(fragment, i) float(fragment[i])
#define SET_SUM(sum, i, value) sum[i] = value
#define SET_FACTOR(fragment, i, value) fragment[i] = td_to_factor(value)
// OpQuantizeToF16, which stands for the conversion to either 16-bit type.
spirv_instruction(id = 116) float16_t td_to_factor(float value);
