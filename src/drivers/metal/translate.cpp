#include "drivers/metal/translate.hpp"

#include <fmt/format.h>

#include <metal_prelude.hpp>

namespace treadle::detail::metal {
namespace {

std::string_view space_of(const gpu::Parameter& buffer, const gpu::KernelSource& source) {
  if (buffer.kind == gpu::Parameter::Kind::input) return "device const";
  // Metal's compiler takes it that buffers do not overlap, and cannot be told otherwise.
  return source.buffers_may_overlap ? "device volatile" : "device";
}

}  // namespace

std::string entry_point(const gpu::KernelSource& source) {
  return source.native.empty() ? "run_" + source.name : source.name;
}

std::string translate(const gpu::KernelSource& source) {
  if (!source.native.empty()) return source.native;
  std::string parameters;
  std::string locals;
  int slot = 0;
  int position = 0;
  for (const gpu::Parameter& parameter : source.parameters) {
    const std::string word = fmt::format("treadle_words[{}]", position++);
    if (parameter.kind == gpu::Parameter::Kind::scalar) {
      locals += fmt::format("  {0} {1} = as_type<{0}>({2}({3}));\n", parameter.type, parameter.name,
                            parameter.bytes == 4 ? "uint" : "ulong", word);
      continue;
    }
    const std::string_view space = space_of(parameter, source);
    parameters += fmt::format("    {0} char* treadle_base_{1} [[buffer({1})]],\n", space, slot);
    locals += fmt::format("  {0} {1}* const {2} = ({0} {1}*)(treadle_base_{3} + long({4}));\n",
                          space, parameter.type, parameter.name, slot++, word);
  }
  if (source.may_take_shared_bytes()) {
    parameters += "    threadgroup float4* treadle_shared [[threadgroup(0)]],\n";
  }
  return fmt::format(
      "{}\n#define local_size(axis) ((axis) == 0 ? {}u : (axis) == 1 ? {}u : {}u)\n{}\n"
      "kernel void {}(\n{}"
      "    constant ulong* treadle_words [[buffer({})]],\n"
      "    metal::uint3 treadle_local_id [[thread_position_in_threadgroup]],\n"
      "    metal::uint3 treadle_group_id [[threadgroup_position_in_grid]],\n"
      "    metal::uint3 treadle_group_count [[threadgroups_per_grid]]) {{\n{}{}\n{}\n}}\n",
      prelude_metal, source.group[0], source.group[1], source.group[2], source.helpers,
      entry_point(source), parameters, slot, locals, source.shared, source.body);
}

}  // namespace treadle::detail::metal
