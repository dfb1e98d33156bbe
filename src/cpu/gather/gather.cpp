// Picks elements into packed rows, which then go through the epilogue. Where one index serves a
// whole row, as in an embedding, the row is copied in one piece.
#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "core/requirement.hpp"
#include "cpu/expr/evaluator.hpp"
#include "cpu/map/tiles.hpp"
#include "cpu/primitives.hpp"

namespace treadle::detail::cpu {
namespace {

constexpr std::int64_t gather_task_size = 16 << 10;
constexpr std::int64_t block_size = 1024;
constexpr std::size_t source_slot = 0;
constexpr std::size_t indices_slot = 1;

class Gatherer {
 public:
  Gatherer(const Call& call, const Gather& gather, const Tiles& tiles)
      : call_(call),
        tiles_(tiles),
        epilogue_(call, tiles.row_steps(), tiles.column_steps()),
        source_(call.inputs[source_slot].impl()),
        source_data_(data_of(call.inputs[source_slot])),
        indices_(data_of(call.inputs[indices_slot])),
        has_wide_indices_(call.inputs[indices_slot].dtype() == int64),
        choices_(source_.shape.back()),
        choice_step_(source_.strides.back()),
        lowest_index_(gather.wraps_negative ? -choices_ : 0) {}

  void run_tile(const PerSlot& offsets, std::int64_t rows, std::int64_t columns) const {
    const std::size_t out = call_.out_slot();
    if (call_.epilogue.size() == 1 && call_.epilogue[0].op == Op::result &&
        call_.out.dtype() == source_.dtype && tiles_.column_steps()[out] == 1) {
      std::byte* first = data_of(call_.out) + offsets[out] * item_bytes(source_.dtype);
      return pick(offsets, rows, columns, first, tiles_.row_steps()[out]);
    }
    const std::int64_t width = std::min(columns, block_size);
    const std::int64_t height = block_size / width;
    for (std::int64_t row = 0; row < rows; row += height) {
      const PerSlot start = advanced(offsets, tiles_.row_steps(), row);
      for (std::int64_t column = 0; column < columns; column += width) {
        run_block(advanced(start, tiles_.column_steps(), column), std::min(height, rows - row),
                  std::min(width, columns - column));
      }
    }
  }

 private:
  void run_block(const PerSlot& offsets, std::int64_t rows, std::int64_t columns) const {
    std::array<std::uint64_t, block_size> picked;
    std::array<std::uint32_t, block_size> widened;
    pick(offsets, rows, columns, picked.data(), columns);
    const void* results = picked.data();
    if (compute_type(source_.dtype) != source_.dtype) {
      widen(source_.dtype, picked.data(), 1, widened.data(), rows * columns);
      results = widened.data();
    }
    epilogue_.store(offsets, rows, columns, results, columns);
  }

  /// How far into the source the index at `position` leads.
  std::int64_t choice_offset(std::int64_t position) const {
    const std::int64_t index = has_wide_indices_
                                   ? static_cast<const std::int64_t*>(indices_)[position]
                                   : static_cast<const std::int32_t*>(indices_)[position];
    if (index < lowest_index_ || index >= choices_) {
      fail_if_requirement(call_.name);
      fail<ShapeError>("{}: indices must be in [{}, {}), got {}", call_.name,
                       std::int64_t{lowest_index_}, std::int64_t{choices_}, std::int64_t{index});
    }
    return (index < 0 ? index + choices_ : index) * choice_step_;
  }

  template <class T>
  void pick_row(std::int64_t source_offset, std::int64_t position, std::int64_t columns,
                T* to) const {
    const T* from = static_cast<const T*>(source_data_) + source_offset;
    const std::int64_t source_step = tiles_.column_steps()[source_slot];
    const std::int64_t index_step = tiles_.column_steps()[indices_slot];
    if (index_step == 0 && columns >= 8) {
      return copy_tile(sizeof(T), from + choice_offset(position), {0, source_step}, to, {}, 1,
                       columns);
    }
    for (std::int64_t i = 0; i < columns; ++i) {
      to[i] = from[i * source_step + choice_offset(position + i * index_step)];
    }
  }

  void pick(const PerSlot& offsets, std::int64_t rows, std::int64_t columns, void* to,
            std::int64_t to_step) const {
    const auto pick_as = [&](auto* first) {
      for (std::int64_t row = 0; row < rows; ++row) {
        pick_row(offsets[source_slot] + row * tiles_.row_steps()[source_slot],
                 offsets[indices_slot] + row * tiles_.row_steps()[indices_slot], columns,
                 first + row * to_step);
      }
    };
    switch (item_bytes(source_.dtype)) {
      case 1: return pick_as(static_cast<std::uint8_t*>(to));
      case 2: return pick_as(static_cast<std::uint16_t*>(to));
      case 4: return pick_as(static_cast<std::uint32_t*>(to));
      case 8: return pick_as(static_cast<std::uint64_t*>(to));
    }
    unhandled();
  }

  const Call& call_;
  const Tiles& tiles_;
  const Evaluator epilogue_;
  const TensorImpl& source_;
  const void* source_data_;
  const void* indices_;
  bool has_wide_indices_;
  std::int64_t choices_;
  std::int64_t choice_step_;
  std::int64_t lowest_index_;
};

}  // namespace

void run(const Call& call, const Gather& gather) {
  const Tiles tiles(call);
  const Gatherer gatherer(call, gather, tiles);
  tiles.for_each(gather_task_size,
                 [&](const PerSlot& offsets, std::int64_t rows, std::int64_t columns) {
                   gatherer.run_tile(offsets, rows, columns);
                 });
}

}  // namespace treadle::detail::cpu
