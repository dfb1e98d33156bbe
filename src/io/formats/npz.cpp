// An .npz file is a zip archive of .npy files. Its metadata is a JSON object in the archive's
// comment, where NumPy does not take it for an array.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "io/formats.hpp"
#include "io/formats/json.hpp"
#include "io/formats/zip.hpp"
#include "io/limits.hpp"
#include "io/stored_tensor.hpp"

namespace treadle::detail::io {
namespace {

constexpr std::string_view member_suffix = ".npy";

std::string tensor_name(std::string_view member) {
  if (member.ends_with(member_suffix)) member.remove_suffix(member_suffix.size());
  return std::string(member);
}

/// A comment that is no JSON object of strings is itself the one value.
Metadata metadata_in(const std::string& comment, const Source& file) {
  if (comment.empty()) return {};
  if (!is_utf8(comment)) file.refuse("the archive's comment is not UTF-8");
  using Json = nlohmann::json;
  Metadata metadata;
  std::string name;
  bool is_flat = comment.find('\0') == std::string::npos;
  const auto take = [&](int depth, Json::parse_event_t event, const Json& token) {
    if (depth == 1 && event == Json::parse_event_t::key) {
      name = token.get<std::string>();
    } else if (depth > 0) {
      is_flat = is_flat && token.is_string() &&
                metadata.try_emplace(name, token.get<std::string>()).second;
    }
    return depth == 0 || event == Json::parse_event_t::key;
  };
  if (Json::parse(comment, take, false).is_object() && is_flat) return metadata;
  return {{"comment", comment}};
}

class NpzFile final : public TensorFile {
 public:
  explicit NpzFile(InputFile& file) : TensorFile(file), entries_(zip::read_directory(file)) {
    for (const zip::Entry& entry : entries_) {
      if (entry.name.ends_with("/data.pkl")) {
        file.refuse("member {} is a PyTorch pickle; save the model as .safetensors",
                    quote(entry.name));
      }
      add_member(tensor_name(entry.name), entry.offset);
    }
  }

  Metadata read_metadata() override { return metadata_in(zip::read_comment(file()), file()); }

  Tensor read(std::size_t number, std::optional<DType> float_type) override {
    zip::MemberReader member(file(), entries_[number]);
    Tensor tensor = read_tensor(member, read_npy_header(member), float_type);
    member.check_end();
    return tensor;
  }

 private:
  StoredTensor describe_member(std::size_t number) override {
    const zip::Entry& entry = entries_[number];
    if (!is_utf8(entry.name)) file().refuse("the name {} is not UTF-8", quote(entry.name));
    zip::MemberReader member(file(), entry);
    StoredTensor stored = read_npy_header(member);
    if (member.remaining() > stored.bytes()) member.refuse("it has more bytes than its array");
    header_bytes_ += entry.size - member.remaining();
    if (header_bytes_ > listing_limit) {
      file().refuse("the headers of an archive's members have at most {} bytes in all",
                    listing_limit);
    }
    return stored;
  }

  std::vector<zip::Entry> entries_;
  /// So far. Deflated, a small file could hold hours of them.
  std::uint64_t header_bytes_ = 0;
};

void check_member_name(const std::string& label, const std::string& name) {
  const auto is_control = [](unsigned char byte) {
    return byte < ' ' && byte != '\t' && byte != '\n' && byte != '\r';
  };
  if (std::any_of(name.begin(), name.end(), is_control)) {
    fail<ArgumentError>("{}: a name in .npz cannot hold a control character; use .safetensors",
                        label);
  }
  if (name.size() + member_suffix.size() > zip::longest_name) {
    fail<ArgumentError>("{}: a name in .npz has at most {} bytes, got {}", label,
                        zip::longest_name - member_suffix.size(), name.size());
  }
}

}  // namespace

std::unique_ptr<TensorFile> open_npz(InputFile& file) { return std::make_unique<NpzFile>(file); }

void write_npz(OutputFile& file, const NamedTensors& tensors, const Metadata& metadata) {
  const std::string comment = metadata.empty() ? "" : json_object(metadata);
  if (comment.size() > zip::longest_comment) {
    fail<ArgumentError>("{}: metadata in .npz has at most {} bytes, got {}; use .safetensors",
                        file.label(), zip::longest_comment, comment.size());
  }
  zip::Writer archive(file);
  for (const auto& [name, tensor] : tensors) {
    const std::string label = fmt::format("{}, tensor {}", file.label(), quote(name));
    check_member_name(label, name);
    const std::string header = npy_header(tensor, label);
    archive.add(name + std::string(member_suffix), {header, PackedTensor(tensor).bytes()});
  }
  archive.finish(comment);
}

}  // namespace treadle::detail::io
