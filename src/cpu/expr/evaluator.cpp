// A tile is cut into blocks whose values all fit in the first cache, and each step of the program
// is one kernel call per block. A block is a piece of one row, or several short rows packed
// together, or a square when an input is transposed.
#include "cpu/expr/evaluator.hpp"

#include <algorithm>
#include <bit>

namespace treadle::detail::cpu {
namespace {

using Action = Step::Action;

constexpr std::int64_t buffer_space = 32 << 10;
constexpr std::int64_t largest_buffer = 4 << 10;
// Up to here, packing rows costs less than running the program for each.
constexpr std::int64_t longest_packed_row = 256;
constexpr std::int64_t transposed_row_bytes = 512;

constexpr std::int64_t smallest_prefetched_bytes = 1 << 20;
constexpr std::int64_t cache_line = 64;

bool starts_line(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % cache_line == 0;
}

/// A part of a tile.
struct Block {
  std::int64_t row;
  std::int64_t column;
  std::int64_t height;
  std::int64_t width;

  std::int64_t offset(TileSteps steps) const { return row * steps.row + column * steps.column; }
  bool is_packed(TileSteps steps) const {
    return (width == 1 || steps.column == 1) && (height == 1 || steps.row == width);
  }
};

}  // namespace

/// The evaluation of one tile.
class Evaluator::Pass {
 public:
  Pass(const Evaluator& evaluator, const PerSlot& offsets, std::byte* out, TileSteps out_steps,
       const void* results, std::int64_t results_row_step)
      : evaluator_(evaluator),
        program_(evaluator.program_),
        offsets_(offsets),
        out_(out),
        out_steps_(out_steps),
        results_(static_cast<const std::byte*>(results)),
        results_steps_{results_row_step, 1} {
    if (program_.transposes) buffer_bytes_ = buffer_space;
    while (buffer_bytes_ * program_.buffers > buffer_space) buffer_bytes_ /= 2;
  }

  void run(std::int64_t rows, std::int64_t columns) {
    run_steps(never, {0, 0, 1, 1});
    const std::int64_t capacity =
        buffer_bytes_ >> std::countr_zero<std::uint64_t>(program_.widest_item);
    std::int64_t width = std::min(columns, capacity);
    if (program_.transposes && rows > 1) {
      width =
          std::min(width, std::max(transposed_row_bytes / program_.widest_item, capacity / rows));
    }
    const bool packs = rows > 1 && (width <= longest_packed_row || program_.transposes);
    height_ = packs ? std::min(rows, capacity / width) : 1;
    // A band is the rows that are finished one strip of columns after another.
    const bool by_strips = width == columns || program_.computes_by_column;
    const std::int64_t band = rows > 1 && by_strips ? capacity / height_ * height_ : height_;

    for (band_row_ = 0; band_row_ < rows; band_row_ += band) {
      const std::int64_t end = std::min(rows, band_row_ + band);
      run_steps(by_row, {band_row_, 0, end - band_row_, 1});
      for (std::int64_t column = 0; column < columns; column += width) {
        const std::int64_t length = std::min(width, columns - column);
        if (band_row_ == 0 || width < columns) run_steps(by_column, {0, column, 1, length});
        for (std::int64_t row = band_row_; row < end; row += height_) {
          run_block({row, column, std::min(height_, end - row), length});
        }
      }
    }
    if (evaluator_.streams_) finish_streaming();
  }

 private:
  void* buffer_of(StepId id) {
    const Step& step = program_.steps[id];
    if (step.varies == never) return &scalars_[id];
    return buffers_.data() + step.buffer * buffer_bytes_;
  }

  void run_steps(Varies varies, const Block& block) {
    for (const StepId id : program_.schedule[varies]) {
      values_[id] = run_step(program_.steps[id], block, buffer_of(id));
    }
  }

  void run_block(const Block& block) {
    const Step& last = program_.steps[program_.value];
    const std::int64_t bytes = item_bytes(last.type);
    std::byte* out = out_ + block.offset(out_steps_) * bytes;
    const bool is_packed = block.is_packed(out_steps_);
    const bool streams = evaluator_.streams_ && last.varies == by_element && starts_line(out);
    const bool is_direct = is_packed && (!streams || last.action == Action::compute);
    for (const StepId id : program_.schedule[by_element]) {
      const Step& step = program_.steps[id];
      const bool writes_out = id == program_.value && is_direct;
      void* buffer = writes_out ? out : buffer_of(id);
      if (step.action != Action::compute) {
        values_[id] = run_step(step, block, buffer);
        continue;
      }
      Sweep& sweep = sweep_of(step, block, buffer);
      sweep.streams = writes_out && streams;
      if (id == program_.slowest && evaluator_.prefetches_) sweep.upcoming = upcoming(block, out);
      step.kernel(sweep);
      values_[id] = {buffer, false};
    }

    const std::byte* value = start_of(program_.value, block);
    const std::int64_t row_bytes = block.width * bytes;
    if (value == out && is_packed && last.varies == by_element) return;
    if (streams && is_packed) return stream(value, out, block.height * row_bytes);
    if (evaluator_.streams_ && last.varies == by_element && out_steps_.column == 1 &&
        block.height > 1 && row_bytes >= 4 * cache_line) {
      return stream_rows(block, value, out, bytes);
    }
    copy_tile(bytes, value, steps_of(last.varies, block), out, out_steps_, block.height,
              block.width);
  }

  /// Meanwhile it prefetches the next block of a transposed input, which no hardware foresees.
  void stream_rows(const Block& block, const std::byte* value, std::byte* out,
                   std::int64_t bytes) const {
    const Step& input = program_.steps[program_.schedule[by_element][0]];
    const TileSteps steps = steps_of_slot(input.slot);
    const std::int64_t item = item_bytes(input.type);
    const std::int64_t next =
        offsets_[input.slot] + block.offset(steps) + block.width * steps.column;
    const std::int64_t columns = input.action == Action::load && steps.row == 1 ? block.width : 0;
    const std::int64_t row_bytes = block.width * bytes;
    const std::int64_t out_step = out_steps_.row * bytes;
    for (std::int64_t row = 0, column = 0; row < block.height; ++row, out += out_step) {
      for (; column * block.height < (row + 1) * columns; ++column) {
        const std::byte* const first = input.first_element + (next + column * steps.column) * item;
        for (std::int64_t i = 0; i < block.height * item; i += cache_line) {
          __builtin_prefetch(first + i, 0, 2);
        }
      }
      // A line that a row only partly covers has to be read.
      const std::byte* const later_end = out + 8 * out_step + row_bytes;
      if (!starts_line(later_end)) __builtin_prefetch(later_end, 1);
      stream(value + row * row_bytes, out, row_bytes);
    }
  }

  /// Where the next block probably has its first input, and its output or else its last input.
  std::array<const std::byte*, 2> upcoming(const Block& block, const std::byte* out) const {
    const std::int64_t count = block.height * block.width;
    const std::byte* first = nullptr;
    const std::byte* last = nullptr;
    for (const StepId id : program_.schedule[by_element]) {
      const Step& step = program_.steps[id];
      if (step.action != Action::load) continue;
      const std::int64_t next =
          offsets_[step.slot] + block.offset(steps_of_slot(step.slot)) + count;
      last = step.first_element + next * item_bytes(step.type);
      if (first == nullptr) first = last;
    }
    if (!evaluator_.streams_) last = out + count * item_bytes(program_.steps[program_.value].type);
    return {first != nullptr ? first : last, last};
  }

  /// One Sweep serves all steps, since clearing a new one takes as long as a short kernel.
  Sweep& sweep_of(const Step& step, const Block& block, void* out) {
    for (int i = 0; i < step.arity; ++i) sweep_.arguments[i] = values_[step.arguments[i]];
    sweep_.out = out;
    sweep_.count = block.height * block.width;
    sweep_.streams = false;
    sweep_.upcoming = {};
    return sweep_;
  }

  // Where a finished value has its elements for a block.
  const std::byte* start_of(StepId id, const Block& block) const {
    const Step& step = program_.steps[id];
    const std::int64_t skipped = step.varies == by_row ? block.row - band_row_ : 0;
    return static_cast<const std::byte*>(values_[id].data) + skipped * item_bytes(step.type);
  }
  static TileSteps steps_of(Varies varies, const Block& block) {
    if (varies == by_element) return {block.width, 1};
    return {varies == by_row ? 1 : 0, varies == by_column ? 1 : 0};
  }

  TileSteps steps_of_slot(std::size_t slot) const {
    return {evaluator_.row_steps_[slot], evaluator_.column_steps_[slot]};
  }

  [[gnu::always_inline]] Argument run_step(const Step& step, const Block& block, void* buffer) {
    const bool repeats = step.varies == never;
    switch (step.action) {
      case Action::literal: return {&step.literal, true};
      case Action::load: {
        const std::byte* first = step.first_element + offsets_[step.slot] * item_bytes(step.type);
        return {packed(step, first, steps_of_slot(step.slot), block, buffer), repeats};
      }
      case Action::result: return {packed(step, results_, results_steps_, block, buffer), false};
      case Action::index: count(step, block, static_cast<std::int64_t*>(buffer)); break;
      case Action::spread: return spread(step, block, buffer);
      case Action::compute: step.kernel(sweep_of(step, block, buffer));
    }
    return {buffer, repeats};
  }

  static const void* packed(const Step& step, const std::byte* tile, TileSteps steps,
                            const Block& block, void* buffer) {
    const std::int64_t bytes = item_bytes(step.type);
    const std::byte* first = tile + block.offset(steps) * bytes;
    if (block.is_packed(steps)) return first;
    copy_tile(bytes, first, steps, buffer, {block.width, 1}, block.height, block.width);
    return buffer;
  }

  void count(const Step& step, const Block& block, std::int64_t* indices) const {
    const TileSteps steps = steps_of_slot(step.slot);
    const std::int64_t first = offsets_[step.slot] + block.offset(steps);
    for (std::int64_t row = 0; row < block.height; ++row) {
      for (std::int64_t column = 0; column < block.width; ++column) {
        *indices++ = first + row * steps.row + column * steps.column;
      }
    }
  }

  Argument spread(const Step& step, const Block& block, void* buffer) const {
    const Varies varies = program_.steps[step.arguments[0]].varies;
    const std::byte* value = start_of(step.arguments[0], block);
    const std::int64_t height = varies == by_column ? height_ : block.height;
    if (height == 1) return {value, varies == by_row};
    copy_tile(item_bytes(step.type), value, steps_of(varies, block), buffer, {block.width, 1},
              height, block.width);
    return {buffer, false};
  }

  const Evaluator& evaluator_;
  const Program& program_;
  const PerSlot& offsets_;
  std::byte* out_;
  TileSteps out_steps_;
  const std::byte* results_;
  TileSteps results_steps_;

  std::int64_t buffer_bytes_ = largest_buffer;
  /// The rows of a full block.
  std::int64_t height_ = 1;
  std::int64_t band_row_ = 0;
  Sweep sweep_;
  std::array<Argument, max_steps> values_;
  std::array<std::uint64_t, max_steps> scalars_;
  alignas(64) std::array<std::byte, buffer_space> buffers_;
};

Evaluator::Evaluator(const Call& call, const PerSlot& row_steps, const PerSlot& column_steps)
    : row_steps_(row_steps),
      column_steps_(column_steps),
      program_(call, call.epilogue, call.out.impl().dtype, row_steps, column_steps),
      out_(data_of(call.out)),
      out_slot_(call.out_slot()) {}

Evaluator::Evaluator(const Call& call, const Expr& expr, const PerSlot& row_steps,
                     const PerSlot& column_steps)
    : row_steps_(row_steps),
      column_steps_(column_steps),
      program_(call, expr, compute_type(expr.back().type), row_steps, column_steps) {}

void Evaluator::plan_traffic(const Call& call) {
  const TensorImpl& out = call.out.impl();
  const std::int64_t bytes = element_count(out.shape) * item_bytes(out.dtype);
  if (bytes < smallest_prefetched_bytes) return;
  // The CPU's own prefetcher keeps up only while one quick kernel both reads and writes.
  prefetches_ = (program_.sweeps > 1 || is_slow()) && !program_.transposes;
  // Streaming from a quick last step would leave the slow one nothing to overlap with. And it
  // saves nothing where `out` was just read.
  streams_ = bytes >= smallest_streamed_bytes &&
             (program_.steps[program_.value].is_slow || !is_slow()) &&
             std::none_of(call.inputs.begin(), call.inputs.end(),
                          [&](const Tensor& input) { return data_of(input) == out_; });
}

void Evaluator::store(const PerSlot& offsets, std::int64_t rows, std::int64_t columns,
                      const void* results, std::int64_t results_row_step) const {
  std::byte* out = out_ + offsets[out_slot_] * item_bytes(program_.steps[program_.value].type);
  const TileSteps steps{row_steps_[out_slot_], column_steps_[out_slot_]};
  Pass(*this, offsets, out, steps, results, results_row_step).run(rows, columns);
}

void Evaluator::compute(const PerSlot& offsets, std::int64_t rows, std::int64_t columns,
                        void* values) const {
  Pass(*this, offsets, static_cast<std::byte*>(values), {columns, 1}, nullptr, 0)
      .run(rows, columns);
}

}  // namespace treadle::detail::cpu
