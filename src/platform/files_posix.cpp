// Files on Linux, Android and macOS.
#if !defined(_WIN32)

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <tuple>

#include "platform/files.hpp"
#include "platform/platform.hpp"

namespace treadle::detail {
namespace {

namespace fs = std::filesystem;

FileHandle open_file(const fs::path& path, int flags, mode_t permissions = 0) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, permissions);
  if (descriptor < 0) return nullptr;
  FileHandle file(fdopen(descriptor, (flags & O_WRONLY) != 0 ? "wb" : "rb"));
  if (!file) close(descriptor);
  return file;
}

FileStatus summary_of(const struct stat& status) {
  return {S_ISREG(status.st_mode), S_ISDIR(status.st_mode), status.st_size};
}

}  // namespace

std::optional<FileStatus> status_of(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return summary_of(status);
}

std::optional<FileStatus> status_of(std::FILE* file) {
  struct stat status {};
  if (fstat(fileno(file), &status) != 0) return std::nullopt;
  return summary_of(status);
}

bool may_write(const fs::path& path) {
  // Android refuses the flag, and there a process's real user is always its effective one.
  return faccessat(AT_FDCWD, path.c_str(), W_OK, on_android ? 0 : AT_EACCESS) == 0;
}

std::optional<fs::path> real_path(const fs::path& path) {
  std::error_code error;
  fs::path found = fs::canonical(path, error);
  if (!error) return found;
  errno = error.value();
  return std::nullopt;
}

std::optional<fs::path> follow_links(const fs::path& path) {
  constexpr int most_links = 40;
  fs::path end = path;
  for (int followed = 0; followed <= most_links; ++followed) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(end, not_a_link);
    if (not_a_link) return end;
    end = end.parent_path() / next;
  }
  errno = ELOOP;
  return std::nullopt;
}

FileHandle open_to_read(const fs::path& path) { return open_file(path, O_RDONLY | O_NONBLOCK); }

bool seek_to(std::FILE* file, std::int64_t offset) { return fseeko(file, offset, SEEK_SET) == 0; }

void* map_file(std::FILE* file, std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, fileno(file), 0);
  return memory != MAP_FAILED ? memory : nullptr;
}

void unmap_file(void* memory, std::size_t bytes) { munmap(memory, bytes); }

FileHandle create_file(const fs::path& path, const fs::path& successor_of) {
  struct stat old {};
  const bool succeeds = stat(successor_of.c_str(), &old) == 0;
  FileHandle file = open_file(path, O_WRONLY | O_CREAT | O_EXCL, succeeds ? 0600 : 0666);
  if (file && succeeds) {
    // Only root may give a file away, and some file systems have no owners or permissions.
    const int descriptor = fileno(file.get());
    std::ignore = fchown(descriptor, static_cast<uid_t>(-1), old.st_gid);
    std::ignore = fchmod(descriptor, old.st_mode & 0777);
    std::ignore = fchown(descriptor, old.st_uid, static_cast<gid_t>(-1));
  }
  return file;
}

// Some file systems cannot flush; there, written is as safe as it gets.
bool flush_to_disk(std::FILE* file) {
  return std::fflush(file) == 0 &&
         (fsync(fileno(file)) == 0 || errno == EINVAL || errno == ENOTSUP);
}

bool move_over(const fs::path& path, const fs::path& target) {
  if (std::rename(path.c_str(), target.c_str()) != 0) return false;
  // This makes the rename itself last. The file is whole whether or not it works.
  if (const FileHandle folder = open_file(target.parent_path() / ".", O_RDONLY)) {
    fsync(fileno(folder.get()));
  }
  return true;
}

void remove_file(const fs::path& path) { unlink(path.c_str()); }

}  // namespace treadle::detail

#endif
