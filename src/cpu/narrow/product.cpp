// A task takes one box of the output through the depth, a block at a time. The block's panels stay
// in the level 2 cache while bands of left rows pass over them. Each band prefetches the next one,
// and its share of the next block.
#include "cpu/narrow/product.hpp"

#include <atomic>

#include "cpu/narrow/amx.hpp"
#include "cpu/narrow/packing.hpp"
#include "cpu/narrow/product_plan.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu::narrow {
namespace {

using linear::channel_axis;
using linear::matrix_sizes;
using linear::matrix_steps;
using linear::width_axis;

/// The sums that go through the epilogue together, while they are still near.
constexpr std::int64_t stored_bytes = 32 << 10;

/// One operand of one matrix product, from which tasks take blocks.
class BlockReader {
 public:
  /// `whole` has all of `source`, if `memory` is set.
  BlockReader(const Source& source, const PackedLayout& whole, const std::byte* memory)
      : source_(source), whole_(whole), memory_(memory) {}

  bool is_packed() const { return memory_ != nullptr; }
  Words packed(const Place& at) const { return whole_.words(memory_, at.line, at.k); }
  Source block(const Place& at) const { return source_.block(at.line, at.lines, at.k, at.depth); }
  Region region(const Place& at) const {
    return is_packed() ? whole_.region(memory_, at.line, at.k, block(at)) : block(at).region();
  }

 private:
  Source source_;
  const PackedLayout& whole_;
  const std::byte* memory_;
};

Region share_of(Region region, std::int64_t number, std::int64_t count) {
  const std::int64_t first = region.runs * number / count;
  region.data += first * region.step;
  region.runs = region.runs * (number + 1) / count - first;
  return region;
}

RightForm form_of_right(const Call& call, const Decoder* decoder) {
  if (decoder != nullptr) return RightForm::decoded;
  const auto* matmul = std::get_if<Matmul>(&call.primitive);
  return matmul != nullptr && matmul->has_packed_weights ? RightForm::packed : RightForm::stored;
}

class WordProduct final : public linear::Routine {
 public:
  WordProduct(const Kernels& kernels, const Call& call, const MatmulLoops& loops,
              const Decoder* decoder = nullptr)
      : call_(call),
        decoder_(decoder),
        right_form_(form_of_right(call, decoder)),
        batch_(loops.batch),
        kernels_(kernels),
        sum_kernels_(compute_type(call.inputs[0].dtype())),
        view_(right_form_ == RightForm::stored ? orient(kernels, call, loops)
                                               : linear::Orientation(call, loops, {}, false)),
        plan_(plan_product(kernels, view_, batch_, right_form_)),
        results_(call, sum_kernels_, view_.steps),
        whole_left_(kernels_, Side::left, view_.rows, view_.depth),
        whole_right_(kernels_, Side::right, view_.columns, view_.depth),
        band_(kernels_, Side::left, plan_.band_rows, plan_.block_depth),
        block_(kernels_, Side::right, plan_.box_columns, plan_.block_depth) {}

  void run(const std::byte* /*packed*/) override {
    const Scratch shared_left(plan_.shares_left ? whole_left_.bytes() : 0);
    const Scratch shared_right(plan_.shares_right ? whole_right_.bytes() : 0);
    is_exact_ = true;
    if (plan_.shares_left) pack_shared(left_at({}), whole_left_, shared_left.as<std::byte>());
    if (plan_.shares_right) pack_shared(right_at({}), whole_right_, shared_right.as<std::byte>());
    left_ = plan_.shares_left ? shared_left.as<std::byte>() : nullptr;
    right_ = plan_.shares_right ? shared_right.as<std::byte>() : nullptr;
    if (right_form_ == RightForm::packed) right_ = view_.right.data;

    const linear::Boxes boxes({1, view_.columns, 1, 1, view_.rows},
                              matrix_sizes(plan_.box_rows, plan_.box_columns));
    const std::int64_t count = batch_.count() * boxes.count();
    const std::int64_t tasks = plan_.threads == 1 ? 1 : std::min(count, 16 * plan_.threads);
    parallel_for(tasks, [&](std::int64_t task) {
      const TileScope tiles(kernels_.uses_tiles());
      for (std::int64_t i = count * task / tasks; i < count * (task + 1) / tasks && is_exact_;
           ++i) {
        multiply_box(offsets_at(batch_, i / boxes.count()), boxes[i % boxes.count()]);
      }
    });
    if (!is_exact_) linear::multiply_widened(call_, plan_matmul(call_));
  }

 private:
  Source source_of(const linear::Grid& grid, std::int64_t offset, std::int64_t lines,
                   linear::GridAxis line_axis, linear::GridAxis depth_axis) const {
    const std::int64_t item = item_bytes(grid.dtype);
    return {grid.data + offset * item, item, lines, view_.depth, grid.steps[line_axis],
            grid.steps[depth_axis]};
  }
  Source left_at(const PerSlot& batch) const {
    return source_of(view_.left, batch[view_.left_slot], view_.rows, width_axis, channel_axis);
  }
  Source right_at(const PerSlot& batch) const {
    return source_of(view_.right, batch[view_.right_slot], view_.columns, channel_axis, width_axis);
  }

  void pack_block(const PackedLayout& layout, const Source& block, std::byte* memory,
                  std::int64_t line = 0, std::int64_t k = 0) const {
    if (!layout.pack(block, memory, line, k)) is_exact_ = false;
  }

  /// On all threads, in pieces that are long where the source is gapless.
  void pack_shared(const Source& source, const PackedLayout& layout, std::byte* memory) const {
    const bool is_deep = source.depth_step == 1;
    const std::int64_t lines = is_deep ? 16 : 256;
    const std::int64_t depth = is_deep ? 1024 : 64;
    const std::int64_t blocks = ceil_div(source.depth, depth);
    parallel_for(ceil_div(source.lines, lines) * blocks, [&](std::int64_t task) {
      const std::int64_t line = task / blocks * lines;
      const std::int64_t k = task % blocks * depth;
      pack_block(layout, source.block(line, lines, k, depth), memory, line, k);
    });
  }

  void multiply_box(const PerSlot& batch, const linear::Box& box) const {
    const std::int64_t first_row = box.first[width_axis];
    const std::int64_t end_row = first_row + box.sizes[width_axis];
    const std::int64_t column = box.first[channel_axis];
    const std::int64_t columns = box.sizes[channel_axis];
    const std::int64_t bands = ceil_div(box.sizes[width_axis], plan_.band_rows);
    const std::int64_t depth = plan_.block_depth;
    const BlockReader left(left_at(batch), whole_left_, left_);
    const BlockReader right(right_at(batch), whole_right_, right_);

    // The epilogue reads gapless sums in place. AMX's 16 rows must not share a set of the cache.
    const std::int64_t sums_step =
        (ceil_div(columns, panel_columns) | (kernels_.uses_tiles() ? 1 : 0)) * line_bytes;
    const std::int64_t band_bytes = plan_.band_rows * sums_step;
    const std::int64_t stored_bands = std::clamp<std::int64_t>(stored_bytes / band_bytes, 1, bands);
    const std::int64_t kept_bands = view_.depth > depth ? bands : stored_bands;
    const Scratch memory(band_.bytes() + block_.bytes() + kept_bands * band_bytes);
    auto* const band_room = memory.as<std::byte>();
    std::byte* const block_room = band_room + band_.bytes();
    const auto sums_of = [&](std::int64_t band) {
      return block_room + block_.bytes() + band % kept_bands * band_bytes;
    };

    Product product{.columns = columns, .left{}, .right{}, .sums_step = sums_step};
    for (std::int64_t k = 0; k < view_.depth; k += depth) {
      product.right = panels_of(right, {column, columns, k, depth}, block_room);
      product.depth = kernels_.words_for(std::min(depth, view_.depth - k));
      product.accumulates = k > 0;
      // After this box, the thread will probably take the one beside it, or else the one below.
      const bool is_last = k + depth >= view_.depth;
      const bool ends_row = is_last && column + columns == view_.columns;
      const Place next_columns{ends_row ? 0 : column + (is_last ? columns : 0), columns,
                               is_last ? 0 : k + depth, depth};
      const Region next_block =
          decoder_ != nullptr ? decoder_->region(next_columns) : right.region(next_columns);

      for (std::int64_t band = 0; band < bands; ++band) {
        const std::int64_t row = first_row + band * plan_.band_rows;
        product.rows = std::min(plan_.band_rows, end_row - row);
        product.left = words_of(left, {row, product.rows, k, depth}, band_room);
        product.sums = sums_of(band);
        const Place next_rows =
            band + 1 < bands
                ? Place{row + product.rows, plan_.band_rows, k, depth}
                : Place{ends_row ? end_row : first_row, plan_.band_rows, next_columns.k, depth};
        product.upcoming = {left.region(next_rows), share_of(next_block, band, bands)};
        kernels_.multiply(product);
        if (!is_last || ((band + 1) % stored_bands != 0 && band + 1 < bands)) continue;
        const std::int64_t earlier = band % stored_bands * plan_.band_rows;
        results_.store(results_.offsets_of(matrix_steps(row - earlier, column), batch),
                       matrix_sizes(earlier + product.rows, columns),
                       sums_of(band - band % stored_bands),
                       matrix_steps(sums_step / word_bytes, 1));
      }
    }
  }

  Words panels_of(const BlockReader& right, const Place& at, std::byte* room) const {
    if (right.is_packed()) return right.packed(at);
    if (decoder_ != nullptr) {
      decoder_->decode(at, room, block_.words(room).step);
    } else {
      pack_block(block_, right.block(at), room);
    }
    return block_.words(room);
  }

  Words words_of(const BlockReader& left, const Place& at, std::byte* room) const {
    if (left.is_packed()) return left.packed(at);
    const Source rows = left.block(at);
    if (!plan_.copies_left && is_in_words(kernels_, rows)) {
      return {rows.data, rows.line_step * rows.item, 0};
    }
    pack_block(band_, rows, room);
    return band_.words(room);
  }

  const Call& call_;
  const Decoder* decoder_;
  const RightForm right_form_;
  const Loops batch_;
  const Kernels kernels_;
  const linear::Kernels sum_kernels_;
  const linear::Orientation view_;
  const ProductPlan plan_;
  const linear::Results results_;
  const PackedLayout whole_left_;
  const PackedLayout whole_right_;
  const PackedLayout band_;
  const PackedLayout block_;
  /// Set for an operand that is packed before the tasks start.
  const std::byte* left_ = nullptr;
  const std::byte* right_ = nullptr;
  /// Whether every value so far could be split. If not, the ordinary kernels do the whole call.
  mutable std::atomic<bool> is_exact_ = true;
};

}  // namespace

std::unique_ptr<linear::Routine> make_routine(const Call& call, const MatmulLoops& loops) {
  const DType dtype = call.inputs[0].impl().dtype;
  const std::optional<Kernels> kernels = kernels_for(dtype);
  const bool is_packed = form_of_right(call, nullptr) == RightForm::packed;
  if (!kernels || !(is_packed || is_worthwhile(*kernels, dtype, loops))) return nullptr;
  return std::make_unique<WordProduct>(*kernels, call, loops);
}

void multiply_decoded(const Kernels& kernels, const Call& call, const MatmulLoops& loops,
                      const Decoder& right) {
  WordProduct(kernels, call, loops, &right).run(nullptr);
}

}  // namespace treadle::detail::cpu::narrow
