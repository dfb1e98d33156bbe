#include "drivers/opencl/translate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <opencl_prelude.hpp>

namespace treadle::detail::opencl {
namespace {

/// The registers per thread that leave room for the kernel's resident groups; 0 for no limit.
int register_limit(const gpu::KernelSource& source, const Description& device) {
  constexpr int granule = 8;
  constexpr int least = 32;
  constexpr int most = 255;
  if (source.resident_groups <= 1) return 0;
  const int limit = device.registers / (source.group_size() * source.resident_groups);
  return limit >= least && limit <= most ? limit / granule * granule : 0;
}

}  // namespace

// The prefix keeps a kernel's name apart from the built-in functions, such as `normalize`.
std::string entry_point(const gpu::KernelSource& source) {
  return source.native.empty() ? "run_" + source.name : source.name;
}

std::string build_options(const gpu::KernelSource& source, const Description& device) {
  std::string options = "-cl-std=CL1.2 -w";
  if (device.rounds_division_correctly) options += " -cl-fp32-correctly-rounded-divide-sqrt";
  if (const int limit = register_limit(source, device); limit > 0) {
    options += fmt::format(" -cl-nv-maxrregcount={}", limit);
  }
  return options;
}

std::string translate(const gpu::KernelSource& source, const Description& device) {
  if (!source.native.empty()) return source.native;
  using Kind = gpu::Parameter::Kind;
  std::string parameters;
  std::string buffers;
  for (const gpu::Parameter& parameter : source.parameters) {
    if (!parameters.empty()) parameters += ",";
    if (parameter.kind == Kind::scalar) {
      parameters += fmt::format("\n    {} {}", parameter.type, parameter.name);
      continue;
    }
    const char* space = parameter.kind == Kind::input ? "__global const" : "__global";
    parameters += fmt::format("\n    {0} char* {2}treadle_base_{1}, long treadle_offset_{1}", space,
                              parameter.name, source.buffers_may_overlap ? "" : "restrict ");
    buffers +=
        fmt::format("  {0} {1}* const {2} = ({0} {1}*)(treadle_base_{2} + treadle_offset_{2});\n",
                    space, parameter.type, parameter.name);
  }
  if (source.may_take_shared_bytes()) {
    parameters +=
        fmt::format("{}\n    __local float4* treadle_shared", parameters.empty() ? "" : ",");
  }
  const auto [x, y, z] = source.group;
  // NVIDIA's assembler sets a limit on registers aside when it knows the group's size.
  const std::string attribute =
      register_limit(source, device) > 0
          ? ""
          : fmt::format("__attribute__((reqd_work_group_size({}, {}, {}))) ", x, y, z);
  // The options are in the text so that they are part of the cache's key.
  return fmt::format(
      "// {}\n#define local_size(axis) ((axis) == 0 ? {}u : (axis) == 1 ? {}u : {}u)\n"
      "{}\n{}\n__kernel {}void {}({}) {{\n{}\n{}{}\n}}\n",
      build_options(source, device), x, y, z, prelude_cl, source.helpers, attribute,
      entry_point(source), parameters, source.shared, buffers, source.body);
}

std::string with_named_lines(std::string log, std::string_view text) {
  constexpr std::string_view place = "<kernel>:";
  constexpr std::string_view directive = "\n#line 1 \"";
  for (std::size_t at = 0; (at = log.find(place, at)) != std::string::npos; ++at) {
    char* after = nullptr;
    const long line = std::strtol(&log[at + place.size()], &after, 10);
    std::size_t start = 0;
    for (long i = 1; i < line && start < text.size(); ++i) {
      start = std::min(text.find('\n', start), text.size()) + 1;
    }
    std::string_view part = text.substr(0, start);
    const std::size_t named = part.rfind(directive);
    if (named == std::string_view::npos) continue;
    part.remove_prefix(named + directive.size());
    log.replace(at, after - &log[at],
                fmt::format("{}:{}", part.substr(0, part.find('"')),
                            std::count(part.begin(), part.end(), '\n')));
  }
  return log;
}

}  // namespace treadle::detail::opencl
