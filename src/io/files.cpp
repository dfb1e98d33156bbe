#include "treadle/files.hpp"

#include <algorithm>
#include <array>
#include <new>

#include "core/types.hpp"
#include "io/formats.hpp"
#include "io/limits.hpp"
#include "io/stored_tensor.hpp"
#include "treadle/detail/replaying.hpp"

namespace treadle {
namespace {

namespace io = detail::io;
using detail::fail;
using io::Format;

/// In lower case, and also of a name that is nothing but an extension.
std::string extension_of(const std::filesystem::path& path) {
  const std::string name = path.filename().string();
  std::string extension = name.substr(std::min(name.rfind('.'), name.size()));
  for (char& letter : extension) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return extension;
}

/// Other programs go by the name, and would misread .npy data under one of these.
void refuse_other_formats(const std::string& label, const std::string& extension) {
  if (extension == ".npz" || extension == ".safetensors") {
    fail<ArgumentError>("{}: save writes .npy; use save_all for named tensors", label);
  }
  constexpr std::array others{".pt",   ".pth", ".ckpt", ".pkl", ".pickle", ".gguf", ".onnx", ".h5",
                              ".hdf5", ".mat", ".json", ".csv", ".tsv",    ".txt",  ".zip",  ".gz",
                              ".png",  ".jpg", ".jpeg", ".tif", ".tiff",   ".wav"};
  if (std::find(others.begin(), others.end(), extension) != others.end()) {
    fail<ArgumentError>("{}: save writes .npy, not {}; end the path in .npy", label, extension);
  }
}

Format format_of_tensors(const io::InputFile& file) {
  const Format format = io::detect_format(file);
  if (format == Format::onnx) file.refuse("it is an ONNX model; use load_model");
  if (format == Format::gguf) file.refuse("it is a .gguf file; use load_gguf");
  return format;
}

/// Gives what `read` makes of the open file.
template <class Read>
auto with_tensor_file(std::string_view op, const std::filesystem::path& path, Read read) {
  io::InputFile file(op, path);
  const Format format = format_of_tensors(file);
  if (format == Format::npy) file.refuse("it is a .npy file, with one unnamed tensor; use load");
  try {
    if (format == Format::shard_index) return read(*io::open_shards(file, path.parent_path()));
    return read(*(format == Format::npz ? io::open_npz(file) : io::open_safetensors(file)));
  } catch (const std::bad_alloc&) {
    fail<OutOfMemory>("{}: there is not enough memory to read it", file.label());
  }
}

void require_utf8(const std::string& label, std::string_view what, const std::string& text) {
  if (!io::is_utf8(text)) {
    fail<ArgumentError>("{}: {} must be UTF-8, got {}", label, what, io::quote(text));
  }
}

}  // namespace

Tensor load(const std::filesystem::path& path, std::optional<Device> device) {
  detail::turn_eager("loads a file");
  const Device destination = device ? *device : default_device();
  io::InputFile file("load", path);
  if (format_of_tensors(file) != Format::npy) file.refuse("it holds named tensors; use load_all");
  const io::StoredTensor stored = io::read_npy_header(file);
  io::require_room(file, stored.loaded_bytes(), destination);
  return io::read_tensor(file, stored).to(destination);
}

void save(const std::filesystem::path& path, const Tensor& tensor) {
  detail::turn_eager("saves a file");
  const std::string label = io::file_label("save", path);
  refuse_other_formats(label, extension_of(path));
  const std::string header = io::npy_header(tensor, label);
  io::OutputFile file("save", path);
  file.write(header);
  file.write(io::PackedTensor(tensor).bytes());
  file.commit();
}

NamedTensors load_all(const std::filesystem::path& path, std::optional<Device> device,
                      const LoadOptions& options) {
  detail::turn_eager("loads a file");
  if (options.dtype && !detail::is_float(*options.dtype)) {
    fail<DTypeError>("load_all: dtype is for the float tensors, and must be a float type, got {}",
                     *options.dtype);
  }
  const Device destination = device ? *device : default_device();
  return with_tensor_file("load_all", path,
                          [&](io::TensorFile& file) { return file.load(destination, options); });
}

Metadata load_metadata(const std::filesystem::path& path) {
  detail::turn_eager("loads a file");
  return with_tensor_file("load_metadata", path,
                          [](io::TensorFile& file) { return file.read_metadata(); });
}

GgufFile load_gguf(const std::filesystem::path& path, std::optional<Device> device) {
  detail::turn_eager("loads a file");
  const Device destination = device ? *device : default_device();
  io::InputFile file("load_gguf", path);
  const Format format = io::detect_format(file, "a .gguf file");
  if (format == Format::onnx) file.refuse("it is an ONNX model; use load_model");
  if (format != Format::gguf) {
    file.refuse("it is not a .gguf file; use {}", format == Format::npy ? "load" : "load_all");
  }
  try {
    return io::read_gguf(file, destination);
  } catch (const std::bad_alloc&) {
    fail<OutOfMemory>("{}: there is not enough memory to read it", file.label());
  }
}

void save_all(const std::filesystem::path& path, const NamedTensors& tensors,
              const SaveOptions& options) {
  detail::turn_eager("saves a file");
  const std::string label = io::file_label("save_all", path);
  const std::string extension = extension_of(path);
  if (extension != ".npz" && extension != ".safetensors") {
    fail<ArgumentError>("{}: the path must end in .safetensors or .npz", label);
  }
  if (tensors.size() > io::tensor_count_limit) {
    fail<ArgumentError>("{}: a file has at most {} tensors, got {}", label, io::tensor_count_limit,
                        tensors.size());
  }
  if (options.metadata.size() > io::skipped_value_limit) {
    fail<ArgumentError>("{}: metadata has at most {} values, got {}", label,
                        io::skipped_value_limit, options.metadata.size());
  }
  for (const auto& [name, tensor] : tensors) {
    require_utf8(label, "a name", name);
    if (!tensor.defined()) {
      fail<ArgumentError>("{}: tensor {} is an undefined handle", label, io::quote(name));
    }
  }
  for (const auto& [name, value] : options.metadata) {
    require_utf8(label, "metadata", name);
    require_utf8(label, "metadata", value);
  }
  io::OutputFile file("save_all", path);
  (extension == ".npz" ? io::write_npz : io::write_safetensors)(file, tensors, options.metadata);
  file.commit();
}

}  // namespace treadle
