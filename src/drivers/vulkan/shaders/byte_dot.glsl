// Only a recent glslang knows GL_EXT_integer_dot_product, so this names SPIR-V's OpSDot itself.
#extension GL_EXT_spirv_intrinsics : require

spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int td_signed_dot(uint a, uint b, spirv_literal int packed_format);

#define byte_dot(a, b, sum) ((sum) + td_signed_dot(a, b, 0))
