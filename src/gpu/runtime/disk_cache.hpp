// What is costly to make again, kept between runs.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace treadle::detail::gpu {

/// An entry that is cut off, damaged or another's reads as absent, and a cache that cannot be
/// written only costs time.
class CacheEntry {
 public:
  /// `label` is all that the contents depend on. `stem` only makes the file's name readable.
  CacheEntry(std::string_view folder, std::string_view stem, std::string label);

  std::optional<std::string> read() const;
  void write(const std::string& contents) const;

 private:
  std::string label_;
  /// Empty if there is no cache folder.
  std::filesystem::path path_;
};

}  // namespace treadle::detail::gpu
