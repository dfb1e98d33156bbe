// Passes for calls so short that a launch costs about as much as their work, such as those of a
// language model that decodes one token. They say what may run together, and the back end what can.
#include <map>

#include "graph/graph.hpp"
#include "graph/passes/expr_writer.hpp"

namespace treadle::detail {
namespace {

/// More would make few launches fewer still, but many different kernels.
constexpr std::size_t most_joined_steps = 3;

bool is_product(const Step& step) {
  return step.kind == Step::Kind::compute &&
         (step.call.is<Matmul>() || step.call.is<QuantizedMatmul>());
}

bool is_fusable(const Step& step, const Uses& uses) {
  return step.kind == Step::Kind::compute && !uses.is_constant(storage_of(step.call.out)) &&
         can_fuse(step.fused());
}

bool reads_what_writes(const Step& reader, const Step& writer) {
  return std::ranges::any_of(
      reader.reads(), [&](const Tensor& input) { return may_overlap(input, writer.call.out); });
}

/// `product`, with the epilogue of `gate` in place of each read of its output.
std::optional<Call> gated(const Call& product, const Call& gate) {
  const auto is_gate = [&](const Tensor& x) { return &storage_of(x) == &storage_of(gate.out); };
  if (!has_same_layout(product.inputs[0], gate.inputs[0]) ||
      product.out.shape() != gate.out.shape() || !has_room(product, gate, 1)) {
    return std::nullopt;
  }
  for (std::size_t slot = 0; slot < product.inputs.size(); ++slot) {
    const Tensor& input = product.inputs[slot];
    if (is_gate(input) && (slot < product.own_inputs() || !has_same_layout(input, gate.out)))
      return std::nullopt;
  }
  Call fused = without_epilogue(product);
  ExprWriter writer(fused, fused.epilogue);
  const NodeId opened = writer.copy(gate, gate.epilogue, [&](const Node& node) {
    return node.op == Op::result ? std::optional(writer.add({Op::result, node.type, {1}}))
                                 : std::nullopt;
  });
  const NodeId value = writer.stored_as(opened, gate.out.dtype());
  writer.finish(writer.copy(product, product.epilogue, [&](const Node& node) {
    return node.op == Op::input && is_gate(product.inputs[node.args[0]]) ? std::optional(value)
                                                                         : std::nullopt;
  }));
  return fused;
}

/// As in silu(x @ a) * (x @ b).
void fuse_gates(Graph& graph) {
  Uses uses(graph);
  for (std::size_t position = 0; position < graph.steps.size(); ++position) {
    Step& gate = graph.steps[position];
    if (!is_product(gate) || gate.gate || !is_fusable(gate, uses)) continue;
    const std::set<std::size_t>& readers = uses.readers(storage_of(gate.call.out));
    if (!uses.is_plain_value(gate.call.out) || readers.size() != 1) continue;
    Step& product = graph.steps[*readers.begin()];
    if (!is_product(product) || product.gate ||
        !uses.are_unchanged(gate.reads(), position, *readers.begin()) ||
        reads_what_writes(gate, product)) {
      continue;
    }
    const std::optional<Call> fused = gated(product.call, gate.call);
    if (!fused || !can_fuse({&*fused, nullptr, &gate.call})) continue;
    product.call = *fused;
    product.gate = std::make_shared<Call>(without_epilogue(gate.call));
    product.label = gate.label + " + " + product.label;
    gate.kind = Step::Kind::removed;
  }
  graph.sweep();
}

/// Constants go first, and each product moves up to the first that has the same input.
void bring_products_together(Graph& graph) {
  Uses uses(graph);
  std::map<const Storage*, std::size_t> firsts;
  std::multimap<std::size_t, std::size_t> order;
  for (std::size_t position = 0; position < graph.steps.size(); ++position) {
    const Step& step = graph.steps[position];
    std::size_t place = position;
    if (is_product(step) && is_fusable(step, uses)) {
      std::size_t& first =
          firsts.try_emplace(&storage_of(step.call.inputs[0]), place).first->second;
      const auto is_ready = [&](const Tensor& input) {
        const Storage& storage = storage_of(input);
        return uses.is_constant(storage) || !uses.is_written_between(storage, first, position);
      };
      if (!uses.is_plain_value(step.call.out) || !std::ranges::all_of(step.reads(), is_ready))
        first = position;
      place = first;
    }
    order.emplace(uses.is_constant(storage_of(step.call.out)) ? 0 : place + 1, position);
  }
  std::vector<Step> steps;
  steps.reserve(order.size());
  for (const auto& [place, position] : order) steps.push_back(std::move(graph.steps[position]));
  graph.steps = std::move(steps);
}

/// A step goes only if every one of its readers computes it.
void fuse_prologues(Graph& graph) {
  Uses uses(graph);
  for (std::size_t position = 0; position < graph.steps.size(); ++position) {
    Step& step = graph.steps[position];
    const Storage& out = storage_of(step.call.out);
    if (step.kind != Step::Kind::compute || !(step.is_map() || step.call.is<Normalize>()) ||
        uses.is_constant(out) || !uses.is_plain_value(step.call.out)) {
      continue;
    }
    const auto takes_it = [&](std::size_t later) {
      const Step& reader = graph.steps[later];
      const auto is_out = [&](const Tensor& x) { return &storage_of(x) == &out; };
      return reader.kind == Step::Kind::compute && is_out(reader.call.inputs[0]) &&
             can_fuse({&reader.call, &step.call, reader.gate.get()}) &&
             std::ranges::count_if(reader.reads(), is_out) == 1 &&
             uses.are_unchanged(step.reads(), position, later) && !reads_what_writes(step, reader);
    };
    const std::set<std::size_t>& readers = uses.readers(out);
    if (readers.empty() || !std::ranges::all_of(readers, takes_it)) continue;
    const auto prologue = std::make_shared<Call>(step.call);
    for (const std::size_t later : readers) graph.steps[later].prologue = prologue;
    std::string& label = graph.steps[*readers.begin()].label;
    label.insert(0, step.label + " + ");
    step.kind = Step::Kind::removed;
  }
  graph.sweep();
}

bool can_run_together(const Step& a, const Step& b) {
  if (is_product(a) != is_product(b) || a.call.out.device() != b.call.out.device()) return false;
  if (is_product(a) && !has_same_layout(a.call.inputs[0], b.call.inputs[0])) return false;
  return !reads_what_writes(a, b) && !reads_what_writes(b, a) &&
         !may_overlap(a.call.out, b.call.out);
}

/// Each set that is joined is a kernel of its own to compile, so only the two kinds that models
/// repeat are: products of one input, and writes to a cache with the Maps beside them.
void join_neighbours(Graph& graph) {
  const Uses uses(graph);
  for (auto first = graph.steps.begin(); first != graph.steps.end();) {
    auto last = first;
    const auto can_join = [&](const Step& step) {
      return is_fusable(step, uses) && std::all_of(first, last, [&](const Step& member) {
               return can_run_together(member, step);
             });
    };
    while (last != graph.steps.end() && std::cmp_less(last - first, most_joined_steps) &&
           can_join(*last)) {
      ++last;
    }
    if (std::all_of(first, last, [](const Step& step) { return step.is_map(); })) last = first + 1;
    for (++first; first != last; ++first) first->joins_previous = true;
  }
}

}  // namespace

void fuse_launches(Graph& graph) {
  const auto gains = [](const Step& step) {
    return step.kind == Step::Kind::compute && !step.is_map() && can_fuse(step.fused());
  };
  if (std::ranges::none_of(graph.steps, gains)) return;
  fuse_gates(graph);
  bring_products_together(graph);
  fuse_prologues(graph);
  join_neighbours(graph);
}

}  // namespace treadle::detail
