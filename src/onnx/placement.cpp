// Shape arithmetic is work on nothing but sizes and small constants. It runs on the host, so a call
// never waits for the device to learn a shape, and a trace can take its results as fixed.
#include <algorithm>

#include "onnx/graph.hpp"

namespace treadle::detail::onnx {
namespace {

class Placement {
 public:
  explicit Placement(Program& program)
      : is_on_host_(program.is_on_host),
        is_from_sizes_(program.constants.size()),
        is_needed_on_host_(program.constants.size()) {
    for (const Value& constant : program.constants) {
      is_on_host_.push_back(constant.on_host.defined());
    }
    is_from_sizes_ = is_on_host_;
    for_each_node(program.graph, [&](const Node& node) { find_sizes(node); });
    find_needs(program.graph);
    for_each_node(program.graph, [&](Node& node) { place(node); });
  }

 private:
  /// Whether `flags` holds for each input whose elements the node reads.
  static bool all_read(const Node& node, const std::vector<bool>& flags) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const ValueId id = node.inputs[i];
      if (id != no_value && node.op->input(i).use != Use::layout && !flags[id]) return false;
    }
    return true;
  }

  static void set_outputs(const Node& node, std::vector<bool>& flags) {
    for (const ValueId id : node.outputs) {
      if (id != no_value) flags[id] = true;
    }
  }

  /// A Loop's count of turns is known on the host too.
  static ValueId turn_of(const Node& node) {
    const bool has_turn = node.is("Loop") && !node.graphs.empty() && !node.graphs[0].inputs.empty();
    return has_turn ? node.graphs[0].inputs[0] : no_value;
  }

  bool works_on_sizes(const Node& node) const {
    return node.graphs.empty() && node.op->trait != Trait::random && all_read(node, is_from_sizes_);
  }

  bool is_needed(const Node& node) const {
    return works_on_sizes(node) && std::ranges::any_of(node.outputs, [&](ValueId id) {
             return id != no_value && is_needed_on_host_[id];
           });
  }

  void find_sizes(const Node& node) {
    if (works_on_sizes(node)) set_outputs(node, is_from_sizes_);
    if (const ValueId turn = turn_of(node); turn != no_value) is_from_sizes_[turn] = true;
  }

  void find_needs(const Graph& graph) {
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      for (const Graph& inner : node->graphs) find_needs(inner);
      const bool passes_need_on = is_needed(*node);
      for (std::size_t i = 0; i < node->inputs.size(); ++i) {
        if (node->inputs[i] == no_value) continue;
        const Use use = node->op->input(i).use;
        if (use == Use::host || (use == Use::elements && passes_need_on)) {
          is_needed_on_host_[node->inputs[i]] = true;
        }
      }
    }
  }

  void place(Node& node) {
    // A mask or a range that is made from sizes is tensor work, unless a shape depends on it.
    const bool stays_small = node.op->trait != Trait::grows && all_read(node, is_on_host_);
    node.is_on_host = is_needed(node) || (works_on_sizes(node) && stays_small);
    if (node.is_on_host) set_outputs(node, is_on_host_);
    if (const ValueId turn = turn_of(node); turn != no_value) {
      is_on_host_[turn] = is_needed_on_host_[turn];
    }
  }

  std::vector<bool>& is_on_host_;
  std::vector<bool> is_from_sizes_;
  std::vector<bool> is_needed_on_host_;
};

}  // namespace

void place_nodes(Program& program) { const Placement placement(program); }

}  // namespace treadle::detail::onnx
