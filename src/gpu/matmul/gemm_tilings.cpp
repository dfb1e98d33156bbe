#include "gpu/matmul/gemm_tilings.hpp"

#include <cmath>
#include <utility>

#include "core/types.hpp"
#include "kernel_files.hpp"

namespace treadle::detail::gpu {
namespace {

// Tile, own results, depth, stages, resident groups, efficiency.
// The last two are for devices that allow only tiny groups.
constexpr std::array plain_tilings{
    GemmTiling{{128, 128}, {8, 8}, 16, 2, 2, 0.80}, GemmTiling{{64, 128}, {8, 8}, 16, 2, 4, 0.75},
    GemmTiling{{128, 64}, {8, 8}, 16, 2, 4, 0.75},  GemmTiling{{64, 64}, {4, 4}, 16, 2, 2, 0.50},
    GemmTiling{{32, 32}, {4, 4}, 16, 2, 8, 0.35},   GemmTiling{{16, 16}, {4, 4}, 4, 2, 8, 0.05},
    GemmTiling{{4, 4}, {4, 4}, 4, 2, 8, 0.001},
};
constexpr std::array fragment_tilings{
    GemmTiling{{128, 256}, {64, 64}, 64, 2, 1, 0.70},
    GemmTiling{{128, 128}, {64, 64}, 64, 1, 2, 0.60},
    GemmTiling{{64, 64}, {32, 32}, 64, 1, 4, 0.40},
    // For teams of eight threads.
    GemmTiling{{64, 64}, {32, 32}, 32, 1, 4, 0.30},
};
constexpr std::array split_fragment_tilings{
    GemmTiling{{64, 128}, {64, 32}, 16, 2, 3, 0.62},
    GemmTiling{{128, 64}, {64, 32}, 16, 2, 3, 0.61},
    GemmTiling{{64, 128}, {64, 32}, 32, 1, 2, 0.60},
    GemmTiling{{128, 64}, {64, 32}, 32, 1, 2, 0.59},
    GemmTiling{{64, 64}, {32, 32}, 16, 1, 4, 0.49},
};
constexpr std::array background_tilings{
    GemmTiling{{128, 256}, {16, 256}, 64, 2, 1, 0.63},
    GemmTiling{{128, 128}, {16, 128}, 64, 2, 2, 0.50},
    GemmTiling{{64, 64}, {16, 64}, 64, 2, 4, 0.28},
};
constexpr std::array split_background_tilings{
    GemmTiling{{128, 128}, {16, 128}, 32, 2, 1, 0.68},
    GemmTiling{{64, 128}, {16, 128}, 32, 1, 2, 0.52},
    GemmTiling{{128, 64}, {16, 64}, 32, 1, 2, 0.49},
    GemmTiling{{64, 64}, {16, 64}, 32, 1, 4, 0.44},
};

/// So slow that only TREADLE_VARIANT picks them.
constexpr MatrixCores portable_cores{.file = {"portable_cores", portable_cores_kernel},
                                     .speed = 1e-6};

std::span<const GemmTiling> tilings_for(const MatrixCores& cores, bool splits) {
  using List = std::span<const GemmTiling>;
  if (cores.works_in_background)
    return splits ? List(split_background_tilings) : List(background_tilings);
  return splits ? List(split_fragment_tilings) : List(fragment_tilings);
}

/// On a unit that does 128 multiply-adds in each cycle.
double estimated_cycles(const Launcher& launcher, const GemmShape& shape, const Variant& variant,
                        std::int64_t tiles) {
  const GemmTiling& tiling = variant.tiling;
  const auto each =
      static_cast<double>(ceil_div(tiles * variant.parts, launcher.driver.compute_units()));
  const auto area = static_cast<double>(tiling.tile[0] * tiling.tile[1]);
  const auto span =
      static_cast<double>(round_up(ceil_div(shape.depth, variant.parts), tiling.tile_k));
  double multiplying = 0;
  if (variant.cores == nullptr) {
    // A unit needs about 512 threads to hide latency, and a tile's start and end cost 24 steps.
    const double fullness = std::min(1.0, 0.4 + 0.6 * each * threads_of(variant) / 512);
    multiplying = each * area * (span + 24) / (128 * tiling.efficiency * fullness);
  } else {
    const auto products = static_cast<double>(shape.planes * (shape.planes + 1)) / 2;
    // Three groups fit only if the compiler is told to save registers.
    const bool is_crowded = tiling.resident == 3 && !variant.cores->takes_register_limit;
    const double rate = 128 * variant.cores->speed * tiling.efficiency * (is_crowded ? 0.8 : 1);
    const double busy = area * span * products / rate;
    // The resident groups hide each other's waits, and the start and end of their tiles.
    const double idle = 0.5 * std::max(0.0, 1 - each / tiling.resident);
    multiplying = each * (busy * (1 + idle) + 0.6 * area / tiling.resident) + 2000;
  }
  const double part_bytes = static_cast<double>(tiles * variant.parts) * area * 8;
  return multiplying + (variant.parts > 1 ? transfer_cycles(launcher, part_bytes) : 0);
}

/// The variant whole, and cut into as many parts as fill the device a few times over.
void add_cuts(std::vector<Variant>& variants, const Launcher& launcher, const GemmShape& shape,
              Variant variant) {
  const GemmTiling& tiling = variant.tiling;
  const std::int64_t tiles = ceil_div(shape.extents[0], tiling.tile[0]) *
                             ceil_div(shape.extents[1], tiling.tile[1]) * shape.batches;
  std::int64_t previous = 0;
  for (std::int64_t quarters = 0; quarters <= 32; quarters += quarters < 4 ? 1 : 4) {
    const std::int64_t wanted =
        std::max<std::int64_t>(quarters * launcher.driver.compute_units() / 4 / tiles, 1);
    variant.parts = ceil_div(shape.depth, round_up(ceil_div(shape.depth, wanted), tiling.tile_k));
    if (std::exchange(previous, variant.parts) == variant.parts) continue;
    variant.cycles = estimated_cycles(launcher, shape, variant, tiles);
    variants.push_back(variant);
  }
}

void add_plain(std::vector<Variant>& variants, const Launcher& launcher, const GemmShape& shape) {
  const std::int64_t bytes = item_bytes(compute_type(shape.dtype));
  for (GemmTiling tiling : plain_tilings) {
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
        // 64 sums of 8 bytes would not leave a thread enough registers.
        tiling.own[0] * tiling.own[1] * bytes <= 256) {
      add_cuts(variants, launcher, shape, variant);
    }
  }
}

void add_cores(std::vector<Variant>& variants, const Launcher& launcher, const GemmShape& shape,
               const MatrixCores& cores) {
  if (!(shape.dtype == float16 ? cores.has_float16 : cores.has_bfloat16)) return;
  const Driver& driver = launcher.driver;
  // Some compilers take a few bytes for themselves.
  const std::int64_t room = launcher.limits.shared_bytes < driver.info().limits.shared_bytes
                                ? launcher.limits.shared_bytes
                                : driver.most_shared_bytes() - 64;
  for (const GemmTiling& tiling : tilings_for(cores, shape.planes > 1)) {
    const Variant variant{.method = Variant::Method::cores, .tiling = tiling, .cores = &cores};
    const std::int64_t threads = threads_of(variant);
    const std::int64_t unit = shape.planes > 1 ? 4 : 8;
    if (threads <= launcher.limits.max_group_size &&
        shared_bytes_of(variant, shape.planes) <= room &&
        // Each thread fetches whole units, and the group whole runs of eight lines.
        std::min(tiling.tile[0], tiling.tile[1]) * tiling.tile_k >= unit * threads &&
        threads * unit >= 8 * tiling.tile_k &&
        // A thread has registers for no more sums.
        tiling.own[0] * tiling.own[1] <= 128 * cores.lanes) {
      add_cuts(variants, launcher, shape, variant);
    }
  }
}

}  // namespace

std::int64_t planes_of(const Call& call) {
  const DType dtype = call.inputs[0].dtype();
  if (dtype == float32) return precision_of(call) == Precision::full ? 3 : 2;
  return dtype == float16 || dtype == bfloat16 ? 1 : 0;
}

int threads_of(const Variant& variant) {
  const GemmTiling& tiling = variant.tiling;
  return static_cast<int>(tiling.tile[0] / tiling.own[0] * (tiling.tile[1] / tiling.own[1])) *
         (variant.cores != nullptr ? variant.cores->lanes : 1);
}

std::int64_t shared_bytes_of(const Variant& variant, std::int64_t planes) {
  const GemmTiling& tiling = variant.tiling;
  const MatrixCores& cores = *variant.cores;
  const std::int64_t line = tiling.stages * planes * tiling.tile_k;
  const std::int64_t slices =
      2 * (tiling.tile[0] + tiling.tile[1]) * (line + (cores.works_in_background ? 0 : 8));
  const std::int64_t strips =
      4 * (threads_of(variant) / cores.lanes) * cores.step[0] * (tiling.own[1] + 8);
  return std::max(slices, strips);
}

GemmShape as_matmul(GemmShape shape) {
  // A plain loop that is shorter has less error than the split.
  constexpr std::int64_t least_split_depth = 32;
  if (shape.planes == 3 && shape.depth < least_split_depth) shape.planes = 0;
  return shape;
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

double transfer_cycles(const Launcher& launcher, double bytes) {
  constexpr double unit_bytes_per_cycle = 16;
  return launcher.driver.launch_cycles() +
         bytes / (unit_bytes_per_cycle * launcher.driver.compute_units());
}

}  // namespace treadle::detail::gpu
