// The part of the zip format that .npz files use: stored and deflated members, and ZIP64. Each
// member has a header and its bytes. A directory of all of them follows, and then an end record.
// zlib inflates and computes the checksums. libzip and conda's minizip would bring OpenSSL into
// every package, and Debian 12's minizip misreads ZIP64.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/disk.hpp"

struct z_stream_s;  // NOLINT(readability-identifier-naming): zlib's

namespace treadle::detail::io::zip {

inline constexpr std::string_view member_signature = "PK\3\4";
inline constexpr std::string_view entry_signature = "PK\1\2";
inline constexpr std::string_view end_signature = "PK\5\6";
inline constexpr std::string_view end64_signature = "PK\6\6";
inline constexpr std::string_view locator_signature = "PK\6\7";

/// In a 32-bit field, it says that the value is in a ZIP64 field.
inline constexpr std::uint64_t see_zip64 = 0xffffffff;
inline constexpr std::uint64_t zip64_field_id = 1;
inline constexpr std::size_t longest_name = 0xffff;
inline constexpr std::size_t longest_comment = 0xffff;

/// A member as the directory lists it. The sizes in its own header may be placeholders.
struct Entry {
  std::string name;
  std::uint64_t size = 0;
  std::uint64_t packed_size = 0;
  std::uint64_t offset = 0;
  std::uint32_t checksum = 0;
  bool is_deflated = false;
  /// Why `MemberReader` will refuse it. Empty if it will not.
  std::string_view fault{};
};

/// All members but folders, once it is sure that the file can hold their packed bytes.
std::vector<Entry> read_directory(InputFile& file);
/// That of the whole archive.
std::string read_comment(InputFile& file);

/// One member's unpacked bytes. It moves the file's position, so only one may be in use at a time.
class MemberReader final : public Source {
 public:
  MemberReader(InputFile& file, const Entry& entry);

  /// Once all is read, checks that the member ends there and has the right checksum.
  void check_end();

 private:
  struct EndInflating {
    void operator()(z_stream_s* stream) const;
  };

  std::int64_t read_some(void* destination, std::int64_t bytes) override;
  std::int64_t inflate_into(char* destination, std::int64_t bytes);

  InputFile& file_;
  const Entry& entry_;
  std::int64_t packed_left_;
  std::uint32_t checksum_ = 0;
  // Only for a deflated member.
  std::unique_ptr<z_stream_s, EndInflating> inflater_;
  std::string packed_;
  bool has_ended_ = false;
};

/// Stores members as they are. Equal members give an equal file.
class Writer {
 public:
  explicit Writer(OutputFile& file) : file_(file) {}

  /// `name` is UTF-8. The member's bytes are the parts, one after the other.
  void add(std::string_view name, std::initializer_list<std::string_view> parts);
  /// `comment` has at most `longest_comment` bytes.
  void finish(std::string_view comment);

 private:
  OutputFile& file_;
  std::string directory_;
  std::uint64_t count_ = 0;
  std::uint64_t position_ = 0;
};

}  // namespace treadle::detail::io::zip
