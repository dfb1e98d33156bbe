// What the standard library cannot do with files on every system. A function that fails gives null,
// nothing or false, and sets errno.
#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace treadle::detail {

/// Narrow text is UTF-8, where on Windows the standard library would take it in the C locale.
inline std::filesystem::path path_of(std::string_view text) {
  return std::u8string(text.begin(), text.end());
}

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
/// It is binary, and no child process inherits it.
using FileHandle = std::unique_ptr<std::FILE, CloseFile>;

struct FileStatus {
  bool is_regular;
  bool is_folder;
  std::int64_t size;
};
std::optional<FileStatus> status_of(const std::filesystem::path& path);
std::optional<FileStatus> status_of(std::FILE* file);
bool may_write(const std::filesystem::path& path);

/// The absolute path of a file that exists, with no link in it.
std::optional<std::filesystem::path> real_path(const std::filesystem::path& path);
/// Where a chain of symbolic links ends, or `path` if it is no link.
std::optional<std::filesystem::path> follow_links(const std::filesystem::path& path);

/// It does not wait for the writer of a pipe.
FileHandle open_to_read(const std::filesystem::path& path);
bool seek_to(std::FILE* file, std::int64_t offset);
/// The first `bytes`, which must not be 0, as read-only memory.
void* map_file(std::FILE* file, std::size_t bytes);
void unmap_file(void* memory, std::size_t bytes);

/// A new file to write, with the permissions of `successor_of` if that exists.
FileHandle create_file(const std::filesystem::path& path,
                       const std::filesystem::path& successor_of);
bool flush_to_disk(std::FILE* file);
/// In one step, so that a reader of `target` finds the old file or the new one.
bool move_over(const std::filesystem::path& path, const std::filesystem::path& target);
void remove_file(const std::filesystem::path& path);

}  // namespace treadle::detail
