#include "gpu/matmul/gemm_tilings.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "core/types.hpp"
#include "kernel_files.hpp"

namespace treadle::detail::gpu {
namespace {

// Each row is a GemmTiling: the group's tile, the thread or warp tile, the depth of a slice,
// stages, resident groups, efficiency, and then any teams along k and held steps. The efficiencies
// and the costs below are fitted to timings on an H100 and an H200. They only rank variants, and
// TREADLE_TUNE=1 times the best few instead.

// The last two are for devices that allow only tiny groups.
constexpr std::array plain_tilings{
    GemmTiling{{128, 128}, {8, 8}, 16, 2, 2, 0.80}, GemmTiling{{64, 128}, {8, 8}, 16, 2, 4, 0.75},
    GemmTiling{{128, 64}, {8, 8}, 16, 2, 4, 0.75},  GemmTiling{{64, 64}, {4, 4}, 16, 2, 2, 0.50},
    GemmTiling{{32, 32}, {4, 4}, 16, 2, 8, 0.35},   GemmTiling{{16, 16}, {4, 4}, 4, 2, 8, 0.05},
    GemmTiling{{4, 4}, {4, 4}, 4, 2, 8, 0.001},
};
// For matrix cores that a warp drives in step, such as `mma` and cooperative matrices.
constexpr std::array fragment_tilings{
    GemmTiling{{128, 256}, {64, 64}, 64, 2, 1, 0.70},
    GemmTiling{{128, 128}, {64, 64}, 64, 1, 2, 0.60},
    GemmTiling{{128, 64}, {64, 32}, 64, 1, 3, 0.47},
    GemmTiling{{64, 64}, {32, 32}, 64, 1, 4, 0.40},
    // Sliced-K, for products with few rows or few tiles.
    GemmTiling{{32, 64}, {32, 32}, 128, 1, 2, 0.25, 4},
    GemmTiling{{32, 32}, {16, 32}, 128, 1, 3, 0.2, 4},
    GemmTiling{{16, 32}, {16, 32}, 256, 1, 4, 0.12, 4},
    GemmTiling{{16, 16}, {16, 16}, 512, 1, 3, 0.1, 8},
    GemmTiling{{16, 16}, {16, 16}, 256, 1, 6, 0.1, 4},
    // For teams of eight threads.
    GemmTiling{{64, 64}, {32, 32}, 32, 1, 4, 0.30},
};
// The same where the compiler takes no limit on registers, as on Vulkan. A large tile then has its
// compute unit nearly to itself, so it holds steps in registers. Odd heights fill the last wave.
constexpr std::array lone_fragment_tilings{
    GemmTiling{{192, 128}, {48, 64}, 64, 1, 1, 0.62, 1, 2},
    GemmTiling{{128, 128}, {64, 64}, 64, 1, 2, 0.58, 1, 1},
    GemmTiling{{96, 128}, {48, 32}, 64, 1, 1, 0.52, 1, 1},
    GemmTiling{{128, 64}, {32, 32}, 64, 1, 1, 0.42, 1, 2},
    GemmTiling{{192, 64}, {48, 64}, 32, 1, 2, 0.38, 1, 1},
    GemmTiling{{64, 64}, {32, 32}, 64, 1, 2, 0.36},
    GemmTiling{{64, 64}, {32, 32}, 128, 1, 1, 0.36, 2, 1},
    GemmTiling{{32, 64}, {16, 32}, 128, 1, 1, 0.25, 2},
    GemmTiling{{32, 32}, {16, 32}, 128, 1, 2, 0.2, 4},
    GemmTiling{{16, 32}, {16, 32}, 256, 1, 3, 0.16, 4},
    GemmTiling{{16, 16}, {16, 16}, 512, 1, 1, 0.09, 8},
    GemmTiling{{16, 16}, {16, 16}, 256, 1, 2, 0.08, 4},
    GemmTiling{{64, 64}, {32, 32}, 32, 1, 2, 0.29},
};
// For float32, whose two or three 16-bit planes take that much more shared memory.
constexpr std::array multi_plane_fragment_tilings{
    GemmTiling{{64, 128}, {64, 32}, 16, 2, 3, 0.62},
    GemmTiling{{128, 64}, {64, 32}, 16, 2, 3, 0.61},
    GemmTiling{{64, 128}, {64, 32}, 32, 1, 2, 0.60},
    GemmTiling{{128, 64}, {64, 32}, 32, 1, 2, 0.59},
    GemmTiling{{64, 64}, {32, 32}, 16, 1, 3, 0.49},
};
// For matrix cores that work while the threads fetch the next slice, such as `wgmma`.
constexpr std::array async_tilings{
    GemmTiling{{128, 256}, {16, 256}, 64, 2, 1, 0.63},
    GemmTiling{{128, 128}, {16, 128}, 64, 2, 2, 0.50},
    GemmTiling{{64, 64}, {16, 64}, 64, 2, 4, 0.28},
};
// The same with a ring of stages that the threads fill by asynchronous copies.
constexpr std::array ring_tilings{
    GemmTiling{{128, 256}, {16, 256}, 64, 4, 1, 0.90},
    GemmTiling{{128, 128}, {16, 128}, 64, 3, 2, 0.60},
    GemmTiling{{64, 128}, {16, 128}, 64, 4, 2, 0.52},
    GemmTiling{{64, 64}, {16, 64}, 64, 6, 2, 0.42},
};
constexpr std::array multi_plane_async_tilings{
    GemmTiling{{128, 128}, {16, 128}, 32, 2, 1, 0.68},
    GemmTiling{{64, 128}, {16, 128}, 32, 1, 2, 0.52},
    GemmTiling{{128, 64}, {16, 64}, 32, 1, 2, 0.49},
    GemmTiling{{64, 64}, {16, 64}, 32, 1, 4, 0.44},
};

/// So slow that only TREADLE_VARIANT picks them.
constexpr MatrixCores portable_cores{.file = {"portable_cores", portable_cores_kernel},
                                     .speed = 1e-6};

std::span<const GemmTiling> tilings_for(const MatrixCores& cores, const GemmShape& shape) {
  using List = std::span<const GemmTiling>;
  const bool has_planes = shape.planes > 1;
  if (cores.works_in_background) {
    if (has_planes) return multi_plane_async_tilings;
    const bool suits_ring = shape.has_plain_words && shape.has_aligned_lines;
    return suits_ring ? List(ring_tilings) : List(async_tilings);
  }
  // The first two fit their three groups only under a limit on registers.
  if (has_planes)
    return List(multi_plane_fragment_tilings).subspan(cores.takes_register_limit ? 0 : 2);
  return cores.takes_register_limit ? List(fragment_tilings) : List(lone_fragment_tilings);
}

/// Of one compute unit, in plain arithmetic. A matrix core's `speed` is a multiple of it.
constexpr double multiply_adds_per_cycle = 128;

/// For a compute unit that gets `groups` tiles, each of `area` results and `depth` steps.
double plain_cycles(const Variant& variant, double groups, double area, double depth) {
  constexpr double threads_to_hide_latency = 512;
  constexpr double speed_when_empty = 0.4;
  // A tile's prologue and epilogue take as long as this many steps along k.
  constexpr double steps_of_overhead = 24;
  const double occupancy = groups * threads_of(variant) / threads_to_hide_latency;
  const double speed = std::min(1.0, speed_when_empty + (1 - speed_when_empty) * occupancy);
  return groups * area * (depth + steps_of_overhead) /
         (multiply_adds_per_cycle * variant.tiling.efficiency * speed);
}

double matrix_core_cycles(const Variant& variant, std::int64_t planes, double groups, double area,
                          double depth) {
  // Resident groups hide each other's stalls and epilogues, which otherwise cost this much.
  constexpr double stalled_share = 0.5;
  constexpr double epilogue_cycles_per_result = 0.6;
  constexpr double pipeline_start_cycles = 2000;
  const GemmTiling& tiling = variant.tiling;
  // Products of two planes that are too small to matter are left out.
  const auto products = static_cast<double>(planes * (planes + 1)) / 2;
  const double rate = multiply_adds_per_cycle * variant.cores->speed * tiling.efficiency;
  const double busy = area * depth * products / rate;
  const double stalled = stalled_share * std::max(0.0, 1 - groups / tiling.resident);
  return groups * (busy * (1 + stalled) + epilogue_cycles_per_result * area / tiling.resident) +
         pipeline_start_cycles;
}

double estimated_cycles(const Launcher& launcher, const GemmShape& shape, const Variant& variant,
                        std::int64_t tiles) {
  const GemmTiling& tiling = variant.tiling;
  const auto groups =
      static_cast<double>(ceil_div(tiles * variant.parts, launcher.driver.compute_units()));
  const auto area = static_cast<double>(tiling.tile[0] * tiling.tile[1]);
  const auto depth =
      static_cast<double>(round_up(ceil_div(shape.depth, variant.parts), tiling.tile_k));
  if (variant.cores == nullptr) return plain_cycles(variant, groups, area, depth);
  double multiplying = matrix_core_cycles(variant, shape.planes, groups, area, depth);
  // Such writes are slow, and fewer groups of these cores fit on a unit to hide them.
  constexpr double cycles_per_lone_result = 1.2;
  if (shape.writes_with_gaps && variant.cores->works_in_background && shape.planes > 1)
    multiplying += groups * area * cycles_per_lone_result;
  // On Vulkan, the split's large kernel is slow to start, and small products do better without it.
  constexpr double slow_start_cycles = 9000;
  if (shape.planes > 1)
    return multiplying + (variant.cores->takes_register_limit ? 0 : slow_start_cycles);
  // Where memory sets the pace, it idles while the threads store each slice.
  constexpr double idle_cycles_per_slice = 600;
  const double slices =
      std::ceil(groups / tiling.resident) * depth / static_cast<double>(tiling.tile_k);
  return std::max(multiplying, streaming_cycles(launcher, shape, tiles * variant.parts) +
                                   slices * idle_cycles_per_slice);
}

void add_plain(std::vector<Variant>& variants, const Launcher& launcher, const GemmShape& shape) {
  const std::int64_t bytes = item_bytes(compute_type(shape.dtype));
  const int registers = launcher.driver.thread_registers();
  // Beside its sums, a thread holds as many factors and fetched values, and its addresses.
  const int most_sums = (registers - (shape.reads_image ? 80 : 48)) / 2;
  for (GemmTiling tiling : plain_tilings) {
    const std::size_t shorter = tiling.tile[0] <= tiling.tile[1] ? 0 : 1;
    for (const std::size_t side : {shorter, 1 - shorter}) {
      if (tiling.own[0] * tiling.own[1] <= most_sums) break;
      tiling.tile[side] /= 2;
      tiling.own[side] /= 2;
    }
    // Two stages of both sides' slices, whose lines are padded against bank conflicts.
    const auto fits = [&] {
      return 2 * tiling.tile_k * (tiling.tile[0] + tiling.tile[1] + 8) * bytes <=
             launcher.limits.shared_bytes;
    };
    if (tiling.tile_k > 8 && !fits()) tiling.tile_k = 8;
    const Variant variant{.tiling = tiling};
    const std::int64_t threads = threads_of(variant);
    if (threads <= launcher.limits.max_group_size && fits() &&
        // Each thread fetches at least one unit of four values from each side.
        std::min(tiling.tile[0], tiling.tile[1]) * tiling.tile_k >= 4 * threads &&
        tiling.own[0] * tiling.own[1] * bytes <= registers) {
      add_split_k(variants, launcher, shape, variant, estimated_cycles);
    }
  }
}

void add_cores(std::vector<Variant>& variants, const Launcher& launcher, const GemmShape& shape,
               const MatrixCores& cores) {
  if (!(shape.dtype == float16 ? cores.has_float16 : cores.has_bfloat16)) return;
  for (const GemmTiling& tiling : tilings_for(cores, shape)) {
    const Variant variant{.method = Variant::Method::cores, .tiling = tiling, .cores = &cores};
    const std::int64_t threads = threads_of(variant);
    const std::int64_t unit = shape.planes > 1 ? 4 : 8;
    if (threads <= launcher.limits.max_group_size &&
        shared_bytes_of(variant, shape.planes) <= launcher.shared_room(cores) &&
        // Each thread fetches whole units, and the group whole runs of lines.
        std::gcd(tiling.tile[0], tiling.tile[1]) * tiling.tile_k % (unit * threads) == 0 &&
        threads * unit >= (tiling.tile_k > 64 ? 1 : 8) * tiling.tile_k &&
        // A thread has registers for no more sums.
        tiling.own[0] * tiling.own[1] <= 128 * cores.lanes) {
      add_split_k(variants, launcher, shape, variant, estimated_cycles);
    }
  }
  // A long run along k feels the spills.
  std::erase_if(variants, [&](const Variant& variant) {
    return is_crowded(variant, shape.planes) && shape.depth > 2048 * variant.parts;
  });
}

}  // namespace

bool is_crowded(const Variant& variant, std::int64_t planes) {
  const GemmTiling& tiling = variant.tiling;
  return planes > 1 && variant.cores != nullptr && tiling.resident == 3 &&
         tiling.own[0] * tiling.own[1] > 32 * 32;
}

std::int64_t planes_of(const Call& call) {
  const DType dtype = call.inputs[0].dtype();
  if (dtype == float32) return precision_of(call) == Precision::full ? 3 : 2;
  return dtype == float16 || dtype == bfloat16 ? 1 : 0;
}

int threads_of(const Variant& variant) {
  const GemmTiling& tiling = variant.tiling;
  return static_cast<int>(tiling.tile[0] / tiling.own[0] * (tiling.tile[1] / tiling.own[1]) *
                          tiling.teams_k) *
         (variant.cores != nullptr ? variant.cores->lanes : 1);
}

std::int64_t shared_bytes_of(const Variant& variant, std::int64_t planes) {
  const GemmTiling& tiling = variant.tiling;
  const MatrixCores& cores = *variant.cores;
  // The 16-bit slices, and later in the same memory a strip of float32 sums for each team. Lines
  // have 8 more elements against bank conflicts, unless the cores lay them out themselves.
  const std::int64_t line = tiling.stages * planes * tiling.tile_k;
  const std::int64_t slices =
      2 * (tiling.tile[0] + tiling.tile[1]) * (line + (cores.works_in_background ? 0 : 8));
  const std::int64_t strips =
      4 * (threads_of(variant) / cores.lanes) * cores.step[0] * (tiling.own[1] + 8);
  // After them, the passes of a split product leave notes for each other.
  return std::max(slices, strips) + (planes > 1 ? 16 : 0);
}

GemmShape as_matmul(GemmShape shape) {
  // A plain loop that is shorter has less error than the bfloat16 split.
  constexpr std::int64_t least_split_depth = 32;
  if (shape.planes == 3 && shape.depth < least_split_depth) shape.planes = 0;
  return shape;
}

void add_split_k(std::vector<Variant>& variants, const Launcher& launcher, const GemmShape& shape,
                 Variant variant, CycleEstimate estimate) {
  // Each partial sum is written once and read once.
  constexpr double bytes_per_partial_sum = 8;
  const GemmTiling& tiling = variant.tiling;
  const std::int64_t tiles = ceil_div(shape.extents[0], tiling.tile[0]) *
                             ceil_div(shape.extents[1], tiling.tile[1]) * shape.batches;
  std::int64_t previous = 0;
  for (std::int64_t quarters = 0; quarters <= 32; quarters += quarters < 4 ? 1 : 4) {
    const std::int64_t wanted =
        std::max<std::int64_t>(quarters * launcher.driver.compute_units() / 4 / tiles, 1);
    variant.parts = ceil_div(shape.depth, round_up(ceil_div(shape.depth, wanted), tiling.tile_k));
    if (std::exchange(previous, variant.parts) == variant.parts) continue;
    variant.cycles = estimate(launcher, shape, variant, tiles);
    if (variant.parts > 1) {
      const auto sums = static_cast<double>(tiles * tiling.tile[0] * tiling.tile[1]);
      variant.cycles += transfer_cycles(
          launcher, sums * static_cast<double>(variant.parts) * bytes_per_partial_sum);
    }
    variants.push_back(variant);
  }
}

std::vector<Variant> gemm_variants(const Launcher& launcher, const GemmShape& shape) {
  std::vector<Variant> variants;
  add_plain(variants, launcher, shape);
  if (shape.planes == 0) return variants;
  for (const MatrixCores& cores : launcher.driver.matrix_cores())
    add_cores(variants, launcher, shape, cores);
  if (launcher.choices.is_forcing()) add_cores(variants, launcher, shape, portable_cores);
  return variants;
}

double streaming_cycles(const Launcher& launcher, const GemmShape& shape, std::int64_t groups) {
  constexpr double unit_bytes_per_cycle = 13;
  // A compute unit can draw about twice its share.
  const auto units =
      static_cast<double>(std::min<std::int64_t>(launcher.driver.compute_units(), 2 * groups));
  return shape.operand_bytes / (unit_bytes_per_cycle * units);
}

double transfer_cycles(const Launcher& launcher, double bytes) {
  constexpr double unit_bytes_per_cycle = 16;
  return launcher.driver.launch_cycles() +
         bytes / (unit_bytes_per_cycle * launcher.driver.compute_units());
}

}  // namespace treadle::detail::gpu
