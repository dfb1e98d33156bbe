#include "onnx/resolve.hpp"

#include <algorithm>
#include <queue>
#include <tuple>
#include <unordered_map>

#include "onnx/file/limits.hpp"
#include "onnx/file/types.hpp"

namespace treadle::detail::onnx {
namespace {

constexpr std::int64_t first_opset = 7;
constexpr std::int64_t last_opset = 26;

struct Scope;

/// An attribute, and the scope whose names a graph in it can see.
struct ScopedAttribute {
  const AttributeProto* proto;
  const Scope* scope;
};
using ScopedAttributes = std::map<std::string_view, ScopedAttribute>;

/// The names of one graph, or of one call of a function.
struct Scope {
  const Opsets* opsets;
  /// Those of the call whose body it is in, if any.
  const ScopedAttributes* call_attributes = nullptr;
  const Scope* outer = nullptr;
  std::map<std::string_view, ValueId> values{};
};

std::string name_of(const NodeProto& node) {
  return std::string(node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name);
}

/// Null if there is none.
const Operator* operator_for(std::string_view name, std::string_view domain, std::int64_t opset) {
  const bool is_known = domain.empty() ? opset >= first_opset && opset <= last_opset : opset == 1;
  const Operator* op = is_known && !name.starts_with('*') ? find_operator(name) : nullptr;
  return op != nullptr && opset >= op->first_opset ? op : nullptr;
}

class Resolver {
 public:
  Resolver(const io::Source& file, const ModelProto& model) : file_(file) {
    for (const FunctionProto& each : model.functions) {
      if (!functions_.try_emplace({each.domain, each.name, each.overload}, &each).second) {
        file_.refuse("the function {} is defined twice", io::quote(each.name));
      }
    }
    result_.graph = add_graph(*model.graph, {&model.opsets}, &result_.inputs);
  }

  Resolved take_result() { return std::move(result_); }

 private:
  /// A few small functions could expand without bound, so all work is counted.
  void count_entry(std::string_view name) {
    entries_ += 1 + std::ssize(name) / 256;
    if (entries_ > entry_limit) {
      file_.refuse("a model has at most {} nodes, attributes, tensors and names", entry_limit);
    }
  }

  void enter_nested() {
    if (++depth_ > graph_nesting_limit) {
      file_.refuse("graphs and functions nest at most {} deep", graph_nesting_limit);
    }
  }

  ValueId define(Scope& scope, std::string_view name, ValueId id) {
    count_entry(name);
    if (!scope.values.try_emplace(name, id).second) {
      file_.refuse("the value {} is defined twice", io::quote(name));
    }
    return id;
  }

  ValueId find(const Scope& scope, std::string_view name) {
    count_entry(name);
    if (name.empty()) return no_value;
    for (const Scope* each = &scope; each != nullptr; each = each->outer) {
      if (const auto found = each->values.find(name); found != each->values.end()) {
        return found->second;
      }
    }
    file_.refuse("the value {} is used, but nothing defines it", io::quote(name));
  }

  std::optional<DType> supported_type(std::int64_t data_type) {
    const std::optional<DType> dtype = find_dtype(data_type);
    if (!dtype) result_.unsupported.insert("the type " + type_name(data_type));
    return dtype;
  }

  /// A constant in a function exists once, however often that is called.
  template <class Source>
  ValueId constant(const Source* source) {
    const auto [known, is_new] = constant_ids_.try_emplace(source, result_.value_count);
    if (is_new) result_.constants[result_.value_count++] = source;
    if constexpr (std::is_same_v<Source, TensorProto>) supported_type(source->data_type);
    return known->second;
  }

  TensorInfo info_of_value(const ValueInfoProto& proto) {
    if (!proto.other_kind.empty()) {
      result_.unsupported.insert(fmt::format("{} values", proto.other_kind));
    }
    if (proto.shape && proto.shape->size() > max_rank) {
      file_.refuse("a tensor has at most {} axes, but {} has {}", max_rank, io::quote(proto.name),
                   proto.shape->size());
    }
    for (const Dimension& size : proto.shape.value_or(std::vector<Dimension>())) {
      if (const auto* symbol = std::get_if<std::string>(&size)) count_entry(*symbol);
    }
    return {std::string(proto.name),
            proto.elem_type != 0 ? supported_type(proto.elem_type) : std::nullopt, proto.shape};
  }

  Graph add_graph(const GraphProto& proto, Scope scope, std::vector<TensorInfo>* inputs = nullptr) {
    enter_nested();
    Graph graph;
    if (proto.has_sparse_initializers) {
      // Their names are not read, so the nodes cannot be resolved.
      result_.unsupported.insert("sparse initializers");
      --depth_;
      return graph;
    }
    std::set<std::string_view> weights;
    for (const TensorProto& each : proto.initializers) {
      define(scope, each.name, constant(&each));
      weights.insert(each.name);
    }
    for (const ValueInfoProto& each : proto.inputs) {
      // Old files list their weights as inputs too.
      if (weights.contains(each.name)) {
        count_entry(each.name);
        continue;
      }
      graph.inputs.push_back(define(scope, each.name, result_.value_count++));
      TensorInfo info = info_of_value(each);
      if (inputs != nullptr) inputs->push_back(std::move(info));
    }
    add_nodes(proto.nodes, scope, graph.nodes);
    for (const ValueInfoProto& each : proto.outputs) {
      graph.outputs.push_back(find(scope, each.name));
      if (graph.outputs.back() == no_value) file_.refuse("a graph has an output that is left out");
      graph.output_infos.push_back(info_of_value(each));
    }
    sort_nodes(graph.nodes);
    --depth_;
    return graph;
  }

  /// All outputs get their numbers first, since not every tool writes the nodes in order.
  void add_nodes(const std::vector<NodeProto>& protos, Scope& scope, std::vector<Node>& nodes) {
    for (const NodeProto& proto : protos) {
      for (const std::string_view name : proto.outputs) {
        if (!name.empty()) define(scope, name, result_.value_count++);
      }
    }
    for (const NodeProto& proto : protos) add_node(proto, scope, nodes);
  }

  void add_node(const NodeProto& proto, const Scope& scope, std::vector<Node>& nodes) {
    if (++node_count_ > node_limit) {
      file_.refuse("a model has at most {} nodes, with its functions expanded", node_limit);
    }
    for (const std::string_view text : {proto.name, proto.domain, proto.op_type, proto.overload}) {
      count_entry(text);
    }
    Node node{.name = name_of(proto)};
    for (const std::string_view name : proto.inputs) node.inputs.push_back(find(scope, name));
    for (const std::string_view name : proto.outputs) node.outputs.push_back(find(scope, name));
    while (!node.inputs.empty() && node.inputs.back() == no_value) node.inputs.pop_back();
    ScopedAttributes attributes = attributes_of(proto, scope);
    const auto function = functions_.find({proto.domain, proto.op_type, proto.overload});
    if (function != functions_.end()) {
      return expand_call(*function->second, node, std::move(attributes), nodes);
    }

    const auto opset = scope.opsets->find(proto.domain);
    const std::string op_name =
        fmt::format("{}{}{}", proto.domain, proto.domain.empty() ? "" : ".", proto.op_type);
    if (opset == scope.opsets->end()) {
      file_.refuse("it uses {}, but names no opset for its domain", shown(op_name));
    }
    ++result_.operator_counts[shown(op_name)];
    node.opset = opset->second;
    node.op = operator_for(op_name, proto.domain, node.opset);
    if (node.op == nullptr) {
      result_.unsupported.insert(fmt::format("{} (opset {})", shown(op_name), node.opset));
    } else {
      check_arity(node);
    }
    for (const auto& [name, attribute] : attributes) add_attribute(node, name, attribute);
    nodes.push_back(std::move(node));
  }

  ScopedAttributes attributes_of(const NodeProto& proto, const Scope& scope) {
    ScopedAttributes attributes;
    for (const AttributeProto& each : proto.attributes) {
      count_entry(each.name);
      count_entry(each.reference);
      ScopedAttribute attribute{&each, &scope};
      if (!each.reference.empty()) {
        if (scope.call_attributes == nullptr) {
          file_.refuse("the attribute {} refers to a function's, outside any",
                       io::quote(each.name));
        }
        const auto given = scope.call_attributes->find(each.reference);
        if (given == scope.call_attributes->end()) continue;
        attribute = given->second;
      }
      if (!attributes.try_emplace(each.name, attribute).second) {
        file_.refuse("node {} has the attribute {} twice", io::quote(name_of(proto)),
                     io::quote(each.name));
      }
    }
    return attributes;
  }

  void expand_call(const FunctionProto& function, const Node& call, ScopedAttributes attributes,
                   std::vector<Node>& nodes) {
    if (call.inputs.size() > function.inputs.size() ||
        call.outputs.size() > function.outputs.size()) {
      file_.refuse("node {} has more inputs or outputs than the function {}", io::quote(call.name),
                   io::quote(function.name));
    }
    enter_nested();
    Scope scope{&function.opsets, &attributes};
    for (const AttributeProto& each : function.defaults) {
      count_entry(each.name);
      attributes.try_emplace(each.name, ScopedAttribute{&each, &scope});
    }
    for (std::size_t i = 0; i < function.inputs.size(); ++i) {
      define(scope, function.inputs[i], call.input(i));
    }
    add_nodes(function.nodes, scope, nodes);
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      if (call.outputs[i] == no_value) continue;
      count_entry(call.name);
      nodes.push_back({find_operator("Identity"),
                       call.name,
                       last_opset,
                       {find(scope, function.outputs[i])},
                       {call.outputs[i]}});
      check_arity(nodes.back());
    }
    --depth_;
  }

  void report(const Node& node, std::string_view form) {
    result_.unsupported.insert(
        fmt::format("{} (opset {}) with {}", node.op->name, node.opset, form));
  }

  void check_arity(const Node& node) {
    const Operator& op = *node.op;
    for (std::size_t i = 0; i < std::max(node.inputs.size(), op.inputs.size()); ++i) {
      const bool is_given = node.input(i) != no_value;
      if (i >= op.inputs.size() && !op.is_variadic) {
        if (is_given) return report(node, fmt::format("{} inputs", node.inputs.size()));
      } else if (!is_given && !op.input(i).is_optional) {
        file_.refuse("node {} ({}) lacks its input {}", io::quote(node.name), op.name,
                     op.input(i).name);
      }
    }
    for (std::size_t i = op.most_outputs; i < node.outputs.size(); ++i) {
      if (node.outputs[i] != no_value) {
        return report(node, fmt::format("{} outputs", node.outputs.size()));
      }
    }
  }

  void add_attribute(Node& node, std::string_view name, const ScopedAttribute& attribute) {
    const AttributeProto& proto = *attribute.proto;
    const AttributeRule* rule = node.op != nullptr ? node.op->find_attribute(name) : nullptr;
    if (proto.graph) {
      // Even in a node that is refused, to name all that is unsupported at once.
      const Scope& outer = *attribute.scope;
      node.graphs.push_back(add_graph(*proto.graph, {outer.opsets, outer.call_attributes, &outer}));
      if (rule != nullptr) node.graphs.back().role = rule->name;
    }
    if (node.op == nullptr) return;
    if (rule == nullptr) return report(node, "the attribute " + shown(name));
    if (rule->is_graph() != (proto.graph != nullptr)) {
      file_.refuse("the attribute {} of node {} has the wrong type", name, io::quote(node.name));
    }
    const Attribute& value = *proto.value;
    if (proto.tensor || node.is("Constant")) return add_constant_input(node, proto, name);
    if (rule->is_type() && value.integers.size() == 1) {
      // An output_dtype of 0 stands for none.
      if (value.integers[0] == 0) return;
      supported_type(value.integers[0]);
    } else if (!rule->choices.empty() && !rule->is_graph()) {
      check_choice(node, *rule, value);
    }
    node.attributes.emplace_back(rule->name, proto.value);
  }

  void check_choice(const Node& node, const AttributeRule& rule, const Attribute& value) {
    const auto check = [&](std::string_view text) {
      count_entry(text);
      if (std::ranges::find(rule.choices, text) != rule.choices.end()) return;
      report(node, fmt::format("{}={}", rule.name, shown(text)));
    };
    for (const std::string& text : value.texts) check(text);
    for (const std::int64_t integer : value.integers) check(std::to_string(integer));
  }

  /// Such an attribute becomes the input "value", so it is loaded as any weight is.
  void add_constant_input(Node& node, const AttributeProto& proto, std::string_view name) {
    const std::optional<std::size_t> position = node.op->find_input("value");
    const Attribute::Kind kind = proto.value->kind;
    const bool is_number = kind == Attribute::Kind::integers || kind == Attribute::Kind::reals;
    if (!position || node.input(*position) != no_value || !(proto.tensor || is_number)) {
      file_.refuse("the attribute {} of node {} has the wrong type, or is one too many", name,
                   io::quote(node.name));
    }
    node.inputs.resize(*position + 1, no_value);
    node.inputs.back() = proto.tensor ? constant(proto.tensor.get()) : constant(proto.value.get());
  }

  /// Kahn's algorithm. Nodes that are in order already keep it, as that order tends to need the
  /// least memory.
  void sort_nodes(std::vector<Node>& nodes) const {
    std::unordered_map<ValueId, std::size_t> makers;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      for (const ValueId id : nodes[i].outputs) makers[id] = i;
    }
    std::vector<std::vector<std::size_t>> readers(nodes.size());
    std::vector<std::size_t> awaited(nodes.size());
    std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      for_each_read(nodes[i], [&](ValueId id) {
        if (const auto maker = makers.find(id); maker != makers.end()) {
          readers[maker->second].push_back(i);
          ++awaited[i];
        }
      });
      if (awaited[i] == 0) ready.push(i);
    }
    std::vector<Node> sorted;
    sorted.reserve(nodes.size());
    while (!ready.empty()) {
      const std::size_t next = ready.top();
      ready.pop();
      sorted.push_back(std::move(nodes[next]));
      for (const std::size_t reader : readers[next]) {
        if (--awaited[reader] == 0) ready.push(reader);
      }
    }
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (awaited[i] > 0) {
        file_.refuse("the graph has a cycle, on which node {} depends", io::quote(nodes[i].name));
      }
    }
    nodes = std::move(sorted);
  }

  const io::Source& file_;
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, const FunctionProto*>
      functions_;
  std::unordered_map<const void*, ValueId> constant_ids_;
  Resolved result_;
  std::int64_t entries_ = 0;
  std::int64_t node_count_ = 0;
  int depth_ = 0;
};

}  // namespace

Resolved resolve(const io::Source& file, const ModelProto& model) {
  return Resolver(file, model).take_result();
}

std::string shown(std::string_view name) {
  std::string quoted = io::quote(name);
  const bool is_plain = quoted.size() == name.size() + 2 && !name.empty() &&
                        name.find_first_of(", ") == std::string_view::npos;
  return is_plain ? std::string(name) : quoted;
}

}  // namespace treadle::detail::onnx
