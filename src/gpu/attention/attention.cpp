// Plans Attention in plain arithmetic.
#include "gpu/attention/attention.hpp"

#include "core/types.hpp"
#include "kernel_files.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile attention_file{"attention", attention_kernel};
constexpr KernelFile visibility_file{"visibility", visibility_kernel};

enum class MaskKind : std::uint8_t { none, boolean, added };

const char* mask_word(MaskKind choice) {
  switch (choice) {
    case MaskKind::none: return "NO_MASK";
    case MaskKind::boolean: return "BOOL_MASK";
    case MaskKind::added: return "ADDED_MASK";
  }
  return nullptr;
}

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

struct AttentionPlan {
  Tiling tiling{};
  std::int64_t own_columns = 0;
  std::int64_t query_tiles = 0;
  /// Each of these computes the scores anew.
  std::int64_t column_tiles = 0;
  std::int64_t groups = 0;
};

/// Any more would leave room for too few groups on a compute unit.
std::int64_t shared_budget(const Launcher& launcher) {
  return std::min<std::int64_t>(launcher.limits.shared_bytes, 48 << 10);
}

/// The largest tiles that fit, are more than half full and occupy the device.
AttentionPlan plan_tiles(const Launcher& launcher, const AttentionLoops& loops, DType type) {
  const std::int64_t columns = loops.columns.count();
  AttentionPlan plan;
  for (const Tiling& tiling : tilings) {
    if (tiling.threads < plan.tiling.threads) break;
    if (tiling.threads > launcher.limits.max_group_size ||
        tiling.shared_bytes(type, 1) > shared_budget(launcher)) {
      continue;
    }
    plan.tiling = tiling;
    plan.own_columns = std::clamp<std::int64_t>(power_of_two_above(ceil_div(columns, tiling.lanes)),
                                                4, tiling.most_columns());
    plan.query_tiles = ceil_div(loops.queries.count(), tiling.queries());
    plan.column_tiles = ceil_div(columns, tiling.lanes * plan.own_columns);
    plan.groups = loops.batch.count() * plan.query_tiles * plan.column_tiles;
    if (2 * loops.queries.count() > tiling.queries() &&
        plan.groups >= launcher.driver.compute_units()) {
      break;
    }
  }
  return plan;
}

void bind_strides(KernelBuilder& kernel, std::size_t slot, const Loops& rows,
                  const Loops& columns) {
  kernel.index({"row_stride", slot}, rows.strides[slot][0]);
  kernel.index({"column_stride", slot}, columns.strides[slot][0]);
}

void bind_matrix(KernelBuilder& kernel, const Call& call, std::size_t slot, const Loops& batch,
                 const Loops& rows, const Loops& columns) {
  const Tensor& tensor = call.inputs[slot];
  const bool has_vectors = vectors_if_packed(columns, {&batch, &rows}, slot, tensor).width > 1;
  kernel.define({"VECTORS", slot}, has_vectors ? 1 : 0);
  kernel.index({"columns", slot}, columns.count());
  bind_strides(kernel, slot, rows, columns);
  (has_vectors ? bind_vectors : bind_elements)(kernel, slot, tensor);
}

}  // namespace

void bind_visibility(KernelBuilder& kernel, const Call& call, const AttentionLoops& loops) {
  const auto& attention = std::get<Attention>(call.primitive);
  MaskKind kind = MaskKind::none;
  if (attention.has_mask) {
    kind = call.inputs[3].dtype() == bool_ ? MaskKind::boolean : MaskKind::added;
    bind_elements(kernel, 3, call.inputs[3]);
  }
  kernel.define_choice("MASK", kind, mask_word);
  kernel.index("queries", loops.queries.count());
  kernel.index("keys", loops.keys.count());
  kernel.scalar("is_causal", attention.is_causal, bool_);
  kernel.define("LENGTHS_SLOT", attention.has_key_lengths
                                    ? static_cast<std::int64_t>(attention.key_lengths_slot())
                                    : 0);
  if (attention.has_key_lengths) {
    kernel.buffer("key_lengths", call.inputs[attention.key_lengths_slot()], Parameter::Kind::input);
  }
  kernel.include(visibility_file);
}

void run(Launcher& launcher, const Call& call, const Attention& attention) {
  if (run_flash_attention(launcher, call)) return;
  const AttentionLoops loops = plan_attention(call);
  const DType type = compute_type(call.inputs[0].dtype());
  const AttentionPlan plan = plan_tiles(launcher, loops, type);
  const Tiling& tiling = plan.tiling;
  const std::int64_t slices = ceil_div(loops.depth.count(), tiling.slice);
  const bool keeps_queries = tiling.shared_bytes(type, slices) <= shared_budget(launcher);
  const VectorAxis axis =
      vectors_if_packed(loops.columns, {&loops.queries, &loops.batch}, call.out_slot(), call.out);
  // A thread with more sums than this needs the registers of a fourth group.
  const bool has_few_sums = tiling.own_queries * plan.own_columns * item_bytes(type) <= 128;
  const Grid grid{plan.groups, tiling.threads,
                  is_wide(call) || is_wide(loops.queries.count() + loops.keys.count()),
                  has_few_sums && type == float32 ? 4 : 3};
  launcher.launch(attention_file, grid, [&](KernelBuilder& kernel) {
    kernel.define_value_type(type);
    kernel.define("LANES", tiling.lanes);
    kernel.define("OWN_Q", tiling.own_queries);
    kernel.define("OWN_K", tiling.own_keys);
    kernel.define("OWN_V", plan.own_columns);
    kernel.define("SLICE", tiling.slice);
    kernel.define("SLICES", slices);
    kernel.define("KEEPS_QUERIES", keeps_queries ? 1 : 0);
    kernel.define("WIDTH", axis.width);
    kernel.index("query_tiles", plan.query_tiles);
    kernel.index("column_tiles", plan.column_tiles);
    kernel.scalar("scale", attention.scale, type);
    bind_visibility(kernel, call, loops);
    if (attention.has_mask) bind_strides(kernel, 3, loops.queries, loops.keys);
    bind_matrix(kernel, call, 0, loops.batch, loops.queries, loops.depth);
    bind_matrix(kernel, call, 1, loops.batch, loops.keys, loops.depth);
    bind_matrix(kernel, call, 2, loops.batch, loops.keys, loops.columns);
    bind_places(kernel, call);
    bind_loops(kernel, "BATCH", loops.batch);
    bind_loops(kernel, "ROW", loops.queries, call.own_inputs());
    bind_loops(kernel, "COLUMN", loops.columns, call.own_inputs());
    bind_epilogue(kernel, call, axis);
  });
}

}  // namespace treadle::detail::gpu
