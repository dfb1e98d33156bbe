// Plans Attention in plain arithmetic.
#include "core/types.hpp"
#include "gpu/attention/attention.hpp"
#include "kernel_files.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile attention_file{"attention", attention_kernel};

/// The kernel's file explains these.
struct Tiling {
  int threads;
  std::int64_t lanes;
  std::int64_t own_queries;
  std::int64_t own_keys;
  std::int64_t slice;

  std::int64_t queries() const { return threads / lanes * own_queries; }
  std::int64_t keys() const { return lanes * own_keys; }
  /// For each thread. Four rows of values must fit in the room of a slice of keys.
  std::int64_t most_columns() const { return std::min<std::int64_t>(own_keys * slice / 4, 16); }
  std::int64_t shared_bytes(DType type, std::int64_t query_slices) const {
    return ((query_slices * queries() + keys()) * (slice + 4) + queries() * (keys() + 4 + lanes)) *
           item_bytes(type);
  }
};

// The last two are for devices that allow only tiny groups, or little shared memory.
constexpr std::array tilings{Tiling{128, 8, 4, 8, 32}, Tiling{128, 8, 2, 8, 32},
                             Tiling{128, 8, 1, 8, 32}, Tiling{32, 4, 1, 4, 16},
                             Tiling{1, 1, 1, 4, 4}};

/// A thread with few registers fetches half as much at a time, if that leaves it some of the
/// queries.
Tiling fitted(Tiling tiling, const Launcher& launcher) {
  if (tiling.own_queries > 1 && 4 * tiling.slice >= launcher.driver.thread_registers())
    tiling.slice /= 2;
  return tiling;
}

/// Any more would leave room for too few groups on a compute unit.
std::int64_t shared_budget(const Launcher& launcher) {
  return std::min<std::int64_t>(launcher.limits.shared_bytes, 48 << 10);
}

std::int64_t own_columns(const AttentionShape& shape, const Tiling& tiling) {
  return std::clamp<std::int64_t>(
      power_of_two_above(ceil_div(shape.loops.columns.count(), tiling.lanes)), 4,
      tiling.most_columns());
}

/// A thread's scores and sums get half of the registers that its addresses leave.
bool fits_registers(const Launcher& launcher, const AttentionShape& shape, const Tiling& tiling) {
  return tiling.own_queries * (tiling.own_keys + own_columns(shape, tiling)) <=
         (launcher.driver.thread_registers() - 64) / 2;
}

/// Each of these computes the scores anew.
std::int64_t column_tiles(const AttentionShape& shape, const Tiling& tiling) {
  return ceil_div(shape.loops.columns.count(), tiling.lanes * own_columns(shape, tiling));
}

std::int64_t tile_count(const AttentionShape& shape, const Tiling& tiling) {
  return shape.batch.count() * ceil_div(shape.rows.count(), tiling.queries()) *
         column_tiles(shape, tiling);
}

void bind_matrix(KernelBuilder& kernel, const AttentionShape& shape, std::size_t slot,
                 const Loops& rows, const Loops& columns) {
  const Tensor& tensor = shape.call.inputs[slot];
  const bool has_vectors =
      vectors_if_packed(columns, {&shape.batch, &rows}, slot, tensor).width > 1;
  kernel.define({"VECTORS", slot}, has_vectors ? 1 : 0);
  kernel.index({"columns", slot}, columns.count());
  kernel.index({"column_stride", slot}, columns.strides[slot][0]);
  if (slot > 0) kernel.index({"key_step", slot}, rows.strides[slot][0]);
  (has_vectors ? bind_vectors : bind_elements)(kernel, slot, tensor);
}

}  // namespace

std::vector<AttentionVariant> plain_attention_variants(const Launcher& launcher,
                                                       const AttentionShape& shape) {
  const DType type = compute_type(shape.call.inputs[0].dtype());
  std::vector<AttentionVariant> variants;
  int most_threads = 0;
  bool has_chosen = false;
  for (const Tiling& listed : tilings) {
    const Tiling tiling = fitted(listed, launcher);
    if (tiling.threads > launcher.limits.max_group_size ||
        tiling.shared_bytes(type, 1) > shared_budget(launcher) ||
        !fits_registers(launcher, shape, tiling)) {
      continue;
    }
    const std::int64_t tiles = tile_count(shape, tiling);
    AttentionVariant variant{.rows = tiling.queries(), .keys = tiling.keys()};
    variant.parts = key_parts(launcher, shape, variant, tiles, 2);
    variants.push_back(variant);
    // The largest tiles that are more than half full and occupy the device.
    most_threads = std::max(most_threads, tiling.threads);
    if (has_chosen || tiling.threads < most_threads) continue;
    std::swap(variants.front(), variants.back());
    has_chosen =
        2 * shape.rows.count() > tiling.queries() && tiles >= launcher.driver.compute_units();
  }
  return variants;
}

void run_plain_attention(Launcher& launcher, const AttentionShape& shape,
                         const AttentionVariant& variant) {
  const AttentionLoops& loops = shape.loops;
  const DType type = compute_type(shape.call.inputs[0].dtype());
  const Tiling tiling =
      fitted(*std::ranges::find(tilings, variant.rows, &Tiling::queries), launcher);
  const std::int64_t slices = ceil_div(loops.depth.count(), tiling.slice);
  const bool keeps_queries = tiling.shared_bytes(type, slices) <= shared_budget(launcher);
  // A thread with more sums than this needs the registers of a fourth group.
  const bool has_few_sums =
      tiling.own_queries * own_columns(shape, tiling) * item_bytes(type) <= 128;
  const Grid grid{tile_count(shape, tiling) * variant.parts, tiling.threads,
                  shape.needs_wide_indices(), has_few_sums && type == float32 ? 4 : 3};
  AttentionLaunch(launcher, shape, variant, 1)
      .run(attention_file, grid, [&](KernelBuilder& kernel) {
        kernel.define("LANES", tiling.lanes);
        kernel.define("OWN_Q", tiling.own_queries);
        kernel.define("OWN_K", tiling.own_keys);
        kernel.define("OWN_V", own_columns(shape, tiling));
        kernel.define("SLICE", tiling.slice);
        kernel.define("SLICES", slices);
        kernel.define("KEEPS_QUERIES", keeps_queries ? 1 : 0);
        kernel.index("column_tiles", column_tiles(shape, tiling));
        bind_matrix(kernel, shape, 0, shape.rows, loops.depth);
        bind_matrix(kernel, shape, 1, loops.keys, loops.depth);
        bind_matrix(kernel, shape, 2, loops.keys, loops.columns);
      });
}

}  // namespace treadle::detail::gpu
