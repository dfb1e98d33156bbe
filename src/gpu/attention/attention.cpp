// Chooses among Attention's variants, and does what they all share.
#include "gpu/attention/attention.hpp"

#include <limits>

#include "core/fail.hpp"
#include "core/types.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile visibility_file{"visibility", visibility_kernel};
constexpr KernelFile attention_merge_file{"attention_merge", attention_merge_kernel};

/// Only TREADLE_VARIANT picks them.
constexpr MatrixCores portable_tiles{
    .file = {"portable_cores", {}},
    .step = {16, 8, 8},
    .register_tiles = KernelFile{"portable_tiles", portable_tiles_kernel}};

/// The columns that a group of attention_merge.kernel takes, and the parts for each of its threads.
constexpr int merged_columns = 32;
constexpr int most_own_parts = 8;

int merging_threads(const Launcher& launcher) { return launcher.group_size(256); }

enum class MaskKind : std::uint8_t { none, boolean, added };

const char* mask_word(MaskKind choice) {
  switch (choice) {
    case MaskKind::none: return "NO_MASK";
    case MaskKind::boolean: return "BOOL_MASK";
    case MaskKind::added: return "ADDED_MASK";
  }
  return nullptr;
}

/// How many times as fast as plain arithmetic the matrix cores must be, to be worth using.
double least_core_speed(const Launcher& launcher, const AttentionShape& shape) {
  if (shape.call.inputs[0].dtype() != float32) return 1;
  // float32 takes six products, and the splitting of its values besides. Plain arithmetic also has
  // smaller tiles, which do better on few rows, or where a unit would get less than one large tile.
  const std::int64_t rows = shape.rows.count();
  const double scores = static_cast<double>(shape.batch.count() * rows) *
                        static_cast<double>(shape.loops.keys.count());
  const bool fills_tiles = rows > 32 && scores >= 64.0 * 64 * launcher.driver.compute_units();
  return fills_tiles ? 8 : std::numeric_limits<double>::infinity();
}

AttentionVariant preferred_variant(const Launcher& launcher, const AttentionShape& shape) {
  double speed_to_beat = least_core_speed(launcher, shape);
  std::vector<AttentionVariant> fastest;
  for (const MatrixCores& cores : launcher.driver.matrix_cores()) {
    if (cores.speed <= speed_to_beat) continue;
    std::vector<AttentionVariant> variants = flash_variants(launcher, shape, cores);
    if (variants.empty()) continue;
    fastest = std::move(variants);
    speed_to_beat = cores.speed;
  }
  return fastest.empty() ? plain_attention_variants(launcher, shape).front() : fastest.front();
}

/// The first whose name has what TREADLE_VARIANT says. Each may be whole or split.
AttentionVariant forced_variant(const Launcher& launcher, const AttentionShape& shape) {
  std::vector<AttentionVariant> variants{preferred_variant(launcher, shape)};
  const auto add = [&](const std::vector<AttentionVariant>& more) {
    variants.insert(variants.end(), more.begin(), more.end());
  };
  add(plain_attention_variants(launcher, shape));
  for (const MatrixCores& cores : launcher.driver.matrix_cores())
    add(flash_variants(launcher, shape, cores));
  add(flash_variants(launcher, shape, portable_tiles));
  for (AttentionVariant variant : variants) {
    if (launcher.choices.forces(variant.name())) return variant;
    if (variant.uses_tma || merging_threads(launcher) < merged_columns) continue;
    variant.parts = variant.parts > 1 ? 1 : 3;
    if (launcher.choices.forces(variant.name())) return variant;
  }
  return variants.front();
}

}  // namespace

std::string AttentionVariant::name() const {
  const std::string_view method = uses_tma ? "tma" : cores != nullptr ? cores->file.name : "plain";
  return fmt::format("attention:{}-{}x{}x{}-{}", method, rows, keys, stages,
                     parts > 1 ? fmt::format("split{}", parts) : "whole");
}

AttentionShape::AttentionShape(const Call& call)
    : call(call),
      attention(std::get<Attention>(call.primitive)),
      loops(plan_attention(call)),
      batch(loops.batch),
      rows(loops.queries) {
  constexpr std::int64_t most_folded_queries = 64;
  if (rows.count() > most_folded_queries) return;
  AxisMask shared = 0;
  for (std::size_t loop = 0; loop < batch.rank(); ++loop) {
    const auto is_same = [&](std::size_t slot) { return batch.strides[slot][loop] == 0; };
    if (attention.has_key_lengths && !is_same(attention.key_lengths_slot())) continue;
    if (is_same(1) && is_same(2)) shared |= AxisMask{1} << loop;
  }
  const Loops heads = select_loops(batch, shared);
  rows = nest_loops({&heads, &loops.queries});
  batch = select_loops(batch, ~shared);
}

bool AttentionShape::needs_wide_indices() const {
  return is_wide(call) || is_wide(rows.count() + loops.keys.count());
}

std::int64_t key_parts(const Launcher& launcher, const AttentionShape& shape,
                       const AttentionVariant& variant, std::int64_t tiles, int fill) {
  // With fewer keys the second launch would not be repaid, nor in a part the writing of its sums.
  constexpr std::int64_t least_keys = 512;
  const std::int64_t least_part_keys = std::clamp<std::int64_t>(4 * shape.rows.count(), 64, 256);
  const std::int64_t keys = shape.loops.keys.count();
  const std::int64_t units = launcher.driver.compute_units();
  // The parts' sums also hold no more numbers than the keys and values do.
  const std::int64_t most_parts = std::min<std::int64_t>(
      merging_threads(launcher) / merged_columns * most_own_parts, 2 * keys / shape.rows.count());
  if (tiles >= units || keys < least_keys || most_parts == 0) return 1;
  const std::int64_t wanted = std::min({fill * units / tiles, keys / least_part_keys, most_parts});
  return ceil_div(keys, round_up(ceil_div(keys, wanted), variant.keys));
}

AttentionLaunch::AttentionLaunch(Launcher& launcher, const AttentionShape& shape,
                                 const AttentionVariant& variant, double late_scale)
    : launcher_(launcher), shape_(shape), variant_(variant), late_scale_(late_scale) {
  if (variant.parts == 1) return;
  const DType type = compute_type(shape.call.inputs[0].dtype());
  const Device device = shape.call.out.device();
  const std::int64_t records = shape.batch.count() * shape.rows.count() * variant.parts;
  part_weights_ = allocate_scratch({records, 2}, type, device);
  part_sums_ = allocate_scratch({records, round_up(shape.loops.columns.count(), 4)}, type, device);
}

void AttentionLaunch::describe_results(KernelBuilder& kernel, Parameter::Kind of_parts) const {
  const Call& call = shape_.call;
  kernel.define_value_type(compute_type(call.inputs[0].dtype()));
  kernel.index("rows", shape_.rows.count());
  kernel.index("columns", shape_.loops.columns.count());
  bind_places(kernel, call);
  bind_loops(kernel, "BATCH", shape_.batch);
  bind_loops(kernel, "ROW", shape_.rows);
  bind_loops(kernel, "COLUMN", shape_.loops.columns, call.own_inputs());
  if (variant_.parts == 1) return;
  kernel.index("parts", variant_.parts);
  kernel.buffer("part_weights", part_weights_, of_parts);
  kernel.index("part_columns", part_sums_.shape()[1]);
  kernel.buffer("part_sums", part_sums_, of_parts, of_parts == Parameter::Kind::output);
}

void AttentionLaunch::describe_common(KernelBuilder& kernel) const {
  const Call& call = shape_.call;
  const Attention& attention = shape_.attention;
  const AttentionLoops& loops = shape_.loops;
  kernel.include(visibility_file);
  kernel.define("TILE_Q", variant_.rows);
  kernel.define("TILE_K", variant_.keys);
  kernel.define("FOLDS", shape_.is_folded() ? 1 : 0);
  kernel.define("SPLITS", variant_.parts > 1 ? 1 : 0);
  kernel.index("row_tiles", ceil_div(shape_.rows.count(), variant_.rows));
  kernel.index("queries", loops.queries.count());
  kernel.index("keys", loops.keys.count());
  kernel.scalar("is_causal", attention.is_causal, bool_);
  kernel.scalar("scale", attention.scale, compute_type(call.inputs[0].dtype()));

  MaskKind kind = MaskKind::none;
  if (attention.has_mask)
    kind = call.inputs[3].dtype() == bool_ ? MaskKind::boolean : MaskKind::added;
  kernel.define_choice("MASK", kind, mask_word);
  if (attention.has_mask) {
    bind_elements(kernel, 3, call.inputs[3]);
    kernel.index("key_step_3", loops.keys.strides[3][0]);
  }
  const std::size_t lengths_slot = attention.has_key_lengths ? attention.key_lengths_slot() : 0;
  kernel.define("LENGTHS_SLOT", static_cast<std::int64_t>(lengths_slot));
  if (attention.has_key_lengths)
    kernel.buffer("key_lengths", call.inputs[lengths_slot], Parameter::Kind::input);

  describe_results(kernel, Parameter::Kind::output);
  VectorAxis axis;
  if (variant_.parts == 1) {
    axis =
        vectors_if_packed(loops.columns, {&shape_.rows, &shape_.batch}, call.out_slot(), call.out);
    bind_epilogue(kernel, call, axis);
  }
  kernel.define("WIDTH", variant_.parts > 1 ? 4 : axis.width);
}

void AttentionLaunch::finish() {
  if (launcher_.prepared != nullptr) launcher_.prepared->back()->kernel = variant_.name();
  if (variant_.parts == 1) return;
  const Grid grid{shape_.batch.count() * shape_.rows.count() *
                      ceil_div(shape_.loops.columns.count(), merged_columns),
                  merging_threads(launcher_), shape_.needs_wide_indices()};
  launcher_.launch(attention_merge_file, grid, [&](KernelBuilder& kernel) {
    kernel.define("OWN_PARTS",
                  power_of_two_above(ceil_div(variant_.parts, grid.group_size / merged_columns)));
    kernel.scalar("late_scale", late_scale_, part_sums_.dtype());
    describe_results(kernel, Parameter::Kind::input);
    bind_epilogue(kernel, shape_.call, {});
  });
}

void run(Launcher& launcher, const Call& call, const Attention& /*attention*/) {
  const AttentionShape shape(call);
  const AttentionVariant variant = launcher.choices.is_forcing()
                                       ? forced_variant(launcher, shape)
                                       : preferred_variant(launcher, shape);
  (variant.cores != nullptr ? run_flash_attention : run_plain_attention)(launcher, shape, variant);
}

}  // namespace treadle::detail::gpu
