#include "gpu/gemm.hpp"

#include <limits>

#include "gpu/rows.hpp"
#include "kernel_files.hpp"
#include "runtime/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile gemm_file{"gemm", gemm_kernel};
constexpr KernelFile matrix_side_file{"matrix_side", matrix_side_kernel};

struct Tiling {
  std::array<std::int64_t, 2> tile;
  /// Results for each thread.
  std::array<std::int64_t, 2> own;
  std::int64_t tile_k;
  /// The share of the device's arithmetic that it reaches when the device is full.
  double efficiency;

  std::int64_t threads() const { return tile[0] / own[0] * (tile[1] / own[1]); }
  std::int64_t shared_bytes(DType type) const {
    return 2 * tile_k * (tile[0] + tile[1] + 8) * item_bytes(type);
  }
};

// The last two are for devices that allow only tiny groups.
constexpr std::array tilings{
    Tiling{{128, 128}, {8, 8}, 16, 0.80}, Tiling{{64, 128}, {8, 8}, 16, 0.75},
    Tiling{{128, 64}, {8, 8}, 16, 0.75},  Tiling{{64, 64}, {4, 4}, 16, 0.50},
    Tiling{{32, 32}, {4, 4}, 16, 0.35},   Tiling{{16, 16}, {4, 4}, 4, 0.05},
    Tiling{{4, 4}, {4, 4}, 4, 0.001},
};

struct GemmPlan {
  Tiling tiling{};
  std::array<std::int64_t, 2> tiles{};
  /// The inner axis is cut into parts this long.
  std::int64_t span = 0;
  std::int64_t parts = 1;
};

/// A rough time in cycles, on a unit that does 128 multiply-adds and moves 16 bytes in each.
double estimated_cycles(const GemmPlan& plan, std::int64_t batches, std::int64_t units) {
  const Tiling& tiling = plan.tiling;
  const std::int64_t groups = plan.tiles[0] * plan.tiles[1] * batches * plan.parts;
  const auto each = static_cast<double>(ceil_div(groups, units));
  const auto area = static_cast<double>(tiling.tile[0] * tiling.tile[1]);
  // A unit needs about 512 threads to hide latency, and a tile's start and end cost about 24 steps.
  const double fullness =
      std::min(1.0, 0.4 + 0.6 * each * static_cast<double>(tiling.threads()) / 512);
  const double multiplying =
      each * area * static_cast<double>(plan.span + 24) / (128 * tiling.efficiency * fullness);
  constexpr double launch_cycles = 5000;
  return multiplying + (plan.parts > 1 ? launch_cycles + each * area * 8 / 16 : 0);
}

GemmPlan plan_gemm(const Launcher& launcher, const Gemm& gemm, DType type) {
  const std::int64_t units = launcher.driver.compute_units();
  GemmPlan best;
  double least = std::numeric_limits<double>::infinity();
  for (Tiling tiling : tilings) {
    if (tiling.tile_k > 8 && tiling.shared_bytes(type) > launcher.limits.shared_bytes)
      tiling.tile_k = 8;
    if (tiling.threads() > launcher.limits.max_group_size ||
        tiling.shared_bytes(type) > launcher.limits.shared_bytes ||
        // Each thread fetches at least one unit of four values from each side.
        std::min(tiling.tile[0], tiling.tile[1]) * tiling.tile_k < 4 * tiling.threads() ||
        // 64 sums of 8 bytes would not leave a thread enough registers.
        tiling.own[0] * tiling.own[1] * item_bytes(type) > 256) {
      continue;
    }
    GemmPlan plan{tiling};
    for (std::size_t side = 0; side < 2; ++side) {
      plan.tiles[side] = ceil_div(gemm.sides[side].positions.count(), tiling.tile[side]);
    }
    const std::int64_t tiles = plan.tiles[0] * plan.tiles[1] * gemm.batch.count();
    for (std::int64_t filling = 0; filling <= 8; ++filling) {
      const std::int64_t parts = std::max<std::int64_t>(filling * units / tiles, 1);
      plan.span = round_up(ceil_div(gemm.depth, parts), tiling.tile_k);
      plan.parts = ceil_div(gemm.depth, plan.span);
      const double cycles = estimated_cycles(plan, gemm.batch.count(), units);
      if (cycles < least) std::tie(least, best) = std::pair(cycles, plan);
    }
  }
  return best;
}

/// Adds up `part_sums`, which is (parts, batches, rows, padded columns), and runs the epilogue.
void finish_parts(Launcher& launcher, const Call& call, const Gemm& gemm, const Tensor& part_sums) {
  std::array<Loops, 3> nests{gemm.batch, gemm.sides[0].positions, gemm.sides[1].positions};
  for (std::size_t nest = 0; nest < nests.size(); ++nest) {
    nests[nest].strides[0] = row_major_strides(nests[nest].sizes);
    for (std::int64_t& stride : nests[nest].strides[0]) stride *= part_sums.strides()[nest + 1];
    nests[nest].strides[1] = filled_dims(nests[nest].rank(), 0);
  }
  RowLoops loops{nest_loops({&nests[0], &nests[1], &nests[2]}),
                 single_loop(call, part_sums.shape()[0], Strides(part_sums.strides()[0]))};
  Call total = call;
  total.inputs[0] = part_sums;
  run_reduce(launcher, total, {.source = {{Op::input, part_sums.dtype(), {0}}}, .source_inputs = 1},
             loops);
}

/// Threads write vectors along side 1, so that should be where the output is packed.
void put_packed_side_last(const Call& call, Gemm& gemm) {
  const auto step = [&](std::size_t side) {
    const std::int64_t stride = gemm.sides[side].positions.strides[call.out_slot()].back();
    return stride == 0 ? std::numeric_limits<std::int64_t>::max() : std::abs(stride);
  };
  if (step(1) <= step(0)) return;
  std::swap(gemm.sides[0], gemm.sides[1]);
  std::swap(gemm.batch.strides[0], gemm.batch.strides[1]);
}

void bind_side(KernelBuilder& kernel, const GemmPlan& plan, const GemmSide& side, int tag) {
  kernel.define({"TILE", tag}, plan.tiling.tile[tag]);
  kernel.define({"OWN", tag}, plan.tiling.own[tag]);
  kernel.define({"VECTORS", tag}, side.has_vectors ? 1 : 0);
  kernel.define_choice({"ORDER", tag}, side.order, {"ROW_VECTORS", "K_FIRST", "ROWS_FIRST"});
  kernel.index({"extent", tag}, side.positions.count());
  kernel.index({"tiles", tag}, plan.tiles[tag]);
  (side.has_vectors ? bind_vectors : bind_elements)(kernel, tag, side.tensor);
  side.describe(kernel, tag);
}

}  // namespace

void set_matrix_side(Gemm& gemm, std::size_t side, const Tensor& tensor, std::int64_t row_stride,
                     std::int64_t k_stride) {
  GemmSide& matrix = gemm.sides[side];
  const bool runs_along_k = row_stride == 0 || std::abs(k_stride) <= std::abs(row_stride);
  std::int64_t must_divide =
      runs_along_k ? gemm.depth | row_stride : matrix.positions.count() | k_stride;
  for (const std::int64_t stride : gemm.batch.strides[side]) must_divide |= stride;
  matrix.tensor = tensor;
  matrix.has_vectors = (runs_along_k ? k_stride : row_stride) == 1 && must_divide % 4 == 0 &&
                       is_vector_aligned(tensor);
  const FetchOrder along_rows =
      matrix.has_vectors ? FetchOrder::row_vectors : FetchOrder::rows_first;
  matrix.order = runs_along_k ? FetchOrder::k_first : along_rows;
  matrix.describe = [row_stride, k_stride](KernelBuilder& kernel, int tag) {
    kernel.include(matrix_side_file, tag);
    kernel.index({"row_stride", tag}, row_stride);
    kernel.index({"k_stride", tag}, k_stride);
  };
}

void run_gemm(Launcher& launcher, const Call& call, Gemm& gemm) {
  put_packed_side_last(call, gemm);
  const DType type = compute_type(gemm.sides[0].tensor.dtype());
  const GemmPlan plan = plan_gemm(launcher, gemm, type);
  const Loops& rows = gemm.sides[0].positions;
  const Loops& columns = gemm.sides[1].positions;
  const VectorAxis axis =
      vectors_if_packed(columns, {&rows, &gemm.batch}, call.out_slot(), call.out);
  const bool saves = plan.parts > 1;
  Tensor part_sums;
  if (saves) {
    part_sums = allocate_scratch(
        {plan.parts, gemm.batch.count(), rows.count(), round_up(columns.count(), 4)}, type,
        call.out.device());
  }
  const auto threads = static_cast<int>(plan.tiling.threads());
  const Grid grid{plan.tiles[0] * plan.tiles[1] * gemm.batch.count() * plan.parts, threads,
                  gemm.is_wide || is_wide(call), std::min(512 / threads, 8)};
  launcher.launch(gemm_file, grid, [&](KernelBuilder& kernel) {
    kernel.define_value_type(type);
    kernel.define("TILE_K", plan.tiling.tile_k);
    kernel.define("SAVES", saves ? 1 : 0);
    kernel.define("WIDTH", saves ? 4 : axis.width);
    kernel.index("batches", gemm.batch.count());
    kernel.index("depth", gemm.depth);
    kernel.index("span", plan.span);
    bind_side(kernel, plan, gemm.sides[0], 0);
    bind_side(kernel, plan, gemm.sides[1], 1);
    bind_places(kernel, call);
    bind_loops(kernel, "BATCH", gemm.batch, 0, saves ? 2 : max_slots);
    if (saves) return kernel.buffer("part_sums", part_sums, Parameter::Kind::output, true);
    bind_loops(kernel, "ROW", rows, 2);
    bind_loops(kernel, "COLUMN", columns, 2);
    bind_epilogue(kernel, call, axis);
  });
  if (saves) finish_parts(launcher, call, gemm, part_sums);
}

}  // namespace treadle::detail::gpu
