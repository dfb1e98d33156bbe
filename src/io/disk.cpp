#include "io/disk.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <tuple>

namespace treadle::detail::io {
namespace {

namespace fs = std::filesystem;

/// Null, with errno set, if the system refuses.
FileHandle open_file(const fs::path& path, int flags, mode_t permissions = 0) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, permissions);
  if (descriptor < 0) return nullptr;
  FileHandle file(fdopen(descriptor, (flags & O_WRONLY) != 0 ? "wb" : "rb"));
  if (!file) close(descriptor);
  return file;
}

/// A pipe has no size to check against, and a save must never replace a device.
void require_regular(const std::string& label, const struct stat& status) {
  if (S_ISDIR(status.st_mode)) fail_system(label, "expected a file", EISDIR);
  if (!S_ISREG(status.st_mode)) fail_system(label, "expected a regular file", EINVAL);
}

/// Where a chain of symbolic links ends, whether or not a file is there.
fs::path follow_links(const std::string& label, fs::path path) {
  constexpr int most_links = 40;
  for (int followed = 0; followed <= most_links; ++followed) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / next;
  }
  fail_system(label, "cannot follow the link", ELOOP);
}

/// Some file systems cannot flush; there, written is as safe as it gets.
bool flush_to_disk(std::FILE* file) {
  return std::fflush(file) == 0 &&
         (fsync(fileno(file)) == 0 || errno == EINVAL || errno == ENOTSUP);
}

}  // namespace

std::string file_label(std::string_view op, const fs::path& path) {
  std::string label = fmt::format("{}: {}", op, quote(path.native()));
  // The system would take the part before it for the whole path.
  if (path.native().find('\0') != std::string::npos) {
    fail<ArgumentError>("{}: a path cannot hold a null character", label);
  }
  return label;
}

void fail_system(std::string_view label, std::string_view action, int error_number) {
  const std::error_code code(error_number, std::generic_category());
  throw FileError(fmt::format("{}: {}: {}", label, action, code.message()), code);
}

InputFile::InputFile(std::string_view op, const fs::path& path)
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    : Source(file_label(op, path)), file_(open_file(path, O_RDONLY | O_NONBLOCK)) {
  struct stat status {};
  if (!file_ || fstat(fileno(file_.get()), &status) != 0) {
    fail_system(label(), "cannot open it", errno);
  }
  require_regular(label(), status);
  size_ = status.st_size;
  set_size(size_);
}

void InputFile::seek(std::uint64_t offset) {
  const auto target = static_cast<std::int64_t>(std::min<std::uint64_t>(offset, size_));
  if (target == size_ - remaining()) return;
  if (fseeko(file_.get(), target, SEEK_SET) != 0) fail_system(label(), "cannot read it", errno);
  set_size(size_ - target);
}

std::string InputFile::peek(std::size_t bytes) const {
  std::string start(bytes, '\0');
  const ssize_t got = pread(fileno(file_.get()), start.data(), bytes, 0);
  if (got < 0) fail_system(label(), "cannot read it", errno);
  start.resize(got);
  return start;
}

std::int64_t InputFile::read_some(void* destination, std::int64_t bytes) {
  const std::size_t got = std::fread(destination, 1, bytes, file_.get());
  if (std::ferror(file_.get()) != 0) fail_system(label(), "cannot read it", errno);
  return static_cast<std::int64_t>(got);
}

Mapping::Mapping(const InputFile& file)
    : size_(file.size()),
      start_(mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, fileno(file.file_.get()), 0)) {
  if (start_ == MAP_FAILED) fail_system(file.label(), "cannot map it", errno);
}

Mapping::~Mapping() { munmap(start_, size_); }

OutputFile::OutputFile(std::string_view op, const fs::path& path)
    : label_(file_label(op, path)), target_(follow_links(label_, path)) {
  struct stat old {};
  const bool replaces = stat(path.c_str(), &old) == 0;
  if (replaces) require_regular(label_, old);
  // A rename needs only the folder's permission, but a read-only file is meant to stay.
  if (replaces ? faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0 : errno != ENOENT) {
    fail_system(label_, "cannot write it", errno);
  }

  static std::atomic<std::uint64_t> count = 0;
  do {
    temporary_ = target_.parent_path() / fmt::format(".treadle-{}-{}.tmp", getpid(), ++count);
    file_ = open_file(temporary_, O_WRONLY | O_CREAT | O_EXCL, replaces ? 0600 : 0666);
  } while (!file_ && errno == EEXIST);
  if (!file_) fail_system(label_, "cannot create a file in its folder", errno);

  if (replaces) {
    // Only root may give a file away, and some file systems have no owners or permissions.
    const int descriptor = fileno(file_.get());
    std::ignore = fchown(descriptor, static_cast<uid_t>(-1), old.st_gid);
    std::ignore = fchmod(descriptor, old.st_mode & 0777);
    std::ignore = fchown(descriptor, old.st_uid, static_cast<gid_t>(-1));
  }
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size()) {
    fail_system(label_, "cannot write it", errno);
  }
}

void OutputFile::commit() {
  if (!flush_to_disk(file_.get()) || std::fclose(file_.release()) != 0) {
    fail_system(label_, "cannot write it", errno);
  }
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) {
    fail_system(label_, "cannot put the new file in its place", errno);
  }
  temporary_.clear();
  // This makes the rename itself last. The file is whole whether or not it works.
  if (const FileHandle folder = open_file(target_.parent_path() / ".", O_RDONLY)) {
    fsync(fileno(folder.get()));
  }
}

}  // namespace treadle::detail::io
