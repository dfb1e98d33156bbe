#include "onnx/file/model_file.hpp"

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>

#include "core/shapes.hpp"
#include "io/formats.hpp"
#include "onnx/file/limits.hpp"
#include "onnx/file/types.hpp"

namespace treadle::detail::onnx {
namespace {

namespace fs = std::filesystem;

const io::InputFile& checked_as_model(const io::InputFile& file) {
  const io::Format format = io::detect_format(file, "an ONNX model");
  if (format == io::Format::npy) file.refuse("it is a .npy file, not a model; use load");
  if (format == io::Format::gguf) file.refuse("it is a .gguf file; use load_gguf");
  if (format != io::Format::onnx) file.refuse("it holds named tensors and no model; use load_all");
  if (file.size() > file_bytes_limit) {
    file.refuse("an ONNX file has at most {} bytes, got {}; a larger model needs external data",
                file_bytes_limit, file.size());
  }
  return file;
}

class MemorySource final : public io::Source {
 public:
  MemorySource(const std::string& label, std::string_view bytes) : Source(label), bytes_(bytes) {
    set_size(std::ssize(bytes));
  }

 private:
  std::int64_t read_some(void* destination, std::int64_t bytes) override {
    std::memcpy(destination, bytes_.data() + (bytes_.size() - remaining()), bytes);
    return bytes;
  }

  std::string_view bytes_;
};

bool lies_under(const fs::path& path, const fs::path& folder) {
  return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
         folder.end();
}

}  // namespace

ModelFile::ModelFile(std::string_view op, const fs::path& path)
    : op_(op),
      path_(path),
      file_(op, path),
      mapping_(checked_as_model(file_)),
      model_(parse_model(file_, mapping_.bytes())) {
  if (!model_.graph) file_.refuse("it has no graph; the file may be cut off");
  if (model_.opsets.empty()) file_.refuse("it names no opset; the file may be cut off");
}

io::StoredTensor ModelFile::describe(const TensorProto& tensor) const {
  io::StoredTensor stored{find_dtype(tensor.data_type), {}};
  for (const std::int64_t size : tensor.dims) {
    if (size < 0) file_.refuse("tensor {} has a size of {}", io::quote(tensor.name), size);
    stored.add_axis(size, file_);
  }
  if (tensor.is_external) return stored;
  if (tensor.raw_data) require_size(tensor, tensor.raw_data->size(), stored.bytes());
  if (std::cmp_greater(element_count(stored.shape), tensor.message.size())) {
    file_.refuse("tensor {} of shape {} lacks most of its elements", io::quote(tensor.name),
                 stored.shape);
  }
  return stored;
}

Tensor ModelFile::read(const TensorProto& tensor) {
  const io::StoredTensor stored = describe(tensor);
  if (tensor.is_external) return io::read_tensor(seek_external(tensor, stored.bytes()), stored);
  if (tensor.raw_data) {
    file_.seek(tensor.raw_data->data() - mapping_.bytes().data());
    return io::read_tensor(file_, stored);
  }
  const std::string elements = listed_elements(file_, tensor, *stored.type);
  require_size(tensor, elements.size(), stored.bytes());
  MemorySource source(file_.label(), elements);
  return io::read_tensor(source, stored);
}

void ModelFile::require_size(const TensorProto& tensor, std::uint64_t given,
                             std::int64_t bytes) const {
  if (std::cmp_equal(given, bytes)) return;
  file_.refuse("tensor {} of shape {} takes {} bytes, but the file gives it {}",
               io::quote(tensor.name), Shape(tensor.dims), bytes, given);
}

io::InputFile& ModelFile::seek_external(const TensorProto& tensor, std::int64_t bytes) {
  std::string_view location;
  std::uint64_t offset = 0;
  std::uint64_t length = bytes;
  for (const auto& [key, value] : tensor.external_data) {
    if (key == "location") location = value;
    if (key != "offset" && key != "length") continue;
    const char* const end = value.data() + value.size();
    const auto [stop, error] =
        std::from_chars(value.data(), end, key == "offset" ? offset : length);
    if (error != std::errc() || stop != end) {
      file_.refuse("the {} of tensor {} must be a count of bytes, got {}", key,
                   io::quote(tensor.name), io::quote(value));
    }
  }
  require_size(tensor, length, bytes);
  if (!external_ || location != external_location_) {
    external_ = std::make_unique<io::InputFile>(op_, external_path(location));
    external_location_ = location;
    io::refuse_lfs_pointer(*external_);
  }
  external_->seek(offset);
  external_->require(bytes, "tensor " + io::quote(tensor.name));
  return *external_;
}

fs::path ModelFile::external_path(std::string_view location) const {
  if (!io::stays_in_folder(location)) {
    file_.refuse("external data must lie in the model's folder, got the path {}",
                 io::quote(location));
  }
  const auto real = [&](const fs::path& path) {
    const std::optional<fs::path> found = real_path(path);
    if (!found) {
      const int cause = errno;
      io::fail_system(file_.label(), "cannot find its external data " + io::quote(location), cause);
    }
    return *found;
  };
  const fs::path folder = real(path_.parent_path() / ".");
  fs::path target = real(folder / path_of(location));
  // Hugging Face's cache links a model and its data into one other folder.
  if (!lies_under(target, folder) && target.parent_path() != real(path_).parent_path()) {
    file_.refuse("external data must lie in the model's folder, but {} is a link to {}",
                 io::quote(location), io::quote(target.string()));
  }
  return target;
}

}  // namespace treadle::detail::onnx
