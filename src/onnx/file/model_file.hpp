// An open .onnx file, and the files of external data beside it.
#pragma once

#include <filesystem>
#include <memory>

#include "io/stored_tensor.hpp"
#include "onnx/file/messages.hpp"

namespace treadle::detail::onnx {

/// The file is mapped to be parsed. Weights are read straight into their tensors and never through
/// the mapping, so they are in memory only once.
class ModelFile {
 public:
  ModelFile(std::string_view op, const std::filesystem::path& path);

  const io::Source& source() const { return file_; }
  /// It has a graph.
  const ModelProto& model() const { return model_; }

  /// The checked type and shape. The library must have that type.
  io::StoredTensor describe(const TensorProto& tensor) const;
  /// A new CPU tensor.
  Tensor read(const TensorProto& tensor);
  /// Fails as `read` would if the tensor's external data is not all there.
  void check_external(const TensorProto& tensor) {
    if (tensor.is_external) seek_external(tensor, describe(tensor).bytes());
  }

 private:
  /// The file, at the tensor's first byte.
  io::InputFile& seek_external(const TensorProto& tensor, std::int64_t bytes);
  std::filesystem::path external_path(std::string_view location) const;
  void require_size(const TensorProto& tensor, std::uint64_t given, std::int64_t bytes) const;

  std::string op_;
  std::filesystem::path path_;
  io::InputFile file_;
  io::Mapping mapping_;
  ModelProto model_;
  /// The last one that was read, since a model may have a file for each weight.
  std::unique_ptr<io::InputFile> external_;
  std::string_view external_location_;
};

}  // namespace treadle::detail::onnx
