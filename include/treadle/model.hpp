// Models from ONNX files. See docs/guide/models.md.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "treadle/files.hpp"
#include "treadle/named_tensors.hpp"

namespace treadle {

namespace detail::onnx {
struct Program;
}

/// A fixed size, or the symbol of one that may change. A size with no symbol has empty text.
using Dimension = std::variant<std::int64_t, std::string>;

/// An input or output as the file declares it. A file may leave out the type or the shape.
struct TensorInfo {
  std::string name;
  std::optional<DType> dtype{};
  std::optional<std::vector<Dimension>> shape{};
};

/// A cheap shared handle to a model and its weights. Threads may call one at the same time.
class TREADLE_API Model {
 public:
  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  const Metadata& metadata() const;
  Device device() const;

  /// Takes a tensor for each input, from any device. Gives new row-major tensors on the model's
  /// device, in the file's order.
  NamedTensors operator()(const NamedTensors& inputs) const;

  /// The nodes that a call runs, as text: which are on the host, and which are compiled together.
  std::string plan() const;

  // For the library's own use.
  explicit Model(std::shared_ptr<const detail::onnx::Program> program)
      : program_(std::move(program)) {}
  const detail::onnx::Program& program() const { return *program_; }

 private:
  std::shared_ptr<const detail::onnx::Program> program_;
};

/// Reads an .onnx file and its external data, by default onto `default_device()`. One FormatError
/// names all that the file uses and the library lacks.
TREADLE_API Model load_model(const std::filesystem::path& path, std::optional<Device> device = {});

/// `"ids" int64 (batch, 128)`
TREADLE_API std::string to_string(const TensorInfo& info);

}  // namespace treadle
