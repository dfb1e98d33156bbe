// Puts the sections of kernel files together. `@section name` opens a section. `@insert name`
// copies one in, and `@insert name 1` does so with each `$` replaced by the tag 1.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace treadle::detail::gpu {

struct KernelFile {
  std::string_view name;
  std::string_view text;
};

struct IncludedFile {
  KernelFile file;
  /// If set, the file serves only insertions with this tag.
  std::optional<int> tag;
};

/// A section of `file` with its insertions made; empty if there is no such section.
std::string expand_section(const KernelFile& file, std::string_view section,
                           std::span<const IncludedFile> included);

}  // namespace treadle::detail::gpu
