// Moves f(y) = scale * y + shift into the convolution that gives y: its weights are scaled, and its
// bias becomes f(bias). The new steps are constant, so they run once. 16-bit weights would be
// rounded a second time, so there the scale stays in the epilogue, in float32.
#include <bitset>

#include "core/conv_phases.hpp"
#include "graph/graph.hpp"
#include "graph/passes/expr_writer.hpp"

namespace treadle::detail {
namespace {

/// Whether the expression only adds to, subtracts from and multiplies its first input, as the
/// left operand, by values that do not depend on it.
bool is_affine(const Expr& expr) {
  std::bitset<max_nodes> depends;
  for (std::size_t id = 0; id < expr.size(); ++id) {
    const Node& node = expr[id];
    if (node.op == Op::index) return false;
    depends[id] = node.op == Op::input && node.args[0] == 0;
    for (int i = 0; i < arity(node.op); ++i) {
      if (!depends[node.args[i]]) continue;
      if (i > 0 || (node.op != Op::add && node.op != Op::subtract && node.op != Op::multiply))
        return false;
      depends[id] = true;
    }
  }
  return depends[expr.size() - 1];
}

/// An input that varies only with the channel, along the first of `rank` axes; undefined otherwise.
Tensor along_filters(const Tensor& input, std::size_t image_rank, std::size_t rank) {
  const Strides steps = broadcast_strides(input.shape(), input.strides(), image_rank);
  if (std::count(steps.begin(), steps.end(), 0) + (steps[1] != 0 ? 1 : 0) != std::ssize(steps))
    return {};
  Shape shape = filled_dims(rank, 1);
  if (steps[1] != 0) shape[0] = input.shape()[input.shape().size() + 1 - image_rank];
  return view_of(input, shape, filled_dims(rank, steps[1]));
}

bool can_fold(const Call& conv, const Call& map, Uses& uses) {
  const DType dtype = conv.out.dtype();
  const std::size_t rank = conv.out.shape().size();
  const auto is_constant = [&](const Tensor& input) { return uses.is_constant(storage_of(input)); };
  // An epilogue gains only if it then reads fewer than it did.
  const bool pays = compute_type(dtype) == dtype || map.inputs.size() > 3;
  return pays && conv.inputs[1].dtype() == dtype && map.out.dtype() == dtype &&
         has_same_layout(map.inputs[0], conv.out) && map.out.shape() == conv.out.shape() &&
         is_affine(map.epilogue) &&
         std::all_of(conv.inputs.begin() + 1, conv.inputs.end(), is_constant) &&
         std::all_of(map.inputs.begin() + 1, map.inputs.end(), [&](const Tensor& input) {
           // A convolution of constants is constant too, but cannot scale its own weights.
           return is_constant(input) && &storage_of(input) != &storage_of(conv.out) &&
                  along_filters(input, rank, 1).defined();
         });
}

/// `map` with its other inputs laid along the first axis of `out`, and `value` for its first.
template <class Value>
Step per_filter_step(const Step& map, const Tensor& out, bool keeps_shift, Value value) {
  Call moved = map.call;
  for (std::size_t slot = 1; slot < moved.inputs.size(); ++slot) {
    moved.inputs[slot] =
        along_filters(moved.inputs[slot], moved.out.shape().size(), out.shape().size());
  }
  if (!keeps_shift) {
    // Each node of the chain that adds is skipped by pointing its readers at its left operand.
    std::array<std::optional<NodeId>, max_nodes> chain;
    for (std::size_t id = 0; id < moved.epilogue.size(); ++id) {
      Node& node = moved.epilogue[id];
      if (node.op == Op::input && node.args[0] == 0) chain[id] = id;
      if (arity(node.op) == 0 || !chain[node.args[0]]) continue;
      node.args[0] = *chain[node.args[0]];
      chain[id] = node.op == Op::multiply ? id : node.args[0];
    }
    moved.epilogue.resize(*chain[moved.epilogue.size() - 1] + 1U);
  }
  Step step{Step::Kind::compute, Call(moved.name), map.label + " folding"};
  step.call.out = out;
  ExprWriter writer(step.call, step.call.epilogue);
  writer.finish(writer.copy(moved, moved.epilogue, [&](const Node& node) {
    return node.op == Op::input && node.args[0] == 0 ? std::optional(value(writer)) : std::nullopt;
  }));
  return step;
}

/// Adds the steps that make the new weights and bias, and leaves `map` as a copy, for `fuse` to
/// absorb.
void fold(Step& conv_step, Step& map, std::vector<Step>& steps) {
  Call& conv = conv_step.call;
  const DType dtype = compute_type(conv.out.dtype());
  const bool scales_weights = dtype == conv.out.dtype();
  const Shape& weight_shape = conv.inputs[1].shape();
  Shape per_filter = filled_dims(weight_shape.size() - 1, 1);
  per_filter[0] = weight_shape[0];
  const Tensor scaled =
      allocate(scales_weights ? weight_shape : per_filter, dtype, conv.out.device());
  const Tensor bias = allocate(per_filter, dtype, scaled.device());
  steps.push_back(per_filter_step(map, scaled, false, [&](ExprWriter& writer) {
    return scales_weights ? writer.input(conv.inputs[1]) : writer.add({Op::constant, dtype, {}, 1});
  }));
  // The convolution's epilogue adds at most a bias, which is thus its value at 0.
  steps.push_back(per_filter_step(map, bias, true, [&](ExprWriter& writer) {
    return writer.copy(conv, conv.epilogue, [&](const Node& node) {
      return node.op == Op::result ? std::optional(writer.add({Op::constant, dtype}))
                                   : std::nullopt;
    });
  }));

  conv = without_epilogue(conv);
  ExprWriter writer(conv, conv.epilogue);
  NodeId value = writer.add({Op::result, dtype});
  if (scales_weights) {
    conv.inputs[1] = scaled;
  } else {
    value = writer.add({Op::multiply, dtype, {value, writer.input(scaled)}});
  }
  writer.add({Op::add, dtype, {value, writer.input(bias)}});
  map.call = copy_call(map.call.name, conv.out, map.call.out);
}

}  // namespace

void fold_into_convolutions(Graph& graph) {
  const auto convolves = [](const Step& step) { return is_convolution(step.call); };
  if (std::none_of(graph.steps.begin(), graph.steps.end(), convolves)) return;
  Uses uses(graph);
  // `uses` knows storages by their addresses, so the old ones must outlive it.
  std::vector<Tensor> old_inputs;
  std::vector<Step> steps;
  steps.reserve(graph.steps.size());
  for (Step& step : graph.steps) {
    const std::set<std::size_t>& readers = uses.readers(storage_of(step.call.out));
    if (convolves(step) && uses.is_plain_value(step.call.out) && readers.size() == 1) {
      Step& reader = graph.steps[*readers.begin()];
      // A constant that is computed in between would not be ready in time.
      const std::size_t position = &step - graph.steps.data();
      const bool is_ready = uses.are_unchanged(reader.call.inputs, position, *readers.begin());
      if (is_ready && reader.is_map() && can_fold(step.call, reader.call, uses)) {
        for (const Call* call : {&step.call, &reader.call}) {
          old_inputs.insert(old_inputs.end(), call->inputs.begin(), call->inputs.end());
        }
        fold(step, reader, steps);
      }
    }
    steps.push_back(step);
  }
  graph.steps = std::move(steps);
}

}  // namespace treadle::detail
