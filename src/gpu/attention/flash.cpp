// Plans Attention on matrix cores.
#include <numbers>

#include "core/types.hpp"
#include "gpu/attention/attention.hpp"
#include "gpu/scratch.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile flash_file{"flash", flash_kernel};
constexpr KernelFile flash_merge_file{"flash_merge", flash_merge_kernel};

/// The values in a row of a panel of shared memory, and in what one thread copies at a time.
constexpr std::int64_t panel_width = 64;
constexpr std::int64_t copy_width = 8;
/// A warp's queries must fit in its registers.
constexpr std::int64_t deepest_query = 256;
constexpr int merge_threads = 256;
constexpr std::int64_t most_key_parts = 64;
/// With fewer keys, a part would not repay its share of the second launch.
constexpr std::int64_t least_part_keys = 256;

/// `tensor`, or a copy of it, whose rows are whole aligned units of `copy_width` values.
Tensor with_aligned_rows(Launcher& launcher, const Tensor& tensor) {
  const std::size_t last = tensor.shape().size() - 1;
  std::int64_t bits = tensor.shape()[last];
  Shape distinct = tensor.shape();
  for (std::size_t axis = 0; axis < last; ++axis) {
    if (distinct[axis] > 1) bits |= tensor.strides()[axis];
    if (tensor.strides()[axis] == 0) distinct[axis] = 1;
  }
  if (bits % copy_width == 0 && tensor.strides()[last] == 1 && is_aligned(tensor, 16))
    return tensor;
  const Tensor packed =
      packed_along(launcher, view_of(tensor, distinct, tensor.strides()), last, copy_width);
  return view_of(packed, tensor.shape(), broadcast_strides(distinct, packed.strides(), last + 1));
}

/// The same memory as uint32, which each hold two neighbours in a row.
Tensor as_pairs(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  Shape shape = impl.shape;
  Strides strides = impl.strides;
  for (std::int64_t& stride : strides) stride /= 2;
  shape.back() = round_up(shape.back(), copy_width) / 2;
  strides.back() = 1;
  return Tensor(
      std::make_shared<TensorImpl>(impl.storage, uint32, shape, strides, impl.offset / 2));
}

class FlashPlanner {
 public:
  FlashPlanner(Launcher& launcher, const Call& call, const MatrixCores& cores)
      : launcher_(launcher),
        call_(call),
        attention_(std::get<Attention>(call.primitive)),
        cores_(cores),
        loops_(plan_attention(call)),
        batch_(loops_.batch),
        rows_(loops_.queries),
        key_panels_(power_of_two_above(ceil_div(loops_.depth.count(), panel_width))),
        value_panels_(loops_.columns.count() > panel_width ? 2 : 1) {
    if (loops_.queries.count() <= 64) fold_shared_heads();
    choose_tiles();
  }

  void run() {
    const Device device = call_.out.device();
    if (parts_ > 1) {
      const std::int64_t records = batch_.count() * rows_.count() * parts_;
      part_weights_ = allocate_scratch({records, 2}, float32, device);
      part_sums_ = allocate_scratch({records, loops_.columns.count()}, float32, device);
    }
    const bool is_wide_call = is_wide(call_) || is_wide(rows_.count() + loops_.keys.count());
    launcher_.launch(flash_file,
                     {tiles() * parts_, threads_, is_wide_call, resident_groups_, shared_bytes()},
                     [&](KernelBuilder& kernel) { describe_flash(kernel); });
    if (parts_ == 1) return;
    const std::int64_t groups =
        batch_.count() * rows_.count() * ceil_div(loops_.columns.count(), 32);
    launcher_.launch(
        flash_merge_file, {groups, merge_threads, is_wide_call}, [&](KernelBuilder& kernel) {
          kernel.define("OWN_PARTS", power_of_two_above(ceil_div(parts_, merge_threads / 32)));
          describe_shared(kernel, Parameter::Kind::input);
          bind_epilogue(kernel, call_, {});
        });
  }

 private:
  std::int64_t row_tiles() const { return ceil_div(rows_.count(), threads_ / 2); }
  std::int64_t column_tiles() const {
    return ceil_div(loops_.columns.count(), value_panels_ * panel_width);
  }
  std::int64_t tiles() const { return batch_.count() * row_tiles() * column_tiles(); }
  /// Two stages of keys and values.
  std::int64_t shared_bytes() const {
    return 2 * (key_panels_ + value_panels_) * panel_width * tile_keys_ * 2;
  }
  /// Folding the scale into the exponent needs the largest score to stay the largest.
  bool scales_first() const {
    return !(attention_.scale > 1e-30) || (attention_.has_mask && call_.inputs[3].dtype() != bool_);
  }

  void fold_shared_heads() {
    AxisMask shared = 0;
    for (std::size_t loop = 0; loop < batch_.rank(); ++loop) {
      const auto is_same = [&](std::size_t slot) { return batch_.strides[slot][loop] == 0; };
      if (attention_.has_key_lengths && !is_same(attention_.key_lengths_slot())) continue;
      if (is_same(1) && is_same(2)) shared |= AxisMask{1} << loop;
    }
    const Loops heads = select_loops(batch_, shared);
    rows_ = nest_loops({&heads, &loops_.queries});
    batch_ = select_loops(batch_, ~shared);
  }

  void choose_tiles() {
    const std::int64_t units = launcher_.driver.compute_units();
    // A taller tile halves the reads of the keys. Two short ones hide each other's start and end,
    // which matters more where the product runs in the background and the keys are few.
    const bool is_brief = cores_.works_in_background && loops_.keys.count() * key_panels_ < 4096;
    threads_ = 256;
    if (rows_.count() <= 64 || tiles() < units || is_brief) threads_ = 128;
    // A group that has a compute unit to itself also has the registers for twice the scores.
    tile_keys_ = cores_.works_in_background && threads_ == 256 && key_panels_ == 2 ? 128 : 64;
    while (shared_bytes() >= launcher_.driver.most_shared_bytes()) tile_keys_ /= 2;
    if (key_panels_ == 1 && value_panels_ == 1) resident_groups_ = 512 / threads_;
    if (tiles() >= units) return;
    parts_ = std::clamp<std::int64_t>(
        std::min(2 * units / tiles(), loops_.keys.count() / least_part_keys), 1, most_key_parts);
  }

  void describe_shared(KernelBuilder& kernel, Parameter::Kind of_parts) const {
    kernel.define_value_type(float32);
    kernel.index("rows", rows_.count());
    kernel.index("columns", loops_.columns.count());
    kernel.index("parts", parts_);
    kernel.scalar("to_base_2", (scales_first() ? 1 : attention_.scale) * std::numbers::log2e,
                  float32);
    bind_places(kernel, call_);
    bind_loops(kernel, "BATCH", batch_);
    bind_loops(kernel, "ROW", rows_);
    bind_loops(kernel, "COLUMN", loops_.columns, call_.own_inputs());
    if (parts_ == 1) return;
    kernel.buffer("part_weights", part_weights_, of_parts);
    kernel.buffer("part_sums", part_sums_, of_parts);
  }

  void describe_flash(KernelBuilder& kernel) const {
    kernel.include(*cores_.register_tiles);
    kernel.define("IN_BACKGROUND", cores_.works_in_background ? 1 : 0);
    kernel.define("IS_BFLOAT", call_.inputs[0].dtype() == bfloat16 ? 1 : 0);
    kernel.define("TILE_K", tile_keys_);
    kernel.define("STEPS", ceil_div(loops_.depth.count(), 16));
    kernel.define("PANELS_1", key_panels_);
    kernel.define("PANELS_2", value_panels_);
    kernel.define("SPLITS", parts_ > 1 ? 1 : 0);
    kernel.define("SCALES_FIRST", scales_first() ? 1 : 0);
    kernel.scalar("scale", attention_.scale, float32);
    kernel.index("row_tiles", row_tiles());
    kernel.index("column_tiles", column_tiles());
    kernel.index("batches", batch_.count());
    // The keys and values of a band of batches stay in the level 2 cache.
    const std::int64_t batch_bytes = loops_.keys.count() * shared_bytes() / (2 * tile_keys_);
    kernel.index("band", std::clamp<std::int64_t>((16 << 20) / batch_bytes, 1, batch_.count()));
    kernel.buffer("query_pairs", as_pairs(call_.inputs[0]), Parameter::Kind::input);
    for (const std::size_t slot : {1, 2}) {
      kernel.buffer({"source", slot}, call_.inputs[slot], Parameter::Kind::input);
      kernel.index({"columns", slot}, call_.inputs[slot].shape().back());
      kernel.index({"key_step", slot}, loops_.keys.strides[slot][0]);
    }
    bind_visibility(kernel, call_, loops_);
    if (attention_.has_mask) {
      const Strides& steps = rows_.strides[3];
      kernel.define("MASK_ROWS", std::ranges::count(steps, 0) < std::ssize(steps) ? 1 : 0);
      kernel.index("key_step_3", loops_.keys.strides[3][0]);
    }
    describe_shared(kernel, Parameter::Kind::output);
    VectorAxis axis;
    if (parts_ == 1) {
      axis = vectors_if_packed(loops_.columns, {&rows_, &batch_}, call_.out_slot(), call_.out);
      bind_epilogue(kernel, call_, axis);
    }
    kernel.define("WIDTH", axis.width);
  }

  Launcher& launcher_;
  const Call& call_;
  const Attention& attention_;
  const MatrixCores& cores_;
  const AttentionLoops loops_;
  Loops batch_;
  /// The queries, inside any heads that share their keys.
  Loops rows_;
  std::int64_t key_panels_;
  std::int64_t value_panels_;
  int threads_ = 0;
  int resident_groups_ = 1;
  std::int64_t tile_keys_ = 0;
  std::int64_t parts_ = 1;
  Tensor part_weights_;
  Tensor part_sums_;
};

}  // namespace

bool run_flash_attention(Launcher& launcher, const Call& call) {
  const MatrixCores* fastest = nullptr;
  for (const MatrixCores& cores : launcher.driver.matrix_cores()) {
    if (cores.register_tiles && (fastest == nullptr || cores.speed > fastest->speed))
      fastest = &cores;
  }
  const Tensor& query = call.inputs[0];
  if (fastest == nullptr || item_bytes(query.dtype()) != 2 ||
      query.shape().back() > deepest_query || launcher.limits.max_group_size < merge_threads) {
    return false;
  }
  Call aligned = call;
  for (const std::size_t slot : {0, 1, 2}) {
    aligned.inputs[slot] = with_aligned_rows(launcher, call.inputs[slot]);
  }
  FlashPlanner(launcher, aligned, *fastest).run();
  return true;
}

}  // namespace treadle::detail::gpu
