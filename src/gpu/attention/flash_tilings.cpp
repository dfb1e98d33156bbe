#include "gpu/attention/flash_tilings.hpp"

namespace treadle::detail::gpu {
namespace {

/// Of 16 values each, in a panel of `wgmma`'s.
constexpr std::int64_t panel_steps = 4;
constexpr int warpgroup_threads = 128;

struct FlashTiling {
  std::int64_t rows;
  std::int64_t keys;
  std::int64_t stages;
  bool uses_tma = false;
};

// The first that fits and suits the call is taken.
constexpr std::array background_flash_tilings{
    FlashTiling{192, 128, 3, true}, FlashTiling{128, 128, 2, true}, FlashTiling{128, 64, 2, true},
    FlashTiling{128, 128, 2},       FlashTiling{128, 64, 2},        FlashTiling{64, 64, 2}};
constexpr std::array fragment_flash_tilings{FlashTiling{16, 128, 1}, FlashTiling{16, 64, 1},
                                            FlashTiling{128, 64, 1}, FlashTiling{64, 64, 1},
                                            FlashTiling{64, 32, 1},  FlashTiling{128, 16, 1},
                                            FlashTiling{64, 16, 1}};

std::span<const FlashTiling> flash_tilings_for(const MatrixCores& cores) {
  if (cores.works_in_background) return background_flash_tilings;
  return fragment_flash_tilings;
}

/// A TMA steps forwards and evenly from row to row, and cannot stop at a batch's key length.
bool can_use_tma(const AttentionShape& shape, const MatrixCores& cores) {
  if (!cores.tma || shape.attention.has_key_lengths || shape.is_folded() ||
      shape.needs_wide_indices()) {
    return false;
  }
  const auto steps_forwards = [&](std::size_t slot, const Loops& rows) {
    return rows.strides[slot][0] > 0 && std::ranges::min(shape.batch.strides[slot]) >= 0;
  };
  return steps_forwards(0, shape.rows) && steps_forwards(1, shape.loops.keys) &&
         steps_forwards(2, shape.loops.keys);
}

/// A team's queries must fit in its registers.
bool can_attend(const MatrixCores& cores, const AttentionShape& shape) {
  if (!cores.register_tiles || cores.lanes < 8 || cores.lanes > 64) return false;
  const DType dtype = shape.call.inputs[0].dtype();
  const std::int64_t depth = shape.loops.depth.count();
  if (dtype == float32) return cores.has_bfloat16 && !cores.works_in_background && depth <= 128;
  return depth <= 256 &&
         ((dtype == float16 && cores.has_float16) || (dtype == bfloat16 && cores.has_bfloat16));
}

bool fits(const Launcher& launcher, const FlashSizes& sizes) {
  // The array `passed` of fragment_tiles.kernel.
  const std::int64_t passing_bytes = sizes.cores.is_mma ? 0 : sizes.teams() * 16 * 80;
  const std::int64_t most_registers = sizes.threads() > 3 * warpgroup_threads ? 144 : 224;
  return sizes.threads() <= launcher.limits.max_group_size &&
         sizes.shared_bytes() + passing_bytes <= launcher.shared_room(sizes.cores) &&
         sizes.tile_registers() <= most_registers &&
         // A pass of the copies takes at least a row.
         sizes.threads() >= power_of_two_above(2 * std::max(sizes.depth_steps, sizes.column_steps));
}

bool suits(const Launcher& launcher, const FlashSizes& sizes) {
  const std::int64_t rows = sizes.shape.rows.count();
  if (sizes.key_teams() > 1) return rows <= sizes.variant.rows;
  if (sizes.variant.rows == 64) return true;
  // A tall tile halves the copies. It must be more than half full, and leave few units idle.
  if (rows <= 64 || 3 * sizes.tiles() < 2 * launcher.driver.compute_units()) return false;
  if (sizes.variant.rows > 128) {
    // A third warpgroup gains about a tenth, unless it only adds rows that are absent or hidden.
    const std::int64_t least_rows = sizes.shape.attention.is_causal ? 2048 : 0;
    return rows >= least_rows &&
           8 * round_up(rows, sizes.variant.rows) <= 9 * round_up(rows, 128) &&
           sizes.tiles() >= 2 * launcher.driver.compute_units();
  }
  if (sizes.variant.uses_tma || sizes.planes > 1) return true;
  if (sizes.cores.works_in_background) {
    // A short causal call would mostly gain rows that are hidden.
    return sizes.tile_registers() <= 96 && (rows >= 1024 || !sizes.shape.attention.is_causal);
  }
  // Two such groups must fit on a unit, to hide each other's barriers.
  return sizes.fetching_registers() == 0 && sizes.tile_registers() <= 88;
}

}  // namespace

FlashSizes::FlashSizes(const AttentionShape& shape, const AttentionVariant& variant)
    : shape(shape),
      variant(variant),
      cores(*variant.cores),
      planes(shape.call.inputs[0].dtype() == float32 ? 3 : 1),
      depth_steps(ceil_div(shape.loops.depth.count(), 16)) {
  constexpr std::int64_t most_column_steps = 8;
  const std::int64_t steps = ceil_div(shape.loops.columns.count(), 16);
  column_tiles = ceil_div(steps, most_column_steps);
  column_steps =
      round_up(ceil_div(steps, column_tiles), cores.works_in_background ? panel_steps : 1);
}

int FlashSizes::threads() const {
  return static_cast<int>(teams()) * cores.lanes + (variant.uses_tma ? warpgroup_threads : 0);
}

std::int64_t FlashSizes::shared_bytes() const {
  const auto row_bytes = [&](std::int64_t steps) {
    return cores.works_in_background ? 32 * round_up(steps, panel_steps)
                                     : 32 * steps * planes + word_bytes;
  };
  const std::int64_t staged =
      variant.stages * variant.keys * (row_bytes(depth_steps) + row_bytes(column_steps));
  const std::int64_t queries = variant.rows * row_bytes(depth_steps);
  const std::int64_t barriers = 3 * variant.stages * word_bytes;
  if (variant.uses_tma) return staged + 2 * queries + barriers;
  if (cores.works_in_background) return staged + queries;
  const std::int64_t handed_over = (64 * column_steps + cores.lanes) * word_bytes;
  return std::max(staged, (key_teams() - 1) * handed_over);
}

std::int64_t FlashSizes::tile_registers() const {
  const std::int64_t key_steps = variant.keys / key_teams() / 16;
  const std::int64_t queries = cores.works_in_background ? 0 : 4 * planes * depth_steps;
  // They take the scores' place, unless they have planes, or two products run at once.
  const std::int64_t weights = variant.uses_tma || planes > 1 ? 4 * planes * key_steps : 0;
  return queries + 8 * key_steps + weights + 8 * column_steps + fetching_registers();
}

std::int64_t FlashSizes::fetching_registers() const {
  if (cores.is_mma && planes == 1) return 0;
  const std::int64_t values = variant.keys * 16 * std::max(depth_steps, column_steps);
  return values / (planes > 1 ? 1 : 2) / (32 * teams());
}

int FlashSizes::resident_groups(const Launcher& launcher) const {
  if (variant.uses_tma) return 1;
  constexpr std::int64_t unit_registers = 65536;
  const std::int64_t other_registers = planes > 1 ? 56 : 40;
  const std::int64_t registers = threads() * (tile_registers() + other_registers);
  const std::int64_t room =
      std::max(launcher.driver.most_shared_bytes(), cores.most_fixed_shared_bytes);
  std::int64_t groups = unit_registers / registers;
  // Only where a group can have all of a unit's shared memory is its size known.
  if (room > launcher.limits.shared_bytes) groups = std::min(groups, room / shared_bytes());
  return static_cast<int>(std::clamp<std::int64_t>(groups, 1, 4));
}

std::vector<AttentionVariant> flash_variants(const Launcher& launcher, const AttentionShape& shape,
                                             const MatrixCores& cores) {
  if (!can_attend(cores, shape)) return {};
  std::vector<AttentionVariant> variants;
  for (const auto& [rows, keys, stages, uses_tma] : flash_tilings_for(cores)) {
    AttentionVariant variant{&cores, rows, keys, stages, uses_tma};
    const FlashSizes sizes(shape, variant);
    if (!fits(launcher, sizes) || (uses_tma && !can_use_tma(shape, cores))) continue;
    const int fill =
        cores.works_in_background ? std::clamp(sizes.resident_groups(launcher), 2, 3) : 2;
    if (!uses_tma) variant.parts = key_parts(launcher, shape, variant, sizes.tiles(), fill);
    variants.push_back(variant);
  }
  const auto preferred = std::ranges::find_if(variants, [&](const AttentionVariant& variant) {
    return suits(launcher, {shape, variant});
  });
  if (preferred != variants.end()) std::iter_swap(variants.begin(), preferred);
  return variants;
}

}  // namespace treadle::detail::gpu
