// Whatever sets the order of the sums goes by the sizes alone, so that results are the same for any
// number of threads. The limits and costs here are fitted to timings on AVX2 and AVX-512.
#include "cpu/matmul/matmul_plan.hpp"

#include <algorithm>

#include "cpu/threads/tapered_work.hpp"

namespace treadle::detail::cpu::linear {
namespace {

/// The cycles that it takes to set up one matrix or box, however small.
constexpr double setup_cycles = 200;
/// The cycles for each element of packed panels, and what any other element costs on top for coming
/// from outside the caches.
constexpr double panel_element_cycles = 0.5;
constexpr double uncached_element_cycles = 0.3;

class MatmulPlanner {
 public:
  MatmulPlanner(const Kernels& kernels, const Orientation& view, const Loops& batch)
      : kernels_(kernels), view_(view), batch_(batch), matrices_(batch.count()) {}

  MatmulPlan plan(Prepacked prepacked, bool output_holds_sums) {
    plan_.method = view_.method(kernels_);
    plan_.prepacked = prepacked;
    plan_.split_depth = split_depth();
    plan_.splits = ceil_div(view_.depth, plan_.split_depth);
    plan_.block_depth = depth_of_blocks();
    plan_.sums_in_output = plan_.is_tiled_once() && view_.has_gapless_out && output_holds_sums;
    plan_.reads_left_in_place = reads_left_in_place();
    const double cycles = static_cast<double>(view_.depth) * view_.cycles(kernels_);
    plan_.threads = threads_for(static_cast<double>(matrices_) * (setup_cycles + cycles));
    plan_.is_tapered = plan_.is_tiled_once() && suits_tapering();
    plan_.spare_columns = spare_columns();
    plan_.box = box();
    plan_.shares_panels = is_worth_sharing_panels();
    if (plan_.shares_panels) plan_.box = box();  // the right operand now costs less
    if (plan_.is_tapered) {
      plan_.taper = taper();
    } else {
      plan_.boxes_per_task = boxes_per_task();
    }
    return plan_;
  }

 private:
  bool has_packed_right() const { return plan_.prepacked == Prepacked::right; }

  /// A small output cannot keep many threads busy, so a long inner size is split.
  std::int64_t split_depth() const {
    constexpr std::int64_t most_splits = 64;
    // Whole rows of a matrix come from memory faster than strips of them.
    const std::int64_t shortest = plan_.method == Method::weighted_rows ? 128 : 1024;
    const std::int64_t most_outputs = plan_.method == Method::dots ? 64 * view_.rows : 128 * 128;
    const std::int64_t splits = std::min(view_.depth / shortest, most_splits);
    const bool is_small = matrices_ * view_.rows * view_.columns <= most_outputs;
    if (!is_small || splits < 2 || !is_float(kernels_.type)) return view_.depth;
    return round_up(ceil_div(view_.depth, splits), 64);
  }

  /// With few rows the time goes on reading the right operand. If its rows are long, shallow blocks
  /// let the hardware prefetch them, unless the panels are so wide that a task has just one.
  std::int64_t depth_of_blocks() const {
    constexpr std::int64_t most_short_columns = 256;
    constexpr std::int64_t most_few_rows = 128;
    const bool has_long_rows =
        view_.right.steps[channel_axis] == 1 && view_.columns > most_short_columns;
    if (!has_long_rows || view_.rows > most_few_rows || has_packed_right()) {
      return block_depth(plan_.split_depth);
    }
    const std::int64_t shallow = kernels_.lanes >= 16 ? max_block_depth : max_block_depth / 2;
    return block_depth(plan_.split_depth, view_.rows <= 2 * tile_rows ? streamed_depth : shallow);
  }

  bool reads_left_in_place() const {
    const std::int64_t step = view_.left.steps[channel_axis];
    return plan_.prepacked == Prepacked::left ||
           (view_.left.dtype == kernels_.type &&
            (step == 1 || fits_level1(kernels_, plan_.block_depth, step)));
  }

  /// A large batch is shared evenly enough in whole matrices. So are many short strips, which would
  /// be packed twice if they were split.
  bool suits_tapering() const {
    const bool has_many_short_strips =
        !has_packed_right() && view_.rows < 32 * tile_rows &&
        matrices_ * (view_.columns / kernels_.panel_width) > plan_.threads;
    return plan_.threads > 1 && matrices_ < 4 * plan_.threads && view_.rows >= 4 * tile_rows &&
           !has_many_short_strips &&
           matrices_ * view_.rows * view_.columns <= TaperedWork::most_units;
  }

  std::int64_t spare_columns() const {
    const std::int64_t spare = view_.columns % kernels_.panel_width;
    const bool is_sliver = spare < view_.columns && 4 * spare <= kernels_.panel_width;
    return plan_.is_tapered && is_sliver ? spare : 0;
  }

  PerAxis box() const {
    const std::int64_t copies = matrices_ * plan_.splits;
    if (plan_.method != Method::tiles) return gemv_box(copies);
    // Sums in scratch memory should stay in the cache.
    const std::int64_t max_rows = plan_.sums_in_output ? 2048 : 512;
    return choose_product_box(
        kernels_, {.sizes = matrix_sizes(view_.rows, view_.columns - plan_.spare_columns),
                   .depth = plan_.split_depth,
                   .block_depth = plan_.block_depth,
                   .copies = copies,
                   .max_rows = max_rows,
                   .left_cost = view_.left_cost(),
                   .right_cost = plan_.has_panels() ? panel_element_cycles
                                                    : view_.right_cost() + uncached_element_cycles,
                   .is_right_packed = plan_.has_panels(),
                   .is_tapered = plan_.is_tapered});
  }

  /// A strip of the few rows, as wide as a whole number of the kernel's own steps.
  PerAxis gemv_box(std::int64_t copies) const {
    constexpr std::int64_t most_columns = 4096;
    const bool takes_dots = plan_.method == Method::dots;
    const double cycles =
        static_cast<double>(view_.columns * plan_.split_depth) * uncached_element_cycles;
    const std::int64_t threads = threads_for(cycles * static_cast<double>(copies));
    const std::int64_t strips = ceil_div(takes_dots ? 4 * threads : threads, copies);
    const std::int64_t columns = std::min(ceil_div(view_.columns, strips), most_columns);
    return matrix_sizes(view_.rows, round_up(columns, takes_dots ? 4 : 8 * kernels_.lanes));
  }

  bool keeps_strip() const {
    return plan_.is_tapered &&
           view_.depth * plan_.box[channel_axis] * kernels_.item <= level2_cache_bytes() / 2;
  }

  /// A plain copy costs each thread no more than fetching another's panels would, unless each
  /// piece has to make it again.
  bool is_worth_sharing_panels() const {
    constexpr std::int64_t least_readers = 4;
    constexpr std::int64_t most_bytes = 32 << 20;
    const bool is_plain_copy =
        view_.right.dtype == kernels_.type && view_.right.steps[channel_axis] == 1;
    const bool is_copied_again = plan_.is_tapered && !keeps_strip();
    return plan_.is_tiled_once() && (!is_plain_copy || is_copied_again) && !has_packed_right() &&
           matrices_ * ceil_div(view_.rows, plan_.box[width_axis]) >= least_readers &&
           view_.depth * view_.columns * kernels_.item <= most_bytes &&
           std::ranges::all_of(batch_.strides[view_.right_slot],
                               [](auto step) { return step == 0; });
  }

  Taper taper() const {
    // Packing a strip takes about as long as multiplying this many rows by it.
    constexpr std::int64_t rows_worth_of_packing = 6 * tile_rows;
    const std::int64_t columns = plan_.box[channel_axis];
    // A strip that starts inside a panel must end in it.
    const std::int64_t joined = columns % kernels_.panel_width == 0 ? plan_.spare_columns : 0;
    // Each piece fetches, or even packs, all of a strip that does not stay in the cache.
    const std::int64_t tiles_to_pay_for_it = plan_.has_panels() ? 2 : 16;
    const std::int64_t unit = tile_rows * (keeps_strip() ? 1 : tiles_to_pay_for_it);
    return {.strips = ceil_div(view_.columns - joined, columns),
            .unit_rows = unit,
            .units_per_strip = ceil_div(view_.rows, unit),
            .most_units = ceil_div(plan_.box[width_axis], unit),
            .joining_units = plan_.has_panels() ? 0 : rows_worth_of_packing / unit,
            .keeps_strip = keeps_strip()};
  }

  std::int64_t boxes_per_task() const {
    constexpr std::int64_t tasks_per_thread = 8;
    const std::int64_t boxes = Boxes(matrix_sizes(view_.rows, view_.columns), plan_.box).count();
    const std::int64_t all = matrices_ * plan_.splits * boxes;
    const double cycles_each = setup_cycles + static_cast<double>(plan_.split_depth) *
                                                  view_.cycles(kernels_) /
                                                  static_cast<double>(boxes);
    const std::int64_t threads = threads_for(cycles_each * static_cast<double>(all));
    return threads == 1 ? all : std::max<std::int64_t>(all / threads / tasks_per_thread, 1);
  }

  const Kernels& kernels_;
  const Orientation& view_;
  const Loops& batch_;
  std::int64_t matrices_;
  MatmulPlan plan_;
};

}  // namespace

MatmulPlan plan_product(const Kernels& kernels, const Orientation& view, const Loops& batch,
                        Prepacked prepacked, bool output_holds_sums) {
  return MatmulPlanner(kernels, view, batch).plan(prepacked, output_holds_sums);
}

}  // namespace treadle::detail::cpu::linear
