// Cuts each graph into runs, and finds where each value can be freed.
#include <algorithm>
#include <set>
#include <unordered_map>

#include "onnx/graph.hpp"
#include "onnx/replays.hpp"

namespace treadle::detail::onnx {
namespace {

/// The values that a node reads on the host, and that must be fetched from the device.
std::vector<ValueId> fetched_by(const Node& node, const Program& program) {
  std::vector<ValueId> fetched;
  for (std::size_t i = 0; i < node.inputs.size(); ++i) {
    const ValueId id = node.inputs[i];
    if (id != no_value && node.op->input(i).use == Use::host && !program.is_on_host[id] &&
        !program.is_constant(id)) {
      fetched.push_back(id);
    }
  }
  return fetched;
}

/// Exporters guard a Squeeze with an If on a size, and a trace can simply follow that.
bool can_be_traced(const Node& node, const Program& program) {
  if (node.is_on_host || node.op->trait != Trait::waits) return true;
  const auto never_waits = [&](const Node& each) {
    return fetched_by(each, program).empty() && can_be_traced(each, program);
  };
  return node.is("If") && fetched_by(node, program).empty() &&
         std::ranges::all_of(node.graphs, [&](const Graph& branch) {
           return std::ranges::all_of(branch.nodes, never_waits);
         });
}

void add_values_made(const Node& node, std::set<ValueId>& made) {
  made.insert(node.outputs.begin(), node.outputs.end());
  for (const Graph& inner : node.graphs) {
    for (const Node& each : inner.nodes) add_values_made(each, made);
  }
}

void find_last_uses(Graph& graph) {
  std::unordered_map<ValueId, Node*> last_readers;
  for (const ValueId id : graph.inputs) last_readers[id] = nullptr;
  for (Node& node : graph.nodes) {
    for_each_read(node, [&](ValueId id) {
      if (last_readers.contains(id)) last_readers[id] = &node;
    });
    for (const ValueId id : node.outputs) last_readers[id] = nullptr;
  }
  for (const ValueId id : graph.outputs) last_readers.erase(id);
  for (const auto& [id, node] : last_readers) {
    if (node != nullptr) node->last_uses.push_back(id);
  }
}

/// `compile` would fold the widening of a captured weight, and keep the wide copy. So a weight that
/// is widened is passed as an argument.
bool is_captured(ValueId id, const Node& reader, const Program& program) {
  if (!program.is_constant(id)) return false;
  if (program.is_on_host[id]) return true;
  const std::size_t width = itemsize(program.constants[id].either().dtype());
  const bool converts = reader.is("Cast") || reader.is("CastLike") || reader.is("DequantizeLinear");
  return width > (converts ? 2 : 1);
}

void describe_run(const Graph& graph, const Program& program, Run& run) {
  std::set<ValueId> made;
  std::set<ValueId> arguments;
  std::set<ValueId> settings;
  std::set<ValueId> freed;
  for (const Node& node : graph.nodes_of(run)) {
    add_values_made(node, made);
    for_each_read(node, [&](ValueId id) {
      if (made.contains(id) || is_captured(id, node, program)) return;
      (program.is_on_host[id] ? settings : arguments).insert(id);
    });
    for (const ValueId id : fetched_by(node, program)) settings.insert(id);
    for (const ValueId id : node.last_uses) {
      freed.insert(id);
      if (!made.contains(id)) run.last_uses.push_back(id);
    }
  }
  for (const Node& node : graph.nodes_of(run)) {
    for (const ValueId id : node.outputs) {
      if (id == no_value || freed.contains(id)) continue;
      (node.is_on_host ? run.host_results : run.results).push_back(id);
    }
  }
  run.arguments.assign(arguments.begin(), arguments.end());
  run.settings.assign(settings.begin(), settings.end());
}

void schedule_graph(Graph& graph, const Program& program,
                    const std::shared_ptr<Workspace>& workspace) {
  find_last_uses(graph);
  std::set<ValueId> made_in_run;
  bool run_is_open = false;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    Node& node = graph.nodes[i];
    for (Graph& inner : node.graphs) schedule_graph(inner, program, workspace);
    const bool is_traced = can_be_traced(node, program);
    const bool needs_run_finished = std::ranges::any_of(
        fetched_by(node, program), [&](ValueId id) { return made_in_run.contains(id); });
    if (!run_is_open || !is_traced || needs_run_finished) {
      graph.runs.push_back({i});
      made_in_run.clear();
    }
    Run& run = graph.runs.back();
    run.last = i + 1;
    if (is_traced && !node.is_on_host && !run.replays)
      run.replays = std::make_shared<Replays>(workspace);
    made_in_run.insert(node.outputs.begin(), node.outputs.end());
    run_is_open = is_traced;
  }
  for (Run& run : graph.runs) {
    if (run.replays) describe_run(graph, program, run);
  }
}

}  // namespace

void schedule(Program& program) {
  schedule_graph(program.graph, program, std::make_shared<Workspace>());
}

}  // namespace treadle::detail::onnx
