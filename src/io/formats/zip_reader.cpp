#include <zlib.h>

#include <algorithm>
#include <new>
#include <utility>

#include "io/formats/zip.hpp"
#include "io/limits.hpp"

namespace treadle::detail::io::zip {
namespace {

// The lengths of the records' fixed parts.
constexpr std::int64_t member_header_bytes = 30;
constexpr std::int64_t entry_bytes = 46;
constexpr std::int64_t end_bytes = 22;
constexpr std::int64_t end64_bytes = 56;
constexpr std::int64_t locator_bytes = 20;

constexpr std::string_view claims_too_much = "claims more bytes than the file can hold";

/// The little-endian number at byte `at` of a record.
std::uint64_t field(std::string_view record, std::size_t at, std::size_t bytes) {
  std::uint64_t value = 0;
  record.copy(reinterpret_cast<char*>(&value), bytes, at);
  return value;
}

void require_intact(const Source& source, bool holds, std::string_view otherwise) {
  if (!holds) source.refuse("the archive is damaged: {}", otherwise);
}

std::string read_record(InputFile& file, std::string_view signature, std::int64_t bytes) {
  std::string record = file.read_text(bytes, "a record of the archive");
  require_intact(file, record.starts_with(signature), "a record is not where it should be");
  return record;
}

struct Directory {
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  std::uint64_t offset = 0;
};

/// The end of the file, and where in it the end record starts.
struct Tail {
  std::int64_t start = 0;
  std::string bytes;
  std::size_t end_record = 0;
};

Tail read_tail(InputFile& file) {
  // A comment may follow the end record.
  constexpr std::int64_t longest = locator_bytes + end_bytes + longest_comment;
  Tail tail;
  tail.start = std::max<std::int64_t>(file.size() - longest, 0);
  file.seek(tail.start);
  tail.bytes = file.read_text(file.remaining(), "the archive's end");
  tail.end_record = std::ssize(tail.bytes) < end_bytes
                        ? std::string::npos
                        : tail.bytes.rfind(end_signature, tail.bytes.size() - end_bytes);
  if (tail.end_record == std::string::npos) {
    file.refuse("the file is cut off or damaged: the archive has no directory");
  }
  return tail;
}

Directory find_directory(InputFile& file) {
  const auto [tail_start, tail, at] = read_tail(file);
  Directory directory{field(tail, at + 10, 2), field(tail, at + 12, 4), field(tail, at + 16, 4)};
  std::uint64_t end = tail_start + at;
  std::uint64_t disk = field(tail, at + 4, 2);
  if (at >= locator_bytes && tail.substr(at - locator_bytes, 4) == locator_signature) {
    end = field(tail, at - locator_bytes + 8, 8);
    file.seek(end);
    const std::string record = read_record(file, end64_signature, end64_bytes);
    directory = {field(record, 32, 8), field(record, 40, 8), field(record, 48, 8)};
    disk = field(record, 16, 4);
  }
  if (disk != 0) file.refuse("the archive is one part of several; join them first");
  if (directory.bytes > listing_limit) {
    file.refuse("an archive's directory has at most {} bytes, got {}", listing_limit,
                directory.bytes);
  }
  if (directory.count > tensor_count_limit) {
    file.refuse("a file has at most {} tensors, got {}", tensor_count_limit, directory.count);
  }
  require_intact(file, directory.bytes <= end && directory.offset == end - directory.bytes,
                 "its directory is not where it should be");
  return directory;
}

/// Extra fields each have an id and a length. That of ZIP64 holds only the values that need it.
void take_zip64_values(Entry& entry, std::string_view extras, const Source& file) {
  std::string_view values;
  while (extras.size() >= 4) {
    const std::string_view body = extras.substr(4, field(extras, 2, 2));
    if (field(extras, 0, 2) == zip64_field_id) values = body;
    extras.remove_prefix(4 + body.size());
  }
  for (std::uint64_t* value : {&entry.size, &entry.packed_size, &entry.offset}) {
    if (*value != see_zip64) continue;
    require_intact(file, values.size() >= 8, "a ZIP64 field is missing");
    *value = field(values, 0, 8);
    values.remove_prefix(8);
  }
}

void require_of_member(const Source& file, const Entry& entry, bool holds,
                       std::string_view otherwise) {
  if (!holds) file.refuse("member {} {}", quote(entry.name), otherwise);
}

Entry read_entry(InputFile& file) {
  const std::string record = read_record(file, entry_signature, entry_bytes);
  const auto read_part = [&](std::size_t length_at) {
    return file.read_text(static_cast<std::int64_t>(field(record, length_at, 2)), "the directory");
  };
  const std::uint64_t method = field(record, 10, 2);
  Entry entry{.name = read_part(28),
              .size = field(record, 24, 4),
              .packed_size = field(record, 20, 4),
              .offset = field(record, 42, 4),
              .checksum = static_cast<std::uint32_t>(field(record, 16, 4)),
              .is_deflated = method == Z_DEFLATED};
  take_zip64_values(entry, read_part(30), file);
  read_part(32);  // a comment
  const std::uint64_t ratio = entry.is_deflated ? deflate_ratio_limit : 1;
  if ((field(record, 8, 2) & 1) != 0) {
    entry.fault = "is encrypted";
  } else if (method != 0 && !entry.is_deflated) {
    entry.fault = "must be stored or deflated";
  } else if (entry.size > entry.packed_size * ratio) {
    entry.fault = claims_too_much;
  }
  return entry;
}

}  // namespace

std::vector<Entry> read_directory(InputFile& file) {
  const Directory directory = find_directory(file);
  file.seek(directory.offset);
  const std::int64_t left_at_end = file.remaining() - static_cast<std::int64_t>(directory.bytes);
  std::vector<Entry> entries;
  std::uint64_t unclaimed = directory.offset;
  for (std::uint64_t i = 0; i < directory.count && file.remaining() > left_at_end; ++i) {
    entries.push_back(read_entry(file));
    const Entry& entry = entries.back();
    // Adding the sizes up also stops many members from sharing the same bytes.
    require_of_member(file, entry, entry.packed_size <= unclaimed, claims_too_much);
    unclaimed -= entry.packed_size;
  }
  require_intact(file, entries.size() == directory.count && file.remaining() == left_at_end,
                 "its directory does not have the stated number of members");
  std::erase_if(entries,
                [](const Entry& entry) { return entry.name.ends_with('/') && entry.size == 0; });
  return entries;
}

std::string read_comment(InputFile& file) {
  const auto [tail_start, tail, at] = read_tail(file);
  file.seek(tail_start + at + end_bytes);
  return file.read_text(static_cast<std::int64_t>(field(tail, at + 20, 2)), "the comment");
}

void MemberReader::EndInflating::operator()(z_stream* stream) const {
  inflateEnd(stream);
  delete stream;
}

MemberReader::MemberReader(InputFile& file, const Entry& entry)
    : Source(fmt::format("{}, member {}", file.label(), quote(entry.name))),
      file_(file),
      entry_(entry),
      packed_left_(static_cast<std::int64_t>(entry.packed_size)) {
  require_of_member(file, entry, entry.fault.empty(), entry.fault);
  set_size(static_cast<std::int64_t>(entry.size));
  file.seek(entry.offset);
  const std::string header = read_record(file, member_signature, member_header_bytes);
  const std::size_t name_bytes = field(header, 26, 2);
  const std::string name_and_extras = file.read_text(
      static_cast<std::int64_t>(name_bytes + field(header, 28, 2)), "a member's header");
  require_intact(*this, name_and_extras.compare(0, name_bytes, entry.name) == 0,
                 "the member's header has another name");
  file.require(packed_left_, "a member");
  if (entry.is_deflated) {
    inflater_.reset(new z_stream{});
    // A negative size says that the data has no zlib header.
    if (inflateInit2(inflater_.get(), -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
}

void MemberReader::check_end() {
  char extra = 0;
  const bool ends = inflater_ ? inflate_into(&extra, 1) == 0 && has_ended_ : packed_left_ == 0;
  require_intact(*this, ends, "the member does not end at its stated size");
  require_intact(*this, checksum_ == entry_.checksum, "the member's checksum (CRC-32) is wrong");
}

std::int64_t MemberReader::read_some(void* destination, std::int64_t bytes) {
  // In pieces, which are still in the cache for the checksum.
  constexpr std::int64_t piece_bytes = 1 << 18;
  std::int64_t done = 0;
  while (done < bytes) {
    char* const piece = static_cast<char*>(destination) + done;
    std::int64_t got = std::min(piece_bytes, bytes - done);
    if (inflater_) {
      got = inflate_into(piece, got);
      if (got == 0) break;
    } else {
      file_.read(piece, got, "a member");
      packed_left_ -= got;
    }
    checksum_ = crc32_z(checksum_, reinterpret_cast<const Bytef*>(piece), got);
    done += got;
  }
  return done;
}

std::int64_t MemberReader::inflate_into(char* destination, std::int64_t bytes) {
  z_stream& stream = *inflater_;
  stream.next_out = reinterpret_cast<Bytef*>(destination);
  stream.avail_out = static_cast<uInt>(bytes);
  while (stream.avail_out > 0 && !has_ended_) {
    if (stream.avail_in == 0 && packed_left_ > 0) {
      // The first piece is small, since often only the array's header is wanted.
      packed_.resize(std::min<std::int64_t>(packed_left_, packed_.empty() ? 1 << 10 : 1 << 16));
      file_.read(packed_.data(), std::ssize(packed_), "a member");
      packed_left_ -= std::ssize(packed_);
      stream.next_in = reinterpret_cast<Bytef*>(packed_.data());
      stream.avail_in = static_cast<uInt>(packed_.size());
    }
    const int status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) break;  // the packed bytes have run out
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    has_ended_ = status == Z_STREAM_END;
    require_intact(*this, status == Z_OK || has_ended_, "the member cannot be inflated");
  }
  return bytes - stream.avail_out;
}

}  // namespace treadle::detail::io::zip
