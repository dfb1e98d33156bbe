// Operators that run graphs.
#include "onnx/operators/common.hpp"
#include "treadle/detail/interrupts.hpp"

namespace treadle::detail::onnx {
namespace {

const Graph& graph_of(In in, std::string_view role, std::size_t inputs, std::size_t outputs) {
  const auto graph = std::ranges::find(in.node().graphs, role, &Graph::role);
  if (graph == in.node().graphs.end()) fail<FormatError>("it lacks the attribute {}", role);
  if (graph->inputs.size() != inputs || graph->outputs.size() < outputs) {
    fail<FormatError>("{} must have {} inputs and at least {} outputs, got {} and {}", role, inputs,
                      outputs, graph->inputs.size(), graph->outputs.size());
  }
  return *graph;
}

/// Sets the graph's last inputs, and gives its outputs from `first_output` on.
Tensors call_graph(In in, const Graph& graph, const Tensors& inputs, std::size_t first_output = 0) {
  poll_interrupts();
  Frame& frame = in.frame();
  const std::span ids = std::span(graph.inputs).last(inputs.size());
  for (std::size_t i = 0; i < ids.size(); ++i) frame.set(ids[i], inputs[i]);
  frame.run(graph);
  Tensors outputs;
  for (const ValueId id : std::span(graph.outputs).subspan(first_output)) {
    outputs.push_back(frame.on_device(id));
  }
  return outputs;
}

/// What a body gives on each turn: the next states, and then slices to be stacked.
class Turns {
 public:
  Turns(Tensors first_states, std::size_t output_count)
      : states(std::move(first_states)), slices_(output_count - states.size()) {}

  void add(Tensors outputs) {
    for (std::size_t i = 0; i < slices_.size(); ++i)
      slices_[i].push_back(outputs[states.size() + i]);
    outputs.resize(states.size());
    states = std::move(outputs);
  }

  /// The last states, and then each stack along a new first axis.
  Tensors results(In in, const Graph& body) const {
    Tensors all = states;
    const std::span infos = std::span(body.output_infos).last(slices_.size());
    for (std::size_t i = 0; i < slices_.size(); ++i) {
      all.push_back(slices_[i].empty() ? empty_stack(in, infos[i]) : stack(slices_[i]));
    }
    return all;
  }

  Tensors states;

 private:
  static Tensor empty_stack(In in, const TensorInfo& info) {
    if (!info.dtype) refuse_form("a loop of no turns whose body leaves out an output's type");
    Shape shape{0};
    for (const Dimension& size : info.shape.value_or(std::vector<Dimension>())) {
      shape.push_back(size.index() == 0 ? std::get<0>(size) : 0);
    }
    return empty(shape, in.made_as(*info.dtype));
  }

  std::vector<Tensors> slices_;
};

Tensors run_branch(In in) {
  const char* role = in.flag("cond") ? "then_branch" : "else_branch";
  return call_graph(in, graph_of(in, role, 0, in.node().outputs.size()), {});
}

Tensors run_loop(In in) {
  Frame& frame = in.frame();
  const Tensors first_states = in.tensors_from(2);
  const Graph& body = graph_of(in, "body", first_states.size() + 2, first_states.size() + 1);
  Turns turns(first_states, body.outputs.size() - 1);
  const std::int64_t most = in.integer("M", INT64_MAX);
  // A plain `for` loop passes its condition through or ignores it, and then no turn has to wait.
  const bool can_stop = (in.has(1) || !in.has(0)) && body.outputs[0] != body.inputs[1];
  const Tensor truth = ones(in.has(1) ? in.layout(1).shape() : Shape(), in.made_as(bool_));
  bool goes_on = in.flag("cond", true);
  for (std::int64_t turn = 0; turn < most && goes_on; ++turn) {
    frame.set_number(body.inputs[0], turn);
    frame.set(body.inputs[1], truth);
    turns.add(call_graph(in, body, turns.states, 1));
    if (can_stop) goes_on = host_scalar(frame.on_host(body.outputs[0])).as<bool>();
  }
  return turns.results(in, body);
}

Tensors run_scan(In in) {
  Tensors inputs = in.tensors_from(0);
  const std::size_t scanned_count = in.count("num_scan_inputs");
  if (scanned_count > inputs.size()) require_length("the inputs", inputs.size(), scanned_count);
  const std::size_t state_count = inputs.size() - scanned_count;
  const Graph& body = graph_of(in, "body", inputs.size(), state_count);
  const auto list_of = [&](std::string_view name, std::size_t count) {
    std::vector<std::int64_t> values = in.integers(name);
    if (values.empty()) values.resize(count);
    require_length(name, values.size(), count);
    return values;
  };
  const auto input_axes = list_of("scan_input_axes", scanned_count);
  const auto input_directions = list_of("scan_input_directions", scanned_count);
  Tensors scanned;
  for (std::size_t i = 0; i < scanned_count; ++i) {
    const Tensor x = moveaxis(inputs[state_count + i], input_axes[i], 0);
    scanned.push_back(input_directions[i] != 0 ? flip(x, 0) : x);
    require_length("each scanned axis", x.shape()[0], scanned[0].shape()[0]);
  }
  inputs.resize(state_count);
  Turns turns(inputs, body.outputs.size());
  for (std::int64_t turn = 0; turn < scanned[0].shape()[0]; ++turn) {
    inputs = turns.states;
    for (const Tensor& x : scanned) inputs.push_back(x(turn));
    turns.add(call_graph(in, body, inputs));
  }
  Tensors results = turns.results(in, body);
  const std::size_t stack_count = results.size() - state_count;
  const auto output_axes = list_of("scan_output_axes", stack_count);
  const auto output_directions = list_of("scan_output_directions", stack_count);
  for (std::size_t i = 0; i < stack_count; ++i) {
    Tensor& y = results[state_count + i];
    y = moveaxis(output_directions[i] != 0 ? flip(y, 0) : y, 0, output_axes[i]);
  }
  return results;
}

}  // namespace

Operators control_operators() {
  return {
      {"If(#cond) ->any then_branch=graph else_branch=graph", run_branch, Trait::waits},
      {"Loop(#M?, #cond?, v_initial?...) ->any body=graph", run_loop, Trait::waits},
      {"Scan(initial_state_and_scan_inputs...) ->any >=9 body=graph num_scan_inputs "
       "scan_input_axes "
       "scan_input_directions scan_output_axes scan_output_directions",
       run_scan, Trait::waits},
  };
}

}  // namespace treadle::detail::onnx
