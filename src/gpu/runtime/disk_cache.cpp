// A file holds a checksum of the rest, the label, and the contents.
#include "gpu/runtime/disk_cache.hpp"

#include <fstream>
#include <random>

#include "core/fail.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::gpu {
namespace {

std::string digest(std::string_view bytes) {
  return fmt::format("{:016x}", std::uint64_t{std::hash<std::string_view>()(bytes)});
}

}  // namespace

CacheEntry::CacheEntry(std::string_view folder, std::string_view stem, std::string label)
    : label_(std::move(label)), path_(cache_folder()) {
  if (!path_.empty()) path_ = path_ / folder / fmt::format("{}-{}.bin", stem, digest(label_));
}

std::optional<std::string> CacheEntry::read() const {
  std::ifstream file(path_, std::ios::binary);
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path_, error);
  std::string checksum = digest("");
  if (error || size < checksum.size() || size > (std::uintmax_t{1} << 28)) return std::nullopt;
  std::string rest(size - checksum.size(), '\0');
  file.read(checksum.data(), std::ssize(checksum)).read(rest.data(), std::ssize(rest));
  if (!file || checksum != digest(rest) || !rest.starts_with(label_)) return std::nullopt;
  return rest.substr(label_.size());
}

void CacheEntry::write(const std::string& contents) const {
  if (path_.empty()) return;
  std::error_code error;
  std::filesystem::create_directories(path_.parent_path(), error);
  // Renamed into place, so that other processes see all of it or nothing.
  std::filesystem::path draft = path_;
  draft += fmt::format(".{}.{:x}", process_id(), std::random_device()());
  std::ofstream file(draft, std::ios::binary);
  const std::string rest = label_ + contents;
  file << digest(rest) << rest;
  file.close();
  if (file) std::filesystem::rename(draft, path_, error);
  if (!file || error) std::filesystem::remove(draft, error);
}

}  // namespace treadle::detail::gpu
