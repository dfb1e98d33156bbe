#include "cpu/expr/evaluator.hpp"
#include "cpu/map/tiles.hpp"
#include "cpu/primitives.hpp"

namespace treadle::detail::cpu {
namespace {

// Elements that take a few microseconds, which is what it costs to bring in another thread.
constexpr std::int64_t map_task_size = 32 << 10;
constexpr std::int64_t slow_task_size = 8 << 10;
// A call that is shared at all mostly finds its operands in other cores' caches, which is slower.
constexpr std::int64_t shared_task_size = 8 << 10;
constexpr std::int64_t longest_task = 64 << 10;

/// Runs a small call that is one operation on tensors of one packed layout, for which planning
/// would take longer than computing. False, with nothing done, for any other call.
bool run_unplanned(const Call& call) {
  const TensorImpl& out = call.out.impl();
  const Node& node = call.epilogue.back();
  // The planned pow has short cuts, and a tensor's size should not change its values.
  if (is_leaf_or_cast(node.op) || node.op == Op::pow || node.type != out.dtype) return false;
  const std::int64_t count = element_count(out.shape);
  if (count > slow_task_size || !is_row_major(out.shape, out.strides)) return false;

  std::array<Argument, 4> arguments{};
  alignas(8) std::array<Literal, 3> literals;
  for (int i = 0; i < arity(node.op); ++i) {
    const Node& leaf = call.epilogue[node.args[i]];
    if (is_literal(leaf)) {
      literals[i] = literal_of(call, leaf);
      arguments[i] = {&literals[i], true};
      continue;
    }
    if (leaf.op != Op::input || leaf.type != compute_type(leaf.type)) return false;
    const Tensor& input = call.inputs[leaf.args[0]];
    if (input.impl().shape != out.shape || input.impl().strides != out.strides) return false;
    arguments[i] = {data_of(input), false};
  }
  kernel_of(call.epilogue, node)({data_of(call.out), arguments, count});
  return true;
}

}  // namespace

void run(const Call& call, const Map& /*map*/) {
  if (run_unplanned(call)) return;
  const Tiles tiles(call);
  Evaluator evaluator(call, tiles.row_steps(), tiles.column_steps());
  evaluator.plan_traffic(call);
  // Each task starts with nothing prefetched, so a large call has longer ones.
  const bool is_slow = evaluator.is_slow() || evaluator.sweeps() * slow_task_size >= map_task_size;
  const bool is_shared = call.out.size() > map_task_size && !evaluator.transposes();
  const std::int64_t least =
      is_slow ? slow_task_size : (is_shared ? shared_task_size : map_task_size);
  const std::int64_t part = evaluator.transposes() ? 0 : call.out.size() / thread_count() / 16;
  tiles.for_each(std::clamp(part, least, longest_task),
                 [&](const PerSlot& offsets, std::int64_t rows, std::int64_t columns) {
                   evaluator.store(offsets, rows, columns);
                 });
}

}  // namespace treadle::detail::cpu
