#include <algorithm>

#include "cpu/evaluator.hpp"
#include "cpu/primitives.hpp"
#include "cpu/tiles.hpp"

namespace treadle::detail::cpu {
namespace {

/// Elements that take a few microseconds, which is what it costs to bring in another thread.
std::int64_t smallest_task(const Expr& expr) {
  const bool is_slow = std::any_of(expr.begin(), expr.end(), [](const Node& node) {
    return (node.op >= Op::sqrt && node.op <= Op::tanh) || node.op == Op::pow ||
           node.op == Op::uniform;
  });
  return is_slow ? 8 << 10 : 32 << 10;
}

}  // namespace

void run(const Call& call, const Map& /*map*/) {
  const Tiles tiles(call);
  Evaluator evaluator(call, tiles.row_steps(), tiles.column_steps());
  evaluator.stream_if_large(call);
  tiles.for_each(smallest_task(call.epilogue),
                 [&](const PerSlot& offsets, std::int64_t rows, std::int64_t columns) {
                   evaluator.store(offsets, rows, columns);
                 });
}

}  // namespace treadle::detail::cpu
