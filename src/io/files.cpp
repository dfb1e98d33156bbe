#include "treadle/files.hpp"

#include <new>

#include "io/formats.hpp"
#include "io/limits.hpp"
#include "io/stored_tensor.hpp"
#include "io/zip.hpp"
#include "runtime/tracing.hpp"

namespace treadle {
namespace {

namespace io = detail::io;
using detail::fail;

enum class Format : std::uint8_t { npy, npz, safetensors };

/// Goes by the contents, not the name, and knows what often arrives in place of a model.
Format detect_format(const io::InputFile& file) {
  const std::string start = file.peek(64);
  const auto at = [&](std::size_t offset, std::string_view bytes) {
    return start.size() >= offset && std::string_view(start).substr(offset).starts_with(bytes);
  };
  // A .safetensors file starts with a length, whose low bytes may look like any signature.
  if (at(4, {"\0\0\0\0{", 5})) return Format::safetensors;
  if (at(0, io::npy_magic)) return Format::npy;
  if (at(0, io::zip::member_signature) || at(0, io::zip::end_signature)) return Format::npz;
  if (start.empty()) file.refuse("the file is empty");
  if (at(0, "version https://git-lfs")) {
    file.refuse("it is a Git LFS pointer, not the data; fetch that with `git lfs pull`");
  }
  if (at(0, "<!") || at(0, "<html") || at(0, "<?xml")) {
    file.refuse("it is a web page, not the data; download the raw file");
  }
  if (at(4, {"\0\0\0\0", 4}) || at(8, "{")) return Format::safetensors;
  if (at(0, "\x80")) file.refuse("it is a pickle, which can run code; save it as .safetensors");
  file.refuse("it is not a .npy, .npz or .safetensors file; it starts with {}",
              io::quote(start.substr(0, 16)));
}

Device destination_of(std::string_view op, std::optional<Device> device) {
  if (detail::active_tracer() != nullptr) {
    fail<ArgumentError>(
        "{}: cannot be called while a function is being traced; load outside it, and capture the "
        "tensors",
        op);
  }
  return device ? *device : default_device();
}

}  // namespace

Tensor load(const std::filesystem::path& path, std::optional<Device> device) {
  const Device destination = destination_of("load", device);
  io::InputFile file("load", path);
  if (detect_format(file) != Format::npy) file.refuse("it holds named tensors; use load_all");
  const io::StoredTensor stored = io::read_npy_header(file);
  io::require_room(file, stored.loaded_bytes(), destination);
  return io::read_tensor(file, stored).to(destination);
}

void save(const std::filesystem::path& path, const Tensor& tensor) {
  const std::string label = io::file_label("save", path);
  if (path.extension() == ".npz" || path.extension() == ".safetensors") {
    fail<ArgumentError>("{}: save writes .npy; use save_all for named tensors", label);
  }
  const std::string header = io::npy_header(tensor, label);
  io::OutputFile file("save", path);
  file.write(header);
  file.write(io::PackedTensor(tensor).bytes());
  file.commit();
}

NamedTensors load_all(const std::filesystem::path& path, std::optional<Device> device) {
  const Device destination = destination_of("load_all", device);
  io::InputFile file("load_all", path);
  const Format format = detect_format(file);
  if (format == Format::npy) file.refuse("it is a .npy file, with one unnamed tensor; use load");
  try {
    return format == Format::npz ? io::read_npz(file, destination)
                                 : io::read_safetensors(file, destination);
  } catch (const std::bad_alloc&) {
    fail<OutOfMemory>("{}: there is not enough memory to read it", file.label());
  }
}

void save_all(const std::filesystem::path& path, const NamedTensors& tensors) {
  const std::string label = io::file_label("save_all", path);
  const bool is_npz = path.extension() == ".npz";
  if (!is_npz && path.extension() != ".safetensors") {
    fail<ArgumentError>("{}: the path must end in .safetensors or .npz", label);
  }
  if (tensors.size() > io::tensor_count_limit) {
    fail<ArgumentError>("{}: a file has at most {} tensors, got {}", label, io::tensor_count_limit,
                        tensors.size());
  }
  for (const auto& [name, tensor] : tensors) {
    if (!io::is_utf8(name)) {
      fail<ArgumentError>("{}: a name must be UTF-8, got {}", label, io::quote(name));
    }
    if (!tensor.defined()) {
      fail<ArgumentError>("{}: tensor {} is an undefined handle", label, io::quote(name));
    }
  }
  io::OutputFile file("save_all", path);
  (is_npz ? io::write_npz : io::write_safetensors)(file, tensors);
  file.commit();
}

}  // namespace treadle
