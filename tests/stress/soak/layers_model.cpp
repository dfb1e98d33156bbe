// The numbers are those of the fields in onnx.proto.
#include "stress/soak/layers_model.hpp"

#include <unistd.h>

#include <fstream>
#include <protozero/pbf_writer.hpp>

namespace treadle::soak {
namespace {

using protozero::pbf_writer;

constexpr int onnx_float = 1;

void add_node(pbf_writer& graph, const char* op, const std::vector<std::string>& inputs,
              const std::string& output) {
  pbf_writer node(graph, 1);
  for (const std::string& input : inputs) node.add_string(1, input);
  node.add_string(2, output);
  node.add_string(4, op);
}

void add_weight(pbf_writer& graph, const char* name, const Shape& shape,
                const std::vector<float>& values) {
  pbf_writer weight(graph, 5);
  for (const std::int64_t size : shape) weight.add_int64(1, size);
  weight.add_int32(2, onnx_float);
  weight.add_packed_float(4, values.begin(), values.end());
  weight.add_string(8, name);
}

void declare(pbf_writer& graph, protozero::pbf_tag_type field, const char* name) {
  pbf_writer value(graph, field);
  value.add_string(1, name);
  pbf_writer type(value, 2);
  pbf_writer(type, 1).add_int32(1, onnx_float);
}

}  // namespace

Model layers_model(const std::vector<float>& weight, const std::vector<float>& bias, int layers) {
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(1, 8);
  pbf_writer(model, 8).add_int64(2, 17);
  {
    pbf_writer graph(model, 7);
    add_weight(graph, "w", {std::ssize(bias), std::ssize(bias)}, weight);
    add_weight(graph, "b", {std::ssize(bias)}, bias);
    add_node(graph, "Transpose", {"w"}, "columns");
    std::string value = "x";
    for (int layer = 1; layer <= layers; ++layer) {
      const std::string number = std::to_string(layer);
      add_node(graph, "MatMul", {value, "columns"}, "product" + number);
      add_node(graph, "Add", {"product" + number, "b"}, "sum" + number);
      add_node(graph, "Tanh", {"sum" + number}, "score" + number);
      value = layer < layers ? "hidden" + number : "y";
      add_node(graph, "Softmax", {"score" + number}, value);
    }
    declare(graph, 11, "x");
    declare(graph, 12, "y");
  }
  const auto path = std::filesystem::temp_directory_path() /
                    ("treadle-soak-" + std::to_string(getpid()) + ".onnx");
  std::ofstream(path, std::ios::binary) << bytes;
  Model loaded = load_model(path);
  std::filesystem::remove(path);
  return loaded;
}

}  // namespace treadle::soak
