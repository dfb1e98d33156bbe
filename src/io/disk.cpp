#include "io/disk.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>

#include "platform/platform.hpp"

namespace treadle::detail::io {
namespace {

namespace fs = std::filesystem;

/// Windows' C library cannot read or write gigabytes in one call.
constexpr std::size_t largest_transfer = std::size_t{1} << 30;

/// A pipe has no size to check against, and a save must never replace a device.
void require_regular(const std::string& label, const FileStatus& status) {
  if (status.is_folder) fail_system(label, "expected a file", EISDIR);
  if (!status.is_regular) fail_system(label, "expected a regular file", EINVAL);
}

}  // namespace

std::string file_label(std::string_view op, const fs::path& path) {
  const std::string name = path.string();
  std::string label = fmt::format("{}: {}", op, quote(name));
  // The system would take the part before it for the whole path.
  if (name.find('\0') != std::string::npos) {
    fail<ArgumentError>("{}: a path cannot hold a null character", label);
  }
  return label;
}

bool stays_in_folder(std::string_view path) {
  if (path.empty() || path.find('\0') != std::string_view::npos || !is_utf8(path)) return false;
  const fs::path parts = path_of(path);
  return !parts.has_root_path() && std::ranges::find(parts, "..") == parts.end();
}

void fail_system(std::string_view label, std::string_view action, int error_number) {
  const std::error_code code(error_number, std::generic_category());
  throw FileError(fmt::format("{}: {}: {}", label, action, code.message()), code);
}

InputFile::InputFile(std::string_view op, const fs::path& path)
    : Source(file_label(op, path)), file_(open_to_read(path)) {
  const std::optional<FileStatus> status = file_ ? status_of(file_.get()) : std::nullopt;
  if (!status) fail_system(label(), "cannot open it", errno);
  require_regular(label(), *status);
  size_ = status->size;
  set_size(size_);
}

void InputFile::seek(std::uint64_t offset) {
  const auto target = static_cast<std::int64_t>(std::min<std::uint64_t>(offset, size_));
  if (target == size_ - remaining()) return;
  move_to(target);
  set_size(size_ - target);
}

std::string InputFile::peek(std::size_t bytes) const {
  std::string start(bytes, '\0');
  move_to(0);
  start.resize(read_next(start.data(), bytes));
  move_to(size_ - remaining());
  return start;
}

std::int64_t InputFile::read_some(void* destination, std::int64_t bytes) {
  return static_cast<std::int64_t>(read_next(static_cast<char*>(destination), bytes));
}

void InputFile::move_to(std::int64_t offset) const {
  if (!seek_to(file_.get(), offset)) fail_system(label(), "cannot read it", errno);
}

std::size_t InputFile::read_next(char* destination, std::size_t bytes) const {
  std::size_t got = 0;
  for (std::size_t asked = 0; got == asked && got < bytes;) {
    asked = std::min(bytes, got + largest_transfer);
    got += std::fread(destination + got, 1, asked - got, file_.get());
  }
  if (std::ferror(file_.get()) != 0) fail_system(label(), "cannot read it", errno);
  return got;
}

Mapping::Mapping(const InputFile& file)
    : size_(file.size()), start_(map_file(file.file_.get(), size_)) {
  if (start_ == nullptr) fail_system(file.label(), "cannot map it", errno);
}

Mapping::~Mapping() { unmap_file(start_, size_); }

OutputFile::OutputFile(std::string_view op, const fs::path& path) : label_(file_label(op, path)) {
  const std::optional<fs::path> target = follow_links(path);
  if (!target) fail_system(label_, "cannot follow the link", errno);
  target_ = *target;
  const std::optional<FileStatus> old = status_of(path);
  if (old) require_regular(label_, *old);
  // A rename needs only the folder's permission, but a read-only file is meant to stay.
  if (old ? !may_write(path) : errno != ENOENT) fail_system(label_, "cannot write it", errno);

  static std::atomic<std::uint64_t> count = 0;
  do {
    temporary_ = target_.parent_path() / fmt::format(".treadle-{}-{}.tmp", process_id(), ++count);
    file_ = create_file(temporary_, target_);
  } while (!file_ && errno == EEXIST);
  if (!file_) fail_system(label_, "cannot create a file in its folder", errno);
}

OutputFile::~OutputFile() {
  file_.reset();
  if (!temporary_.empty()) remove_file(temporary_);
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t size = std::min(bytes.size(), largest_transfer);
    if (std::fwrite(bytes.data(), 1, size, file_.get()) != size) {
      fail_system(label_, "cannot write it", errno);
    }
    bytes.remove_prefix(size);
  }
}

void OutputFile::commit() {
  if (!flush_to_disk(file_.get()) || std::fclose(file_.release()) != 0) {
    fail_system(label_, "cannot write it", errno);
  }
  if (!move_over(temporary_, target_)) {
    fail_system(label_, "cannot put the new file in its place", errno);
  }
  temporary_.clear();
}

}  // namespace treadle::detail::io
