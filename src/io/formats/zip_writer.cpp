#include <zlib.h>

#include <algorithm>

#include "io/formats/zip.hpp"
#include "io/limits.hpp"

namespace treadle::detail::io::zip {
namespace {

constexpr std::uint64_t plain_version = 20;
constexpr std::uint64_t zip64_version = 45;
constexpr std::uint64_t name_is_utf8 = 1 << 11;
/// 1 January 1980, the earliest that the format has.
constexpr std::uint64_t fixed_date = 1 << 5 | 1;
constexpr std::uint64_t made_on_unix = 3 << 8;
constexpr std::uint64_t readable_file = std::uint64_t{0100644} << 16;

struct Field {
  std::uint64_t value;
  std::size_t bytes;
};

/// Little-endian. A value too large for its field fills it with ones, which points to ZIP64.
std::string packed(std::initializer_list<Field> fields) {
  std::string text;
  for (auto [value, bytes] : fields) {
    value = std::min(value, UINT64_MAX >> (64 - 8 * bytes));
    text.append(reinterpret_cast<const char*>(&value), bytes);
  }
  return text;
}

std::string zip64_field(const std::string& values) {
  return values.empty() ? "" : packed({{zip64_field_id, 2}, {values.size(), 2}}) + values;
}

}  // namespace

void Writer::add(std::string_view name, std::initializer_list<std::string_view> parts) {
  std::uint64_t size = 0;
  std::uint64_t checksum = 0;
  for (const std::string_view part : parts) {
    // zlib takes a null pointer for a request to start again.
    if (part.empty()) continue;
    size += part.size();
    checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(part.data()), part.size());
  }
  const std::string large_sizes = size < see_zip64 ? "" : packed({{size, 8}, {size, 8}});
  const std::string large_offset = position_ < see_zip64 ? "" : packed({{position_, 8}});
  const std::string own_extra = zip64_field(large_sizes);
  const std::string listed_extra = zip64_field(large_sizes + large_offset);

  // The member's header and its entry share these. The zeros are the method, stored, and the time.
  const std::string common = packed({{listed_extra.empty() ? plain_version : zip64_version, 2},
                                     {name_is_utf8, 2},
                                     {0, 2},
                                     {0, 2},
                                     {fixed_date, 2},
                                     {checksum, 4},
                                     {size, 4},
                                     {size, 4},
                                     {name.size(), 2}});
  // The zeros are the comment's length, the disk, and the internal attributes.
  directory_ += fmt::format(
      "{}{}{}{}{}{}", entry_signature, packed({{made_on_unix | zip64_version, 2}}), common,
      packed({{listed_extra.size(), 2}, {0, 6}, {readable_file, 4}, {position_, 4}}), name,
      listed_extra);
  if (directory_.size() > listing_limit) {
    fail<ArgumentError>("{}: an archive's directory has at most {} bytes; these names need more",
                        file_.label(), listing_limit);
  }
  const std::string header = fmt::format("{}{}{}{}{}", member_signature, common,
                                         packed({{own_extra.size(), 2}}), name, own_extra);
  file_.write(header);
  for (const std::string_view part : parts) file_.write(part);
  position_ += header.size() + size;
  ++count_;
}

void Writer::finish(std::string_view comment) {
  file_.write(directory_);
  const std::uint64_t bytes = directory_.size();
  // Each count is there twice, for this disk and for all, and the zeros number the disks.
  if (count_ >= 0xffff || position_ >= see_zip64) {
    constexpr std::uint64_t rest_of_record = 44;
    file_.write(end64_signature);
    file_.write(packed({{rest_of_record, 8}, {zip64_version, 2}, {zip64_version, 2}, {0, 8}}));
    file_.write(packed({{count_, 8}, {count_, 8}, {bytes, 8}, {position_, 8}}));
    file_.write(locator_signature);
    file_.write(packed({{0, 4}, {position_ + bytes, 8}, {1, 4}}));
  }
  file_.write(end_signature);
  file_.write(packed({{0, 4}, {count_, 2}, {count_, 2}, {bytes, 4}, {position_, 4}}));
  file_.write(packed({{comment.size(), 2}}));
  file_.write(comment);
}

}  // namespace treadle::detail::io::zip
