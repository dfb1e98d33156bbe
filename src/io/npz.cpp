// An .npz file is a zip archive of .npy files.
#include <algorithm>
#include <utility>
#include <vector>

#include "io/formats.hpp"
#include "io/stored_tensor.hpp"
#include "io/zip.hpp"

namespace treadle::detail::io {
namespace {

constexpr std::string_view member_suffix = ".npy";

std::string tensor_name(std::string_view member) {
  if (member.ends_with(member_suffix)) member.remove_suffix(member_suffix.size());
  return std::string(member);
}

/// An undefined handle under each member's name.
NamedTensors reserve_names(const Source& file, const std::vector<zip::Entry>& entries) {
  NamedTensors tensors;
  for (const zip::Entry& entry : entries) {
    if (entry.name.ends_with("/data.pkl")) {
      file.refuse("member {} is a PyTorch pickle; save the model as .safetensors",
                  quote(entry.name));
    }
    if (!is_utf8(entry.name)) file.refuse("the name {} is not UTF-8", quote(entry.name));
    const auto [place, is_new] = tensors.try_emplace(tensor_name(entry.name));
    if (!is_new) file.refuse("the name {} is used twice", quote(place->first));
  }
  return tensors;
}

/// Reads each member's header, so that a bad one is found before any memory is taken.
void check_members(InputFile& file, const std::vector<zip::Entry>& entries, Device device) {
  std::int64_t unpacked = 0;
  for (const zip::Entry& entry : entries) unpacked += static_cast<std::int64_t>(entry.size);
  require_room(file, unpacked, device);
  std::int64_t loaded = 0;
  for (const zip::Entry& entry : entries) {
    zip::MemberReader member(file, entry);
    const StoredTensor stored = read_npy_header(member);
    if (member.remaining() > stored.bytes()) member.refuse("it has more bytes than its array");
    loaded += stored.loaded_bytes();
  }
  require_room(file, loaded, device);
}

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

NamedTensors read_npz(InputFile& file, Device device) {
  const std::vector<zip::Entry> entries = zip::read_directory(file);
  NamedTensors tensors = reserve_names(file, entries);
  check_members(file, entries, device);
  for (const zip::Entry& entry : entries) {
    zip::MemberReader member(file, entry);
    const Tensor tensor = read_tensor(member, read_npy_header(member));
    member.check_end();
    tensors[tensor_name(entry.name)] = tensor.to(device);
  }
  return tensors;
}

void write_npz(OutputFile& file, const NamedTensors& tensors) {
  zip::Writer archive(file);
  for (const auto& [name, tensor] : tensors) {
    const std::string label = fmt::format("{}, tensor {}", file.label(), quote(name));
    check_member_name(label, name);
    const std::string header = npy_header(tensor, label);
    archive.add(name + std::string(member_suffix), {header, PackedTensor(tensor).bytes()});
  }
  archive.finish();
}

}  // namespace treadle::detail::io
