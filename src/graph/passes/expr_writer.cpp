#include "graph/passes/expr_writer.hpp"

#include <bit>
#include <bitset>

#include "runtime/memory/storage.hpp"

namespace treadle::detail {
namespace {

std::size_t nodes_in(const Call& call) {
  const auto* reduce = std::get_if<Reduce>(&call.primitive);
  return call.epilogue.size() + (reduce != nullptr ? reduce->source.size() : 0);
}

}  // namespace

bool has_room(const Call& host, const Call& guest, std::size_t copies) {
  return host.inputs.size() + copies * guest.inputs.size() <= max_inputs + copies &&
         host.params.size() + copies * guest.params.size() <= max_params &&
         nodes_in(host) + copies * nodes_in(guest) <= max_nodes;
}

bool is_same_scalar(Scalar a, Scalar b) {
  const auto bits = [](Scalar value) {
    return value.dtype() == float64 ? std::bit_cast<std::int64_t>(value.as<double>())
                                    : value.as<std::int64_t>();
  };
  return a.dtype() == b.dtype() && bits(a) == bits(b);
}

NodeId ExprWriter::add(const Node& node) {
  const Node* found = std::find(expr_.begin(), expr_.end(), node);
  if (found == expr_.end()) expr_.push_back(node);
  return static_cast<NodeId>(found - expr_.begin());
}

NodeId ExprWriter::input(const Tensor& tensor) {
  std::size_t slot = first_input_;
  while (slot < call_.inputs.size() && !has_same_layout(call_.inputs[slot], tensor)) ++slot;
  if (slot == call_.inputs.size()) call_.inputs.push_back(tensor);
  return add({Op::input, tensor.dtype(), {static_cast<NodeId>(slot)}});
}

NodeId ExprWriter::param(Scalar value, DType dtype) {
  for (const Node& node : expr_) {
    if (node.op == Op::param && node.type == dtype &&
        is_same_scalar(call_.params[node.args[0]], value)) {
      return add(node);
    }
  }
  call_.params.push_back(value);
  return add({Op::param, dtype, {static_cast<NodeId>(call_.params.size() - 1)}});
}

NodeId ExprWriter::stored_as(NodeId value, DType dtype) {
  const DType type = expr_[value].type;
  return type == dtype || compute_type(type) == dtype ? value : add({Op::cast, dtype, {value}});
}

NodeId ExprWriter::copy(const Call& from, const Expr& expr, const Substitute& substitute) {
  std::bitset<max_nodes> is_needed;
  is_needed.set(expr.size() - 1);
  for (std::size_t id = expr.size(); id-- > 0;) {
    for (int i = 0; is_needed[id] && i < arity(expr[id].op); ++i) is_needed.set(expr[id].args[i]);
  }
  std::array<NodeId, max_nodes> new_ids{};
  for (std::size_t id = 0; id < expr.size(); ++id) {
    if (!is_needed[id]) continue;
    Node node = expr[id];
    for (int i = 0; i < arity(node.op); ++i) node.args[i] = new_ids[node.args[i]];
    if (const auto replacement = substitute ? substitute(node) : std::nullopt) {
      new_ids[id] = *replacement;
    } else if (node.op == Op::input) {
      new_ids[id] = input(from.inputs[node.args[0]]);
    } else {
      new_ids[id] = node.op == Op::param ? param(from.params[node.args[0]], node.type) : add(node);
    }
  }
  return new_ids[expr.size() - 1];
}

Call without_epilogue(const Call& call) {
  Call bare = call;
  bare.epilogue.clear();
  bare.params.clear();
  bare.inputs.resize(call.own_inputs());
  if (auto* reduce = std::get_if<Reduce>(&bare.primitive)) {
    for (Node& node : reduce->source) {
      if (node.op != Op::param) continue;
      bare.params.push_back(call.params[node.args[0]]);
      node.args[0] = static_cast<NodeId>(bare.params.size() - 1);
    }
  }
  return bare;
}

}  // namespace treadle::detail
