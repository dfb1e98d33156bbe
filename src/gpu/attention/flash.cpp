// Launches Attention on matrix cores.
#include <numbers>

#include "core/types.hpp"
#include "gpu/attention/element_order.hpp"
#include "gpu/attention/flash_tilings.hpp"
#include "gpu/scratch.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile flash_file{"flash", flash_kernel};
constexpr KernelFile flash_tma_file{"flash_tma", flash_tma_kernel};
constexpr KernelFile flash_rows_file{"flash_rows", flash_rows_kernel};
constexpr KernelFile fragment_tiles_file{"fragment_tiles", fragment_tiles_kernel};

std::int64_t word_values(const Tensor& tensor) { return word_bytes / item_bytes(tensor.dtype()); }

/// `tensor`, or a copy of it, whose rows are whole aligned words.
Tensor with_aligned_rows(Launcher& launcher, const Tensor& tensor) {
  const std::size_t last = tensor.shape().size() - 1;
  std::int64_t bits = tensor.shape()[last];
  Shape distinct = tensor.shape();
  for (std::size_t axis = 0; axis < last; ++axis) {
    if (distinct[axis] > 1) bits |= tensor.strides()[axis];
    if (tensor.strides()[axis] == 0) distinct[axis] = 1;
  }
  if (bits % word_values(tensor) == 0 && tensor.strides()[last] == 1 &&
      is_aligned(tensor, word_bytes)) {
    return tensor;
  }
  const Tensor packed = packed_along(launcher, view_of(tensor, distinct, tensor.strides()), last,
                                     word_values(tensor));
  return view_of(packed, tensor.shape(), broadcast_strides(distinct, packed.strides(), last + 1));
}

/// With the zeros that `with_aligned_rows` may have added, which the kernels read too.
Tensor with_whole_words(const Tensor& tensor) {
  Shape shape = tensor.shape();
  Strides strides = tensor.strides();
  shape.back() = round_up(shape.back(), word_values(tensor));
  strides.back() = 1;
  return view_of(tensor, shape, strides);
}

/// The same memory as uint32, which each hold a float32 or two neighbours in a row.
Tensor as_uint32(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  const std::int64_t together = item_bytes(uint32) / item_bytes(impl.dtype);
  Shape shape = impl.shape;
  Strides strides = impl.strides;
  for (std::int64_t& stride : strides) stride /= together;
  shape.back() /= together;
  strides.back() = 1;
  return Tensor(
      std::make_shared<TensorImpl>(impl.storage, uint32, shape, strides, impl.offset / together));
}

void bind_tensor_map(KernelBuilder& kernel, const AttentionShape& shape, std::size_t slot,
                     const Loops& rows, std::int64_t tile) {
  const Tensor& tensor = shape.call.inputs[slot];
  TensorMap map = map_of_matrices(tensor.shape().back(), rows.count(), rows.strides[slot][0],
                                  extent_of(shape.batch.sizes, shape.batch.strides[slot]));
  map.rows = tile;
  kernel.tensor_map({"map", slot}, tensor, map);
}

void describe_tma(KernelBuilder& kernel, const FlashSizes& sizes, const Grid& grid) {
  const AttentionShape& shape = sizes.shape;
  kernel.include(*sizes.cores.tma);
  kernel.index("works", sizes.tiles());
  kernel.index("groups", grid.groups);
  bind_tensor_map(kernel, shape, 0, shape.rows, sizes.variant.rows);
  bind_tensor_map(kernel, shape, 1, shape.loops.keys, sizes.variant.keys);
  bind_tensor_map(kernel, shape, 2, shape.loops.keys, sizes.variant.keys);
}

void describe_copies(KernelBuilder& kernel, const FlashSizes& sizes, const Grid& grid) {
  const AttentionShape& shape = sizes.shape;
  kernel.define("SIZED_AT_LAUNCH", grid.shared_bytes > 0 ? 1 : 0);
  kernel.define("SHARED_UNITS", sizes.shared_bytes() / word_bytes);
  kernel.buffer("source_0", as_uint32(with_whole_words(shape.call.inputs[0])),
                Parameter::Kind::input);
  for (const std::size_t slot : {1, 2}) {
    const Tensor& tensor = shape.call.inputs[slot];
    kernel.buffer_of_words({"source", slot}, with_whole_words(tensor));
    kernel.define({"COPIERS", slot},
                  power_of_two_above(2 * (slot == 1 ? sizes.depth_steps : sizes.column_steps)));
    kernel.index({"columns", slot}, tensor.shape().back());
    kernel.index({"word_step", slot}, shape.loops.keys.strides[slot][0] / word_values(tensor));
  }
}

/// So many batches' keys and values stay in the level 2 cache together.
std::int64_t band_of(const AttentionShape& shape) {
  constexpr std::int64_t cached_bytes = 16 << 20;
  const AttentionLoops& loops = shape.loops;
  const std::int64_t batch_bytes = loops.keys.count() *
                                   (loops.depth.count() + loops.columns.count()) *
                                   item_bytes(shape.call.inputs[0].dtype());
  return std::clamp<std::int64_t>(cached_bytes / batch_bytes, 1, shape.batch.count());
}

}  // namespace

void run_flash_attention(Launcher& launcher, const AttentionShape& unaligned,
                         const AttentionVariant& variant) {
  Call call = unaligned.call;
  for (const std::size_t slot : {0, 1, 2})
    call.inputs[slot] = with_aligned_rows(launcher, call.inputs[slot]);
  const AttentionShape shape(call);
  const Attention& attention = shape.attention;
  const FlashSizes sizes(shape, variant);
  const MatrixCores& cores = sizes.cores;
  const bool is_bfloat = call.inputs[0].dtype() != float16;
  const auto order = element_order(launcher, call.out.device(), cores, is_bfloat);

  Grid grid{sizes.tiles() * variant.parts, sizes.threads(), shape.needs_wide_indices(),
            sizes.resident_groups(launcher)};
  if (variant.uses_tma)
    grid.groups = std::min<std::int64_t>(grid.groups, launcher.driver.compute_units());
  grid.shared_bytes = launcher.sized_at_launch(cores, sizes.shared_bytes());
  // Folding the scale into the exponent needs the largest score to stay the largest.
  const bool scales_first = !(attention.scale > 1e-30 && attention.scale < 1e30) ||
                            (attention.has_mask && call.inputs[3].dtype() != bool_);
  const double late_scale = scales_first ? 1 : attention.scale;
  const auto describe = [&](KernelBuilder& kernel) {
    kernel.include(flash_rows_file);
    if (!cores.works_in_background) kernel.include(fragment_tiles_file);
    define_fragments(kernel, cores, is_bfloat);
    kernel.include(*cores.register_tiles);
    kernel.define("IN_BACKGROUND", cores.works_in_background ? 1 : 0);
    kernel.define("MMA_LAYOUT", order ? 1 : 0);
    if (order) {
      kernel.define("LEFT_ORDER", (*order)[0]);
      kernel.define("SUM_ORDER", (*order)[1]);
    }
    kernel.define("KEY_TEAMS", sizes.key_teams());
    kernel.define("PLANES", sizes.planes);
    kernel.define("STAGES", variant.stages);
    kernel.define("STEPS_1", sizes.depth_steps);
    kernel.define("STEPS_2", sizes.column_steps);
    const std::int64_t tiled_columns = sizes.column_tiles * sizes.column_steps * 16;
    kernel.define("HAS_WHOLE_TILES", tiled_columns == shape.loops.columns.count() ? 1 : 0);
    kernel.define("SCALES_FIRST", scales_first ? 1 : 0);
    kernel.scalar("to_base_2", late_scale * std::numbers::log2e, float32);
    kernel.index("column_tiles", sizes.column_tiles);
    kernel.index("batches", shape.batch.count());
    kernel.index("band", band_of(shape));
    kernel.index("bands", ceil_div(shape.batch.count(), band_of(shape)));
    if (attention.has_mask) {
      const Strides& steps = shape.rows.strides[3];
      kernel.define("MASK_ROWS", std::ranges::count(steps, 0) < std::ssize(steps) ? 1 : 0);
    }
    (variant.uses_tma ? describe_tma : describe_copies)(kernel, sizes, grid);
  };
  AttentionLaunch(launcher, shape, variant, late_scale)
      .run(variant.uses_tma ? flash_tma_file : flash_file, grid, describe);
}

}  // namespace treadle::detail::gpu
