#include "cpu/linear/grid.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "cpu/expr/convert.hpp"

namespace treadle::detail::cpu::linear {
namespace {

struct CopyLoop {
  std::int64_t size = 1;
  std::int64_t from = 0;
  std::int64_t to = 0;
};
/// Innermost first.
using CopyLoops = std::array<CopyLoop, 5>;

CopyLoops plan_copy(const PerAxis& sizes, const PerAxis& from, const PerAxis& to) {
  CopyLoops loops{};
  loops[0] = {1, 1, 1};
  std::size_t count = 0;
  const auto order = memory_order(sizes, to);
  for (std::size_t i = order.size(); i-- > 0;) {
    const CopyLoop next{sizes[order[i]], from[order[i]], to[order[i]]};
    CopyLoop& inner = loops[count > 0 ? count - 1 : 0];
    if (count > 0 && next.from == inner.from * inner.size && next.to == inner.to * inner.size) {
      inner.size *= next.size;
    } else {
      loops[count++] = next;
    }
  }
  // A transposition wants the loop along which the source is gapless next to the innermost.
  for (std::size_t i = 2; i < count && loops[0].from != 1; ++i) {
    if (loops[i].from == 1) std::rotate(&loops[1], &loops[i], &loops[i] + 1);
  }
  return loops;
}

void widen_tile(const Kernels& kernels, DType dtype, const std::byte* from, std::byte* to,
                CopyLoop rows, CopyLoop columns) {
  const std::int64_t stored = item_bytes(dtype);
  if (rows.from == 1 && columns.from != 1) std::swap(rows, columns);
  if (columns.to == 1) {
    for (std::int64_t row = 0; row < rows.size; ++row) {
      widen(dtype, from + row * rows.from * stored, columns.from, to + row * rows.to * kernels.item,
            columns.size);
    }
    return;
  }
  constexpr std::int64_t block_rows = 16;
  constexpr std::int64_t block_columns = 256;
  alignas(64) std::array<std::uint32_t, block_rows * block_columns> block;
  for (std::int64_t row = 0; row < rows.size; row += block_rows) {
    for (std::int64_t column = 0; column < columns.size; column += block_columns) {
      const std::int64_t height = std::min(block_rows, rows.size - row);
      const std::int64_t width = std::min(block_columns, columns.size - column);
      for (std::int64_t i = 0; i < height; ++i) {
        widen(dtype, from + ((row + i) * rows.from + column * columns.from) * stored, columns.from,
              block.data() + i * block_columns, width);
      }
      copy_tile(kernels.item, block.data(), {block_columns, 1},
                to + (row * rows.to + column * columns.to) * kernels.item, {rows.to, columns.to},
                height, width);
    }
  }
}

/// For planes that may be transposed. The side whose lines are further apart is the one outside the
/// cache. A band of its lines goes through all the planes, which makes long runs, while the next
/// band is prefetched.
void copy_in_bands(std::int64_t item, const std::byte* from, std::byte* to,
                   const CopyLoops& loops) {
  const CopyLoop& planes = loops[2];
  const bool is_target_far = std::abs(loops[1].to) > std::abs(loops[0].from);
  const CopyLoop& lines = loops[is_target_far ? 1 : 0];
  const CopyLoop& along = loops[is_target_far ? 0 : 1];
  const std::int64_t band = is_target_far ? 8 : 16;
  const std::int64_t line_bytes = (is_target_far ? lines.to : lines.from) * item;
  // The hardware foresees longer runs by itself.
  const bool prefetches = (is_target_far ? along.to : along.from) == 1 && along.size * item <= 1024;
  for (std::int64_t line = 0, count = 0; line < lines.size; line += count) {
    count = lines.size - line < 2 * band ? lines.size - line : band;
    const std::int64_t ahead = prefetches ? std::min(line + count + band, lines.size) - line : 0;
    for (std::int64_t plane = 0; plane < planes.size; ++plane) {
      const std::byte* const source = from + (plane * planes.from + line * lines.from) * item;
      std::byte* const target = to + (plane * planes.to + line * lines.to) * item;
      for (std::int64_t later = count; later < ahead; ++later) {
        const std::byte* const first = (is_target_far ? target : source) + later * line_bytes;
        for (std::int64_t i = 0; i < along.size * item; i += 64)
          __builtin_prefetch(first + i, 0, 2);
      }
      copy_tile(item, source, {loops[1].from, loops[0].from}, target, {loops[1].to, loops[0].to},
                is_target_far ? count : along.size, is_target_far ? along.size : count);
    }
  }
}

/// The three innermost loops.
void copy_planes(const Kernels& kernels, DType dtype, const std::byte* from, std::byte* to,
                 const CopyLoops& loops) {
  const CopyLoop& columns = loops[0];
  const CopyLoop& rows = loops[1];
  const CopyLoop& planes = loops[2];
  if (dtype == kernels.type && columns.to == 1 && (columns.from == 1 || columns.from == 2)) {
    return kernels.copy_rows({planes.size, rows.size, columns.size, from, planes.from, rows.from,
                              columns.from, to, planes.to, rows.to});
  }
  if (dtype == kernels.type) return copy_in_bands(kernels.item, from, to, loops);
  for (std::int64_t plane = 0; plane < planes.size; ++plane) {
    widen_tile(kernels, dtype, from + plane * planes.from * item_bytes(dtype),
               to + plane * planes.to * kernels.item, rows, columns);
  }
}

}  // namespace

PerAxis per_axis(const Dims& dims, std::int64_t missing) {
  PerAxis values{dims[0], dims[1], missing, missing, missing};
  std::copy_backward(dims.begin() + 2, dims.end(), values.end());
  return values;
}

std::optional<std::int64_t> position_step(const PerAxis& sizes, const PerAxis& steps) {
  std::int64_t step = 0;
  std::int64_t count = 1;
  for (const GridAxis axis : {width_axis, height_axis, depth_axis, image_axis}) {
    if (sizes[axis] == 1) continue;
    if (count == 1) step = steps[axis];
    if (steps[axis] != step * count) return std::nullopt;
    count *= sizes[axis];
  }
  return step;
}

FixedVector<std::size_t, 5> memory_order(const PerAxis& sizes, const PerAxis& steps) {
  FixedVector<std::size_t, 5> order;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    order.push_back(axis);
    for (std::size_t i = order.size() - 1;
         i > 0 && std::abs(steps[order[i - 1]]) < std::abs(steps[axis]); --i) {
      std::swap(order[i - 1], order[i]);
    }
  }
  return order;
}

void copy_grid(const Kernels& kernels, const Grid& from, const PerAxis& sizes, std::byte* to,
               const PerAxis& to_steps) {
  const CopyLoops loops = plan_copy(sizes, from.steps, to_steps);
  for (std::int64_t i = 0; i < loops[4].size; ++i) {
    for (std::int64_t j = 0; j < loops[3].size; ++j) {
      copy_planes(kernels, from.dtype,
                  from.data + (i * loops[4].from + j * loops[3].from) * item_bytes(from.dtype),
                  to + (i * loops[4].to + j * loops[3].to) * kernels.item, loops);
    }
  }
}

void fill_with(const Kernels& kernels, std::uint64_t element, std::byte* memory,
               std::int64_t bytes) {
  if (element == 0) {
    std::memset(memory, 0, static_cast<std::size_t>(bytes));
    return;
  }
  std::array<std::uint64_t, 8> line{};
  line.fill(kernels.item == 8 ? element : element << 32U | element);
  const std::int64_t columns = 64 / kernels.item;
  kernels.copy_rows({.rows = bytes / 64,
                     .columns = columns,
                     .from = line.data(),
                     .to = memory,
                     .to_row = columns});
}

Boxes::Boxes(const PerAxis& total, const PerAxis& sizes) : total_(total), sizes_(sizes) {
  for (std::size_t axis = 0; axis < total.size(); ++axis) {
    counts_[axis] = total[axis] <= sizes[axis] ? 1 : ceil_div(total[axis], sizes[axis]);
  }
}

Box Boxes::operator[](std::int64_t number) const {
  Box box;
  for (std::size_t axis = total_.size(); axis-- > 0;) {
    if (counts_[axis] > 1) {
      box.first[axis] = number % counts_[axis] * sizes_[axis];
      number /= counts_[axis];
    }
    box.sizes[axis] = std::min(sizes_[axis], total_[axis] - box.first[axis]);
  }
  return box;
}

}  // namespace treadle::detail::cpu::linear
