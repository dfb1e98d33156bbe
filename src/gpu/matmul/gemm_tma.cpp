#include "gpu/matmul/gemm_tma.hpp"

#include "core/fail.hpp"
#include "gpu/pool/window.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile gemm_tma_file{"gemm_tma", gemm_tma_kernel};

constexpr std::int64_t slice_depth = TensorMap::row_length;
constexpr std::int64_t slice_row_bytes = 2 * slice_depth;
/// The tiles that run at once then cover about a square.
constexpr std::int64_t band_rows = 2048;
/// A longer one, unrolled for all of a thread's sums, would not stay in the instruction cache.
constexpr std::size_t short_epilogue = 10;

/// A tile's rows and columns, and the groups in a cluster. Tiles are wide rather than tall, since
/// neighbouring groups read the same columns, and the device merges those reads.
constexpr std::array<std::array<std::int64_t, 3>, 11> tma_tiles{{
    {128, 256, 1},
    {128, 256, 2},
    {128, 192, 1},
    {128, 192, 2},
    {128, 128, 1},
    {128, 64, 1},
    {64, 256, 1},
    {64, 192, 1},
    {64, 128, 1},
    {64, 64, 1},
    {64, 32, 1},
}};

/// The constants are fitted to timings on an H100.
double tma_cycles(const Launcher& launcher, const GemmShape& shape, const Variant& variant,
                  std::int64_t tiles) {
  constexpr double multiply_adds_per_cycle = 2048;
  constexpr double cycles_per_slice = 190;
  constexpr double cycles_per_result = 0.3;
  constexpr double cycles_per_tile = 1000;
  const double cycles_per_line = shape.has_aligned_lines ? 1.45 : 4;
  const auto [rows, columns] = variant.tiling.tile;
  const std::int64_t cluster = variant.tiling.cluster;
  const double start_cycles = 2500.0 * static_cast<double>(cluster);

  const std::int64_t tiles_0 = ceil_div(shape.extents[0], rows);
  const std::int64_t items = tiles / tiles_0 * round_up(tiles_0, cluster) * variant.parts;
  const auto turns = static_cast<double>(ceil_div(items, launcher.driver.compute_units()));
  const auto area = static_cast<double>(rows * columns);
  const auto slices = static_cast<double>(ceil_div(shape.depth, slice_depth * variant.parts));
  const auto lines =
      static_cast<double>(std::min(rows, shape.extents[0]) + ceil_div(columns, cluster));
  const double multiplying = slices * std::max(area * slice_depth / multiply_adds_per_cycle,
                                               cycles_per_slice + lines * cycles_per_line);
  const double finishing = area * cycles_per_result + cycles_per_tile;
  const double working = rows > 64
                             ? turns * (multiplying + finishing)
                             : turns * std::max(multiplying, finishing) + area * cycles_per_result;
  // A tie between two that are bound by memory goes to the one with less work.
  return std::max(working, streaming_cycles(launcher, shape, items) + working / 3) + start_cycles;
}

/// A TMA steps only forwards.
bool can_map(const Tensor& operand) {
  return std::ranges::none_of(operand.strides(), [](std::int64_t step) { return step < 0; });
}

bool is_transposed(const GemmSide& side) { return side.order == FetchOrder::row_vectors; }

/// Of one slice in shared memory.
std::int64_t stage_rows(const GemmSide& side, std::int64_t tile) {
  return is_transposed(side) ? round_up(tile, slice_depth) : tile;
}

/// Of one copy. A tile's rows past the end are never stored, so a short side leaves them out.
std::int64_t copied_lines(const GemmSide& side, std::int64_t tile, std::int64_t shares) {
  return is_transposed(side) ? slice_depth / shares
                             : std::min(tile / shares, side.positions.count());
}

TensorMap matrix_map(const Gemm& gemm, std::size_t tag) {
  const GemmSide& side = gemm.sides[tag];
  TensorMap map = map_of_matrices(gemm.depth, side.positions.count(), side.line_stride,
                                  extent_of(gemm.batch.sizes, gemm.batch.strides[tag]));
  if (is_transposed(side)) std::swap(map.sizes[0], map.sizes[1]);
  return map;
}

TensorMap image_map(const GemmSide& side) {
  const Geometry& geometry = *side.geometry;
  TensorMap::Windows windows;
  for (std::size_t i = 0; i < 2; ++i) {
    const std::size_t axis = 2 - i;
    windows.first[i] = static_cast<int>(-geometry.padding[axis]);
    windows.overhang[i] = static_cast<int>(geometry.overhang(axis));
    windows.stride[i] = static_cast<int>(geometry.stride[axis]);
  }
  const Shape& shape = side.tensor.shape();
  return {{shape[1], geometry.in_size[2], geometry.in_size[1], shape[0]},
          {1, geometry.in_step[2], geometry.in_step[1], geometry.image_step},
          1,
          windows};
}

/// Gives the bytes that arrive for each slice.
std::int64_t bind_tma_side(KernelBuilder& kernel, const Gemm& gemm, const GemmTiling& tiling,
                           int tag) {
  const GemmSide& side = gemm.sides[tag];
  const std::int64_t tile = tiling.tile[tag];
  const std::int64_t shares = tag == 1 ? tiling.cluster : 1;
  kernel.define({"BYTES", tag}, stage_rows(side, tile) * slice_row_bytes);
  kernel.define({"IS_IMAGE", tag}, side.geometry != nullptr ? 1 : 0);
  TensorMap map = side.geometry != nullptr ? image_map(side) : matrix_map(gemm, tag);
  map.rows = copied_lines(side, tile, shares);
  // An axis of one element may have any stride in a tensor, but not in a map.
  for (std::size_t axis = 1; axis < map.sizes.size(); ++axis) {
    if (map.sizes[axis] == 1) map.strides[axis] = 8;
  }
  kernel.tensor_map({"map", tag}, side.tensor, map);
  if (side.geometry != nullptr) {
    side.geometry->bind(kernel);
    kernel.index("channel_blocks", ceil_div(side.tensor.shape()[1], slice_depth));
  }
  return (is_transposed(side) ? stage_rows(side, tile) : map.rows * shares) * slice_row_bytes;
}

const MatrixCores* tma_cores(const Launcher& launcher) {
  for (const MatrixCores& cores : launcher.driver.matrix_cores()) {
    if (cores.tma) return &cores;
  }
  return nullptr;
}

}  // namespace

bool can_map_windows(const Geometry& geometry) {
  const auto fits = [&](std::size_t axis) {
    return std::abs(geometry.padding[axis]) < 128 && std::abs(geometry.overhang(axis)) < 128 &&
           geometry.stride[axis] <= 8 &&
           (geometry.kernel[axis] - 1) * geometry.dilation[axis] < 256;
  };
  return !geometry.has_depth && !geometry.is_wide && fits(1) && fits(2);
}

void add_tma_variants(std::vector<Variant>& variants, const Launcher& launcher, const Call& call,
                      const GemmShape& shape) {
  const MatrixCores* cores = tma_cores(launcher);
  if (cores == nullptr || shape.planes != 1 || is_wide(call) || !can_map(call.inputs[0]) ||
      !can_map(call.inputs[1])) {
    return;
  }
  // The TMA fills a ring of stages faster than threads do.
  if (!launcher.choices.is_forcing()) std::erase_if(variants, std::mem_fn(&Variant::copies_words));
  // The others' estimates leave out a cost of each result that is the same for all of them.
  constexpr double unlisted_cycles_per_result = 0.25;
  const auto results = static_cast<double>(call.out.size());
  for (Variant& other : variants)
    other.cycles += results * unlisted_cycles_per_result / launcher.driver.compute_units();
  for (const auto& [rows, columns, cluster] : tma_tiles) {
    const GemmTiling tiling{
        .tile = {rows, columns}, .own = {64, columns}, .tile_k = slice_depth, .cluster = cluster};
    add_split_k(variants, launcher, shape,
                {.method = Variant::Method::tma, .tiling = tiling, .cores = cores}, tma_cycles);
  }
}

void launch_tma_gemm(Launcher& launcher, const Call& call, const Gemm& gemm, const Variant& variant,
                     const std::function<void(KernelBuilder&)>& bind_results) {
  const std::int64_t tile_0 = variant.tiling.tile[0];
  const std::int64_t tile_1 = variant.tiling.tile[1];
  const GemmSide& left = gemm.sides[0];
  const GemmSide& right = gemm.sides[1];
  const std::int64_t cluster = variant.tiling.cluster;
  const std::int64_t clusters_0 = ceil_div(left.positions.count(), tile_0 * cluster);
  const std::int64_t items = clusters_0 * ceil_div(right.positions.count(), tile_1) *
                             gemm.batch.count() * part_count(gemm, variant);
  // Each stage has two barriers.
  const std::int64_t stage_bytes =
      (stage_rows(left, tile_0) + stage_rows(right, tile_1)) * slice_row_bytes + 16;
  const std::int64_t stages =
      std::min<std::int64_t>(launcher.driver.most_shared_bytes() / stage_bytes, 16);
  // Consumers with many sums take the registers of a whole producer warpgroup.
  const int threads = tile_1 > 128 ? 384 : 288;
  const std::int64_t units = launcher.driver.compute_units();
  const Grid grid{std::min(items, units / cluster) * cluster, threads,
                  is_wide(call) || is_wide(items), 1, stages * stage_bytes};
  launcher.launch(gemm_tma_file, grid, [&](KernelBuilder& kernel) {
    bind_tiling(kernel, gemm, variant);
    define_fragments(kernel, *variant.cores, left.tensor.dtype() == bfloat16);
    kernel.include(*variant.cores->tma);
    kernel.define("STAGES", stages);
    kernel.define("CLUSTER", cluster);
    kernel.define("HAS_LONG_EPILOGUE", call.epilogue.size() > short_epilogue ? 1 : 0);
    kernel.index("items", items);
    kernel.index("clusters_0", clusters_0);
    kernel.index("band", band_rows / (tile_0 * cluster));
    std::int64_t copied_bytes = 0;
    for (const int tag : {0, 1}) copied_bytes += bind_tma_side(kernel, gemm, variant.tiling, tag);
    kernel.index("copied_bytes", copied_bytes);
    bind_results(kernel);
  });
}

}  // namespace treadle::detail::gpu
