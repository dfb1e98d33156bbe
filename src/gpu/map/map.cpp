// Plans Map and Gather.
#include "core/fail.hpp"
#include "core/types.hpp"
#include "gpu/fusing.hpp"
#include "gpu/index_faults.hpp"
#include "kernel_files.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile map_file{"map", map_kernel};
constexpr KernelFile transpose_file{"transpose", transpose_kernel};

std::int64_t items_of(const VectorAxis& axis) { return axis.width == 4 ? 2 : 4; }

Grid map_grid(const Launcher& launcher, const Call& call, const Loops& loops,
              const VectorAxis& axis) {
  const int group_size = launcher.group_size(128);
  return {ceil_div(loops.count(), items_of(axis) * axis.width * group_size), group_size,
          is_wide(call)};
}

void describe_map(KernelBuilder& kernel, const Call& call, const Loops& loops,
                  const VectorAxis& axis) {
  kernel.define("WIDTH", axis.width);
  kernel.define("ITEMS", items_of(axis));
  kernel.define("GATHERS", call.is<Gather>() ? 1 : 0);
  kernel.index("count", loops.count());
  bind_places(kernel, call);
  bind_loops(kernel, "ELEMENT", loops);
  bind_epilogue(kernel, call, axis);
}

/// An input that is packed along some other loop than the output is.
struct TransposedInput {
  std::size_t slot = 0;
  std::size_t loop = 0;
};

std::optional<TransposedInput> find_transposed_input(const Call& call, const Loops& loops) {
  // On a narrower strip, the caches do as well as a tile that is mostly empty.
  constexpr std::int64_t least_side = 16;
  if (loops.sizes.back() < least_side) return std::nullopt;
  for (std::size_t slot = 0; slot < call.inputs.size(); ++slot) {
    const Strides& strides = loops.strides[slot];
    if (std::abs(strides.back()) <= 1 || call.inputs[slot].dtype() == bool_) continue;
    for (std::size_t loop = 0; loop + 1 < loops.rank(); ++loop) {
      if (std::abs(strides[loop]) == 1 && loops.sizes[loop] >= least_side) {
        return TransposedInput{slot, loop};
      }
    }
  }
  return std::nullopt;
}

void launch_transpose(Launcher& launcher, const Call& call, const Loops& loops,
                      TransposedInput transposed) {
  const Tensor& input = call.inputs[transposed.slot];
  const DType type = compute_type(input.dtype());
  Call rest = call;
  for (Node& node : rest.epilogue) {
    if (node.op == Op::input && node.args[0] == transposed.slot) node = {Op::result, type};
  }
  const AxisMask row_loop = AxisMask{1} << transposed.loop;
  const AxisMask column_loop = AxisMask{1} << (loops.rank() - 1);
  const Loops rows = select_loops(loops, row_loop);
  const Loops columns = select_loops(loops, column_loop);
  const Loops batch = select_loops(loops, ~(row_loop | column_loop));

  // A thread moves at most 16 elements, and the tile must fit with its padding.
  const int group_size = launcher.group_size(256);
  std::int64_t tile = std::min(rows.count(), columns.count()) >= 64 ? 64 : 32;
  while (tile * tile > std::int64_t{16} * group_size ||
         tile * (tile + 1) * item_bytes(type) > launcher.limits.shared_bytes) {
    tile /= 2;
  }
  // Shearing reads an eighth more, which only long rows repay.
  constexpr std::int64_t aligned_run = 8;
  const bool is_ragged = rows.strides[call.out_slot()][0] % aligned_run != 0;
  const bool has_room =
      tile * (tile + aligned_run + 1) * item_bytes(type) <= launcher.limits.shared_bytes;
  const bool shears = is_ragged && has_room && tile == 64 && columns.count() >= 512;
  const std::int64_t shear = shears ? aligned_run : 0;
  const std::int64_t row_tiles = ceil_div(rows.count(), tile);
  const std::int64_t column_tiles = ceil_div(columns.count() + shear, tile);
  const Grid grid{row_tiles * column_tiles * batch.count(), group_size, is_wide(call)};
  launcher.launch(transpose_file, grid, [&](KernelBuilder& kernel) {
    kernel.define("TILE", tile);
    kernel.define("SHEAR", shear);
    kernel.define("TRANSPOSED", static_cast<std::int64_t>(transposed.slot));
    kernel.define_value_type(type);
    kernel.index("rows", rows.count());
    kernel.index("columns", columns.count());
    kernel.index("row_tiles", row_tiles);
    kernel.index("column_tiles", column_tiles);
    bind_places(kernel, rest);
    bind_loops(kernel, "BATCH", batch);
    bind_loops(kernel, "ROW", rows);
    bind_loops(kernel, "COLUMN", columns);
    bind_elements(kernel, transposed.slot, input);
    kernel.text([&] { return fmt::format("#define LOAD_TRANSPOSED LOAD_{}\n", transposed.slot); });
    bind_epilogue(kernel, rest, {});
  });
}

}  // namespace

void run(Launcher& launcher, const Call& call, const Map& /*map*/) {
  const Loops loops = plan_elements(call);
  if (const auto transposed = find_transposed_input(call, loops)) {
    return launch_transpose(launcher, call, loops, *transposed);
  }
  const VectorAxis axis = vectors_if_packed(loops, {}, call.out_slot(), call.out);
  launcher.launch(map_file, map_grid(launcher, call, loops, axis),
                  [&](KernelBuilder& kernel) { describe_map(kernel, call, loops, axis); });
}

PlannedLaunch plan_short_map(const Launcher& launcher, const Call& call) {
  const Loops loops = plan_elements(call);
  const VectorAxis axis = vectors_if_packed(loops, {}, call.out_slot(), call.out);
  return {map_file, map_grid(launcher, call, loops, axis),
          [&call, loops, axis](KernelBuilder& kernel) { describe_map(kernel, call, loops, axis); }};
}

void run(Launcher& launcher, const Call& call, const Gather& gather) {
  const Loops loops = plan_elements(call);
  const Tensor& source = call.inputs[0];
  VectorAxis axis;
  if (loops.strides[1].back() == 0) axis = vectors_if_packed(loops, {}, call.out_slot(), call.out);
  if (source.strides().back() % 4 != 0) axis.keeps_alignment[0] = false;
  with_faults(launcher, [&](Launcher& planner) {
    planner.launch(map_file, map_grid(planner, call, loops, axis), [&](KernelBuilder& kernel) {
      describe_map(kernel, call, loops, axis);
      kernel.define_value_type(source.dtype());
      kernel.index("choices", source.shape().back());
      kernel.index("choice_stride", source.strides().back());
      kernel.scalar("wraps", gather.wraps_negative, bool_);
      bind_faults(kernel, call);
      bind_input(kernel, call, 0, axis);
      bind_elements(kernel, 1, call.inputs[1]);
    });
  });
}

}  // namespace treadle::detail::gpu
