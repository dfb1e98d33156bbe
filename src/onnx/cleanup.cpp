// Passes that only remove nodes.
#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

#include "onnx/frame.hpp"

namespace treadle::detail::onnx {
namespace {

bool is_identity(const Node& node) {
  return (node.is("Identity") || node.is("Constant")) && node.input(0) != no_value &&
         !node.outputs.empty() && node.outputs[0] != no_value;
}

template <class T>
void append_list(std::string& key, const std::vector<T>& values) {
  key += fmt::format("{}:", values.size());
  if (!values.empty())
    key.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

/// Nodes with one key give the same outputs. It is empty for a node that must stay by itself.
std::string key_of(const Node& node) {
  // A function's long attribute could otherwise be copied for each of its calls.
  constexpr std::size_t longest_list = 64;
  if (node.op->trait == Trait::random || !node.graphs.empty()) return {};
  std::string key = fmt::format("{} {} {} ", node.op->name, node.opset, node.is_on_host);
  for (const ValueId id : node.outputs) key += id == no_value ? '-' : '+';
  append_list(key, node.inputs);
  for (const auto& [name, value] : node.attributes) {
    if (value->integers.size() + value->reals.size() > longest_list || value->texts.size() > 1 ||
        (!value->texts.empty() && value->texts[0].size() > longest_list)) {
      return {};
    }
    key += name;
    append_list(key, value->integers);
    append_list(key, value->reals);
    for (const std::string& text : value->texts) key += io::quote(text);
  }
  return key;
}

using Sources = std::vector<ValueId>;

Sources own_sources(std::size_t value_count) {
  Sources sources(value_count);
  std::iota(sources.begin(), sources.end(), 0);
  return sources;
}

/// Makes each node read its inputs' sources. `find_sources` may then set those of its outputs.
void read_sources(Graph& graph, Sources& sources,
                  const std::function<void(const Graph&, const Node&)>& find_sources) {
  for (Node& node : graph.nodes) {
    for (ValueId& id : node.inputs) {
      if (id != no_value) id = sources[id];
    }
    for (Graph& inner : node.graphs) read_sources(inner, sources, find_sources);
    find_sources(graph, node);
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

std::vector<int> count_readers(const Program& program) {
  std::vector<int> readers(program.constants.size());
  for (const ValueId id : program.graph.outputs) ++readers[id];
  for (const Node& node : program.graph.nodes) {
    for_each_read(node, [&](ValueId id) { ++readers[id]; });
  }
  return readers;
}

void bypass_identities(Graph& graph, std::size_t value_count) {
  Sources sources = own_sources(value_count);
  read_sources(graph, sources, [&](const Graph& /*graph*/, const Node& node) {
    if (is_identity(node)) sources[node.outputs[0]] = node.inputs[0];
  });
}

void merge_repeats(Program& program) {
  Sources sources = own_sources(program.constants.size());
  std::map<std::string, ValueId> constants;
  for (ValueId& id : sources) {
    const Tensor& constant = program.constants[id].on_host;
    if (constant.defined()) id = constants.try_emplace(host_key(constant), id).first->second;
  }
  std::map<std::pair<const Graph*, std::string>, const Node*> nodes;
  read_sources(program.graph, sources, [&](const Graph& graph, const Node& node) {
    const std::string key = key_of(node);
    if (key.empty()) return;
    const Node& first = *nodes.try_emplace({&graph, key}, &node).first->second;
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] != no_value) sources[node.outputs[i]] = first.outputs[i];
    }
  });
}

std::vector<bool> remove_dead_nodes(Graph& graph, std::size_t value_count) {
  std::vector<bool> is_read(value_count);
  keep_what_is_read(graph, is_read);
  return is_read;
}

}  // namespace treadle::detail::onnx
