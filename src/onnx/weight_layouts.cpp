// The CPU's kernels read a weight fastest with its output channels side by side. A file's weights
// are rearranged so as they load, and the originals are freed.
#include <map>

#include "cpu/linear/panel_weights.hpp"
#include "onnx/graph.hpp"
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
constexpr std::size_t bias_input = 2;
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

WeightLayout layout_for_product(const Node& node, const Tensor& weight, const Program& program) {
  const bool is_general = node.is("Gemm");
  const bool is_transposed = is_general && has_value(node, "transB", 1, 0);
  if (weight.ndim() != 2 ||
      (is_general &&
       !(has_value(node, "alpha", 1, 1) && has_value(node, "beta", 1, 1) &&
         has_value(node, "transA", 0, 0) && (is_transposed || has_value(node, "transB", 0, 0))))) {
    return WeightLayout::as_stored;
  }
  const std::int64_t columns = weight.shape()[is_transposed ? 0 : 1];
  const ValueId bias = node.input(bias_input);
  const bool has_plain_bias =
      bias == no_value ||
      (program.is_constant(bias) && program.constants[bias].either().shape() == Shape(columns));
  if (!has_plain_bias || columns < least_columns || weight.size() < least_depth * columns) {
    return WeightLayout::as_stored;
  }
  return is_transposed ? WeightLayout::panels_of_transpose : WeightLayout::panels;
}

WeightLayout layout_for(const Node& node, const Program& program) {
  const Tensor& weight = program.constants[node.inputs[weight_input]].on_device;
  if (!weight.defined() || weight.dtype() != float32) return WeightLayout::as_stored;
  if (node.is("MatMul") || node.is("*Linear") || node.is("Gemm")) {
    return layout_for_product(node, weight, program);
  }
  const bool is_transposed = node.is("ConvTranspose");
  if ((!is_transposed && !node.is("Conv")) || !has_value(node, "group", 1, 1) ||
      weight.ndim() < 3 || weight.shape()[is_transposed ? 1 : 0] < least_filters) {
    return WeightLayout::as_stored;
  }
  return is_transposed ? WeightLayout::second_axis_last : WeightLayout::first_axis_last;
}

/// The layout that all of a weight's readers want, for those that are to change.
std::map<ValueId, WeightLayout> agreed_layouts(const Program& program) {
  std::map<ValueId, WeightLayout> layouts;
  const auto vote = [&](ValueId id, WeightLayout layout) {
    if (id == no_value || !program.is_constant(id)) return;
    WeightLayout& agreed = layouts.try_emplace(id, layout).first->second;
    if (agreed != layout) agreed = WeightLayout::as_stored;
  };
  for (const ValueId id : program.graph.outputs) vote(id, WeightLayout::as_stored);
  for_each_node(program.graph, [&](const Node& node) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const bool is_weight = i == weight_input && node.inputs[i] != no_value;
      vote(node.inputs[i], is_weight ? layout_for(node, program) : WeightLayout::as_stored);
    }
    for (const Graph& inner : node.graphs) {
      for (const ValueId id : inner.outputs) vote(id, WeightLayout::as_stored);
    }
  });
  std::erase_if(layouts, [](const auto& each) { return each.second == WeightLayout::as_stored; });
  return layouts;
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

void lay_out_weights(Program& program) {
  if (program.device.kind() != DeviceKind::cpu) return;
  const std::map<ValueId, WeightLayout> layouts = agreed_layouts(program);
  if (layouts.empty()) return;
  std::map<ValueId, std::int64_t> columns_in_panels;
  for (const auto& [id, layout] : layouts) {
    Tensor& weight = program.constants[id].on_device;
    switch (layout) {
      case WeightLayout::as_stored: break;
      case WeightLayout::first_axis_last: weight = with_axis_innermost(weight, 0); break;
      case WeightLayout::second_axis_last: weight = with_axis_innermost(weight, 1); break;
      case WeightLayout::panels_of_transpose: weight = transpose(weight); [[fallthrough]];
      case WeightLayout::panels:
        columns_in_panels[id] = weight.shape()[1];
        weight = in_panels(weight);
    }
  }
  for_each_node(program.graph, [&](Node& node) {
    const auto found = columns_in_panels.find(node.input(weight_input));
    if (found == columns_in_panels.end()) return;
    node.attributes = {{"columns", integers_attribute({found->second})},
                       {"takes_matrix", integers_attribute({node.is("Gemm")})}};
    node.op = find_operator("*PanelLinear");
  });
  // Each original's memory has served a later weight of its size, and what is left is of no use.
  trim(program.device);
}

}  // namespace treadle::detail::onnx
