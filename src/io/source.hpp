// Bytes that come from a file, and the text in them. Neither is trusted.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "core/fail.hpp"

namespace treadle::detail::io {

/// In quotes, escaped and cut to a readable length, so that any bytes can stand in a message.
std::string quote(std::string_view text);
bool is_utf8(std::string_view text);

/// A run of bytes of known length that is read once, in order: a file, or a member of an archive.
class Source {
 public:
  /// `label` opens each message: the operation, the path, and the member if there is one.
  explicit Source(std::string label) : label_(std::move(label)) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  const std::string& label() const { return label_; }
  std::int64_t remaining() const { return remaining_; }

  /// Refuses a source with fewer bytes left. Call it before allocating for them.
  void require(std::int64_t bytes, std::string_view what) const;
  void read(void* destination, std::int64_t bytes, std::string_view what);
  std::string read_text(std::int64_t bytes, std::string_view what);
  /// An unsigned little-endian integer of at most 8 bytes.
  std::uint64_t read_integer(int bytes, std::string_view what);

  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> cause, Args&&... args) const {
    fail<FormatError>("{}: {}", label_, fmt::format(cause, std::forward<Args>(args)...));
  }

 protected:
  void set_size(std::int64_t bytes) { remaining_ = bytes; }

 private:
  /// Gives the number of bytes read, which is smaller only at the end of the data.
  virtual std::int64_t read_some(void* destination, std::int64_t bytes) = 0;

  std::string label_;
  std::int64_t remaining_ = 0;
};

}  // namespace treadle::detail::io
