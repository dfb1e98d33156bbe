// Exporters spell attention, norms and GELU out in plain operators. Each is recognised at its last
// node, which becomes one node that reaches the tuned kernel. The others are left for
// `remove_dead_nodes`, so a step that something else reads still runs.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "onnx/frame.hpp"
#include "treadle/type_queries.hpp"

namespace treadle::detail::onnx {
namespace {

/// The only integer of an attribute. Empty if it is malformed, which the node will then report.
std::optional<std::int64_t> integer_of(const Node& node, std::string_view name,
                                       std::int64_t fallback) {
  const Attribute* found = node.attribute(name);
  if (found == nullptr) return fallback;
  const bool is_one = found->kind == Attribute::Kind::integers && found->integers.size() == 1;
  return is_one ? std::optional(found->integers[0]) : std::nullopt;
}

/// A number times some values.
struct Product {
  double coefficient = 1;
  std::vector<ValueId> factors;
  /// How far the coefficient may be from the one that was meant, as a share of it.
  double tolerance = 0;

  bool has_coefficient(double meant) const {
    return std::abs(coefficient - meant) <= tolerance * meant;
  }
};

class Recogniser {
 public:
  explicit Recogniser(Program& program)
      : program_(program), makers_(program.constants.size()), readers_(count_readers(program)) {
    recognise_in(program.graph);
  }

 private:
  /// A pattern lies within one graph, so that no work moves into a loop.
  void recognise_in(Graph& graph) {
    for (Node& node : graph.nodes) {
      for (Graph& inner : node.graphs) recognise_in(inner);
    }
    for (Node& node : graph.nodes) {
      if (node.is_on_host || node.outputs[0] == no_value) continue;
      makers_[node.outputs[0]] = &node;
      for (const auto pattern : {&Recogniser::norm, &Recogniser::norm_with_affine,
                                 &Recogniser::gelu, &Recogniser::linear, &Recogniser::attention}) {
        if (std::optional<Node> found = (this->*pattern)(node)) {
          found->name = node.name;
          found->outputs = {node.outputs[0]};
          node = std::move(*found);
          break;
        }
      }
    }
    for (const Node& node : graph.nodes) {
      if (node.outputs[0] != no_value) makers_[node.outputs[0]] = nullptr;
    }
  }

  const Node* maker(ValueId id, std::string_view op_name) const {
    return id != no_value && makers_[id] != nullptr && makers_[id]->is(op_name) ? makers_[id]
                                                                                : nullptr;
  }

  /// The same, if only one node reads the value. Otherwise its work would be done twice.
  const Node* sole_maker(ValueId id, std::string_view op_name) const {
    return id != no_value && readers_[id] == 1 ? maker(id, op_name) : nullptr;
  }

  /// The value of a constant of rank 0.
  std::optional<double> number(ValueId id) const {
    const Tensor& constant = program_.constants[id].on_host;
    if (!constant.defined() || constant.ndim() != 0) return std::nullopt;
    return host_scalar(constant).as<double>();
  }

  /// The other operand, if `node` adds a constant of rank 0 to it.
  std::optional<std::pair<ValueId, double>> shifted(const Node* node) const {
    for (std::size_t side = 0; node != nullptr && side < 2; ++side) {
      if (const auto shift = number(node->inputs[side])) return {{node->inputs[1 - side], *shift}};
    }
    return std::nullopt;
  }

  void scale_by(Product& product, ValueId constant, double factor) const {
    const DType dtype = program_.constants[constant].on_host.dtype();
    // People write such constants with six digits or so.
    const double written = dtype == float64 ? 1e-15 : 1e-6;
    product.coefficient *= factor;
    product.tolerance += std::max(is_float(dtype) ? finfo(dtype).eps / 2 : 0, written);
  }

  /// Takes apart up to `depth` levels of Mul, Div by a number and Pow, but never `whole`.
  void multiply(Product& product, ValueId id, ValueId whole, int depth = 3) const {
    const Node* node = depth > 0 && id != whole ? makers_[id] : nullptr;
    if (const auto value = number(id)) {
      scale_by(product, id, *value);
    } else if (node != nullptr && node->is("Mul")) {
      for (const ValueId factor : node->inputs) multiply(product, factor, whole, depth - 1);
    } else if (node != nullptr && node->is("Div") && number(node->inputs[1])) {
      scale_by(product, node->inputs[1], 1 / *number(node->inputs[1]));
      multiply(product, node->inputs[0], whole, depth - 1);
    } else if (node != nullptr && node->is("Pow") && node->inputs[0] == whole &&
               (number(node->inputs[1]) == 2 || number(node->inputs[1]) == 3)) {
      product.factors.insert(product.factors.end(), number(node->inputs[1]) == 2 ? 2 : 3, whole);
    } else {
      product.factors.push_back(id);
    }
  }

  /// Whether a value is `coefficient` times `x` to that power.
  bool is_term(ValueId id, double coefficient, ValueId x, std::size_t power) const {
    Product product;
    multiply(product, id, x);
    return product.factors == std::vector(power, x) && product.has_coefficient(coefficient);
  }

  /// The axes of a ReduceMean that keeps them. Empty if it is no such node.
  std::vector<std::int64_t> mean_axes(const Node* node) const {
    if (node == nullptr || integer_of(*node, "keepdims", 1) != 1) return {};
    if (const ValueId id = node->input(1); id != no_value) {
      const Tensor& axes = program_.constants[id].on_host;
      return axes.defined() ? host_elements<std::int64_t>(axes) : std::vector<std::int64_t>();
    }
    const Attribute* axes = node->attribute("axes");
    return axes != nullptr ? axes->integers : std::vector<std::int64_t>();
  }

  /// x / sqrt(mean(x * x) + epsilon), which is a layer norm if x is y - mean(y).
  std::optional<Node> norm(const Node& node) const {
    if (node.is("Div")) return norm_of(node.inputs[0], node.inputs[1]);
    for (std::size_t side = 0; node.is("Mul") && side < 2; ++side) {
      const Node* inverse = maker(node.inputs[side], "Reciprocal");
      const Node* quotient = maker(node.inputs[side], "Div");
      if (quotient != nullptr && number(quotient->inputs[0]) == 1) inverse = quotient;
      if (inverse == nullptr) continue;
      return norm_of(node.inputs[1 - side], inverse->inputs[inverse == quotient ? 1 : 0]);
    }
    return std::nullopt;
  }

  std::optional<Node> norm_of(ValueId x, ValueId divisor) const {
    const Node* root = maker(divisor, "Sqrt");
    const auto sum = shifted(root != nullptr ? maker(root->inputs[0], "Add") : nullptr);
    const Node* mean = sum ? maker(sum->first, "ReduceMean") : nullptr;
    const std::vector<std::int64_t> axes = mean_axes(mean);
    if (axes.empty() || !is_term(mean->inputs[0], 1, x, 2)) return std::nullopt;
    const Node* difference = maker(x, "Sub");
    const Node* centre =
        difference != nullptr ? maker(difference->inputs[1], "ReduceMean") : nullptr;
    const bool is_centred = mean_axes(centre) == axes && centre->inputs[0] == difference->inputs[0];
    Node found{find_operator(is_centred ? "*LayerNorm" : "*RmsNorm")};
    found.inputs = {is_centred ? difference->inputs[0] : x};
    const Attribute epsilon{.kind = Attribute::Kind::reals, .reals = {sum->second}};
    found.attributes = {{"axes", integers_attribute(axes)},
                        {"epsilon", std::make_shared<Attribute>(epsilon)}};
    return found;
  }

  /// A recognised norm takes in the constant weight that follows it, and then the bias.
  std::optional<Node> norm_with_affine(const Node& node) const {
    if (!node.is("Mul") && !node.is("Add")) return std::nullopt;
    const std::size_t place = node.is("Mul") ? 1 : 2;
    for (std::size_t side = 0; side < 2; ++side) {
      for (const std::string_view name : {"*LayerNorm", "*RmsNorm"}) {
        const Node* inner = sole_maker(node.inputs[side], name);
        if (inner == nullptr || inner->inputs.size() > place) continue;
        if (!program_.is_constant(node.inputs[1 - side])) continue;
        Node found = *inner;
        found.inputs.resize(place, no_value);
        found.inputs.push_back(node.inputs[1 - side]);
        return found;
      }
    }
    return std::nullopt;
  }

  /// x * (1 + erf(x / sqrt 2)) / 2, or the same with tanh, in any order.
  std::optional<Node> gelu(const Node& node) const {
    if (!node.is("Mul") && !node.is("Div")) return std::nullopt;
    // x may be a product itself, so each value near the top is tried as x.
    std::vector<ValueId> candidates = node.inputs;
    for (const ValueId id : node.inputs) {
      if (const Node* inner = makers_[id];
          inner != nullptr && (inner->is("Mul") || inner->is("Div"))) {
        candidates.insert(candidates.end(), inner->inputs.begin(), inner->inputs.end());
      }
    }
    for (const ValueId x : candidates) {
      Product product;
      multiply(product, node.outputs[0], x);
      const auto own = std::ranges::find(product.factors, x);
      if (product.factors.size() != 2 || own == product.factors.end() ||
          product.coefficient != 0.5) {
        continue;
      }
      const auto gate =
          shifted(maker(product.factors[own == product.factors.begin() ? 1 : 0], "Add"));
      if (!gate || gate->second != 1) continue;
      const Node* error_function = maker(gate->first, "Erf");
      const bool is_exact = error_function != nullptr &&
                            is_term(error_function->inputs[0], std::numbers::sqrt2 / 2, x, 1);
      if (!is_exact && !is_gelu_tanh(maker(gate->first, "Tanh"), x)) continue;
      const Attribute form{.kind = Attribute::Kind::texts, .texts = {is_exact ? "none" : "tanh"}};
      return Node{.op = find_operator("Gelu"),
                  .inputs = {x},
                  .attributes = {{"approximate", std::make_shared<Attribute>(form)}}};
    }
    return std::nullopt;
  }

  /// tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))
  bool is_gelu_tanh(const Node* node, ValueId x) const {
    if (node == nullptr) return false;
    Product product;
    multiply(product, node->inputs[0], x);
    const Node* sum = product.factors.size() == 1 ? maker(product.factors[0], "Add") : nullptr;
    if (sum == nullptr || !product.has_coefficient(std::sqrt(2 / std::numbers::pi))) return false;
    const std::size_t side = sum->inputs[0] == x ? 0 : 1;
    return sum->inputs[side] == x && is_term(sum->inputs[1 - side], 0.044715, x, 3);
  }

  /// x @ weight + bias, which is then one kernel in an eager call too.
  std::optional<Node> linear(const Node& node) const {
    for (std::size_t side = 0; node.is("Add") && side < 2; ++side) {
      const Tensor& bias = program_.constants[node.inputs[1 - side]].either();
      if (const Node* packed = sole_maker(node.inputs[side], "*PanelLinear");
          packed != nullptr && packed->inputs.size() == 2 && bias.defined()) {
        Node found = *packed;
        found.inputs.push_back(node.inputs[1 - side]);
        return found;
      }
      const Node* product = sole_maker(node.inputs[side], "MatMul");
      if (product == nullptr) continue;
      const Tensor& weight = program_.constants[product->inputs[1]].either();
      if (weight.defined() && bias.defined() && weight.ndim() == 2 &&
          bias.shape() == Shape(weight.shape()[1])) {
        return Node{.op = find_operator("*Linear"),
                    .inputs = {product->inputs[0], product->inputs[1], node.inputs[1 - side]}};
      }
    }
    return std::nullopt;
  }

  /// A value, and the factor or divisor from the host that a node has applied to it, if any.
  struct Scaled {
    ValueId value;
    ValueId factor = no_value;
    bool divides = false;
  };

  Scaled unscaled(ValueId id) const {
    const Node* product = sole_maker(id, "Mul");
    const Node* quotient = sole_maker(id, "Div");
    if (quotient != nullptr && program_.is_on_host[quotient->inputs[1]]) {
      return {quotient->inputs[0], quotient->inputs[1], true};
    }
    for (std::size_t side = 0; product != nullptr && side < 2; ++side) {
      if (program_.is_on_host[product->inputs[side]]) {
        return {product->inputs[1 - side], product->inputs[side]};
      }
    }
    return {id};
  }

  /// softmax(query @ key + mask) @ value, with its scale anywhere before the mask.
  std::optional<Node> attention(const Node& node) const {
    if (!node.is("MatMul")) return std::nullopt;
    Node found{find_operator("*Attention")};
    ValueId weights = node.inputs[0];
    if (const Node* cast = sole_maker(weights, "Cast"); cast != nullptr && cast->attribute("to")) {
      found.attributes.emplace_back("to", integers_attribute(cast->attribute("to")->integers));
      weights = cast->inputs[0];
    }
    // PyTorch gives zeros for a query with no key, as the kernel does.
    const Node* choice = sole_maker(weights, "Where");
    const Node* test = choice != nullptr ? sole_maker(choice->inputs[0], "IsNaN") : nullptr;
    const bool drops_nan =
        test != nullptr && test->inputs[0] == choice->inputs[2] && is_zero(choice->inputs[1]);
    if (drops_nan) weights = choice->inputs[2];
    const Node* softmax = maker(weights, "Softmax");
    if (softmax == nullptr || readers_[weights] != (drops_nan ? 2 : 1)) return std::nullopt;
    const auto axis = integer_of(*softmax, "axis", softmax->opset < 13 ? 1 : -1);

    std::vector<std::pair<ValueId, ValueId>> scores_and_masks{{softmax->inputs[0], no_value}};
    if (const Node* sum = sole_maker(softmax->inputs[0], "Add")) {
      scores_and_masks = {{sum->inputs[0], sum->inputs[1]}, {sum->inputs[1], sum->inputs[0]}};
    }
    for (const auto& [scaled_scores, mask] : scores_and_masks) {
      const Scaled scores = unscaled(scaled_scores);
      const Node* product = sole_maker(scores.value, "MatMul");
      if (product == nullptr || !axis) continue;
      const Scaled query = unscaled(product->inputs[0]);
      const Scaled key = unscaled(product->inputs[1]);
      found.opset = softmax->opset;
      found.inputs = {query.value,  key.value,  node.inputs[1], mask,
                      query.factor, key.factor, scores.factor};
      found.attributes.insert(
          found.attributes.end(),
          {{"axis", integers_attribute({*axis})},
           {"divides", integers_attribute({query.divides, key.divides, scores.divides})},
           {"drops_nan", integers_attribute({drops_nan})}});
      return found;
    }
    return std::nullopt;
  }

  bool is_zero(ValueId id) const {
    const Tensor& constant = program_.constants[id].on_host;
    return constant.defined() && constant.size() == 1 && constant.ndim() <= 1 &&
           host_scalar(constant).as<double>() == 0;
  }

  const Program& program_;
  /// The node on the device whose first output each value is, for the graph at hand.
  std::vector<const Node*> makers_;
  std::vector<int> readers_;
};

}  // namespace

void recognise_patterns(Program& program) { const Recogniser recogniser(program); }

}  // namespace treadle::detail::onnx
