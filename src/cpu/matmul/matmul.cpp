// Matmul. A task takes one box of the output through the inner size, a block at a time. It packs
// the right operand into panels that fit its own cache, and reads the left one where it lies.
#include <algorithm>

#include "cpu/linear/blocking.hpp"
#include "cpu/linear/routine.hpp"
#include "cpu/matmul/matmul_part.hpp"
#include "cpu/matmul/orientation.hpp"
#include "cpu/matmul/packed_operand.hpp"
#include "cpu/primitives.hpp"
#include "cpu/threads/tapered_work.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu::linear {
namespace {

/// The rows that are finished together, while they are still in the cache.
constexpr std::int64_t band_rows = 8 * tile_rows;
/// A block of the right operand that is no deeper than this is read in place.
constexpr std::int64_t streamed_depth = 16;

const std::byte* end_of(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  return data_of(tensor) + extent_of(impl.shape, impl.strides).last * item_bytes(impl.dtype);
}

class MatrixProduct final : public Routine {
 public:
  MatrixProduct(const Call& call, const MatmulLoops& plan, Constants constants)
      : call_(call),
        batch_(plan.batch),
        kernels_(compute_type(call.inputs[0].impl().dtype)),
        view_(orient(call, plan, constants, kernels_)),
        method_(view_.method(kernels_)),
        constant_(PackedOperand::choose(kernels_, view_, batch_)),
        results_(call, kernels_, view_.steps),
        range_depth_(choose_range_depth()),
        ranges_(ceil_div(view_.depth, range_depth_)),
        block_depth_(choose_block_depth()) {
    const bool is_tiled_once = method_ == Method::tiles && ranges_ == 1;
    sums_in_output_ = is_tiled_once && view_.has_gapless_out && results_.place_in_output({});
    if (is_tiled_once) results_.fuse_into_products(matrix_sizes(view_.rows, view_.columns));
    is_tapered_ = is_tiled_once && suits_tapering();
    box_ = choose_box();
    shares_panels_ = is_worth_sharing_panels();
    if (shares_panels_) box_ = choose_box();  // the right operand now costs less
  }

  std::optional<Packing> packing() const override {
    return constant_ ? std::optional(constant_->packing()) : std::nullopt;
  }

  void pack(std::byte* memory) const override {
    if (constant_) constant_->pack(memory);
  }

  void run(const std::byte* packed) override {
    packed_ = packed;
    if (!has_packed_right()) right_end_ = end_of(call_.inputs[view_.right_slot]);
    std::optional<Scratch> memory;
    if (ranges_ > 1) {
      const std::int64_t count = batch_.count() * ranges_ * view_.rows * view_.columns;
      range_sums_ = memory.emplace((count + kernels_.lanes) * kernels_.item).as<std::byte>();
    } else if (shares_panels_) {
      memory.emplace(packed_bytes(kernels_, view_.depth, view_.columns));
      pack_shared(kernels_, view_.right, view_.depth, view_.columns, memory->as<std::byte>());
      shared_ = packed_layout(kernels_, view_.depth, view_.columns, memory->as<std::byte>());
    }
    if (is_tapered_) return run_tapered();

    const Boxes boxes(matrix_sizes(view_.rows, view_.columns), box_);
    const std::int64_t parts = batch_.count() * ranges_ * boxes.count();
    const double part_cycles = 200 + static_cast<double>(range_depth_) * view_.cycles(kernels_) /
                                         static_cast<double>(boxes.count());
    const std::int64_t threads = threads_for(part_cycles * static_cast<double>(parts));
    const std::int64_t per_task =
        threads == 1 ? parts : std::max<std::int64_t>(parts / threads / 8, 1);
    parallel_for(ceil_div(parts, per_task), [&](std::int64_t task) {
      run_parts(boxes, task * per_task, std::min(parts, (task + 1) * per_task));
    });
    if (ranges_ > 1) add_ranges();
  }

 private:
  bool has_packed_left() const { return constant_ && !constant_->is_right(); }
  bool has_packed_right() const { return constant_ && constant_->is_right(); }
  /// Whether the right operand is packed before the tasks start.
  bool has_panels() const { return has_packed_right() || shares_panels_; }

  std::int64_t useful_threads() const {
    const double cycles = static_cast<double>(view_.depth) * view_.cycles(kernels_);
    return threads_for(static_cast<double>(batch_.count()) * (200 + cycles));
  }

  /// A large batch is shared evenly enough in whole matrices. So are many short strips, which would
  /// be packed twice if they were split.
  bool suits_tapering() const {
    const std::int64_t threads = useful_threads();
    const bool has_many_short_strips =
        !has_packed_right() && view_.rows < 32 * tile_rows &&
        batch_.count() * (view_.columns / kernels_.panel_width) > threads;
    return threads > 1 && batch_.count() < 4 * threads && view_.rows >= 4 * tile_rows &&
           !has_many_short_strips &&
           batch_.count() * view_.rows * view_.columns <= TaperedWork::most_units;
  }

  /// Whether a strip's panels stay in the cache, through the whole depth, from piece to piece.
  bool keeps_strip() const {
    return is_tapered_ &&
           view_.depth * box_[channel_axis] * kernels_.item <= level2_cache_bytes() / 2;
  }

  /// The columns past the last whole panel, if they are too few for a strip of their own.
  std::int64_t spare_columns() const {
    const std::int64_t spare = view_.columns % kernels_.panel_width;
    return is_tapered_ && spare < view_.columns && 4 * spare <= kernels_.panel_width ? spare : 0;
  }

  /// A small output cannot keep many threads busy, so a long inner size is cut into ranges. That
  /// changes the order of the sums, so it goes by the sizes alone.
  std::int64_t choose_range_depth() const {
    const std::int64_t outputs = batch_.count() * view_.rows * view_.columns;
    // Whole rows of a matrix come from memory faster than strips of them.
    const std::int64_t shortest = method_ == Method::weighted_rows ? 128 : 1024;
    const std::int64_t ranges = std::min<std::int64_t>(view_.depth / shortest, 64);
    const bool is_small = outputs <= (method_ == Method::dots ? 64 : 128 * 128);
    if (!is_small || ranges < 2 || !is_float(kernels_.type)) return view_.depth;
    return round_up(ceil_div(view_.depth, ranges), 64);
  }

  /// With few rows the time goes on reading the right operand. If its rows are long, shallow blocks
  /// let the hardware prefetch them, unless the panels are so wide that a task has just one.
  std::int64_t choose_block_depth() const {
    const bool has_long_rows = view_.right.steps[channel_axis] == 1 && view_.columns > 256;
    if (!has_long_rows || view_.rows > 128 || has_packed_right()) return block_depth(range_depth_);
    const std::int64_t shallow = kernels_.lanes >= 16 ? max_block_depth : max_block_depth / 2;
    return block_depth(range_depth_, view_.rows <= 2 * tile_rows ? streamed_depth : shallow);
  }

  PerAxis choose_box() const {
    const std::int64_t copies = batch_.count() * ranges_;
    if (method_ == Method::tiles) {
      // It comes from outside the caches, to each task that reads it.
      const double right_cost = has_panels() ? 0.5 : view_.right_cost() + 0.3;
      return choose_product_box(kernels_,
                                {.sizes = matrix_sizes(view_.rows, view_.columns - spare_columns()),
                                 .depth = range_depth_,
                                 .block_depth = block_depth_,
                                 .copies = copies,
                                 .max_rows = sums_in_output_ ? 2048 : 512,
                                 .left_cost = view_.left_cost(),
                                 .right_cost = right_cost,
                                 .is_right_packed = has_panels(),
                                 .is_tapered = is_tapered_});
    }
    const double cycles = static_cast<double>(view_.columns * range_depth_) * 0.3;
    const std::int64_t threads = threads_for(cycles * static_cast<double>(copies));
    const std::int64_t strips = ceil_div(method_ == Method::dots ? 4 * threads : threads, copies);
    const std::int64_t columns = std::min<std::int64_t>(ceil_div(view_.columns, strips), 4096);
    return matrix_sizes(1, round_up(columns, method_ == Method::dots ? 4 : 8 * kernels_.lanes));
  }

  bool reads_left_in_place() const {
    const std::int64_t step = view_.left.steps[channel_axis];
    return has_packed_left() || (view_.left.dtype == kernels_.type &&
                                 (step == 1 || fits_level1(kernels_, block_depth_, step)));
  }
  /// The spare lanes of a row's last vector read what follows it, which must be in the tensor too.
  bool reads_right_in_place(const Grid& block, std::int64_t depth, std::int64_t columns) const {
    const std::int64_t row_step = block.steps[width_axis];
    const std::int64_t reach =
        std::max<std::int64_t>((depth - 1) * row_step, 0) + round_up(columns, kernels_.lanes);
    const bool is_one_panel = row_step > 0 && row_step <= kernels_.panel_width &&
                              (row_step % kernels_.lanes == 0 || box_[width_axis] <= 64);
    const bool is_streamed = block_depth_ <= streamed_depth && view_.rows <= 2 * tile_rows;
    return block.dtype == kernels_.type && block.steps[channel_axis] == 1 &&
           (is_streamed || is_one_panel || fits_level1(kernels_, block_depth_, row_step)) &&
           reach * kernels_.item <= right_end_ - block.data;
  }

  /// A plain copy costs each thread no more than fetching another's panels would, unless each
  /// piece has to make it again.
  bool is_worth_sharing_panels() const {
    const auto& batch_steps = batch_.strides[view_.right_slot];
    const bool is_plain_copy =
        view_.right.dtype == kernels_.type && view_.right.steps[channel_axis] == 1;
    const bool is_copied_again = is_tapered_ && !keeps_strip();
    return method_ == Method::tiles && ranges_ == 1 && (!is_plain_copy || is_copied_again) &&
           !has_packed_right() && batch_.count() * ceil_div(view_.rows, box_[width_axis]) >= 4 &&
           view_.depth * view_.columns * kernels_.item <= (32 << 20) &&
           std::all_of(batch_steps.begin(), batch_steps.end(), [](auto step) { return step == 0; });
  }

  /// Each thread takes shrinking pieces of the rows of a strip of columns.
  void run_tapered() const {
    const std::int64_t threads = useful_threads();
    // A strip that starts inside a panel must end in it.
    const std::int64_t joined =
        box_[channel_axis] % kernels_.panel_width == 0 ? spare_columns() : 0;
    const std::int64_t strips = ceil_div(view_.columns - joined, box_[channel_axis]);
    // Each piece fetches, or even packs, all of a strip that does not stay in the cache.
    const std::int64_t unit = tile_rows * (keeps_strip() ? 1 : (has_panels() ? 2 : 16));
    const std::int64_t units = ceil_div(view_.rows, unit);
    const std::int64_t longest = ceil_div(box_[width_axis], unit);
    // Packing a strip takes about as long as this many rows.
    const std::int64_t joining_rows = has_panels() ? 0 : 6 * tile_rows;
    TaperedWork work({batch_.count() * strips, units, longest, joining_rows / unit}, threads);
    parallel_for(threads, [&](std::int64_t seat) {
      Workspace workspace(workspace_sizes(longest * unit));
      work.serve(seat, [&](Range piece) {
        const std::int64_t strip = piece.first / units;
        const std::int64_t row = piece.first % units * unit;
        const std::int64_t column = strip % strips * box_[channel_axis];
        const Box box{matrix_steps(row, column),
                      matrix_sizes(std::min((piece.last - piece.first) * unit, view_.rows - row),
                                   strip % strips + 1 < strips ? box_[channel_axis]
                                                               : view_.columns - column)};
        workspace.has_strip = keeps_strip() && strip == workspace.strip;
        workspace.strip = strip;
        multiply_tiles(part_of(strip / strips, box, workspace), workspace);
      });
    });
  }

  Workspace::Sizes workspace_sizes(std::int64_t rows) const {
    const bool is_tiled = method_ == Method::tiles;
    const std::int64_t item = kernels_.item;
    const std::int64_t columns = box_[channel_axis] + spare_columns();
    const std::int64_t block =
        is_tiled && !has_panels() ? packed_bytes(kernels_, block_depth_, columns) : 0;
    const std::int64_t sums_row_step = padded_row(kernels_, columns + kernels_.lanes);
    return {.left = item * (is_tiled ? band_rows * padded_row(kernels_, block_depth_)
                                     : padded_row(kernels_, range_depth_)),
            .right = keeps_strip() ? block * ceil_div(range_depth_, block_depth_) : block,
            .right_block = keeps_strip() ? block : 0,
            .sums = sums_in_output_ ? 0 : rows * sums_row_step * item,
            .sums_row_step = sums_row_step};
  }

  void run_parts(const Boxes& boxes, std::int64_t first, std::int64_t last) const {
    Workspace workspace(workspace_sizes(box_[width_axis]));
    for (std::int64_t number = first; number < last; ++number) {
      const std::int64_t copy = number / boxes.count();
      const Part part = part_of(copy, boxes[number % boxes.count()], workspace);
      if (const std::int64_t done =
              boxes.count() == 1 ? multiply_small(part, number, last, workspace) : 0) {
        number += done - 1;
        continue;
      }
      method_ == Method::tiles ? multiply_tiles(part, workspace) : multiply_vector(part, workspace);
      if (ranges_ > 1) {
        const PerAxis steps = matrix_steps(view_.columns, 1);
        const std::int64_t at =
            copy * view_.rows * view_.columns + offset_of(part.box.first, steps);
        copy_grid(kernels_, {part.sums, kernels_.type, matrix_steps(part.sums_row_step, 1)},
                  part.box.sizes, range_sums_ + at * kernels_.item, steps);
      }
    }
  }

  Part part_of(std::int64_t copy, const Box& box, const Workspace& workspace) const {
    Part part;
    part.box = box;
    part.first_k = copy % ranges_ * range_depth_;
    part.depth = std::min(range_depth_, view_.depth - part.first_k);
    const std::int64_t batch = copy / ranges_;
    part.offsets = results_.offsets_of(box.first, offsets_at(batch_, batch));
    if (constant_ && !constant_->is_right()) {
      part.left =
          constant_->left(packed_, batch).from(matrix_steps(box.first[width_axis], part.first_k));
    } else {
      part.left = view_.left.from(matrix_steps(0, part.first_k));
      part.left.data += part.offsets[view_.left_slot] * item_bytes(part.left.dtype);
    }
    part.panels = constant_ && constant_->is_right() ? constant_->right(packed_, batch) : shared_;
    if (part.panels) {
      part.panels = part.panels->from(kernels_, part.first_k, box.first[channel_axis]);
    } else {
      part.right = view_.right.from(matrix_steps(part.first_k, 0));
      part.right.data += part.offsets[view_.right_slot] * item_bytes(part.right.dtype);
    }
    part.sums = sums_in_output_ ? results_.place_in_output(part.offsets) : workspace.sums;
    part.sums_row_step =
        sums_in_output_ ? view_.steps[width_axis][call_.out_slot()] : workspace.sizes.sums_row_step;
    return part;
  }

  Panels panels_of(const Part& part, std::int64_t k, std::int64_t depth,
                   const Workspace& workspace) const {
    if (part.panels) return part.panels->from(kernels_, k, 0);
    const Grid block = part.right.from(matrix_steps(k, 0));
    if (reads_right_in_place(block, depth, part.columns())) {
      return {block.data, block.steps[width_axis], kernels_.panel_width};
    }
    std::byte* const memory = workspace.right + k / block_depth_ * workspace.sizes.right_block;
    if (workspace.has_strip) return packed_layout(kernels_, depth, part.columns(), memory);
    return linear::pack(kernels_, block, depth, part.columns(), memory);
  }

  /// What the task will probably read once it has summed the part up to `k`.
  Upcoming panels_after(const Part& part, std::int64_t k) const {
    const bool is_done = k == part.depth;
    if (is_done && part.box.first[width_axis] + part.rows() < view_.rows) return {};
    return part.panels->from(kernels_, is_done ? 0 : k, is_done ? part.columns() : 0)
        .start(kernels_, block_depth_, part.columns());
  }

  /// Multiplies whole matrices, from number `first` on, for as long as they need nothing but the
  /// micro-kernel. It gives how many it did.
  std::int64_t multiply_small(const Part& part, std::int64_t first, std::int64_t last,
                              Workspace& workspace) const {
    if (!sums_in_output_ || results_.has_epilogue() || part.rows() > max_block_depth ||
        part.depth > block_depth_ || !reads_left_in_place() || constant_ || part.panels) {
      return 0;
    }
    Product product{
        .rows = part.rows(),
        .columns = part.columns(),
        .depth = part.depth,
        .left_rows = workspace.left_rows.of(part.left.steps[width_axis], part.rows()),
        .left_depths = workspace.left_depths.of(part.left.steps[channel_axis], part.depth),
        .right_panel_step = kernels_.panel_width,
        .right_depths = workspace.right_depths.of(part.right.steps[width_axis], part.depth),
        .out_row_step = part.sums_row_step,
        .has_runs = part.left.steps[channel_axis] == 1,
        .has_even_panels = true,
        .is_left_cold = part.left.steps[channel_axis] == 1,
        .is_out_cold = true};
    const std::int64_t count =
        std::min(last - first, batch_.sizes.back() - first % batch_.sizes.back());
    for (std::int64_t done = 0; done < count; ++done) {
      const auto shift = [&](std::size_t slot) {
        return done * batch_.strides[slot].back() * kernels_.item;
      };
      Grid right = part.right;
      right.data += shift(view_.right_slot);
      if (!reads_right_in_place(right, part.depth, part.columns())) return done;
      product.left = part.left.data + shift(view_.left_slot);
      product.right = right.data;
      const std::int64_t next = batch_.strides[view_.right_slot].back();
      if (next == part.depth * part.columns()) {
        product.upcoming = {right.data + next * kernels_.item, next * kernels_.item};
      }
      product.out = part.sums + shift(call_.out_slot());
      if (results_.is_fused()) {
        const PerSlot steps = steps_along(batch_, batch_.rank() - 1);
        results_.set_terms(product, advanced(part.offsets, steps, done), true, true);
      }
      kernels_.multiply(product);
    }
    return count;
  }

  void multiply_tiles(const Part& part, Workspace& workspace) const {
    const bool left_in_place = reads_left_in_place();
    const PerAxis left_steps =
        left_in_place ? part.left.steps : matrix_steps(padded_row(kernels_, block_depth_), 1);
    Product product{.columns = part.columns(),
                    .left_rows = workspace.left_rows.of(left_steps[width_axis],
                                                        std::min(band_rows, part.rows())),
                    .left_depths = workspace.left_depths.of(left_steps[channel_axis], block_depth_),
                    .out_row_step = part.sums_row_step,
                    .has_runs = left_steps[channel_axis] == 1,
                    .has_even_panels = true,
                    .is_left_cold = left_in_place && left_steps[channel_axis] == 1};
    const bool keeps_sums =
        part.rows() * part.columns() * kernels_.item <= level2_cache_bytes() / 2;
    for (std::int64_t k = 0; k < part.depth; k += block_depth_) {
      product.depth = std::min(block_depth_, part.depth - k);
      const Panels panels = panels_of(part, k, product.depth, workspace);
      product.is_out_cold = !keeps_sums || (k == 0 && sums_in_output_) || results_.is_fused();
      product.right = panels.data;
      product.right_panel_step = panels.panel_step;
      product.right_depths = workspace.right_depths.of(panels.row_step, product.depth);
      for (std::int64_t row = 0; row < part.rows(); row += product.rows) {
        const std::int64_t rest = part.rows() - row;
        product.rows =
            rest <= band_rows ? rest : std::min(band_rows, round_up(rest / 2, tile_rows));
        const Grid band = part.left.from(matrix_steps(row, k));
        product.left = left_in_place ? band.data : workspace.left;
        if (!left_in_place) {
          copy_grid(kernels_, band, matrix_sizes(product.rows, product.depth), workspace.left,
                    left_steps);
        }
        std::byte* const sums = part.sums + row * part.sums_row_step * kernels_.item;
        product.out = sums;
        const bool is_cold = part.panels && !workspace.has_strip;
        product.is_right_cold = is_cold && row == 0;
        product.upcoming =
            is_cold && product.rows == rest ? panels_after(part, k + product.depth) : Upcoming{};
        const PerSlot offsets = results_.offsets_of(matrix_steps(row, 0), part.offsets);
        const bool is_last = k + product.depth == part.depth;
        results_.set_terms(product, offsets, k == 0, is_last);
        kernels_.multiply(product);
        if (ranges_ == 1 && is_last) {
          results_.store(offsets, matrix_sizes(product.rows, part.columns()), sums,
                         matrix_steps(part.sums_row_step, 1));
        }
      }
    }
  }

  void multiply_vector(const Part& part, Workspace& workspace) const {
    const std::byte* vector = part.left.data;
    if (part.left.steps[channel_axis] != 1) {
      copy_grid(kernels_, part.left, matrix_sizes(1, part.depth), workspace.left,
                matrix_steps(0, 1));
      vector = workspace.left;
    }
    if (method_ == Method::dots) {
      kernels_.dots({part.columns(), part.depth, part.right.data, part.right.steps[channel_axis],
                     vector, part.sums});
    } else {
      kernels_.weigh_rows({part.depth, part.columns(), part.right.data,
                           part.right.steps[width_axis], vector, part.sums});
    }
    if (ranges_ == 1) results_.store(part.offsets, part.box.sizes, part.sums, matrix_steps(0, 1));
  }

  void add_ranges() const {
    const std::int64_t matrix = view_.rows * view_.columns;
    const std::int64_t rows = std::max<std::int64_t>(16384 / (ranges_ * view_.columns), 1);
    const Boxes boxes({batch_.count(), view_.columns, 1, 1, view_.rows},
                      matrix_sizes(rows, view_.columns));
    StepTable table;
    const std::int64_t* const taps = table.of(matrix, ranges_);
    parallel_for(boxes.count(), [&](std::int64_t task) {
      const Box box = boxes[task];
      const std::int64_t first = offset_of(box.first, {ranges_ * matrix, 1, 0, 0, view_.columns});
      const std::int64_t vectors = ceil_div(box.sizes[width_axis] * view_.columns, kernels_.lanes);
      const Scratch sums(vectors * kernels_.lanes * kernels_.item);
      kernels_.fold({.positions = vectors,
                     .source = range_sums_ + first * kernels_.item,
                     .source_step = kernels_.lanes,
                     .taps = taps,
                     .tap_count = ranges_,
                     .out = sums.as<void>(),
                     .out_step = kernels_.lanes});
      results_.store(results_.offsets_of(box.first, offsets_at(batch_, box.first[image_axis])),
                     box.sizes, sums.as<std::byte>(), matrix_steps(view_.columns, 1));
    });
  }

  const Call& call_;
  const Loops batch_;
  Kernels kernels_;
  Orientation view_;
  Method method_;
  std::optional<PackedOperand> constant_;
  Results results_;
  std::int64_t range_depth_;
  std::int64_t ranges_;
  std::int64_t block_depth_;
  const std::byte* right_end_ = nullptr;
  bool sums_in_output_ = false;
  bool is_tapered_ = false;
  bool shares_panels_ = false;
  PerAxis box_{};
  /// What `constant_` wrote.
  const std::byte* packed_ = nullptr;
  std::optional<Panels> shared_;
  /// A row-major matrix for each range of each batch.
  std::byte* range_sums_ = nullptr;
};

}  // namespace

std::unique_ptr<Routine> make_routine(const Call& call, const MatmulLoops& plan,
                                      Constants constants) {
  return std::make_unique<MatrixProduct>(call, plan, constants);
}

}  // namespace treadle::detail::cpu::linear

namespace treadle::detail::cpu {

void run(const Call& call, const Matmul& /*matmul*/) {
  linear::MatrixProduct(call, plan_matmul(call), {}).run(nullptr);
}

}  // namespace treadle::detail::cpu
