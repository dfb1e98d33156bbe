// A task owns some lines of the output, and a range of choices along them. It goes through the
// rows in order and takes those that fall to it, so no two tasks meet.
#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "cpu/operands.hpp"
#include "cpu/primitives.hpp"
#include "cpu/threads/share.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu {
namespace {

constexpr std::size_t scatter_values = 0;
constexpr std::size_t scatter_indices = 1;
constexpr std::size_t scatter_out = 3;
constexpr std::int64_t scatter_task_size = 32 << 10;
constexpr std::int64_t task_columns = 4096;
/// Neighbouring lines take turns by blocks of rows, since they may share cache lines.
constexpr std::int64_t block_rows = 256;

/// Offsets in the values and in the output.
struct Move {
  std::int64_t from;
  std::int64_t to;
};

using MoveRows = void(const void* values, void* out, std::span<const Move> moves, Move column_steps,
                      std::int64_t columns);

template <class T, bool adds>
void move_rows(const void* values, void* out, std::span<const Move> moves, Move column_steps,
               std::int64_t columns) {
  const auto put = [](T& place, T value) { place = adds ? place + value : value; };
  const T* const source = static_cast<const T*>(values);
  T* const target = static_cast<T*>(out);
  if (columns == 1) {
    for (const Move& move : moves) put(target[move.to], source[move.from]);
    return;
  }
  for (const Move& move : moves) {
    // The processor cannot foresee where the next row starts.
    if (const Move* next = &move + 1; next != moves.data() + moves.size()) {
      const std::int64_t line = 64 / sizeof(T);
      for (std::int64_t i = 0; i < std::min(columns, 8 * line); i += line) {
        __builtin_prefetch(source + next->from + i * column_steps.from);
        __builtin_prefetch(target + next->to + i * column_steps.to, 1);
      }
    }
    const T* __restrict from = source + move.from;
    T* __restrict to = target + move.to;
    if (column_steps.from == 1 && column_steps.to == 1) {
      for (std::int64_t i = 0; i < columns; ++i) put(to[i], from[i]);
    } else {
      for (std::int64_t i = 0; i < columns; ++i) {
        put(to[i * column_steps.to], from[i * column_steps.from]);
      }
    }
  }
}

MoveRows* find_mover(Scatter::Kind kind, DType dtype) {
  const bool is_wide = item_bytes(dtype) == 8;
  switch (kind) {
    case Scatter::Kind::add:
      if (is_float(dtype)) return is_wide ? move_rows<double, true> : move_rows<float, true>;
      return is_wide ? move_rows<std::uint64_t, true> : move_rows<std::uint32_t, true>;
    case Scatter::Kind::replace:
      if (item_bytes(dtype) == 1) return move_rows<std::uint8_t, false>;
      if (item_bytes(dtype) == 2) return move_rows<std::uint16_t, false>;
      return is_wide ? move_rows<std::uint64_t, false> : move_rows<std::uint32_t, false>;
  }
  unhandled();
}

template <class Choice>
class Scatterer {
 public:
  Scatterer(const Call& call, const Scatter& scatter)
      : call_(call),
        plan_(plan_scatter(call)),
        indices_(data_of<Choice>(call.inputs[scatter_indices])),
        lowest_(scatter.wraps_negative ? -plan_.choices : 0),
        move_rows_(find_mover(scatter.kind, call.out.dtype())) {}

  void check_indices() const {
    const std::int64_t count = plan_.batch.count() * plan_.rows;
    const Loops rows = single_loop(call_, plan_.rows, plan_.steps);
    // The order does not matter here, so the longer loop goes inside.
    const Loops loops = plan_.rows >= plan_.batch.sizes.back() ? nest_loops({&plan_.batch, &rows})
                                                               : nest_loops({&rows, &plan_.batch});
    const std::int64_t length = loops.sizes.back();
    const std::int64_t step = loops.strides[scatter_indices].back();
    parallel_for(ceil_div(count, scatter_task_size), [&](std::int64_t task) {
      const std::int64_t end = std::min(count, (task + 1) * scatter_task_size);
      for (std::int64_t position = task * scatter_task_size; position < end;) {
        const std::int64_t run = std::min(end - position, length - position % length);
        const Choice* first = indices_ + offsets_at(loops, position)[scatter_indices];
        for (std::int64_t i = 0; i < run; ++i) check(first[i * step]);
        position += run;
      }
    });
  }

  void run() const {
    const std::int64_t row_length = plan_.columns.sizes.back();
    const std::int64_t blocks = ceil_div(row_length, task_columns);
    const std::int64_t strips = plan_.columns.count() / row_length * blocks;
    const std::int64_t line_size = plan_.rows * std::min(row_length, task_columns);
    const std::int64_t neighbours = plan_.batch.sizes.back();
    const bool is_interleaved = std::abs(plan_.batch.strides[scatter_indices].back()) == 1;
    const std::int64_t lines_each =
        std::max(ceil_div(scatter_task_size, line_size), std::int64_t{is_interleaved ? 16 : 1});
    const std::int64_t bundles = ceil_div(neighbours, lines_each);
    const std::int64_t tasks = plan_.batch.count() / neighbours * bundles * strips;
    // Each range reads all the indices again, so there are only enough to occupy the threads.
    const std::int64_t ranges =
        std::min(ceil_div(thread_count(), tasks), ceil_div(line_size, scatter_task_size));
    const std::int64_t range_size = ceil_div(plan_.choices, ranges);
    parallel_for(tasks * ranges, [&](std::int64_t task) {
      const std::int64_t first_choice = task % ranges * range_size;
      const std::int64_t strip = task / ranges % strips;
      const std::int64_t bundle = task / ranges / strips;
      const std::int64_t column = strip % blocks * task_columns;
      const std::int64_t line = bundle % bundles * lines_each;
      const PerSlot start =
          offsets_at(plan_.columns, strip / blocks * row_length + column,
                     offsets_at(plan_.batch, bundle / bundles * neighbours + line));
      run_lines(start, std::min(lines_each, neighbours - line),
                std::min(task_columns, row_length - column),
                {first_choice, std::min(first_choice + range_size, plan_.choices)});
    });
  }

 private:
  void check(std::int64_t index) const {
    if (index >= lowest_ && index < plan_.choices) return;
    fail<ShapeError>("{}: indices must be in [{}, {}), got {}", call_.name, std::int64_t{lowest_},
                     std::int64_t{plan_.choices}, std::int64_t{index});
  }

  void run_lines(const PerSlot& start, std::int64_t lines, std::int64_t columns,
                 Range choices) const {
    if (choices.first >= choices.last) return;
    const PerSlot next_line = steps_along(plan_.batch, plan_.batch.rank() - 1);
    const Move column_steps{plan_.columns.strides[scatter_values].back(),
                            plan_.columns.strides[scatter_out].back()};
    const Move row_steps{plan_.steps[scatter_values], plan_.steps[scatter_out]};
    const std::int64_t index_step = plan_.steps[scatter_indices];
    const std::int64_t wrap = -lowest_;
    const auto range_size = static_cast<std::uint64_t>(choices.last - choices.first);
    std::array<Move, 2 * block_rows> moves;
    std::size_t count = 0;
    const auto flush = [&] {
      move_rows_(data_of(call_.inputs[scatter_values]), data_of(call_.out),
                 {moves.data(), std::exchange(count, 0)}, column_steps, columns);
    };
    for (std::int64_t first = 0; first < plan_.rows; first += block_rows) {
      const std::int64_t last = std::min(first + block_rows, plan_.rows);
      for (std::int64_t line = 0; line < lines; ++line) {
        const auto at = [&](std::size_t slot) { return start[slot] + line * next_line[slot]; };
        const Choice* indices = indices_ + at(scatter_indices);
        const Move origin{at(scatter_values), at(scatter_out)};
        for (std::int64_t row = first; row < last; ++row) {
          const std::int64_t index = indices[row * index_step];
          // Unsigned, since an index that is passed over may be so large as to overflow.
          const auto choice = static_cast<std::uint64_t>(index + (index < 0 ? wrap : 0));
          moves[count] = {origin.from + row * row_steps.from,
                          static_cast<std::int64_t>(origin.to + choice * row_steps.to)};
          count += choice - choices.first < range_size ? 1 : 0;
        }
        if (count >= block_rows) flush();
      }
    }
    flush();
  }

  const Call& call_;
  const ScatterLoops plan_;
  const Choice* indices_;
  std::int64_t lowest_;
  MoveRows* move_rows_;
};

template <class Choice>
void scatter_by(const Call& call, const Scatter& scatter) {
  const Scatterer<Choice> scatterer(call, scatter);
  // A bad index leaves the output as it was.
  if (scatter.checks_indices) scatterer.check_indices();
  const Tensor& base = call.inputs[2];
  if (!has_same_layout(base, call.out)) run(copy_call(call.name, base, call.out), Map{});
  scatterer.run();
}

}  // namespace

void run(const Call& call, const Scatter& scatter) {
  call.inputs[scatter_indices].dtype() == int64 ? scatter_by<std::int64_t>(call, scatter)
                                                : scatter_by<std::int32_t>(call, scatter);
}

}  // namespace treadle::detail::cpu
