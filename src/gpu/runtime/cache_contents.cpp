// The names and the first bytes that are recognised here are those that disk_cache.cpp writes.
#include "gpu/runtime/cache_contents.hpp"

#include <fstream>
#include <string_view>

#include "core/fail.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::gpu {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t digest_length = 16;

bool is_hexadecimal(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// "map-0123456789abcdef.bin"
bool is_entry_name(const fs::path& name) {
  const std::string stem = name.stem().string();
  const std::size_t dash = stem.rfind('-');
  return name.extension() == ".bin" && dash != std::string::npos &&
         stem.size() == dash + 1 + digest_length && is_hexadecimal(stem.substr(dash + 1));
}

/// An entry's name with two numbers after it, as a killed process leaves it.
bool is_draft_name(fs::path name) {
  for (int number = 0; number < 2; ++number) {
    if (!name.has_extension() || !is_hexadecimal(name.extension().string().substr(1))) return false;
    name = name.stem();
  }
  return is_entry_name(name);
}

bool starts_with_checksum(const fs::path& path) {
  std::string start(digest_length, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return is_hexadecimal(start);
}

std::vector<CacheContents::File> entries_in(const fs::path& folder) {
  std::vector<CacheContents::File> files;
  std::error_code error;
  for (fs::directory_iterator item(folder, error), end; item != end; item.increment(error)) {
    const fs::path& path = item->path();
    const bool is_draft = is_draft_name(path.filename());
    if (!is_draft && !is_entry_name(path.filename())) continue;
    std::error_code gone;
    if (!fs::is_regular_file(item->symlink_status(gone))) continue;
    const auto bytes = static_cast<std::int64_t>(item->file_size(gone));
    if (!gone && ((is_draft && bytes == 0) || starts_with_checksum(path))) {
      files.push_back({path, bytes});
    }
  }
  if (error && error != std::errc::no_such_file_or_directory &&
      error != std::errc::not_a_directory) {
    throw FileError(fmt::format("cache: cannot list \"{}\": {}", folder.string(), error.message()),
                    error);
  }
  return files;
}

}  // namespace

CacheContents cache_contents() {
  CacheContents contents{cache_folder(), {{"kernels"}, {"tuning"}}};
  if (contents.folder.empty()) return contents;
  for (CacheContents::Part& part : contents.parts) {
    part.files = entries_in(contents.folder / part.name);
  }
  return contents;
}

}  // namespace treadle::detail::gpu
