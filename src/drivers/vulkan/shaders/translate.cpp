#include "drivers/vulkan/shaders/translate.hpp"

#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "gpu/codegen/tokens.hpp"
#include "vulkan_sources.hpp"

namespace treadle::detail::vulkan {
namespace {

using gpu::is_bare_fraction;
using gpu::is_word;
using gpu::take_token;
using gpu::Words;
using Kind = gpu::Parameter::Kind;

/// These get a prefix: the maths that maths.glsl replaces, then names that only GLSL reserves.
constexpr std::string_view renamed_words =
    " sqrt rsqrt exp expm1 log log1p log2 log10 sin cos atan2 erf tanh pow is_nan"
    " fmod rint trunc copysign"
    " active attribute buffer cast centroid coherent common discard external filter fixed flat half"
    " highp in inout input interface invariant layout lowp main mediump noinline noperspective out"
    " output partition patch precise precision readonly resource sample sampler shared smooth"
    " subroutine superp uniform varying writeonly mat2 mat3 mat4 vec2 vec3 vec4 ";

void collect_words(std::string_view text, Words& words) {
  while (!text.empty()) {
    const std::string_view token = take_token(text);
    if (is_word(token) && !words.contains(token)) words.emplace(token);
  }
}

std::string glsl_name(std::string_view word) {
  static const Words& renamed = *[] {
    auto* words = new Words;
    collect_words(renamed_words, *words);
    return words;
  }();
  return (renamed.contains(word) ? "td_" : "") + std::string(word);
}

std::string reference_type(const gpu::Parameter& buffer) {
  return fmt::format("td_{}_{}", buffer.kind == Kind::input ? "input" : "output", buffer.type);
}

/// Turns each `buffer[index]` into an access at an address. GLSL's own indices have 32 bits.
std::string rewrite(std::string_view text, const gpu::KernelSource& source, bool has_doubles) {
  std::string result;
  std::vector<const gpu::Parameter*> open_brackets;  // null for an array's
  while (!text.empty()) {
    const std::string_view token = take_token(text);
    if (is_word(token)) {
      const std::size_t next = text.find_first_not_of(" \t\n");
      const auto buffer = next == std::string_view::npos || text[next] != '['
                              ? source.parameters.end()
                              : std::find_if(source.parameters.begin(), source.parameters.end(),
                                             [&](const auto& p) {
                                               return p.kind != Kind::scalar && p.name == token;
                                             });
      if (buffer == source.parameters.end()) {
        result += glsl_name(token);
        continue;
      }
      result += fmt::format("{}(td_address_{} + uint64_t(int64_t(", reference_type(*buffer), token);
      open_brackets.push_back(&*buffer);
      text.remove_prefix(next + 1);
    } else if (token == "]" && !open_brackets.empty()) {
      const gpu::Parameter* buffer = open_brackets.back();
      open_brackets.pop_back();
      result += buffer != nullptr ? fmt::format(") * {}l)).td_value", buffer->bytes) : "]";
    } else {
      if (token == "[") open_brackets.push_back(nullptr);
      result += token;
      if (has_doubles && is_bare_fraction(token)) result += "lf";
    }
  }
  return result + '\n';
}

/// The sections of maths.glsl that `words` name, and all that they need in turn.
std::string needed_maths(Words words) {
  constexpr std::string_view marker = "\n//# ";
  std::string text;
  std::string_view rest = maths_glsl;
  for (std::size_t at = 0; (at = rest.rfind(marker)) != std::string_view::npos;) {
    const std::string_view section = rest.substr(at);
    rest = rest.substr(0, at);
    std::string_view title = section.substr(marker.size());
    if (!words.contains(take_token(title))) continue;
    collect_words(section, words);
    text.insert(0, section);
  }
  return text.empty() ? text : std::string(rest) + text;
}

/// maths.glsl is written once for both widths.
std::string instantiate(std::string_view text, bool as_double) {
  std::string result;
  while (!text.empty()) {
    const std::string_view token = take_token(text);
    if (token == "real") {
      result += as_double ? "double" : "float";
    } else if (token == "whole") {
      result += as_double ? "int64_t" : "int";
    } else if (token == "by_width") {
      result += as_double ? "TD_SECOND" : "TD_FIRST";
    } else if (!token.starts_with("//")) {
      result += token;
      if (as_double && is_bare_fraction(token)) result += "lf";
    }
  }
  return result + '\n';
}

std::string declare_references(const gpu::KernelSource& source) {
  std::string text;
  Words declared;
  const char* read_only = source.buffers_may_overlap ? "" : "restrict readonly ";
  for (const gpu::Parameter& buffer : source.parameters) {
    if (buffer.kind == Kind::scalar || !declared.insert(reference_type(buffer)).second) continue;
    text += fmt::format(
        "layout(buffer_reference, std430, buffer_reference_align = {}) {}buffer {} {{ {} td_value; "
        "}};\n",
        buffer.bytes, buffer.kind == Kind::input ? read_only : "", reference_type(buffer),
        buffer.type);
  }
  return text;
}

/// Declares the blocks that hold the parameters, and opens the entry point with a local for each.
std::string open_entry_point(const gpu::KernelSource& source, const ParameterLayout& layout) {
  std::map<std::uint32_t, std::string> pushed;
  std::map<std::uint32_t, std::string> spilled;
  std::string locals;
  for (std::size_t i = 0; i < layout.slots.size(); ++i) {
    const gpu::Parameter& parameter = source.parameters[i];
    const ParameterLayout::Slot& slot = layout.slots[i];
    const bool is_scalar = parameter.kind == Kind::scalar;
    const std::string_view type = is_scalar ? parameter.type : "uint64_t";
    (slot.is_spilled ? spilled : pushed)[slot.offset] = fmt::format("{} td_{};", type, i);
    locals += fmt::format("  {} {} = td_pushed{}.td_{};\n", type,
                          is_scalar ? glsl_name(parameter.name) : "td_address_" + parameter.name,
                          slot.is_spilled ? ".td_spilled" : "", i);
  }
  const auto members = [](const std::map<std::uint32_t, std::string>& by_offset) {
    std::string list;
    for (const auto& [offset, member] : by_offset) {
      list += fmt::format("  layout(offset = {}) {}\n", offset, member);
    }
    return list;
  };
  std::string text;
  if (!spilled.empty()) {
    text += fmt::format(
        "layout(buffer_reference, std430, buffer_reference_align = 16) restrict readonly buffer "
        "td_Spilled {{\n{}}};\n",
        members(spilled));
    pushed[0] = "td_Spilled td_spilled;";
  }
  if (!pushed.empty()) {
    text += fmt::format("layout(push_constant, std430) uniform td_Pushed {{\n{}}} td_pushed;\n",
                        members(pushed));
  }
  return text + "void main() {\n" + locals;
}

std::string declare_launch(const gpu::KernelSource& source) {
  return fmt::format(
      "layout(local_size_x = {}, local_size_y = {}, local_size_z = {}) in;\n"
      "layout(constant_id = 0) const uint LAUNCH_SHARED_BYTES = 1;\n",
      source.group[0], source.group[1], source.group[2]);
}

/// The launch's declarations must follow the version, and leave the line numbers as they were.
std::string complete_native(const gpu::KernelSource& source) {
  std::string rest = source.native;
  std::string version = "#version 460";
  if (const std::size_t at = rest.find("#version"); at != std::string::npos) {
    version = rest.substr(at, rest.find('\n', at) - at);
    rest.erase(at, version.size());
  }
  return fmt::format("{}\n{}#line 1\n{}\n", version, declare_launch(source), rest);
}

}  // namespace

ParameterLayout::ParameterLayout(const gpu::KernelSource& source, std::uint32_t push_limit) {
  constexpr std::uint32_t address_bytes = 8;
  std::uint32_t total = 0;
  for (const gpu::Parameter& parameter : source.parameters) {
    const std::uint32_t bytes = parameter.kind == Kind::scalar ? parameter.bytes : address_bytes;
    slots.push_back({.kind = parameter.kind, .bytes = bytes});
    total += bytes;
  }
  if (!source.native.empty()) {
    for (Slot& slot : slots) {
      slot.offset = (pushed_bytes + slot.bytes - 1) / slot.bytes * slot.bytes;
      pushed_bytes = slot.offset + slot.bytes;
    }
    if (pushed_bytes <= push_limit) return;
    fail<CompileError>("the parameters of a GLSL kernel must fit in {} bytes, got {}", push_limit,
                       pushed_bytes);
  }
  if (total > push_limit) pushed_bytes = address_bytes;
  // With the wider ones first, nothing needs padding.
  for (const std::uint32_t bytes : {8, 4}) {
    for (Slot& slot : slots) {
      if (slot.bytes != bytes) continue;
      slot.is_spilled = pushed_bytes + bytes > push_limit;
      std::uint32_t& end = slot.is_spilled ? spilled_bytes : pushed_bytes;
      slot.offset = end;
      end += bytes;
    }
  }
}

std::string translate_to_glsl(const gpu::KernelSource& source, const ParameterLayout& layout,
                              const FloatModes& modes) {
  if (!source.native.empty()) return complete_native(source);
  Words named;
  for (const gpu::Parameter& parameter : source.parameters) named.emplace(parameter.type);
  for (const std::string* part : {&source.helpers, &source.shared, &source.body}) {
    collect_words(*part, named);
  }
  const bool has_doubles = named.contains("double") || named.contains("double4") ||
                           named.contains("to_double") || named.contains("double_from_bits");
  Words functions;
  for (const std::string& word : named) functions.insert(glsl_name(word));
  const std::string maths = needed_maths(std::move(functions));

  std::string text =
      fmt::format("#version 460\n{}#define TD_EXACT_HALF {:d}\n#define TD_ANY_DIVISOR {:d}\n",
                  declare_launch(source), modes.half_is_exact, modes.divides_by_anything);
  text += prelude_glsl;
  if (named.contains("SumFragment")) text += fragments_glsl;
  if (named.contains("byte_dot")) text += byte_dot_glsl;
  text += instantiate(maths, false);
  if (has_doubles) text += instantiate(maths, true);
  text += declare_references(source);
  text += rewrite(source.helpers, source, has_doubles);
  text += rewrite(source.shared, source, has_doubles);
  text += open_entry_point(source, layout);
  text += rewrite(source.body, source, has_doubles);
  return text + "}\n";
}

}  // namespace treadle::detail::vulkan
