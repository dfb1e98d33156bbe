#include "gpu/codegen/kernel_text.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace treadle::detail::gpu {
namespace {

std::string insertion(std::string_view request, std::span<const IncludedFile> included) {
  const std::size_t space = request.find(' ');
  std::optional<int> tag;
  if (space != std::string_view::npos) tag = request[space + 1] - '0';
  for (const IncludedFile& candidate : included) {
    if (candidate.tag && candidate.tag != tag) continue;
    std::string text = expand_section(candidate.file, request.substr(0, space), included);
    if (text.empty()) continue;
    if (tag) std::replace(text.begin(), text.end(), '$', request[space + 1]);
    return text;
  }
  fail<CompileError>("no kernel file has the section \"{}\"", request);
}

}  // namespace

std::string expand_section(const KernelFile& file, std::string_view section,
                           std::span<const IncludedFile> included) {
  const std::string heading = fmt::format("@section {}\n", section);
  const std::size_t start = file.text.find(heading);
  if (start == std::string_view::npos) return {};
  std::string_view rest = file.text.substr(start + heading.size());
  rest = rest.substr(0, rest.find("@section "));

  constexpr std::string_view directive = "@insert ";
  std::string text;
  for (std::size_t at = rest.find(directive); at != std::string_view::npos;
       at = rest.find(directive)) {
    const std::size_t request = at + directive.size();
    const std::size_t line_end = rest.find('\n', at);
    text += rest.substr(0, at);
    text += insertion(rest.substr(request, line_end - request), included);
    rest.remove_prefix(line_end + 1);
  }
  return text += rest;
}

}  // namespace treadle::detail::gpu
