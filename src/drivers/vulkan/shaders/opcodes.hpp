// Numbers from the SPIR-V specification. An instruction's first word has its length in the high
// half, and one of these in the low half.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

namespace treadle::detail::vulkan {

inline constexpr std::size_t header_words = 5;
/// The header's word that exceeds every id.
inline constexpr std::size_t id_bound_word = 3;

enum Opcode : std::uint16_t {
  op_extension = 10,
  op_entry_point = 15,
  op_execution_mode = 16,
  op_capability = 17,
  op_type_bool = 20,
  op_type_int = 21,
  op_type_float = 22,
  op_type_vector = 23,
  op_type_matrix = 24,
  op_type_array = 28,
  op_type_struct = 30,
  op_type_pointer = 32,
  op_constant_true = 41,
  op_constant = 43,
  op_specialised_operation = 52,
  op_function = 54,
  op_variable = 59,
  op_load = 61,
  op_decorate = 71,
  op_convert_float = 115,
  op_quantize_to_float16 = 116,
  op_label = 248,
  op_type_fragment = 4456,
  op_load_fragment = 4457,
  op_store_fragment = 4458,
  op_multiply_fragments = 4459,
  op_fragment_length = 4460,
  op_type_fragment_nv = 5358,
  op_load_fragment_nv = 5359,
  op_store_fragment_nv = 5360,
  op_multiply_fragments_nv = 5361,
  op_fragment_length_nv = 5362,
};

/// A string as an instruction's operands.
inline std::vector<std::uint32_t> spelled(std::string_view name) {
  std::vector<std::uint32_t> text(name.size() / 4 + 1);
  std::memcpy(text.data(), name.data(), name.size());
  return text;
}

}  // namespace treadle::detail::vulkan
