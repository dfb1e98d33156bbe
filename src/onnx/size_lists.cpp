// Exporters spell the argument of each Reshape as a Shape, a Gather and an Unsqueeze for each size,
// and a Concat. On the CPU those take as long as a small layer, so each such tree becomes one node.
#include <optional>
#include <unordered_map>

#include "onnx/frame.hpp"

namespace treadle::detail::onnx {
namespace {

/// An int64 number or list, each element of which is a constant or one size of a tensor.
struct SizeList {
  /// `no_value` for a constant.
  std::vector<ValueId> tensors;
  /// The axis, or the constant.
  std::vector<std::int64_t> numbers;
  bool is_list = true;
};

class SizeLists {
 public:
  explicit SizeLists(Program& program) : program_(program) { join_in(program.graph); }

 private:
  /// Nothing is known across graphs, so that no tensor's life reaches into a loop.
  void join_in(Graph& graph) {
    for (Node& node : graph.nodes) {
      for (Graph& inner : node.graphs) join_in(inner);
    }
    for (Node& node : graph.nodes) {
      if (!node.is_on_host || node.outputs[0] == no_value) continue;
      if (node.is("Shape") && node.attributes.empty()) measured_[node.outputs[0]] = node.inputs[0];
      const std::optional<SizeList> list = list_made_by(node);
      if (!list) continue;
      lists_[node.outputs[0]] = *list;
      node.op = find_operator("*Sizes");
      node.inputs = list->tensors;
      node.attributes = {{list->is_list ? "list" : "number", integers_attribute(list->numbers)}};
    }
    measured_.clear();
    lists_.clear();
  }

  std::optional<SizeList> list_of(ValueId id) const {
    if (id == no_value) return std::nullopt;
    if (const auto found = lists_.find(id); found != lists_.end()) return found->second;
    const Tensor& constant = program_.constants[id].on_host;
    if (!constant.defined() || constant.dtype() != int64 || constant.ndim() > 1)
      return std::nullopt;
    return SizeList{std::vector(constant.size(), no_value), host_elements<std::int64_t>(constant),
                    constant.ndim() == 1};
  }

  std::optional<SizeList> constants_of(ValueId id) const {
    return lists_.contains(id) ? std::nullopt : list_of(id);
  }

  /// Whether the attribute, or else the input at `position`, names the one axis of a list.
  bool names_only_axis(const Node& node, std::string_view name, std::size_t position) const {
    const Attribute* given = node.attribute(name);
    const std::optional<SizeList> input = constants_of(node.input(position));
    if (given == nullptr && !input) return false;
    const std::vector<std::int64_t>& axes = input ? input->numbers : given->integers;
    return axes.size() == 1 && (axes[0] == 0 || axes[0] == -1);
  }

  std::optional<SizeList> list_made_by(const Node& node) const {
    std::optional<SizeList> list;
    if (node.is("Gather") && measured_.contains(node.inputs[0]) &&
        (node.attributes.empty() || names_only_axis(node, "axis", 2))) {
      list = constants_of(node.inputs[1]);
      if (list) std::ranges::fill(list->tensors, measured_.at(node.inputs[0]));
    } else if (node.is("Unsqueeze") && names_only_axis(node, "axes", 1)) {
      list = list_of(node.inputs[0]);
      if (list && std::exchange(list->is_list, true)) return std::nullopt;
    } else if (node.is("Concat") && names_only_axis(node, "axis", node.inputs.size())) {
      list.emplace();
      for (const ValueId id : node.inputs) {
        const std::optional<SizeList> part = list_of(id);
        if (!part || !part->is_list || list->numbers.size() > max_rank) return std::nullopt;
        list->tensors.insert(list->tensors.end(), part->tensors.begin(), part->tensors.end());
        list->numbers.insert(list->numbers.end(), part->numbers.begin(), part->numbers.end());
      }
    }
    return list && !list->numbers.empty() ? list : std::nullopt;
  }

  const Program& program_;
  /// By the output of each Shape, its input.
  std::unordered_map<ValueId, ValueId> measured_;
  std::unordered_map<ValueId, SizeList> lists_;
};

}  // namespace

void join_size_lists(Program& program) { const SizeLists lists(program); }

}  // namespace treadle::detail::onnx
