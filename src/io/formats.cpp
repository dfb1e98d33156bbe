#include "io/formats.hpp"

#include "io/formats/zip.hpp"

namespace treadle::detail::io {
namespace {

bool opens_json_object(std::string_view start) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (start.starts_with(byte_order_mark)) start.remove_prefix(byte_order_mark.size());
  const std::size_t first = start.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && start[first] == '{';
}

}  // namespace

void refuse_lfs_pointer(const InputFile& file) {
  constexpr std::string_view opening = "version https://git-lfs";
  if (file.peek(opening.size()) == opening) {
    file.refuse("it is a Git LFS pointer, not the data; fetch that with `git lfs pull`");
  }
}

Format detect_format(const InputFile& file, std::string_view expected) {
  const std::string start = file.peek(1024);
  const auto at = [&](std::size_t offset, std::string_view bytes) {
    return start.size() >= offset && std::string_view(start).substr(offset).starts_with(bytes);
  };
  // A .safetensors file starts with a length, whose low bytes may look like any signature.
  if (at(4, {"\0\0\0\0{", 5})) return Format::safetensors;
  if (at(0, npy_magic)) return Format::npy;
  if (at(0, gguf_magic)) return Format::gguf;
  if (at(0, zip::member_signature) || at(0, zip::end_signature)) return Format::npz;
  if (start.empty()) file.refuse("the file is empty");
  refuse_lfs_pointer(file);
  if (at(0, "<!") || at(0, "<html") || at(0, "<?xml")) {
    file.refuse("it is a web page, not the data; download the raw file");
  }
  if (at(4, {"\0\0\0\0", 4})) return Format::safetensors;
  if (opens_json_object(start)) return Format::shard_index;
  if (at(0, "\xff\xfe") || at(0, "\xfe\xff")) {
    file.refuse("it is text in UTF-16 or UTF-32; an index of shards must be UTF-8");
  }
  if (at(7, {"\0{", 2})) return Format::safetensors;
  // A model starts with its field ir_version.
  if (at(0, "\x08")) return Format::onnx;
  if (at(0, "\x80")) file.refuse("it is a pickle, which can run code; save it as .safetensors");
  file.refuse("it is not {}; it starts with {}", expected, quote(start.substr(0, 16)));
}

}  // namespace treadle::detail::io
