#include "drivers/vulkan/shaders/spirv.hpp"

#include <glslang/Public/ResourceLimits.h>
#include <glslang/Public/ShaderLang.h>
#include <glslang/SPIRV/GlslangToSpv.h>
#include <glslang/build_info.h>

#include <iosfwd>
#include <map>
#include <set>

#include "core/fail.hpp"
#include "drivers/vulkan/shaders/fragments.hpp"
#include "drivers/vulkan/shaders/opcodes.hpp"

#if GLSLANG_VERSION_MAJOR < 14
// A static glslang refers to these, which would bring in megabytes of SPIRV-Tools. With the options
// used here it never calls them.
// NOLINTBEGIN(readability-identifier-naming)
namespace glslang {
using Words = std::vector<unsigned>;
[[gnu::weak]] void SpirvToolsDisassemble(std::ostream&, const Words&) {}
[[gnu::weak]] void SpirvToolsValidate(const TIntermediate&, Words&, spv::SpvBuildLogger*, bool) {}
[[gnu::weak]] void SpirvToolsStripDebugInfo(const TIntermediate&, Words&, spv::SpvBuildLogger*) {}
[[gnu::weak]] void SpirvToolsTransform(const TIntermediate&, Words&, spv::SpvBuildLogger*,
                                       const SpvOptions*) {}
}  // namespace glslang
// NOLINTEND(readability-identifier-naming)
#endif

namespace treadle::detail::vulkan {
namespace {

// Numbers from the SPIR-V specification.
constexpr std::uint32_t decoration_descriptor_set = 34;
constexpr std::uint32_t storage_workgroup = 4;
constexpr std::uint32_t capability_float16 = 9;
constexpr std::uint32_t capability_float64 = 10;

struct Mode {
  std::uint32_t number;
  std::uint32_t capability;
};
constexpr Mode denorm_preserve{4459, 4464};
constexpr Mode signed_zero_inf_nan_preserve{4461, 4466};
constexpr Mode rounding_mode_rte{4462, 4467};

/// GLSL can ask for a mode at only one width, so the instructions are added here.
void add_float_modes(std::vector<std::uint32_t>& words, const Target& target) {
  const FloatModes& modes = target.float_modes;
  std::set<std::uint32_t> declared;
  std::size_t at = header_words;
  for (; (words.at(at) & 0xffff) == op_capability; at += 2) declared.insert(words[at + 1]);
  const auto after_capabilities = static_cast<std::ptrdiff_t>(at);
  while ((words.at(at) & 0xffff) != op_entry_point) at += words[at] >> 16;
  const std::uint32_t entry_point = words[at + 2];
  std::vector<std::uint32_t> capabilities;
  std::vector<std::uint32_t> requests;
  const auto request = [&](Mode mode, std::uint32_t width) {
    if (declared.insert(mode.capability).second) {
      capabilities.insert(capabilities.end(), {2 << 16 | op_capability, mode.capability});
    }
    requests.insert(requests.end(), {4 << 16 | op_execution_mode, entry_point, mode.number, width});
  };
  if (modes.float_keeps_specials) request(signed_zero_inf_nan_preserve, 32);
  if (modes.float_keeps_subnormals) request(denorm_preserve, 32);
  if (modes.double_keeps_specials && declared.contains(capability_float64)) {
    request(signed_zero_inf_nan_preserve, 64);
  }
  if (modes.half_is_exact && declared.contains(capability_float16)) {
    for (const Mode mode : {signed_zero_inf_nan_preserve, denorm_preserve, rounding_mode_rte}) {
      request(mode, 16);
    }
  }
  at += words[at] >> 16;
  words.insert(words.begin() + static_cast<std::ptrdiff_t>(at), requests.begin(), requests.end());
  if (!target.has_vulkan_1_2 && !requests.empty()) {
    const std::vector<std::uint32_t> name = spelled("SPV_KHR_float_controls");
    capabilities.push_back(static_cast<std::uint32_t>(name.size() + 1) << 16 | op_extension);
    capabilities.insert(capabilities.end(), name.begin(), name.end());
  }
  words.insert(words.begin() + after_capabilities, capabilities.begin(), capabilities.end());
}

}  // namespace

std::vector<std::uint32_t> compile_to_spirv(const std::string& text, const Target& target) {
  [[maybe_unused]] static const bool is_ready = glslang::InitializeProcess();
  constexpr auto rules = static_cast<EShMessages>(EShMsgSpvRules | EShMsgVulkanRules);
  constexpr int glsl_version = 460;
  glslang::TShader shader(EShLangCompute);
  const char* characters = text.c_str();
  shader.setStrings(&characters, 1);
  shader.setEnvInput(glslang::EShSourceGlsl, EShLangCompute, glslang::EShClientVulkan, 100);
  shader.setEnvClient(glslang::EShClientVulkan, target.has_vulkan_1_2
                                                    ? glslang::EShTargetVulkan_1_2
                                                    : glslang::EShTargetVulkan_1_1);
  shader.setEnvTarget(glslang::EShTargetSpv, target.has_vulkan_1_2 ? glslang::EShTargetSpv_1_5
                                                                   : glslang::EShTargetSpv_1_3);
  if (!shader.parse(GetDefaultResources(), glsl_version, false, rules)) {
    throw CompileError(shader.getInfoLog());
  }
  glslang::TProgram program;
  program.addShader(&shader);
  if (!program.link(rules)) throw CompileError(program.getInfoLog());

  std::vector<std::uint32_t> words;
  glslang::SpvOptions options;
  options.disableOptimizer = true;  // every driver has its own
  glslang::GlslangToSpv(*program.getIntermediate(EShLangCompute), words, &options);
  standardise_fragments(words);
  add_float_modes(words, target);
  return words;
}

std::int64_t fixed_shared_bytes_of(std::span<const std::uint32_t> spirv) {
  constexpr std::int64_t plenty = std::int64_t{1} << 31;  // keeps products from overflowing
  std::map<std::uint32_t, std::int64_t> known;            // a type's bytes, or a constant's value
  std::int64_t total = 0;
  for (std::size_t at = header_words; (spirv[at] & 0xffff) != op_function; at += spirv[at] >> 16) {
    const auto word = spirv.subspan(at, spirv[at] >> 16);
    switch (word[0] & 0xffff) {
      case op_type_bool: known[word[1]] = 4; break;
      case op_type_int:
      case op_type_float: known[word[1]] = word[2] / 8; break;
      case op_type_vector:
      case op_type_matrix: known[word[1]] = known[word[2]] * word[3]; break;
      case op_type_array:
        known[word[1]] = std::min(known[word[2]], plenty) * std::min(known[word[3]], plenty);
        break;
      case op_type_struct:
        for (const std::uint32_t member : word.subspan(2))
          known[word[1]] += std::min(known[member], plenty);
        break;
      case op_type_pointer: known[word[1]] = known[word[3]]; break;
      case op_constant: known[word[2]] = word[3]; break;
      case op_variable:
        total += word[3] == storage_workgroup ? std::min(known[word[1]], plenty) : 0;
        break;
      default: break;
    }
  }
  return total;
}

bool needs_descriptors(std::span<const std::uint32_t> spirv) {
  for (std::size_t at = header_words; (spirv[at] & 0xffff) != op_function; at += spirv[at] >> 16) {
    if ((spirv[at] & 0xffff) == op_decorate && spirv[at + 2] == decoration_descriptor_set)
      return true;
  }
  return false;
}

std::string spirv_identity(const Target& target) {
  const FloatModes& modes = target.float_modes;
  return fmt::format("glslang {}.{}.{} modes {:d}{:d}{:d}{:d}{}", GLSLANG_VERSION_MAJOR,
                     GLSLANG_VERSION_MINOR, GLSLANG_VERSION_PATCH, modes.float_keeps_specials,
                     modes.double_keeps_specials, modes.float_keeps_subnormals, modes.half_is_exact,
                     target.has_vulkan_1_2 ? "" : " for 1.1");
}

}  // namespace treadle::detail::vulkan
