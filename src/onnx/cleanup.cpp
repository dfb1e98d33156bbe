// Passes that only remove nodes.
#include <algorithm>
#include <numeric>

#include "onnx/graph.hpp"

namespace treadle::detail::onnx {
namespace {

bool is_identity(const Node& node) {
  return (node.is("Identity") || node.is("Constant")) && node.input(0) != no_value &&
         !node.outputs.empty() && node.outputs[0] != no_value;
}

void read_sources(Graph& graph, std::vector<ValueId>& sources) {
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) {
      if (id != no_value) id = sources[id];
    }
    for (Graph& inner : node.graphs) read_sources(inner, sources);
    if (is_identity(node)) sources[node.outputs[0]] = node.inputs[0];
  }
  for (ValueId& id : graph.outputs) id = sources[id];
}

void keep_what_is_read(Graph& graph, std::vector<bool>& is_read) {
  for (const ValueId id : graph.outputs) is_read[id] = true;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    bool is_live = false;
    for (ValueId& id : node->outputs) {
      if (id != no_value && !is_read[id]) id = no_value;
      is_live |= id != no_value;
    }
    if (!is_live) {
      node->op = nullptr;
      continue;
    }
    for (Graph& inner : node->graphs) keep_what_is_read(inner, is_read);
    for (const ValueId id : node->inputs) {
      if (id != no_value) is_read[id] = true;
    }
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.op == nullptr; });
}

}  // namespace

void bypass_identities(Graph& graph, std::size_t value_count) {
  std::vector<ValueId> sources(value_count);
  std::iota(sources.begin(), sources.end(), 0);
  read_sources(graph, sources);
}

std::vector<bool> remove_dead_nodes(Graph& graph, std::size_t value_count) {
  std::vector<bool> is_read(value_count);
  keep_what_is_read(graph, is_read);
  return is_read;
}

}  // namespace treadle::detail::onnx
