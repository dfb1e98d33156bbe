// Calling a Model, and describing it.
#include "treadle/model.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "core/tensor_impl.hpp"
#include "onnx/frame.hpp"
#include "onnx/resolve.hpp"
#include "runtime/memory/storage.hpp"
#include "treadle/detail/model_reports.hpp"
#include "treadle/layout.hpp"
#include "treadle/stream.hpp"

namespace treadle {
namespace detail::onnx {
namespace {

std::string list_inputs(const Program& program) {
  std::vector<std::string> each;
  for (const TensorInfo& info : program.inputs) each.push_back(to_string(info));
  return each.empty() ? "no inputs" : fmt::format("{}", fmt::join(each, ", "));
}

void check_names(const Program& program, const NamedTensors& given) {
  const auto is_given = [&](const TensorInfo& info) { return given.contains(info.name); };
  if (given.size() == program.inputs.size() && std::ranges::all_of(program.inputs, is_given))
    return;
  std::string faults;
  NamedTensors extra = given;
  for (const TensorInfo& info : program.inputs) {
    if (extra.erase(info.name) == 0) faults += "input " + io::quote(info.name) + " is missing; ";
  }
  for (const auto& [name, tensor] : extra) faults += "it has no input " + io::quote(name) + "; ";
  fail<ArgumentError>("model: {}it takes {}", faults, list_inputs(program));
}

/// A symbol may stand for different sizes in two places, since exporters reuse them loosely.
void check_input(const TensorInfo& info, const Tensor& x) {
  if (!x.defined()) fail<ArgumentError>("model: expected {}, got no tensor", to_string(info));
  if (info.dtype && x.dtype() != *info.dtype) {
    fail<DTypeError>("model: expected {}, got {} {}", to_string(info), x.dtype(), x.shape());
  }
  const auto fits = [](const Dimension& expected, std::int64_t size) {
    const auto* fixed = std::get_if<std::int64_t>(&expected);
    return fixed == nullptr || *fixed == size;
  };
  if (info.shape && !std::ranges::equal(*info.shape, x.shape(), fits)) {
    fail<ShapeError>("model: expected {}, got {} {}", to_string(info), x.dtype(), x.shape());
  }
}

/// Where inputs give one symbol two sizes, which is the likely cause of a node's error.
std::string symbols_in_conflict(const Program& program, const NamedTensors& given) {
  std::map<std::string, std::pair<std::int64_t, std::string>> first_uses;
  for (const TensorInfo& info : program.inputs) {
    if (!info.shape) continue;
    for (std::size_t axis = 0; axis < info.shape->size(); ++axis) {
      const auto* symbol = std::get_if<std::string>(&(*info.shape)[axis]);
      if (symbol == nullptr || symbol->empty()) continue;
      const std::int64_t size = given.at(info.name).shape()[axis];
      const auto& first = first_uses.try_emplace(*symbol, size, info.name).first->second;
      if (first.first == size) continue;
      return fmt::format("; {} is {} in the input {}, but {} in {}", shown(*symbol), first.first,
                         io::quote(first.second), size, io::quote(info.name));
    }
  }
  return {};
}

/// A chain's blocks may be far larger than their tensors, which is no waste until one is kept.
bool wastes_memory(const Tensor& y) {
  constexpr std::int64_t page = 4096;
  const std::int64_t bytes = y.size() * item_bytes(y.dtype());
  return storage_of(y).device().is_cpu() && storage_of(y).bytes() > bytes + bytes / 8 + page;
}

NamedTensors call_program(Frame& frame, const NamedTensors& given) {
  const Program& program = frame.program();
  const Graph& graph = program.graph;
  check_names(program, given);
  // An output must not share memory with an input, another output or a constant.
  std::unordered_set<const void*> taken;
  for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
    const Tensor& x = given.at(program.inputs[i].name);
    check_input(program.inputs[i], x);
    taken.insert(x.impl().storage.get());
    frame.set(graph.inputs[i], x.to(program.device));
  }
  try {
    frame.run(graph);
  } catch (const ShapeError& error) {
    throw ShapeError(error.what() + symbols_in_conflict(program, given));
  }
  NamedTensors outputs;
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    const Tensor& y = frame.on_device(graph.outputs[i]);
    const void* storage = y.impl().storage.get();
    const bool is_new =
        taken.insert(storage).second && !program.constant_storages.contains(storage);
    const bool can_be_kept = is_new && !y.is_read_only() && !wastes_memory(y);
    outputs[graph.output_infos[i].name] = can_be_kept ? contiguous(y) : y.copy();
  }
  return outputs;
}

void describe_graph(const Graph& graph, const std::string& indent, std::string& text) {
  for (const Run& run : graph.runs) {
    const auto nodes = graph.nodes_of(run);
    const auto on_host = std::ranges::count(nodes, true, &Node::is_on_host);
    text += fmt::format("{}{}: {} nodes on the device, and {} on the host\n", indent,
                        run.replays ? "compiled for shapes that recur" : "eager",
                        std::ssize(nodes) - on_host, on_host);
    for (const Node& node : nodes) {
      if (node.is_on_host) continue;
      text += fmt::format("{}  {} {}\n", indent, node.op->name, io::quote(node.name));
      for (const Graph& inner : node.graphs) {
        text += fmt::format("{}    {}:\n", indent, inner.role);
        describe_graph(inner, indent + "      ", text);
      }
    }
  }
}

}  // namespace
}  // namespace detail::onnx

const std::vector<TensorInfo>& Model::inputs() const { return program_->inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return program_->graph.output_infos; }
const Metadata& Model::metadata() const { return program_->metadata; }
Device Model::device() const { return program_->device; }

NamedTensors Model::operator()(const NamedTensors& inputs) const {
  detail::onnx::Frame frame(*program_);
  return detail::onnx::call_program(frame, inputs);
}

std::string Model::plan() const {
  std::string text;
  detail::onnx::describe_graph(program_->graph, "", text);
  return text;
}

std::string to_string(const TensorInfo& info) {
  std::string text = detail::io::quote(info.name);
  if (info.dtype) text += " " + to_string(*info.dtype);
  if (!info.shape) return text;
  std::vector<std::string> sizes;
  for (const Dimension& size : *info.shape) {
    if (const auto* symbol = std::get_if<std::string>(&size)) {
      sizes.push_back(symbol->empty() ? "?" : detail::onnx::shown(*symbol));
    } else {
      sizes.push_back(std::to_string(std::get<std::int64_t>(size)));
    }
  }
  return fmt::format("{} ({}{})", text, fmt::join(sizes, ", "), sizes.size() == 1 ? "," : "");
}

std::vector<detail::LayerTime> detail::time_layers(const Model& model, const NamedTensors& inputs) {
  const Stream stream = current_stream(model.device());
  std::vector<LayerTime> layers;
  // A node in a loop has one row, for all its turns.
  std::map<const onnx::Node*, std::size_t> rows;
  onnx::Frame frame(model.program(), [&](const onnx::Node& node, const std::function<void()>& run) {
    const Event start(stream);
    run();
    const double seconds = Event(stream).seconds_since(start);
    const auto [row, is_new] = rows.try_emplace(&node, layers.size());
    if (is_new) {
      const auto output =
          *std::ranges::find_if(node.outputs, [](auto id) { return id != onnx::no_value; });
      layers.push_back({node.name, std::string(node.op->name), frame.layout(output).shape()});
    }
    layers[row->second].seconds += seconds;
  });
  onnx::call_program(frame, inputs);
  return layers;
}

}  // namespace treadle
