#include "drivers/vulkan/shaders/fragments.hpp"

#include <array>
#include <map>
#include <utility>

#include "drivers/vulkan/shaders/opcodes.hpp"

namespace treadle::detail::vulkan {
namespace {

constexpr std::uint32_t capability_bfloat16 = 5116;
constexpr std::uint32_t capability_bfloat16_fragments = 5118;
constexpr std::uint32_t capability_fragments_nv = 5357;
constexpr std::uint32_t capability_fragments = 6022;
constexpr std::uint32_t storage_function = 7;
constexpr std::uint32_t encoding_bfloat16 = 0;

// What fragments.glsl packs into a scope.
constexpr std::uint32_t scope_in(std::uint32_t packed) { return packed % 16; }
constexpr std::uint32_t use_in(std::uint32_t packed) { return packed / 16 % 4; }
constexpr bool says_bfloat(std::uint32_t packed) { return packed >= 64; }

bool declares(std::span<const std::uint32_t> spirv, std::uint32_t capability) {
  for (std::size_t at = header_words; (spirv[at] & 0xffff) == op_capability; at += 2) {
    if (spirv[at + 1] == capability) return true;
  }
  return false;
}

class FragmentRewriter {
 public:
  explicit FragmentRewriter(std::span<const std::uint32_t> spirv)
      : words_(spirv.begin(), spirv.begin() + header_words) {
    for (std::size_t at = header_words; at < spirv.size(); at += spirv[at] >> 16)
      survey(spirv.subspan(at));
    for (std::size_t at = header_words; at < spirv.size(); at += spirv[at] >> 16) {
      const auto operands = spirv.subspan(at + 1, (spirv[at] >> 16) - 1);
      rewrite(spirv[at] & 0xffff, {operands.begin(), operands.end()});
    }
  }

  std::vector<std::uint32_t> result() && { return std::move(words_); }

 private:
  using Operands = std::vector<std::uint32_t>;

  void survey(std::span<const std::uint32_t> word) {
    switch (word[0] & 0xffff) {
      case op_constant_true: values_[word[2]] = 1; break;
      case op_constant: values_[word[2]] = word[3]; break;
      case op_type_float: half_type_ = word[2] == 16 ? word[1] : half_type_; break;
      case op_type_fragment_nv: is_bfloat_ |= says_bfloat(values_[word[3]]); break;
      default: break;
    }
  }

  void rewrite(std::uint32_t opcode, Operands operands) {
    if (opcode != op_variable && is_in_block_) emit_deferred();
    switch (opcode) {
      case op_label: is_in_block_ = true; break;
      case op_capability:
        if (operands[0] != capability_fragments_nv) break;
        if (is_bfloat_) {
          emit(op_capability, {capability_bfloat16});
          emit(op_capability, {capability_bfloat16_fragments});
        }
        return emit(op_capability, {capability_fragments});
      case op_extension:
        if (operands != spelled("SPV_NV_cooperative_matrix")) break;
        if (is_bfloat_) emit(op_extension, spelled("SPV_KHR_bfloat16"));
        return emit(op_extension, spelled("SPV_KHR_cooperative_matrix"));
      case op_type_int:
        emit(opcode, operands);
        if (operands[1] == 32 && numbers_[0] == 0) declare_numbers(operands[0]);
        return;
      case op_type_float:
        if (operands[0] != half_type_) break;
        factor_type_ = is_bfloat_ ? words_[id_bound_word]++ : half_type_;
        if (is_bfloat_) emit(op_type_float, {factor_type_, 16, encoding_bfloat16});
        break;
      // The dialect has no variables of 16 bits, so these can only be a fragment's elements.
      case op_type_pointer:
        if (operands[1] == storage_function) as_factor(operands[2]);
        break;
      case op_load: as_factor(operands[0]); break;
      case op_quantize_to_float16: as_factor(operands[0]); return emit(op_convert_float, operands);
      case op_type_fragment_nv: {
        const std::uint32_t packed = values_[operands[2]];
        as_factor(operands[1]);
        operands[2] = numbers_.at(scope_in(packed));
        operands.push_back(numbers_[use_in(packed)]);
        return emit(op_type_fragment, operands);
      }
      case op_load_fragment_nv: return emit(op_load_fragment, with_layout(operands, 3));
      case op_store_fragment_nv: return emit(op_store_fragment, with_layout(operands, 2));
      case op_multiply_fragments_nv: return emit(op_multiply_fragments, operands);
      case op_specialised_operation:
        // NVIDIA's compiler crashes on a length that is a constant, so the entry point finds it.
        if (operands[2] != op_fragment_length_nv && !deferred_.contains(operands[3])) break;
        deferred_[operands[1]] = std::move(operands);
        return;
      default: break;
    }
    emit(opcode, operands);
  }

  void emit(std::uint32_t opcode, const Operands& operands) {
    words_.push_back(static_cast<std::uint32_t>(operands.size() + 1) << 16 | opcode);
    words_.insert(words_.end(), operands.begin(), operands.end());
  }

  void emit_deferred() {
    for (auto& [id, operands] : std::exchange(deferred_, {})) {
      const std::uint32_t opcode = operands[2];
      operands.erase(operands.begin() + 2);
      emit(opcode == op_fragment_length_nv ? std::uint32_t{op_fragment_length} : opcode, operands);
    }
  }

  void declare_numbers(std::uint32_t type) {
    for (std::uint32_t number = 0; number < numbers_.size(); ++number) {
      numbers_[number] = words_[id_bound_word]++;
      emit(op_constant, {type, numbers_[number], number});
    }
  }

  void as_factor(std::uint32_t& type) const {
    if (type == half_type_) type = factor_type_;
  }

  /// A stride and whether columns are packed become a layout, in which 1 says so, and a stride.
  Operands with_layout(Operands operands, std::size_t stride) {
    const std::uint32_t layout = numbers_.at(values_[operands[stride + 1]]);
    operands[stride + 1] = operands[stride];
    operands[stride] = layout;
    return operands;
  }

  std::vector<std::uint32_t> words_;
  /// Of the module's constants, by id. `false` is left out, and so reads as 0.
  std::map<std::uint32_t, std::uint32_t> values_;
  /// The ids of the constants 0 to 3, which name scopes, uses and layouts.
  std::array<std::uint32_t, 4> numbers_{};
  /// Constant operations that become ordinary ones in the first block, by id.
  std::map<std::uint32_t, Operands> deferred_;
  bool is_in_block_ = false;
  std::uint32_t half_type_ = 0;
  std::uint32_t factor_type_ = 0;
  bool is_bfloat_ = false;
};

}  // namespace

void standardise_fragments(std::vector<std::uint32_t>& spirv) {
  if (declares(spirv, capability_fragments_nv)) spirv = FragmentRewriter(spirv).result();
}

bool has_fragments(std::span<const std::uint32_t> spirv) {
  return declares(spirv, capability_fragments);
}

}  // namespace treadle::detail::vulkan
