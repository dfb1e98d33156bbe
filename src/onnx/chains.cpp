#include "onnx/chains.hpp"

#include <bit>

#include "graph/graph.hpp"
#include "graph/passes/expr_writer.hpp"
#include "onnx/graph.hpp"
#include "runtime/dispatch.hpp"
#include "treadle/detail/interrupts.hpp"

namespace treadle::detail::onnx {
namespace {

bool is_one_of(const Node& node, std::initializer_list<std::string_view> names) {
  return !node.is_on_host && std::ranges::find(names, node.op->name) != names.end();
}

bool can_follow(const Node& node) {
  return is_one_of(node, {"Add", "Sub", "Mul", "Div", "Neg", "Exp", "Where", "Cast", "Clip", "Relu",
                          "LeakyRelu", "Sigmoid", "Tanh", "Gelu", "HardSwish", "HardSigmoid",
                          "BatchNormalization", "QuantizeLinear", "DequantizeLinear"});
}

bool can_lead(const Node& node) {
  return can_follow(node) || is_one_of(node, {"Conv", "ConvTranspose", "MatMul", "Gemm", "*Linear",
                                              "*PanelLinear", "MatMulInteger", "*MatMulInteger"});
}

/// Moves each node that has a follower to just before it.
void form_chains_in(Graph& graph, const std::vector<int>& readers) {
  std::vector<Node>& nodes = graph.nodes;
  std::unordered_map<ValueId, std::size_t> makers;
  std::vector<std::optional<std::size_t>> leaders(nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    for (Graph& inner : nodes[i].graphs) form_chains_in(inner, readers);
    if (!can_lead(nodes[i])) continue;
    nodes[i].chain_length = 1;
    for (const ValueId id : nodes[i].inputs) {
      if (const auto maker = makers.find(id); maker != makers.end() && can_follow(nodes[i])) {
        leaders[i] = std::max(leaders[i].value_or(0), maker->second);
      }
    }
    if (readers[nodes[i].outputs[0]] == 1) makers[nodes[i].outputs[0]] = i;
  }
  std::vector<Node> backwards;
  std::vector<bool> is_placed(nodes.size());
  for (std::size_t last = nodes.size(); last-- > 0;) {
    for (std::optional i = last; i && !is_placed[*i]; i = leaders[*i]) {
      is_placed[*i] = true;
      if (*i != last) nodes[*i].chain_length += backwards.back().chain_length;
      backwards.push_back(std::move(nodes[*i]));
    }
  }
  std::ranges::move(backwards, nodes.rbegin());
}

/// One of `map`'s operands at the positions of `made`, which is a view of the same elements as
/// `read`, perhaps with its axes cut up.
std::optional<Tensor> at_positions_of(const Tensor& made, const Tensor& read,
                                      const Tensor& operand) {
  if (has_same_layout(made, read)) return operand;
  if (!is_row_major(read.shape(), read.strides()) || read.impl().offset != 0) return std::nullopt;
  const std::optional<Tensor> moved =
      with_steps(made, read.shape(), read.strides(),
                 broadcast_strides(operand.shape(), operand.strides(), read.shape().size()));
  if (!moved) return std::nullopt;
  return view_of(operand, made.shape(), moved->strides(), moved->impl().offset);
}

/// Makes `map` more of the epilogue of `call`, if it reads each of that one's results once.
/// Unlike `compile`'s fusion, it neither copies a call nor plans its loops, as it runs every time.
bool absorb(Call& call, const Call& map) {
  const auto is_result = [&](const Tensor& x) { return &storage_of(x) == &storage_of(call.out); };
  const Tensor* read = std::find_if(map.inputs.begin(), map.inputs.end(), is_result);
  if (!map.is<Map>() || !call.takes_epilogue() || read == map.inputs.end() ||
      read->shape() != map.out.shape() || read->size() != call.out.size() ||
      is_broadcast(read->shape(), read->strides()) || uses(map.epilogue, Op::index) ||
      !has_room(map, call, 1)) {
    return false;
  }
  FixedVector<Tensor, max_inputs + 1> operands;
  for (std::size_t slot = 0; slot <= map.out_slot(); ++slot) {
    const Tensor& operand = map.operand(slot);
    if (is_result(operand) && (slot == map.out_slot() || !has_same_layout(operand, *read))) {
      return false;
    }
    const std::optional<Tensor> moved =
        is_result(operand) ? operand : at_positions_of(call.out, *read, operand);
    if (!moved) return false;
    operands.push_back(*moved);
  }
  ExprWriter writer(call, call.epilogue);
  const NodeId value = writer.stored_as(call.epilogue.size() - 1, call.out.dtype());
  writer.finish(writer.copy(map, map.epilogue, [&](const auto& node) -> std::optional<NodeId> {
    if (node.op != Op::input) return std::nullopt;
    return is_result(operands[node.args[0]]) ? value : writer.input(operands[node.args[0]]);
  }));
  call.out = operands.back();
  return true;
}

void run_on_real_memory(const Call& call) {
  for (std::size_t slot = 0; slot <= call.out_slot(); ++slot) {
    if (Storage& storage = storage_of(call.operand(slot)); storage.is_symbolic()) {
      storage.become_real();
    }
  }
  poll_interrupts();
  run_now(call, call.out.device().state());
}

}  // namespace

void form_chains(Program& program) {
  if (program.device.kind() == DeviceKind::cpu)
    form_chains_in(program.graph, count_readers(program));
}

std::shared_ptr<Storage> Chain::make_storage(DeviceState& device, std::int64_t bytes) {
  // With powers of 4 as the only sizes, changing shapes find one in the pool. What they leave
  // untouched of it takes no memory.
  constexpr std::int64_t most_rounded = std::int64_t{64} << 20;
  if (bytes > 0 && bytes < most_rounded) {
    const auto exponent = static_cast<std::int64_t>(std::bit_width<std::uint64_t>(bytes - 1));
    bytes = std::int64_t{1} << round_up(exponent, 2);
  }
  return storages_.emplace_back(std::make_shared<Storage>(device, bytes, id(), false));
}

bool Chain::is_used_after(const Storage& storage, std::size_t position) const {
  for (const Call& call : std::span(calls_).subspan(position + 1)) {
    for (std::size_t slot = 0; slot <= call.out_slot(); ++slot) {
      if (&storage_of(call.operand(slot)) == &storage) return true;
    }
  }
  return false;
}

void Chain::run(const Tensor& result) {
  mark_eager();
  for (std::size_t first = 0, next = 1; first < calls_.size(); first = next++) {
    Call& call = calls_[first];
    for (; next < calls_.size(); ++next) {
      // It is real if an earlier call has written part of it.
      const Storage& made = storage_of(call.out);
      if (!made.is_symbolic() || &made == &storage_of(result) || is_used_after(made, next) ||
          !absorb(call, calls_[next])) {
        break;
      }
    }
    run_on_real_memory(call);
  }
  if (storage_of(result).is_symbolic()) storage_of(result).become_real();
}

void Chain::turn_eager(std::string /*reason*/) {
  mark_eager();
  for (const auto& storage : storages_) storage->become_real();
  for (const Call& call : std::exchange(calls_, {})) run_on_real_memory(call);
}

}  // namespace treadle::detail::onnx
