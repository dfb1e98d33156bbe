// A file on disk holds a checksum of the rest, the compiler's identity with the whole source, and
// the binary. One that is cut off, damaged or another's is simply built again, and a cache that
// cannot be written only costs time.
#include "gpu/kernel_cache.hpp"

#include <fstream>
#include <random>

#include "core/fail.hpp"
#include "core/platform.hpp"

namespace treadle::detail::gpu {
namespace {

std::string digest(std::string_view bytes) {
  return fmt::format("{:016x}", std::uint64_t{std::hash<std::string_view>()(bytes)});
}

std::optional<std::string> read_binary(const std::filesystem::path& path, std::string_view label) {
  std::ifstream file(path, std::ios::binary);
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  std::string checksum = digest("");
  if (error || size < checksum.size() || size > (std::uintmax_t{1} << 28)) return std::nullopt;
  std::string rest(size - checksum.size(), '\0');
  file.read(checksum.data(), std::ssize(checksum)).read(rest.data(), std::ssize(rest));
  if (!file || checksum != digest(rest) || !rest.starts_with(label)) return std::nullopt;
  return rest.substr(label.size());
}

void write_entry(const std::filesystem::path& path, const std::string& contents) {
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  // Renamed into place, so that other processes see all of it or nothing.
  std::filesystem::path draft = path;
  draft += fmt::format(".{}.{:x}", process_id(), std::random_device()());
  std::ofstream file(draft, std::ios::binary);
  file << digest(contents) << contents;
  file.close();
  if (file) std::filesystem::rename(draft, path, error);
  if (!file || error) std::filesystem::remove(draft, error);
}

}  // namespace

KernelCache::Entry& KernelCache::entry_for(const std::string& key) {
  const std::scoped_lock lock(mutex_);
  return entries_[key];
}

std::unique_ptr<Program> KernelCache::build(const KernelSource& source) {
  const std::string text = driver_.translate(source);
  const std::string label =
      fmt::format("{}\n{}\n{}", driver_.compiler_identity(), text.size(), text);
  const std::filesystem::path folder = cache_folder();
  const std::filesystem::path path =
      folder / "kernels" / fmt::format("{}-{}.bin", source.name, digest(label));
  if (const auto binary = folder.empty() ? std::nullopt : read_binary(path, label)) {
    if (auto program = driver_.load(source, *binary)) return program;
  }
  std::string binary;
  std::unique_ptr<Program> program = driver_.compile(source, text, binary);
  ++compiles_;
  if (!folder.empty() && !binary.empty()) write_entry(path, label + binary);
  return program;
}

}  // namespace treadle::detail::gpu
