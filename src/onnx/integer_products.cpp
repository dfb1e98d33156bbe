// Readies the integer products whose weights are constant. ONNX Runtime's quantiser writes a linear
// layer as DynamicQuantizeLinear, MatMulInteger, Cast, Mul and Add, and the last four become one.
#include <map>

#include "onnx/operators/common.hpp"
#include "onnx/operators/integer_product.hpp"

namespace treadle::detail::onnx {
namespace {

// Of *MatMulInteger.
constexpr std::size_t integer_scale_input = 5;
constexpr std::size_t integer_bias_input = 6;

class IntegerProducts {
 public:
  explicit IntegerProducts(Program& program) : program_(program), readers_(count_readers(program)) {
    prepare(program.graph);
  }

 private:
  /// The codes, the zero point and the sums of the columns.
  using Weight = std::array<ValueId, 3>;
  using Makers = std::map<ValueId, const Node*>;

  void prepare(Graph& graph) {
    Makers makers;
    // How many products take each pair of codes and zero point as their first operand.
    std::map<std::pair<ValueId, ValueId>, int> takers;
    for (Node& node : graph.nodes) {
      for (Graph& inner : node.graphs) prepare(inner);
      if (node.is_on_host) continue;
      if (node.is("MatMulInteger")) {
        ++takers[{node.input(0), node.input(2)}];
        take_weight(node, "*MatMulInteger", 1, 3, 4);
      }
      if (node.is("QLinearMatMul")) take_weight(node, "*QLinearMatMul", 3, 5, 8);
      if (node.is("Mul") || node.is("Add")) join_product(node, makers);
      makers[node.outputs[0]] = &node;
    }
    for (Node& node : graph.nodes) {
      if (!node.is("DynamicQuantizeLinear") || node.outputs.size() < 3) continue;
      const auto found = takers.find({node.outputs[0], node.outputs[2]});
      if (found != takers.end() && node.outputs[2] != no_value &&
          found->second == readers_[node.outputs[0]] &&
          found->second == readers_[node.outputs[2]]) {
        node.op = find_operator("*DynamicQuantizeSigned");
      }
    }
  }

  void take_weight(Node& node, std::string_view op_name, std::size_t codes_input,
                   std::size_t zero_input, std::size_t sums_input) {
    const std::pair key{node.input(codes_input), node.input(zero_input)};
    if (!weights_.contains(key)) weights_[key] = weight_from(key.first, key.second);
    const std::optional<Weight>& weight = weights_[key];
    if (!weight) return;
    node.op = find_operator(op_name);
    node.inputs.resize(sums_input + 1, no_value);
    std::tie(node.inputs[codes_input], node.inputs[zero_input], node.inputs[sums_input]) =
        std::tuple_cat(*weight);
    if (--readers_[key.first] == 0) program_.constants[key.first] = {};
  }

  std::optional<Weight> weight_from(ValueId codes_id, ValueId zero_id) {
    const Tensor& codes = program_.constants[codes_id].either();
    if (!codes.defined() || codes.ndim() != 2 ||
        (codes.dtype() != int8 && codes.dtype() != uint8) || !program_.device.supports(int8) ||
        (zero_id != no_value && !program_.is_constant(zero_id))) {
      return std::nullopt;
    }
    const Tensor zero = zero_id == no_value ? Tensor() : program_.constants[zero_id].either();
    const Codes weight =
        as_weights({codes.to(program_.device), zero.defined() ? zero.to(program_.device) : zero});
    const bool has_zero = weight.zero_point.defined() && any(weight.zero_point).item<bool>();
    return Weight{add_constant(weight.codes), has_zero ? add_constant(weight.zero_point) : no_value,
                  add_constant(weight.sums)};
  }

  ValueId add_constant(const Tensor& values) {
    program_.constants.push_back({.on_device = values});
    program_.is_on_host.push_back(false);
    return static_cast<ValueId>(program_.constants.size() - 1);
  }

  /// Makes a Mul of a product's Cast, or an Add of such a Mul, part of the product.
  void join_product(Node& node, const Makers& makers) const {
    const auto sole_maker = [&](ValueId id, std::string_view op_name) {
      const auto found = makers.find(id);
      const bool fits = found != makers.end() && readers_[id] == 1 && found->second->is(op_name);
      return fits ? found->second : nullptr;
    };
    const std::size_t position = node.is("Mul") ? integer_scale_input : integer_bias_input;
    for (std::size_t side = 0; side < 2; ++side) {
      ValueId source = node.inputs[side];
      const ValueId term = node.inputs[1 - side];
      if (node.is("Mul")) {
        const Node* cast = sole_maker(source, "Cast");
        if (cast == nullptr || !casts_to_float32(*cast)) continue;
        source = cast->inputs[0];
      }
      const Node* product = sole_maker(source, "*MatMulInteger");
      if (product == nullptr || product->inputs.size() != position) continue;
      node = {product->op, product->name, product->opset, product->inputs, node.outputs};
      return node.inputs.push_back(term);
    }
  }

  static bool casts_to_float32(const Node& cast) {
    const Attribute* to = cast.attribute("to");
    return to != nullptr && to->integers == std::vector<std::int64_t>{1};
  }

  Program& program_;
  std::vector<int> readers_;
  std::map<std::pair<ValueId, ValueId>, std::optional<Weight>> weights_;
};

}  // namespace

void prepare_integer_products(Program& program) { IntegerProducts{program}; }

}  // namespace treadle::detail::onnx
