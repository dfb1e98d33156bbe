// Runs a matmul's plan. A task takes one box of the output through the inner size, a block at a
// time. It packs the right operand into panels that fit its own cache, and reads the left one where
// it lies.
#include <algorithm>

#include "cpu/linear/blocking.hpp"
#include "cpu/linear/routine.hpp"
#include "cpu/matmul/gemv_kernels.hpp"
#include "cpu/matmul/matmul_part.hpp"
#include "cpu/matmul/matmul_plan.hpp"
#include "cpu/matmul/orientation.hpp"
#include "cpu/matmul/packed_operand.hpp"
#include "cpu/narrow/product.hpp"
#include "cpu/primitives.hpp"
#include "cpu/threads/tapered_work.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu::linear {
namespace {

/// The rows that are finished together, while they are still in the cache.
constexpr std::int64_t band_rows = 8 * tile_rows;

const std::byte* end_of(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  return data_of(tensor) + extent_of(impl.shape, impl.strides).last * item_bytes(impl.dtype);
}

class MatrixProduct final : public Routine {
 public:
  MatrixProduct(const Call& call, const MatmulLoops& loops, Constants constants)
      : call_(call),
        batch_(loops.batch),
        kernels_(compute_type(call.inputs[0].impl().dtype)),
        view_(orient(call, loops, constants, kernels_)),
        constant_(PackedOperand::choose(kernels_, view_, batch_)),
        results_(call, kernels_, view_.steps),
        plan_(plan_product(kernels_, view_, batch_, prepacked(),
                           results_.place_in_output({}) != nullptr)) {
    if (plan_.is_tiled_once()) results_.fuse_into_products(matrix_sizes(view_.rows, view_.columns));
  }

  std::optional<Packing> packing() const override {
    return constant_ ? std::optional(constant_->packing()) : std::nullopt;
  }

  void pack(std::byte* memory) const override {
    if (constant_) constant_->pack(memory);
  }

  void run(const std::byte* packed) override {
    packed_ = packed;
    if (plan_.prepacked != Prepacked::right) right_end_ = end_of(call_.inputs[view_.right_slot]);
    std::optional<Scratch> memory;
    if (plan_.splits > 1) {
      const std::int64_t count = batch_.count() * plan_.splits * view_.rows * view_.columns;
      split_sums_ = memory.emplace((count + kernels_.lanes) * kernels_.item).as<std::byte>();
    } else if (plan_.shares_panels) {
      memory.emplace(packed_bytes(kernels_, view_.depth, view_.columns));
      pack_shared(kernels_, view_.right, view_.depth, view_.columns, memory->as<std::byte>());
      shared_ = packed_layout(kernels_, view_.depth, view_.columns, memory->as<std::byte>());
    }
    if (plan_.is_tapered) return run_tapered();

    const Boxes boxes(matrix_sizes(view_.rows, view_.columns), plan_.box);
    const std::int64_t parts = batch_.count() * plan_.splits * boxes.count();
    const std::int64_t per_task = plan_.boxes_per_task;
    parallel_for(ceil_div(parts, per_task), [&](std::int64_t task) {
      run_parts(boxes, task * per_task, std::min(parts, (task + 1) * per_task));
    });
    if (plan_.splits > 1) add_splits();
  }

 private:
  Prepacked prepacked() const {
    if (!constant_) return Prepacked::neither;
    return constant_->is_right() ? Prepacked::right : Prepacked::left;
  }

  /// The spare lanes of a row's last vector read what follows it, which must be in the tensor too.
  bool reads_right_in_place(const Grid& block, std::int64_t depth, std::int64_t columns) const {
    const std::int64_t row_step = block.steps[width_axis];
    const std::int64_t reach =
        std::max<std::int64_t>((depth - 1) * row_step, 0) + round_up(columns, kernels_.lanes);
    const bool is_one_panel = row_step > 0 && row_step <= kernels_.panel_width &&
                              (row_step % kernels_.lanes == 0 || plan_.box[width_axis] <= 64);
    const bool is_streamed = plan_.block_depth <= streamed_depth && view_.rows <= 2 * tile_rows;
    return block.dtype == kernels_.type && block.steps[channel_axis] == 1 &&
           (is_streamed || is_one_panel || fits_level1(kernels_, plan_.block_depth, row_step)) &&
           reach * kernels_.item <= right_end_ - block.data;
  }

  void run_tapered() const {
    const Taper& taper = plan_.taper;
    const std::int64_t strips = taper.strips;
    const std::int64_t units = taper.units_per_strip;
    const std::int64_t unit = taper.unit_rows;
    TaperedWork work({batch_.count() * strips, units, taper.most_units, taper.joining_units},
                     plan_.threads);
    parallel_for(plan_.threads, [&](std::int64_t worker) {
      Workspace workspace(workspace_sizes(taper.most_units * unit));
      work.serve(worker, [&](Range piece) {
        const std::int64_t strip = piece.first / units;
        const std::int64_t row = piece.first % units * unit;
        const std::int64_t column = strip % strips * plan_.box[channel_axis];
        const Box box{matrix_steps(row, column),
                      matrix_sizes(std::min((piece.last - piece.first) * unit, view_.rows - row),
                                   strip % strips + 1 < strips ? plan_.box[channel_axis]
                                                               : view_.columns - column)};
        workspace.has_strip = plan_.taper.keeps_strip && strip == workspace.strip;
        workspace.strip = strip;
        multiply_tiles(part_of(strip / strips, box, workspace), workspace);
      });
    });
  }

  Workspace::Sizes workspace_sizes(std::int64_t rows) const {
    const bool is_tiled = plan_.method == Method::tiles;
    const std::int64_t item = kernels_.item;
    const std::int64_t columns = plan_.box[channel_axis] + plan_.spare_columns;
    const std::int64_t block =
        is_tiled && !plan_.has_panels() ? packed_bytes(kernels_, plan_.block_depth, columns) : 0;
    const std::int64_t sums_row_step = padded_row(kernels_, columns + kernels_.lanes);
    return {.left = item * (is_tiled ? band_rows * padded_row(kernels_, plan_.block_depth)
                                     : rows * padded_row(kernels_, plan_.split_depth)),
            .right = plan_.taper.keeps_strip
                         ? block * ceil_div(plan_.split_depth, plan_.block_depth)
                         : block,
            .right_block = plan_.taper.keeps_strip ? block : 0,
            .sums = plan_.sums_in_output ? 0 : rows * sums_row_step * item,
            .sums_row_step = sums_row_step};
  }

  void run_parts(const Boxes& boxes, std::int64_t first, std::int64_t last) const {
    Workspace workspace(workspace_sizes(plan_.box[width_axis]));
    for (std::int64_t number = first; number < last; ++number) {
      const std::int64_t copy = number / boxes.count();
      const Part part = part_of(copy, boxes[number % boxes.count()], workspace);
      if (const std::int64_t done =
              boxes.count() == 1 ? multiply_small(part, number, last, workspace) : 0) {
        number += done - 1;
        continue;
      }
      plan_.method == Method::tiles ? multiply_tiles(part, workspace)
                                    : multiply_vectors(part, workspace);
      if (plan_.splits > 1) {
        const PerAxis steps = matrix_steps(view_.columns, 1);
        const std::int64_t at =
            copy * view_.rows * view_.columns + offset_of(part.box.first, steps);
        copy_grid(kernels_, {part.sums, kernels_.type, matrix_steps(part.sums_row_step, 1)},
                  part.box.sizes, split_sums_ + at * kernels_.item, steps);
      }
    }
  }

  Part part_of(std::int64_t copy, const Box& box, const Workspace& workspace) const {
    Part part;
    part.box = box;
    part.first_k = copy % plan_.splits * plan_.split_depth;
    part.depth = std::min(plan_.split_depth, view_.depth - part.first_k);
    const std::int64_t batch = copy / plan_.splits;
    part.offsets = results_.offsets_of(box.first, offsets_at(batch_, batch));
    if (plan_.prepacked == Prepacked::left) {
      part.left =
          constant_->left(packed_, batch).from(matrix_steps(box.first[width_axis], part.first_k));
    } else {
      part.left = view_.left.from(matrix_steps(0, part.first_k));
      part.left.data += part.offsets[view_.left_slot] * item_bytes(part.left.dtype);
    }
    part.panels = plan_.prepacked == Prepacked::right ? constant_->right(packed_, batch) : shared_;
    if (part.panels) {
      part.panels = part.panels->from(kernels_, part.first_k, box.first[channel_axis]);
    } else {
      part.right = view_.right.from(matrix_steps(part.first_k, 0));
      part.right.data += part.offsets[view_.right_slot] * item_bytes(part.right.dtype);
    }
    part.sums = plan_.sums_in_output ? results_.place_in_output(part.offsets) : workspace.sums;
    part.sums_row_step = plan_.sums_in_output ? view_.steps[width_axis][call_.out_slot()]
                                              : workspace.sizes.sums_row_step;
    return part;
  }

  Panels panels_of(const Part& part, std::int64_t k, std::int64_t depth,
                   const Workspace& workspace) const {
    if (part.panels) return part.panels->from(kernels_, k, 0);
    const Grid block = part.right.from(matrix_steps(k, 0));
    if (reads_right_in_place(block, depth, part.columns())) {
      return {block.data, block.steps[width_axis], kernels_.panel_width};
    }
    std::byte* const memory = workspace.right + k / plan_.block_depth * workspace.sizes.right_block;
    if (workspace.has_strip) return packed_layout(kernels_, depth, part.columns(), memory);
    return linear::pack(kernels_, block, depth, part.columns(), memory);
  }

  /// What the task will probably read once it has summed the part up to `k`.
  Upcoming panels_after(const Part& part, std::int64_t k) const {
    const bool is_done = k == part.depth;
    if (is_done && part.box.first[width_axis] + part.rows() < view_.rows) return {};
    return part.panels->from(kernels_, is_done ? 0 : k, is_done ? part.columns() : 0)
        .start(kernels_, plan_.block_depth, part.columns());
  }

  /// Multiplies whole matrices, from number `first` on, for as long as they need nothing but the
  /// micro-kernel. It gives how many it did.
  std::int64_t multiply_small(const Part& part, std::int64_t first, std::int64_t last,
                              Workspace& workspace) const {
    if (!plan_.sums_in_output || results_.has_epilogue() || part.rows() > max_block_depth ||
        part.depth > plan_.block_depth || !plan_.reads_left_in_place || constant_ || part.panels) {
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
    const bool left_in_place = plan_.reads_left_in_place;
    // With so few products in a row, setting up a band takes a good part of its time.
    constexpr std::int64_t few_products = 2048;
    const std::int64_t most_rows =
        left_in_place && part.depth * part.columns() <= few_products ? 4 * band_rows : band_rows;
    const PerAxis left_steps =
        left_in_place ? part.left.steps : matrix_steps(padded_row(kernels_, plan_.block_depth), 1);
    Product product{
        .columns = part.columns(),
        .left_rows =
            workspace.left_rows.of(left_steps[width_axis], std::min(most_rows, part.rows())),
        .left_depths = workspace.left_depths.of(left_steps[channel_axis], plan_.block_depth),
        .out_row_step = part.sums_row_step,
        .has_runs = left_steps[channel_axis] == 1,
        .has_even_panels = true,
        .is_left_cold = left_in_place && left_steps[channel_axis] == 1};
    const bool keeps_sums =
        part.rows() * part.columns() * kernels_.item <= level2_cache_bytes() / 2;
    for (std::int64_t k = 0; k < part.depth; k += plan_.block_depth) {
      product.depth = std::min(plan_.block_depth, part.depth - k);
      const Panels panels = panels_of(part, k, product.depth, workspace);
      product.is_out_cold = !keeps_sums || (k == 0 && plan_.sums_in_output) || results_.is_fused();
      product.right = panels.data;
      product.right_panel_step = panels.panel_step;
      product.right_depths = workspace.right_depths.of(panels.row_step, product.depth);
      for (std::int64_t row = 0; row < part.rows(); row += product.rows) {
        const std::int64_t rest = part.rows() - row;
        product.rows =
            rest <= most_rows ? rest : std::min(most_rows, round_up(rest / 2, tile_rows));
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
        if (plan_.splits == 1 && is_last) {
          results_.store(offsets, matrix_sizes(product.rows, part.columns()), sums,
                         matrix_steps(part.sums_row_step, 1));
        }
      }
    }
  }

  void multiply_vectors(const Part& part, Workspace& workspace) const {
    const std::byte* vectors = part.left.data;
    const std::int64_t vector_step = padded_row(kernels_, part.depth);
    if (part.rows() > 1 || part.left.steps[channel_axis] != 1 || part.left.dtype != kernels_.type) {
      copy_grid(kernels_, part.left, matrix_sizes(part.rows(), part.depth), workspace.left,
                matrix_steps(vector_step, 1));
      vectors = workspace.left;
    }
    const GemvKernels gemv = gemv_kernels(part.right.dtype);
    if (plan_.method == Method::dots) {
      gemv.dots({part.columns(), part.depth, part.right.data, part.right.steps[channel_axis],
                 part.rows(), vectors, vector_step, part.sums, part.sums_row_step});
    } else {
      gemv.weigh_rows({part.depth, part.columns(), part.right.data, part.right.steps[width_axis],
                       vectors, part.sums});
    }
    if (plan_.splits == 1) {
      results_.store(part.offsets, part.box.sizes, part.sums, matrix_steps(part.sums_row_step, 1));
    }
  }

  void add_splits() const {
    const std::int64_t matrix = view_.rows * view_.columns;
    const std::int64_t rows = std::max<std::int64_t>(16384 / (plan_.splits * view_.columns), 1);
    const Boxes boxes({batch_.count(), view_.columns, 1, 1, view_.rows},
                      matrix_sizes(rows, view_.columns));
    StepTable table;
    const std::int64_t* const taps = table.of(matrix, plan_.splits);
    parallel_for(boxes.count(), [&](std::int64_t task) {
      const Box box = boxes[task];
      const std::int64_t first =
          offset_of(box.first, {plan_.splits * matrix, 1, 0, 0, view_.columns});
      const std::int64_t vectors = ceil_div(box.sizes[width_axis] * view_.columns, kernels_.lanes);
      const Scratch sums(vectors * kernels_.lanes * kernels_.item);
      kernels_.fold({.positions = vectors,
                     .source = split_sums_ + first * kernels_.item,
                     .source_step = kernels_.lanes,
                     .taps = taps,
                     .tap_count = plan_.splits,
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
  std::optional<PackedOperand> constant_;
  Results results_;
  const MatmulPlan plan_;
  const std::byte* right_end_ = nullptr;
  /// What `constant_` wrote.
  const std::byte* packed_ = nullptr;
  std::optional<Panels> shared_;
  /// A row-major matrix for each split of each batch.
  std::byte* split_sums_ = nullptr;
};

}  // namespace

std::unique_ptr<Routine> make_routine(const Call& call, const MatmulLoops& plan,
                                      Constants constants) {
  if (auto routine = narrow::make_routine(call, plan)) return routine;
  return std::make_unique<MatrixProduct>(call, plan, constants);
}

void multiply_widened(const Call& call, const MatmulLoops& plan) {
  MatrixProduct(call, plan, {}).run(nullptr);
}

}  // namespace treadle::detail::cpu::linear

namespace treadle::detail::cpu {

void run(const Call& call, const Matmul& /*matmul*/) {
  const MatmulLoops plan = plan_matmul(call);
  if (const auto routine = narrow::make_routine(call, plan)) return routine->run(nullptr);
  linear::multiply_widened(call, plan);
}

}  // namespace treadle::detail::cpu
