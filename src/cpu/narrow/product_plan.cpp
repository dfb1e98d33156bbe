#include "cpu/narrow/product_plan.hpp"

#include <algorithm>
#include <limits>

#include "cpu/linear/blocking.hpp"
#include "cpu/narrow/packing.hpp"

namespace treadle::detail::cpu::narrow {
namespace {

using linear::channel_axis;
using linear::Orientation;
using linear::width_axis;

double as_real(std::int64_t count) { return static_cast<double>(count); }

/// Estimates, in cycles for each element.
struct Costs {
  Costs(const Kernels& kernels, const Orientation& view, RightForm right = RightForm::stored) {
    const double bytes = as_real(kernels.parts * kernels.element_bytes());
    const auto converting = [&](Convert convert) { return convert != nullptr ? 0.06 * bytes : 0; };
    const double transposing = 0.2 * as_real(item_bytes(view.left.dtype));
    fetch = 0.06 * bytes;
    pack_left =
        converting(kernels.convert_left) + (view.left.steps[channel_axis] == 1 ? 0 : transposing);
    const double arranging = view.right.steps[channel_axis] == 1 ? 0.06 : 0.12;
    pack_right =
        right == RightForm::packed ? 0 : converting(kernels.convert_right) + arranging * bytes;
  }

  /// From outside this core's caches.
  double fetch;
  double pack_left;
  double pack_right;
};

double cycles_of(const Kernels& kernels, const Orientation& view) {
  constexpr double scattered_store_cycles = 0.4;
  const Costs costs(kernels, view);
  const double rows = as_real(view.rows);
  const double columns = as_real(view.columns);
  // A narrow tile is bound by its loads.
  const std::int64_t padded_columns =
      std::max(round_up(view.columns, panel_columns), kernels.tile_columns / 2);
  const double products = as_real(round_up(view.rows, kernels.row_unit)) * as_real(padded_columns);
  return as_real(view.depth) * (products / kernels.products_per_cycle + rows * costs.pack_left +
                                columns * costs.pack_right) +
         (view.has_gapless_out ? 0 : scattered_store_cycles * rows * columns);
}

class ProductPlanner {
 public:
  ProductPlanner(const Kernels& kernels, const Orientation& view, const Loops& batch,
                 RightForm right_form)
      : kernels_(kernels),
        view_(view),
        batch_(batch),
        right_form_(right_form),
        costs_(kernels, view, right_form) {}

  ProductPlan plan() {
    plan_.band_rows = kernels_.uses_tiles() ? kernels_.tile_rows : 8 * kernels_.tile_rows;
    plan_.block_depth = depth_of_blocks();
    // In a model, a small product spends most of its time on its epilogue and on cold weights.
    constexpr double slowdown_in_model = 3;
    plan_.threads = linear::threads_for(slowdown_in_model * as_real(batch_.count()) *
                                        box_cycles(view_.rows, view_.columns));
    choose_box();
    plan_.shares_left =
        costs_.pack_left > 0 && is_worth_sharing(view_.left_slot, Side::left, view_.rows,
                                                 ceil_div(view_.columns, plan_.box_columns));
    plan_.shares_right = right_form_ == RightForm::stored &&
                         is_worth_sharing(view_.right_slot, Side::right, view_.columns,
                                          ceil_div(view_.rows, plan_.box_rows));
    // A tile's rows may all fall in one set of the level 1 cache, or each straddle two lines.
    plan_.copies_left = kernels_.uses_tiles() && plan_.box_columns > 2 * kernels_.tile_columns;
    return plan_;
  }

 private:
  bool has_one_matrix(std::size_t slot) const {
    return std::ranges::all_of(batch_.strides[slot], [](auto step) { return step == 0; });
  }

  /// Rows that are read only once come from memory faster if they are long. AMX takes long to load
  /// and store its sums, so its blocks are deep too.
  std::int64_t depth_of_blocks() const {
    const std::int64_t unit = line_bytes / kernels_.element_bytes();
    std::int64_t units = kernels_.uses_tiles() ? 64 / kernels_.parts : 16;
    if (view_.columns <= kernels_.tile_columns) units = 128;
    return linear::even_part(ceil_div(view_.depth, unit), units) * unit;
  }

  double box_cycles(std::int64_t rows, std::int64_t columns) const {
    constexpr double cycles_per_task = 2000;
    constexpr double store_cycles = 0.2;
    const double outputs = as_real(rows) * as_real(columns);
    return cycles_per_task + outputs * store_cycles +
           as_real(view_.depth) * (outputs / kernels_.products_per_cycle +
                                   as_real(rows) * (costs_.fetch + costs_.pack_left) +
                                   as_real(columns) * (costs_.fetch + costs_.pack_right));
  }

  /// From the largest box that suits the level 2 cache, it keeps cutting the side that costs less.
  void choose_box() {
    const std::int64_t budget = linear::level2_cache_bytes() / 4;
    const std::int64_t row_unit = kernels_.tile_rows;
    const std::int64_t column_unit = kernels_.tile_columns;
    const std::int64_t row_units = ceil_div(view_.rows, row_unit);
    const std::int64_t column_units = ceil_div(view_.columns, column_unit);
    const std::int64_t column_bytes = plan_.block_depth * kernels_.element_bytes() * kernels_.parts;
    const auto units_in = [&](std::int64_t bytes_each) {
      return std::max<std::int64_t>(budget / bytes_each, 1);
    };
    std::int64_t wide = linear::even_part(column_units, units_in(column_unit * column_bytes));
    const bool keeps_sums = view_.depth > plan_.block_depth;
    std::int64_t tall =
        keeps_sums
            ? linear::even_part(row_units, units_in(row_unit * wide * column_unit * word_bytes))
            : row_units;

    const auto tasks_of = [&](std::int64_t high, std::int64_t broad) {
      return batch_.count() * ceil_div(row_units, high) * ceil_div(column_units, broad);
    };
    const auto cycles = [&](std::int64_t high, std::int64_t broad) {
      return box_cycles(std::min(high * row_unit, view_.rows),
                        std::min(broad * column_unit, view_.columns));
    };
    const std::int64_t threads = plan_.threads;
    // The more threads there are, the larger the part of a task by which the slowest is late.
    const double late = threads > 1 ? std::min(0.08 * as_real(threads), 0.75) : 0;
    for (double best = std::numeric_limits<double>::infinity();;) {
      const std::int64_t tasks = tasks_of(tall, wide);
      const double rounds =
          std::max(as_real(ceil_div(tasks, threads)), as_real(tasks) / as_real(threads) + late);
      if (const double total = rounds * cycles(tall, wide); total < best) {
        best = total;
        plan_.box_rows = tall * row_unit;
        plan_.box_columns = wide * column_unit;
      }
      if (threads == 1 || tasks >= 8 * threads || (tall == 1 && wide == 1)) return;
      const auto cut = [](std::int64_t all, std::int64_t units) {
        return units == 1 ? 1
                          : linear::even_part(all, units - std::max<std::int64_t>(units / 8, 1));
      };
      const std::int64_t lower = cut(row_units, tall);
      const std::int64_t narrower = cut(column_units, wide);
      const bool cuts_rows =
          wide == 1 ||
          (tall > 1 && as_real(tall * row_unit) * (costs_.fetch + costs_.pack_left) >
                           as_real(wide * column_unit) * (costs_.fetch + costs_.pack_right));
      (cuts_rows ? tall : wide) = cuts_rows ? lower : narrower;
    }
  }

  bool is_worth_sharing(std::size_t slot, Side side, std::int64_t lines,
                        std::int64_t readers) const {
    constexpr std::int64_t least_readers = 4;
    constexpr std::int64_t most_bytes = 32 << 20;
    return has_one_matrix(slot) && batch_.count() * readers >= least_readers &&
           PackedLayout(kernels_, side, lines, view_.depth).bytes() <= most_bytes;
  }

  const Kernels& kernels_;
  const Orientation& view_;
  const Loops& batch_;
  RightForm right_form_;
  Costs costs_;
  ProductPlan plan_;
};

}  // namespace

bool is_worthwhile(const Kernels& kernels, DType dtype, const MatmulLoops& loops) {
  constexpr double fewest_products = 4096;
  if (as_real(loops.m) * as_real(loops.n) * as_real(loops.k) < fewest_products) return false;
  if (dtype == int8) return true;
  // The ordinary kernels split a long depth between threads.
  const std::int64_t tiles = loops.batch.count() * ceil_div(loops.m, 32) * ceil_div(loops.n, 32);
  if (tiles < 16 && loops.k >= 4096) return false;
  const std::int64_t shorter = std::min(loops.m, loops.n);
  // Splitting an element costs as much as dozens of products with it.
  if (kernels.parts > 1) return shorter >= 32 && loops.k >= 128;
  // The GEMV kernels keep up with memory on this many rows.
  const std::int64_t few_rows = kernels.uses_tiles() ? 2 : 12;
  return shorter > few_rows && loops.k >= 8;
}

Orientation orient(const Kernels& kernels, const Call& call, const MatmulLoops& loops) {
  const Orientation plain(call, loops, {}, false);
  const Orientation transposed(call, loops, {}, true);
  return cycles_of(kernels, transposed) < cycles_of(kernels, plain) ? transposed : plain;
}

ProductPlan plan_product(const Kernels& kernels, const Orientation& view, const Loops& batch,
                         RightForm right_form) {
  return ProductPlanner(kernels, view, batch, right_form).plan();
}

}  // namespace treadle::detail::cpu::narrow
