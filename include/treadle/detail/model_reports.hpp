// What the `treadle` command reports about a model.
#pragma once

#include <map>

#include "treadle/model.hpp"

namespace treadle::detail {

struct ModelSummary {
  std::string producer;
  /// By domain.
  std::map<std::string, std::int64_t> opsets;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  Metadata metadata;
  /// How many nodes use each, once the file's functions are expanded.
  std::map<std::string, std::int64_t> operators;
  std::int64_t weight_bytes = 0;
  /// What `load_model` would refuse.
  std::vector<std::string> unsupported;
};

/// It reads no weights.
TREADLE_API ModelSummary inspect_model(const std::filesystem::path& path);

struct LayerTime {
  std::string name;
  std::string op;
  /// Of its first output.
  Shape shape{};
  double seconds = 0;
};

/// Makes one eager call, and times each node that runs on the device.
TREADLE_API std::vector<LayerTime> time_layers(const Model& model, const NamedTensors& inputs);

}  // namespace treadle::detail
