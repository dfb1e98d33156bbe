#include "cpu/linear/blocking.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "cpu/threads/threads.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::cpu::linear {
namespace {

/// The size of box that cuts the positions into as many parts as can be, up to `parts`.
PerAxis split_positions(PerAxis sizes, std::int64_t parts) {
  for (const GridAxis axis : {image_axis, depth_axis, height_axis, width_axis}) {
    const std::int64_t whole = sizes[axis];
    sizes[axis] = ceil_div(whole, parts);
    parts = std::max<std::int64_t>(parts / whole, 1);
  }
  return sizes;
}

/// Writes the rows [0, rows) of whole panels, and of a last one that may be narrower.
void pack_into(const Kernels& kernels, const Grid& matrix, std::int64_t rows, std::int64_t columns,
               const Panels& layout, std::byte* memory) {
  const std::int64_t width = kernels.panel_width;
  const std::int64_t whole = columns / width;
  const std::int64_t row_step = matrix.steps[width_axis];
  const std::int64_t column_step = matrix.steps[channel_axis];
  if (whole > 0 && column_step == 1 && matrix.dtype == kernels.type) {
    // Each row may lie in a page of its own, where the hardware would start to prefetch too late.
    constexpr std::int64_t group = 4;
    constexpr std::int64_t ahead = 8;
    const std::int64_t step_bytes = row_step * kernels.item;
    for (std::int64_t row = 0; row < rows; row += group) {
      const std::byte* const from = matrix.data + row * step_bytes;
      for (std::int64_t later = ahead; later < ahead + group; ++later) {
        for (std::int64_t i = 0; i < std::min<std::int64_t>(columns * kernels.item, 1024);
             i += 64) {
          __builtin_prefetch(from + later * step_bytes + i, 0, 2);
        }
      }
      kernels.copy_rows({std::min(group, rows - row), whole, width, from, row_step, width, 1,
                         memory + row * layout.row_step * kernels.item, layout.row_step,
                         layout.panel_step});
    }
  } else if (whole > 0) {
    copy_grid(kernels,
              {matrix.data, matrix.dtype, {width * column_step, column_step, 0, 0, row_step}},
              {whole, width, 1, 1, rows}, memory, {layout.panel_step, 1, 0, 0, layout.row_step});
  }
  const std::int64_t rest = columns - whole * width;
  if (rest == 0) return;
  std::byte* const last = memory + whole * layout.panel_step * kernels.item;
  // The spare lanes are never stored, but stale denormal numbers in them would be slow.
  if (rest % kernels.lanes != 0) {
    std::memset(last, 0, static_cast<std::size_t>(rows * layout.row_step * kernels.item));
  }
  copy_grid(kernels, matrix.from(matrix_steps(0, whole * width)), matrix_sizes(rows, rest), last,
            matrix_steps(layout.row_step, 1));
}

}  // namespace

std::int64_t level2_cache_bytes() {
  static const std::int64_t bytes =
      std::clamp<std::int64_t>(level2_cache_size().value_or(512 << 10), 256 << 10, 2 << 20);
  return bytes;
}

std::int64_t threads_for(double cycles) {
  constexpr double cycles_per_thread = 12000;
  if (cycles < 2 * cycles_per_thread) return 1;
  return static_cast<std::int64_t>(std::min<double>(thread_count(), cycles / cycles_per_thread));
}

PerAxis choose_product_box(const Kernels& kernels, const ProductWork& work) {
  const auto real = [](std::int64_t count) { return static_cast<double>(count); };
  const auto cycles = [&](std::int64_t rows, std::int64_t columns) {
    constexpr double cycles_per_task = 4000;
    // What both operands cost on top, for lying in another core's cache or in none.
    constexpr double distance = 0.15;
    const std::int64_t vectors = ceil_div(columns, kernels.lanes);
    // The cycles for each vector product. Half of a wide panel needs more loads for each.
    const double pace = 2 * vectors * kernels.lanes <= kernels.panel_width ? 0.55 : 0.5;
    return cycles_per_task + real(work.depth) * (real(rows * vectors) * pace +
                                                 real(rows) * (work.left_cost + distance) +
                                                 real(columns) * (work.right_cost + distance));
  };
  const std::int64_t rows = position_count(work.sizes);
  const std::int64_t columns = work.sizes[channel_axis];
  const std::int64_t threads =
      std::min(work.most_threads, threads_for(real(work.copies) * cycles(rows, columns)));
  const std::int64_t max_columns =
      level2_cache_bytes() / 2 / (std::max<std::int64_t>(work.block_depth, 64) * kernels.item);
  if (threads == 1 && rows <= work.max_rows && columns <= max_columns) return work.sizes;

  PerAxis best{};
  double best_cycles = std::numeric_limits<double>::infinity();
  const auto try_columns = [&](std::int64_t box_columns) {
    const PerAxis strip = with_channels(work.sizes, std::min(columns, box_columns));
    const std::int64_t strips = work.copies * ceil_div(columns, box_columns);
    const std::int64_t least = ceil_div(strips * ceil_div(rows, work.max_rows), threads);
    std::int64_t tried_parts = 0;
    for (const std::int64_t rounds : {least, least + 1, 2 * least, 4 * least}) {
      const std::int64_t parts = rounds * threads / strips;
      if (parts == std::exchange(tried_parts, parts)) continue;
      const PerAxis box = split_positions(strip, parts);

      // The more threads there are, the larger the part of a task by which the slowest is late.
      const std::int64_t tasks = work.copies * Boxes(work.sizes, box).count();
      const double late =
          threads > 1 && !work.is_tapered ? std::min(0.08 * real(threads), 0.75) : 0;
      const double total =
          std::max(real(ceil_div(tasks, threads)), real(tasks) / real(threads) + late) *
          cycles(position_count(box), box[channel_axis]);
      if (total < best_cycles) {
        best = box;
        best_cycles = total;
      }
    }
    return strips;
  };
  const std::int64_t panels = ceil_div(columns, kernels.panel_width);
  std::int64_t strips = 0;
  for (std::int64_t count = std::max<std::int64_t>(max_columns / kernels.panel_width, 1);
       count > 0 && strips <= 8 * threads; --count) {
    count = even_part(panels, count);
    strips = try_columns(count * kernels.panel_width);
  }
  if (strips < threads && kernels.panel_width >= 4 * kernels.lanes) {
    try_columns(kernels.panel_width / 2);
  }
  // A thread that keeps its part of the right operand in the cache loses nothing by smaller tasks.
  if (work.is_right_packed && !work.is_tapered && threads > 1 &&
      work.depth * best[channel_axis] * kernels.item <= level2_cache_bytes() / 2) {
    constexpr std::int64_t fewest_rows = 16;
    const std::int64_t wanted = 4 * threads / (work.copies * Boxes(work.sizes, best).count());
    const std::int64_t parts = std::min(wanted, position_count(best) / fewest_rows);
    if (parts > 1) best = split_positions(best, parts);
  }
  return best;
}

Panels packed_layout(const Kernels& kernels, std::int64_t rows, std::int64_t columns,
                     const std::byte* memory) {
  const std::int64_t width = std::min(kernels.panel_width, round_up(columns, kernels.lanes));
  return {memory, width, padded_row(kernels, rows * width)};
}

std::int64_t packed_bytes(const Kernels& kernels, std::int64_t rows, std::int64_t columns) {
  return ceil_div(columns, kernels.panel_width) * kernels.item *
         packed_layout(kernels, rows, columns, nullptr).panel_step;
}

Panels pack(const Kernels& kernels, const Grid& matrix, std::int64_t rows, std::int64_t columns,
            std::byte* memory) {
  const Panels layout = packed_layout(kernels, rows, columns, memory);
  pack_into(kernels, matrix, rows, columns, layout, memory);
  return layout;
}

void pack_shared(const Kernels& kernels, const Grid& matrix, std::int64_t rows,
                 std::int64_t columns, std::byte* memory, std::int64_t count, std::int64_t step) {
  constexpr std::int64_t elements_per_task = 8192;
  const std::int64_t bytes = packed_bytes(kernels, rows, columns);
  const std::int64_t box_rows = even_part(rows, elements_per_task / kernels.panel_width);
  const std::int64_t box_columns = round_up(elements_per_task / box_rows, kernels.panel_width);
  const Boxes boxes({count, columns, 1, 1, rows}, matrix_sizes(box_rows, box_columns));
  Grid matrices = matrix;
  matrices.steps[image_axis] = step;
  parallel_for(boxes.count(), [&](std::int64_t task) {
    const Box box = boxes[task];
    const Panels part =
        packed_layout(kernels, rows, columns, memory + box.first[image_axis] * bytes)
            .from(kernels, box.first[width_axis], box.first[channel_axis]);
    pack_into(kernels, matrices.from(box.first), box.sizes[width_axis], box.sizes[channel_axis],
              part, memory + (part.data - memory));
  });
}

}  // namespace treadle::detail::cpu::linear
