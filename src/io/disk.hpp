// Files as the operating system sees them. Each of its refusals becomes a FileError.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "io/source.hpp"
#include "platform/files.hpp"

namespace treadle::detail::io {

/// What opens each message about a file: `load: "x.npy"`.
std::string file_label(std::string_view op, const std::filesystem::path& path);

/// Whether a path that a file gives names something within that file's folder, by its text alone.
bool stays_in_folder(std::string_view path);

[[noreturn]] void fail_system(std::string_view label, std::string_view action, int error_number);

class InputFile final : public Source {
 public:
  InputFile(std::string_view op, const std::filesystem::path& path);

  std::int64_t size() const { return size_; }
  /// An offset past the end leaves nothing to read.
  void seek(std::uint64_t offset);
  /// The first bytes, or all of a shorter file. They are still there to be read.
  std::string peek(std::size_t bytes) const;

 private:
  friend class Mapping;
  std::int64_t read_some(void* destination, std::int64_t bytes) override;
  void move_to(std::int64_t offset) const;
  std::size_t read_next(char* destination, std::size_t bytes) const;

  FileHandle file_;
  std::int64_t size_ = 0;
};

/// A file that is not empty, as read-only memory. Only the pages that are looked at get read.
class Mapping {
 public:
  explicit Mapping(const InputFile& file);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();

  std::string_view bytes() const { return {static_cast<const char*>(start_), size_}; }

 private:
  std::size_t size_;
  void* start_;
};

/// A temporary file beside `path`, which takes its place on `commit` and is otherwise removed.
class OutputFile {
 public:
  OutputFile(std::string_view op, const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  const std::string& label() const { return label_; }
  void write(std::string_view bytes);
  void commit();

 private:
  std::string label_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  FileHandle file_;
};

}  // namespace treadle::detail::io
