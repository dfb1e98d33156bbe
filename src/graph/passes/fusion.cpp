#include <numeric>

#include "core/loops.hpp"
#include "graph/graph.hpp"
#include "graph/passes/expr_writer.hpp"
#include "runtime/dispatch.hpp"

namespace treadle::detail {
namespace {

/// A Map's operands, as seen from the positions of another view of its output's storage.
struct Reindexed {
  /// By slot. They broadcast to the view's shape.
  FixedVector<Tensor, max_inputs> inputs;
  /// Whether the `index` leaf would count through the view in row-major order.
  bool keeps_index = false;
};

/// The Map's output covers its storage. Nothing if an axis of `view` runs across loops that some
/// input does not step through evenly, as when a broadcast is flattened.
std::optional<Reindexed> reindex(const Call& map, const Tensor& view) {
  const Loops loops = plan_elements(map);
  const Strides& steps = loops.strides[map.out_slot()];
  // Where the view starts in each loop, and how far it strays from there.
  Dims start;
  std::int64_t offset = view.impl().offset;
  for (const std::int64_t step : steps) {
    start.push_back(step == 0 ? 0 : offset / step);
    offset -= start.back() * step;
  }
  Dims lowest = start;
  Dims highest = start;
  FixedVector<Strides, max_slots> strides;
  strides.resize(loops.strides.size(), filled_dims(view.shape().size(), 0));
  for (std::size_t axis = 0; axis < view.shape().size(); ++axis) {
    const std::int64_t stride = view.strides()[axis];
    if (view.shape()[axis] == 1 || stride == 0) continue;
    std::size_t loop = 0;
    while (steps[loop] > std::abs(stride)) ++loop;
    const std::int64_t pace = stride / steps[loop];
    (pace < 0 ? lowest : highest)[loop] += pace * (view.shape()[axis] - 1);
    if (stride % steps[loop] != 0 || lowest[loop] < 0 || highest[loop] >= loops.sizes[loop])
      return std::nullopt;
    for (std::size_t slot = 0; slot < strides.size(); ++slot)
      strides[slot][axis] = pace * loops.strides[slot][loop];
  }

  const auto shift_of = [&](std::size_t slot) {
    return std::inner_product(start.begin(), start.end(), loops.strides[slot].begin(),
                              std::int64_t{0});
  };
  Reindexed result;
  for (std::size_t slot = 0; slot < map.inputs.size(); ++slot) {
    Shape shape = view.shape();
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (strides[slot][axis] == 0) shape[axis] = 1;
    }
    result.inputs.push_back(view_of(map.inputs[slot], shape, strides[slot], shift_of(slot)));
  }
  const std::size_t index = map.index_slot();
  result.keeps_index =
      index < strides.size() && shift_of(index) == 0 && is_row_major(view.shape(), strides[index]);
  return result;
}

bool reads(const Tensor& input, const Tensor& out) {
  return &storage_of(input) == &storage_of(out);
}

/// So little work that doing it again costs less than reading its result.
bool is_trivial(const Call& map) {
  return map.inputs.size() <= 1 &&
         std::all_of(map.epilogue.begin(), map.epilogue.end(), [&](const Node& node) {
           return is_leaf_or_cast(node.op) ||
                  (map.inputs.empty() && (node.op == Op::add || node.op == Op::multiply));
         });
}

/// The positions at which a call reads one of its inputs; null for a primitive's plain operand.
const Shape* domain_of(const Call& call, std::size_t slot) {
  if (slot >= call.own_inputs()) return &call.out.shape();
  const auto* reduce = std::get_if<Reduce>(&call.primitive);
  return reduce != nullptr ? &reduce->shape : nullptr;
}

/// `reader` with `map`'s expression in place of each read of its output.
std::optional<Call> inlined(const Call& map, const Call& reader) {
  std::array<std::optional<Reindexed>, max_inputs> views;
  std::size_t copies = 0;
  for (std::size_t slot = 0; slot < reader.inputs.size(); ++slot) {
    const Tensor& view = reader.inputs[slot];
    if (!reads(view, map.out)) continue;
    const Shape* domain = domain_of(reader, slot);
    if (domain == nullptr || (slot < reader.own_inputs() && map.inputs.empty()))
      return std::nullopt;
    const bool repeats =
        view.size() < element_count(*domain) || is_broadcast(view.shape(), view.strides());
    views[slot] = reindex(map, view);
    if (!views[slot] || (repeats && !is_trivial(map))) return std::nullopt;
    if (uses(map.epilogue, Op::index) &&
        (repeats || !reader.is<Map>() || !views[slot]->keeps_index)) {
      return std::nullopt;
    }
    ++copies;
  }
  if (!has_room(reader, map, copies)) return std::nullopt;

  Call fused = without_epilogue(reader);
  const auto rewrite = [&](const Expr& from, Expr& into) {
    ExprWriter writer(fused, into);
    writer.finish(writer.copy(reader, from, [&](const Node& node) -> std::optional<NodeId> {
      if (node.op != Op::input || !views[node.args[0]]) return std::nullopt;
      Call moved = map;
      moved.inputs = views[node.args[0]]->inputs;
      return writer.stored_as(writer.copy(moved, moved.epilogue), map.out.dtype());
    }));
  };
  if (auto* reduce = std::get_if<Reduce>(&fused.primitive)) {
    fused.inputs.clear();
    fused.params.clear();
    reduce->source.clear();
    rewrite(std::get<Reduce>(reader.primitive).source, reduce->source);
    reduce->source_inputs = fused.inputs.size();
  }
  rewrite(reader.epilogue, fused.epilogue);
  return fused;
}

/// `producer` with `map`, which reads each of its results once, as more of its epilogue.
std::optional<Call> with_epilogue(const Call& producer, const Call& map) {
  const auto is_result = [&](const Tensor& input) { return reads(input, producer.out); };
  const Tensor* view = std::find_if(map.inputs.begin(), map.inputs.end(), is_result);
  const bool has_one_view = std::all_of(view, map.inputs.end(), [&](const Tensor& input) {
    return !is_result(input) || has_same_layout(input, *view);
  });
  if (!has_one_view || view->size() != map.out.size() || !covers_storage(*view) ||
      uses(map.epilogue, Op::index) || !has_room(map, producer, 1)) {
    return std::nullopt;
  }
  // With the two changing places, reindexing moves the Map's output along with its other inputs.
  const auto slot = static_cast<std::size_t>(view - map.inputs.begin());
  Call swapped = map;
  swapped.inputs[slot] = map.out;
  swapped.out = view_of(*view, map.out.shape(),
                        broadcast_strides(view->shape(), view->strides(), map.out.shape().size()));
  const std::optional<Reindexed> moved = reindex(swapped, producer.out);
  if (!moved) return std::nullopt;
  swapped.inputs = moved->inputs;

  Call fused = without_epilogue(producer);
  fused.out = moved->inputs[slot];
  ExprWriter writer(fused, fused.epilogue);
  const NodeId value =
      writer.stored_as(writer.copy(producer, producer.epilogue), producer.out.dtype());
  writer.finish(writer.copy(swapped, swapped.epilogue, [&](const Node& node) {
    return node.op == Op::input && is_result(map.inputs[node.args[0]]) ? std::optional(value)
                                                                       : std::nullopt;
  }));
  return uses(fused.epilogue, Op::result) ? std::optional(fused) : std::nullopt;
}

class Fuser {
 public:
  explicit Fuser(Graph& graph) : steps_(graph.steps), uses_(graph) {
    for (std::size_t position = 0; position < steps_.size(); ++position) {
      const Storage& out = storage_of(steps_[position].call.out);
      if (!out.is_symbolic() || uses_.is_argument(out)) outside_writes_.insert(position);
    }
  }

  void inline_map(std::size_t position) {
    const Step& step = steps_[position];
    if (!step.is_map() || !uses_.is_plain_value(step.call.out)) return;
    const Storage& out = storage_of(step.call.out);
    const bool is_cheap = is_trivial(step.call);
    if (uses_.readers(out).size() > 1 && !is_cheap) return;
    // It pays only if every reader takes it, since otherwise it has to run anyway.
    std::vector<std::pair<std::size_t, Call>> takers;
    for (const std::size_t reader : uses_.readers(out)) {
      if (!can_join(position, reader, is_cheap)) return;
      const std::optional<Call> fused = inlined(step.call, steps_[reader].call);
      if (!fused || would_overwrite_input(*fused)) return;
      takers.emplace_back(reader, *fused);
    }
    for (const auto& [reader, fused] : takers) merge(position, reader, fused);
  }

  void take_epilogue(std::size_t position) {
    const Step& step = steps_[position];
    if (step.kind != Step::Kind::compute || step.is_map() || !uses_.is_plain_value(step.call.out))
      return;
    const Storage& out = storage_of(step.call.out);
    if (uses_.readers(out).size() != 1 || !step.call.takes_epilogue()) return;
    const std::size_t reader = *uses_.readers(out).begin();
    if (!steps_[reader].is_map() || !can_join(position, reader, false)) return;
    // A bad index must stop the call before any later write, as it does an eager one.
    const auto next_write = outside_writes_.upper_bound(position);
    if (step.call.is<Gather>() && next_write != outside_writes_.end() && *next_write <= reader)
      return;
    const std::optional<Call> fused = with_epilogue(step.call, steps_[reader].call);
    if (fused && !would_overwrite_input(*fused)) merge(position, reader, *fused);
  }

 private:
  /// Whether the step at `position` would read the same values if it ran as part of `reader`, and
  /// unless it `is_cheap`, would not go from running once to running on every call.
  bool can_join(std::size_t position, std::size_t reader, bool is_cheap) {
    const Call& call = steps_[position].call;
    const bool loses_folding = uses_.is_constant(storage_of(call.out)) &&
                               !uses_.is_constant(storage_of(steps_[reader].call.out));
    return steps_[reader].kind == Step::Kind::compute && (is_cheap || !loses_folding) &&
           uses_.are_unchanged(call.inputs, position, reader);
  }

  void merge(std::size_t position, std::size_t reader, const Call& fused) {
    Step& step = steps_[position];
    uses_.replace_reads(reader, steps_[reader].call, &fused);
    steps_[reader].call = fused;
    steps_[reader].label = step.label + " + " + steps_[reader].label;
    if (!uses_.readers(storage_of(step.call.out)).empty()) return;
    uses_.replace_reads(position, step.call, nullptr);
    step.kind = Step::Kind::removed;
  }

  std::vector<Step>& steps_;
  Uses uses_;
  /// The steps that write an argument or a captured tensor.
  std::set<std::size_t> outside_writes_;
};

}  // namespace

void fuse(Graph& graph) {
  Fuser fuser(graph);
  // Going backwards, the branches of a diamond have merged by the time its top is reached.
  for (std::size_t position = graph.steps.size(); position-- > 0;) fuser.inline_map(position);
  // A Map that reads two primitives goes to the later one, which keeps fewer results alive.
  for (std::size_t position = graph.steps.size(); position-- > 0;) fuser.take_epilogue(position);
  graph.sweep();
}

}  // namespace treadle::detail
