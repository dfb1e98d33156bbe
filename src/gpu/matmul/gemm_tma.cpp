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

/// The group's tile, and a consumer's rows.
constexpr std::array<std::array<std::int64_t, 3>, 16> tma_tiles{{
    {128, 256, 64},
    {128, 192, 64},
    {128, 160, 64},
    {128, 128, 64},
    {128, 96, 64},
    {128, 64, 64},
    {256, 128, 128},
    {256, 64, 128},
    {128, 128, 128},
    {128, 96, 128},
    {128, 64, 128},
    {64, 256, 64},
    {64, 128, 64},
    {64, 64, 64},
    {64, 32, 64},
    {64, 16, 64},
}};

double tma_cycles(const Launcher& launcher, const GemmShape& shape, const Variant& variant,
                  std::int64_t tiles) {
  constexpr double multiply_adds_per_cycle = 2048;
  constexpr double copied_bytes_per_cycle = 60;
  constexpr double cycles_per_result = 0.12;
  constexpr double start_cycles = 2000;
  const GemmTiling& tiling = variant.tiling;
  const auto turns =
      static_cast<double>(ceil_div(tiles * variant.parts, launcher.driver.compute_units()));
  const auto area = static_cast<double>(tiling.tile[0] * tiling.tile[1]);
  const auto slices = static_cast<double>(ceil_div(shape.depth, slice_depth * variant.parts));
  const auto rows =
      static_cast<double>(std::min(tiling.tile[0], shape.extents[0]) + tiling.tile[1]);
  const double multiplying = slices * std::max(area * slice_depth / multiply_adds_per_cycle,
                                               rows * slice_row_bytes / copied_bytes_per_cycle);
  const double finishing = area * cycles_per_result;
  if (tiling.own[0] < tiling.tile[0]) return turns * (multiplying + finishing) + start_cycles;
  return turns * std::max(multiplying, finishing) + 2 * finishing + start_cycles;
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

/// A tile's rows past the end are never stored, so a short side leaves them as they are.
std::int64_t copied_rows(const GemmSide& side, std::int64_t tile) {
  return is_transposed(side) ? stage_rows(side, tile) : std::min(tile, side.positions.count());
}

/// The last axis steps by 8 elements, so that any batch's offset is a position on it.
TensorMap matrix_map(const Gemm& gemm, std::size_t tag, std::int64_t tile) {
  const GemmSide& side = gemm.sides[tag];
  std::int64_t last_offset = 0;
  for (std::size_t loop = 0; loop < gemm.batch.rank(); ++loop)
    last_offset += (gemm.batch.sizes[loop] - 1) * gemm.batch.strides[tag][loop];
  const std::int64_t rows = side.positions.count();
  if (is_transposed(side))
    return {{rows, gemm.depth, last_offset / 8 + 1}, {1, side.line_stride, 8}, slice_depth};
  return {
      {gemm.depth, rows, last_offset / 8 + 1}, {1, side.line_stride, 8}, copied_rows(side, tile)};
}

TensorMap image_map(const GemmSide& side, std::int64_t tile) {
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
          copied_rows(side, tile),
          windows};
}

void bind_tma_side(KernelBuilder& kernel, const Gemm& gemm, int tag, std::int64_t tile) {
  const GemmSide& side = gemm.sides[tag];
  kernel.define({"BYTES", tag}, stage_rows(side, tile) * slice_row_bytes);
  kernel.define({"IS_IMAGE", tag}, side.geometry != nullptr ? 1 : 0);
  TensorMap map = side.geometry != nullptr ? image_map(side, tile) : matrix_map(gemm, tag, tile);
  // An axis of one element may have any stride in a tensor, but not in a map.
  for (std::size_t axis = 1; axis < map.sizes.size(); ++axis) {
    if (map.sizes[axis] == 1) map.strides[axis] = 8;
  }
  kernel.tensor_map({"map", tag}, side.tensor, map);
  if (side.geometry == nullptr) return;
  side.geometry->bind(kernel);
  kernel.index("channel_blocks", ceil_div(side.tensor.shape()[1], slice_depth));
}

/// The instruction names each of a thread's sums, so its text depends on the tile's width.
std::string wgmma_macro(std::int64_t columns, DType dtype, const Gemm& gemm) {
  std::string names;
  std::string operands;
  for (std::int64_t i = 0; i < columns / 2; ++i) {
    names += fmt::format("{}%{}", i > 0 ? ", " : "", i);
    operands += fmt::format("{}\"+f\"(sums[{}])", i > 0 ? ", " : "", i);
  }
  return fmt::format(
      "#define WGMMA(sums, left, right) asm volatile(\"wgmma.mma_async.sync.aligned.m64n{0}k16.f32."
      "{1}.{1} {{{2}}}, %{3}, %{4}, 1, 1, 1, {5:d}, {6:d};\" : {7} : \"l\"(left), \"l\"(right) : "
      "\"memory\")\n",
      columns, dtype == bfloat16 ? "bf16" : "f16", names, columns / 2, columns / 2 + 1,
      is_transposed(gemm.sides[0]), is_transposed(gemm.sides[1]), operands);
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
  const auto all_cores = launcher.driver.matrix_cores();
  const auto cores =
      std::ranges::find_if(all_cores, [](const MatrixCores& each) { return each.tma.has_value(); });
  if (cores == all_cores.end() || shape.planes != 1 || is_wide(call) || !can_map(call.inputs[0]) ||
      !can_map(call.inputs[1])) {
    return;
  }
  for (const auto& [rows, columns, own_rows] : tma_tiles) {
    const GemmTiling tiling{
        .tile = {rows, columns}, .own = {own_rows, columns}, .tile_k = slice_depth};
    add_split_k(variants, launcher, shape,
                {.method = Variant::Method::tma, .tiling = tiling, .cores = &*cores}, tma_cycles);
  }
}

void launch_tma_gemm(Launcher& launcher, const Call& call, const Gemm& gemm, const Variant& variant,
                     const std::function<void(KernelBuilder&)>& bind_results) {
  const auto [tile_0, tile_1] = variant.tiling.tile;
  const auto& [left, right] = gemm.sides;
  const std::int64_t items = tile_count(gemm, variant);
  // Each stage has two barriers.
  const std::int64_t stage_bytes =
      (stage_rows(left, tile_0) + stage_rows(right, tile_1)) * slice_row_bytes + 16;
  const std::int64_t stages =
      std::min<std::int64_t>(launcher.driver.most_shared_bytes() / stage_bytes, 16);
  // Consumers with many sums take the registers of a whole producer warpgroup.
  const int threads = variant.tiling.own[0] * tile_1 > 64 * 128 ? 384 : 288;
  const std::int64_t units = launcher.driver.compute_units();
  const Grid grid{std::min(items, units), threads, is_wide(call) || is_wide(items), 1,
                  stages * stage_bytes};
  launcher.launch(gemm_tma_file, grid, [&](KernelBuilder& kernel) {
    bind_tiling(kernel, gemm, variant);
    kernel.include(*variant.cores->tma);
    kernel.define("STAGES", stages);
    kernel.index("items", items);
    kernel.index("band", 2048 / tile_0);
    kernel.index("copied_bytes",
                 (copied_rows(left, tile_0) + copied_rows(right, tile_1)) * slice_row_bytes);
    bind_tma_side(kernel, gemm, 0, tile_0);
    bind_tma_side(kernel, gemm, 1, tile_1);
    bind_results(kernel);
    kernel.text([&] { return wgmma_macro(tile_1, left.tensor.dtype(), gemm); });
  });
}

}  // namespace treadle::detail::gpu
