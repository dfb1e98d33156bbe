#include "onnx/weight_layouts.hpp"

#include <algorithm>
#include <map>

#include "cpu/linear/panel_weights.hpp"
#include "onnx/file/types.hpp"
#include "treadle/layout.hpp"
#include "treadle/running.hpp"

namespace treadle::detail::onnx {
namespace {

enum class WeightLayout : std::uint8_t {
  as_stored,
  /// From a matrix (in, out), and from one (out, in).
  panels,
  panels_of_transpose,
  /// From a convolution's (out, in, taps...), and from a transposed one's (in, out, taps...).
  first_axis_last,
  second_axis_last,
};

constexpr std::size_t weight_input = 1;
/// With fewer, a panel would be mostly padding, and a convolution would take another kernel.
constexpr std::int64_t least_columns = 256;
constexpr std::int64_t least_filters = 32;
/// Smaller matrices stay in a cache, where their layout matters little.
constexpr std::int64_t least_depth = 64;

/// False if it is malformed, which the node will then report.
bool has_value(const Node& node, std::string_view name, double value, double fallback) {
  const Attribute* found = node.attribute(name);
  if (found == nullptr) return value == fallback;
  const bool is_real = name == "alpha" || name == "beta";
  return is_real ? found->reals == std::vector{value}
                 : found->integers == std::vector{static_cast<std::int64_t>(value)};
}

WeightLayout layout_for_product(const Node& node, const Shape& weight) {
  const bool is_general = node.is("Gemm");
  const bool is_transposed = is_general && has_value(node, "transB", 1, 0);
  const bool is_plain =
      !is_general ||
      (has_value(node, "alpha", 1, 1) && has_value(node, "beta", 1, 1) &&
       has_value(node, "transA", 0, 0) && (is_transposed || has_value(node, "transB", 0, 0)));
  if (!is_plain || weight.size() != 2 || weight[is_transposed ? 0 : 1] < least_columns ||
      weight[is_transposed ? 1 : 0] < least_depth) {
    return WeightLayout::as_stored;
  }
  return is_transposed ? WeightLayout::panels_of_transpose : WeightLayout::panels;
}

WeightLayout layout_for(const Node& node, const Shape& weight) {
  if (node.is("MatMul") || node.is("Gemm")) return layout_for_product(node, weight);
  const bool is_transposed = node.is("ConvTranspose");
  if ((!is_transposed && !node.is("Conv")) || !has_value(node, "group", 1, 1) ||
      weight.size() < 3 || weight[is_transposed ? 1 : 0] < least_filters ||
      element_count(weight) < least_filters * least_depth) {
    return WeightLayout::as_stored;
  }
  return is_transposed ? WeightLayout::second_axis_last : WeightLayout::first_axis_last;
}

struct Weight {
  ValueId id;
  const TensorProto* stored;
  Shape shape;
  std::optional<WeightLayout> layout{};
};

/// Those whose readers all want one other layout.
std::vector<Weight> weights_to_rearrange(const ModelFile& file, const Resolved& resolved,
                                         const Graph& graph) {
  std::map<ValueId, Weight> weights;
  for (const auto& [id, source] : resolved.constants) {
    const auto* const* stored = std::get_if<const TensorProto*>(&source);
    if (stored == nullptr || find_dtype((*stored)->data_type) != float32) continue;
    weights.emplace(id, Weight{id, *stored, file.describe(**stored).shape});
  }
  // Without a reader, it is an output.
  const auto vote = [&](ValueId id, const Node* reader, std::size_t position) {
    const auto found = weights.find(id);
    if (found == weights.end()) return;
    Weight& weight = found->second;
    const WeightLayout wanted = reader != nullptr && position == weight_input
                                    ? layout_for(*reader, weight.shape)
                                    : WeightLayout::as_stored;
    weight.layout = weight.layout.value_or(wanted) == wanted ? wanted : WeightLayout::as_stored;
  };
  for (const ValueId id : graph.outputs) vote(id, nullptr, 0);
  for_each_node(graph, [&](const Node& node) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) vote(node.inputs[i], &node, i);
    for (const Graph& inner : node.graphs) {
      for (const ValueId id : inner.outputs) vote(id, nullptr, 0);
    }
  });
  std::vector<Weight> chosen;
  for (const auto& [id, weight] : weights) {
    if (weight.layout && weight.layout != WeightLayout::as_stored) chosen.push_back(weight);
  }
  return chosen;
}

Tensor in_panels(const Tensor& matrix) {
  const std::int64_t depth = matrix.shape()[0];
  const std::int64_t columns = matrix.shape()[1];
  Tensor panels = cpu::linear::allocate_panels(depth, columns);
  const std::int64_t width = panels.shape()[2];
  const std::int64_t whole = columns / width;
  const Tensor cut = reshape(matrix(Slice{}, Slice{0, whole * width}), {depth, whole, width});
  panels(Slice{0, whole}).assign(swapaxes(cut, 0, 1));
  if (const std::int64_t rest = columns % width; rest > 0) {
    panels(whole).assign(0);
    panels(whole, Slice{}, Slice{0, rest}).assign(matrix(Slice{}, Slice{whole * width, columns}));
  }
  return panels;
}

Tensor with_axis_innermost(const Tensor& weight, std::int64_t axis) {
  return moveaxis(contiguous(moveaxis(weight, axis, -1)), -1, axis);
}

}  // namespace

void read_rearranged_weights(ModelFile& file, const Resolved& resolved, Program& program) {
  if (program.device.kind() != DeviceKind::cpu) return;
  // The largest is held twice while little else is, and originals of one size share one block.
  std::vector<Weight> weights = weights_to_rearrange(file, resolved, program.graph);
  const auto size_of = [](const Weight& weight) { return element_count(weight.shape); };
  std::ranges::stable_sort(weights, std::greater(), size_of);
  std::map<ValueId, std::int64_t> columns_in_panels;
  for (auto next = weights.begin(); next != weights.end();) {
    const Weight& weight = *next++;
    Tensor& values = program.constants[weight.id].on_device = file.read(*weight.stored);
    switch (weight.layout.value_or(WeightLayout::as_stored)) {
      case WeightLayout::as_stored: break;
      case WeightLayout::first_axis_last: values = with_axis_innermost(values, 0); break;
      case WeightLayout::second_axis_last: values = with_axis_innermost(values, 1); break;
      case WeightLayout::panels_of_transpose: values = transpose(values); [[fallthrough]];
      case WeightLayout::panels:
        columns_in_panels[weight.id] = values.shape()[1];
        values = in_panels(values);
    }
    if (next == weights.end() || size_of(*next) != size_of(weight)) trim(program.device);
  }
  for_each_node(program.graph, [&](Node& node) {
    const auto found = columns_in_panels.find(node.input(weight_input));
    if (found == columns_in_panels.end()) return;
    node.attributes = {{"columns", integers_attribute({found->second})},
                       {"takes_matrix", integers_attribute({node.is("Gemm")})}};
    node.op = find_operator("*PanelLinear");
  });
}

}  // namespace treadle::detail::onnx
