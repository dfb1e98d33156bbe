// An .npz file is a zip archive of .npy files. libzip is C, so no exception may pass through it.
#include <fcntl.h>
#include <unistd.h>
#include <zip.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include "io/formats.hpp"
#include "io/stored_tensor.hpp"

namespace treadle::detail::io {
namespace {

constexpr std::string_view member_suffix = ".npy";
constexpr std::size_t longest_member_name = 65535;
/// The most that deflate can make of one byte.
constexpr std::uint64_t deflate_ratio_limit = 1032;

struct ZipDeleter {
  void operator()(zip_t* archive) const { zip_discard(archive); }
  void operator()(zip_file_t* member) const { zip_fclose(member); }
};
using Archive = std::unique_ptr<zip_t, ZipDeleter>;

struct ZipError : zip_error_t {
  explicit ZipError(int code = ZIP_ER_OK) : zip_error_t{} { zip_error_init_with_code(this, code); }
  ZipError(const ZipError&) = delete;
  ZipError& operator=(const ZipError&) = delete;
  ~ZipError() { zip_error_fini(this); }
};

[[noreturn]] void fail_zip(const std::string& label, zip_error_t* error) {
  const int code = zip_error_code_zip(error);
  if (code == ZIP_ER_MEMORY) fail<OutOfMemory>("{}: the archive does not fit in memory", label);
  if (code == ZIP_ER_READ && zip_error_code_system(error) != 0) {
    fail_system(label, "cannot read it", zip_error_code_system(error));
  }
  if (code == ZIP_ER_NOZIP) {
    fail<FormatError>("{}: the file is cut off or damaged: the archive has no directory", label);
  }
  fail<FormatError>("{}: the archive is damaged ({})", label, zip_error_strerror(error));
}

// Reading

class MemberReader final : public Source {
 public:
  MemberReader(const Source& file, zip_t* archive, const zip_stat_t& entry)
      : Source(fmt::format("{}, member {}", file.label(), quote(entry.name))),
        member_(zip_fopen_index(archive, entry.index, 0)) {
    if (!member_) fail_zip(label(), zip_get_error(archive));
    set_size(static_cast<std::int64_t>(entry.size));
  }

  /// libzip compares the checksum only when a read meets the end.
  void check_end() {
    char extra = 0;
    if (read_some(&extra, 1) != 0) refuse("it has more bytes than its array");
  }

 private:
  std::int64_t read_some(void* destination, std::int64_t bytes) override {
    // zlib counts in 32 bits.
    constexpr std::int64_t piece = 1 << 20;
    std::int64_t done = 0;
    while (done < bytes) {
      const zip_int64_t got = zip_fread(member_.get(), static_cast<char*>(destination) + done,
                                        std::min(piece, bytes - done));
      if (got < 0) fail_zip(label(), zip_file_get_error(member_.get()));
      if (got == 0) break;
      done += got;
    }
    return done;
  }

  std::unique_ptr<zip_file_t, ZipDeleter> member_;
};

Archive open_archive(const InputFile& file) {
  // libzip takes the descriptor over, but only if it succeeds.
  const int descriptor = fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) fail_system(file.label(), "cannot open it", errno);
  int code = ZIP_ER_OK;
  errno = 0;
  Archive archive(zip_fdopen(descriptor, 0, &code));
  if (!archive) {
    ZipError error(code);
    close(descriptor);
    fail_zip(file.label(), &error);
  }
  return archive;
}

/// The members, once it is sure that the file can hold what they claim and the device can take it.
std::vector<zip_stat_t> list_members(const Source& file, zip_t* archive, Device device) {
  std::vector<zip_stat_t> members;
  auto unclaimed = static_cast<std::uint64_t>(file.remaining());
  std::uint64_t unpacked = 0;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive, 0); ++index) {
    zip_stat_t entry;
    if (zip_stat_index(archive, index, ZIP_FL_ENC_RAW, &entry) != 0) {
      fail_zip(file.label(), zip_get_error(archive));
    }
    const std::string_view name = entry.name;
    if (name.ends_with('/') && entry.size == 0) continue;  // a folder
    const auto require = [&](bool holds, std::string_view otherwise) {
      if (!holds) file.refuse("member {} {}", quote(name), otherwise);
    };
    const bool is_stored = entry.comp_method == ZIP_CM_STORE;
    require(!name.ends_with("/data.pkl"), "is a PyTorch pickle; save the model as .safetensors");
    require(is_utf8(name), "has a name that is not UTF-8");
    require(entry.encryption_method == ZIP_EM_NONE, "is encrypted");
    require(is_stored || entry.comp_method == ZIP_CM_DEFLATE, "must be stored or deflated");
    // Adding the sizes up also stops many members from sharing the same bytes.
    require(entry.comp_size <= unclaimed &&
                entry.size <= entry.comp_size * (is_stored ? 1 : deflate_ratio_limit),
            "claims more bytes than the file can hold");
    unclaimed -= entry.comp_size;
    unpacked += entry.size;
    members.push_back(entry);
  }
  if (std::cmp_greater(unpacked, device.memory())) {
    fail<OutOfMemory>("{}: it unpacks to {} bytes, but {} has {}", file.label(), unpacked, device,
                      device.memory());
  }
  return members;
}

// Writing

/// An end of libzip's plumbing, which it drives through commands.
class ZipEndpoint {
 public:
  /// What a command throws is put in `failure`.
  explicit ZipEndpoint(std::exception_ptr& failure) : failure_(failure) {}
  virtual ~ZipEndpoint() = default;

  static zip_int64_t callback(void* state, void* data, zip_uint64_t length,
                              zip_source_cmd_t command) noexcept {
    auto& endpoint = *static_cast<ZipEndpoint*>(state);
    if (command == ZIP_SOURCE_ERROR) {
      const ZipError error(ZIP_ER_INTERNAL);
      return zip_error_to_data(&error, data, length);
    }
    try {
      return endpoint.run(command, data, length);
    } catch (...) {
      if (!endpoint.failure_) endpoint.failure_ = std::current_exception();
      return -1;
    }
  }

 protected:
  static zip_int64_t report_size(void* data, std::int64_t size) {
    auto* status = static_cast<zip_stat_t*>(data);
    zip_stat_init(status);
    status->size = size;
    // The earliest date in a zip file is 1980. A fixed one makes equal tensors give equal files.
    status->mtime = 315'619'200;
    status->valid = ZIP_STAT_SIZE | ZIP_STAT_MTIME;
    return sizeof *status;
  }

 private:
  virtual zip_int64_t run(zip_source_cmd_t command, void* data, zip_uint64_t length) = 0;

  std::exception_ptr& failure_;
};

/// Supplies one .npy member. It packs the tensor only while libzip reads it.
class MemberWriter final : public ZipEndpoint {
 public:
  MemberWriter(Tensor tensor, std::string header, std::exception_ptr& failure)
      : ZipEndpoint(failure), tensor_(std::move(tensor)), header_(std::move(header)) {}

 private:
  zip_int64_t run(zip_source_cmd_t command, void* data, zip_uint64_t length) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
      case ZIP_SOURCE_STAT: return report_size(data, std::ssize(header_) + packed_size(tensor_));
      case ZIP_SOURCE_OPEN:
        unread_header_ = header_;
        unread_elements_ = packed_.emplace(tensor_).bytes();
        return 0;
      case ZIP_SOURCE_READ: {
        std::string_view& unread = unread_header_.empty() ? unread_elements_ : unread_header_;
        const std::size_t count = unread.copy(static_cast<char*>(data), length);
        unread.remove_prefix(count);
        return static_cast<zip_int64_t>(count);
      }
      case ZIP_SOURCE_CLOSE: packed_.reset(); return 0;
      default: return 0;
    }
  }

  Tensor tensor_;
  std::string header_;
  std::optional<PackedTensor> packed_;
  std::string_view unread_header_;
  std::string_view unread_elements_;
};

/// Receives the archive. To libzip it is an empty file; committing is left to OutputFile.
class ArchiveWriter final : public ZipEndpoint {
 public:
  ArchiveWriter(OutputFile& file, std::exception_ptr& failure)
      : ZipEndpoint(failure), file_(file) {}

 private:
  zip_int64_t run(zip_source_cmd_t command, void* data, zip_uint64_t length) override {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT: return report_size(data, 0);
      case ZIP_SOURCE_TELL_WRITE: return file_.position();
      case ZIP_SOURCE_WRITE:
        file_.write({static_cast<const char*>(data), length});
        return static_cast<zip_int64_t>(length);
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto* seek = static_cast<const zip_source_args_seek_t*>(data);
        file_.seek(seek->offset, seek->whence);
        return 0;
      }
      default: return 0;
    }
  }

  OutputFile& file_;
};

void check_member_name(const std::string& label, const std::string& name) {
  const auto is_control = [](unsigned char byte) {
    return byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r';
  };
  if (std::any_of(name.begin(), name.end(), is_control)) {
    fail<ArgumentError>("{}: a name in .npz cannot hold a control character; use .safetensors",
                        label);
  }
  if (name.size() + member_suffix.size() > longest_member_name) {
    fail<ArgumentError>("{}: a name in .npz has at most {} bytes, got {}", label,
                        longest_member_name - member_suffix.size(), name.size());
  }
}

}  // namespace

NamedTensors read_npz(InputFile& file, Device device) {
  const Archive archive = open_archive(file);
  NamedTensors tensors;
  for (const zip_stat_t& entry : list_members(file, archive.get(), device)) {
    std::string name = entry.name;
    if (name.ends_with(member_suffix)) name.resize(name.size() - member_suffix.size());
    if (tensors.contains(name)) file.refuse("the name {} is used twice", quote(name));
    MemberReader member(file, archive.get(), entry);
    const Tensor tensor = read_npy(member);
    member.check_end();
    tensors.emplace(std::move(name), tensor.to(device));
  }
  return tensors;
}

void write_npz(OutputFile& file, const NamedTensors& tensors) {
  // libzip writes nothing for an archive with no member, which is an end record of zeros.
  if (tensors.empty()) return file.write(std::string("PK\5\6").append(18, '\0'));

  std::exception_ptr failure;
  ArchiveWriter destination(file, failure);
  std::deque<MemberWriter> members;
  ZipError error;
  zip_source_t* sink = zip_source_function_create(ZipEndpoint::callback, &destination, &error);
  Archive archive(zip_open_from_source(sink, ZIP_CREATE | ZIP_TRUNCATE, &error));
  const auto require = [&](bool succeeded) {
    if (failure) std::rethrow_exception(failure);
    if (succeeded) return;
    const char* cause = zip_error_strerror(archive ? zip_get_error(archive.get()) : &error);
    fail_system(file.label(), fmt::format("cannot write the archive ({})", cause), EIO);
  };
  if (!archive) zip_source_free(sink);
  require(archive != nullptr);

  for (const auto& [name, tensor] : tensors) {
    const std::string label = fmt::format("{}, tensor {}", file.label(), quote(name));
    check_member_name(label, name);
    const std::string member_name = name + std::string(member_suffix);
    ZipEndpoint& member = members.emplace_back(tensor, npy_header(tensor, label), failure);
    zip_source_t* source = zip_source_function(archive.get(), ZipEndpoint::callback, &member);
    const zip_int64_t index =
        zip_file_add(archive.get(), member_name.c_str(), source, ZIP_FL_ENC_UTF_8);
    if (index < 0) zip_source_free(source);
    require(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  // A close that succeeds also frees the archive.
  zip_t* const closing = archive.release();
  if (zip_close(closing) != 0) archive.reset(closing);
  require(archive == nullptr);
}

}  // namespace treadle::detail::io
