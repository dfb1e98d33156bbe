// A model with its names resolved, its functions expanded and its nodes in order.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "io/source.hpp"
#include "onnx/file/messages.hpp"
#include "onnx/operators/table.hpp"
#include "treadle/model.hpp"
#include "treadle/quantized.hpp"

namespace treadle::detail::onnx {

/// Values are numbered through the whole model, so a graph inside a node reads outer ones directly.
using ValueId = std::int32_t;
/// An optional input or output that is left out.
inline constexpr ValueId no_value = -1;

/// It may be on the host, on the model's device, or on both.
struct Value {
  Tensor on_host{};
  Tensor on_device{};

  const Tensor& either() const { return on_device.defined() ? on_device : on_host; }
};

struct Node;
class Replays;

/// Consecutive nodes. If it can be compiled, the host needs no value that they compute on the
/// device.
struct Run {
  std::size_t first = 0;
  std::size_t last = 0;
  /// Null if it always runs eagerly.
  std::shared_ptr<Replays> replays{};
  /// What it reads on the device, and does not make.
  std::vector<ValueId> arguments{};
  /// What it reads on the host, and does not make. A trace holds for one set of these values.
  std::vector<ValueId> settings{};
  /// What it makes for later runs, on the device and on the host.
  std::vector<ValueId> results{};
  std::vector<ValueId> host_results{};
  /// The arguments and settings that nothing reads after it.
  std::vector<ValueId> last_uses{};
};

struct Graph {
  /// The attribute that holds it, if it is inside a node.
  std::string_view role;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<TensorInfo> output_infos;
  std::vector<Node> nodes;
  std::vector<Run> runs;

  std::span<const Node> nodes_of(const Run& run) const;
};

struct Node {
  const Operator* op = nullptr;
  std::string name{};
  std::int64_t opset = 0;
  std::vector<ValueId> inputs{};
  std::vector<ValueId> outputs{};
  std::vector<std::pair<std::string_view, std::shared_ptr<const Attribute>>> attributes{};
  std::vector<Graph> graphs{};

  /// Whether it is shape arithmetic.
  bool is_on_host = false;
  /// It and the nodes that follow it in its chain, or 0 if it can be in none. See chains.hpp.
  std::size_t chain_length = 0;
  /// The values that nothing reads after it.
  std::vector<ValueId> last_uses{};
  /// Of a MatMulNBits, in place of the constant inputs that it was made from.
  std::shared_ptr<const Quantized> packed_weight{};

  bool is(std::string_view op_name) const { return op->name == op_name; }
  ValueId input(std::size_t position) const {
    return position < inputs.size() ? inputs[position] : no_value;
  }
  /// Null if it is not given.
  const Attribute* attribute(std::string_view attribute_name) const {
    for (const auto& [known, value] : attributes) {
      if (known == attribute_name) return value.get();
    }
    return nullptr;
  }
};

inline std::span<const Node> Graph::nodes_of(const Run& run) const {
  return std::span(nodes).subspan(run.first, run.last - run.first);
}

/// A loaded model. Calls change nothing in it but the runs' traces.
struct Program {
  Device device;
  Graph graph{};
  std::vector<TensorInfo> inputs{};
  Metadata metadata{};
  // These two have an entry for each value.
  /// Empty for a value that is not a constant.
  std::vector<Value> constants{};
  /// Whether the host makes it.
  std::vector<bool> is_on_host{};
  /// The constants' memory, which no output may share.
  std::unordered_set<const void*> constant_storages{};

  bool is_constant(ValueId id) const { return constants[id].either().defined(); }
};

/// Calls `visit` on each node of a graph, and then on those inside it.
template <class GraphType, class Visit>
void for_each_node(GraphType& graph, const Visit& visit) {
  for (auto& node : graph.nodes) {
    visit(node);
    for (auto& inner : node.graphs) for_each_node(inner, visit);
  }
}

/// Calls `visit` on each value that a node or a graph inside it reads.
template <class NodeType, class Visit>
void for_each_read(NodeType& node, const Visit& visit) {
  for (auto& id : node.inputs) {
    if (id != no_value) visit(id);
  }
  for (auto& inner : node.graphs) {
    for (auto& each : inner.nodes) for_each_read(each, visit);
    for (auto& id : inner.outputs) visit(id);
  }
}

inline std::shared_ptr<const Attribute> integers_attribute(std::vector<std::int64_t> values) {
  return std::make_shared<Attribute>(Attribute{Attribute::Kind::integers, true, std::move(values)});
}

/// How often each value is read, by nodes and as an output.
std::vector<int> count_readers(const Program& program);

// The passes, in the order in which they run.

/// Makes the readers of each Identity read its input.
void bypass_identities(Graph& graph, std::size_t value_count);
/// Also leaves out the outputs that nothing reads. Gives whether each value is still read.
std::vector<bool> remove_dead_nodes(Graph& graph, std::size_t value_count);
/// Finds the shape arithmetic, which runs on the host.
void place_nodes(Program& program);
/// Puts one node in place of each tree of nodes that only lists sizes and constants.
void join_size_lists(Program& program);
/// Puts one node in place of each spelled-out attention, norm, GELU and linear layer.
void recognise_patterns(Program& program);
/// Exporters write the same constant, size or mask again for each layer. This makes all readers
/// read the first.
void merge_repeats(Program& program);
/// Gives integer products their constant weights in the form that the kernels read, as new values.
void prepare_integer_products(Program& program);
/// Gives each MatMulNBits with constant weights its `packed_weight`, and frees those constants.
void pack_small_weights(const io::Source& file, Program& program);
/// On the CPU, finds the chains and puts the nodes of each next to each other.
void form_chains(Program& program);
/// Finds the last use of each value, and the runs.
void schedule(Program& program);

}  // namespace treadle::detail::onnx
