// Plans Sort.
#include "gpu/sort/sort.hpp"

#include "core/fail.hpp"
#include "core/sort_keys.hpp"
#include "gpu/codegen/spelling.hpp"
#include "gpu/scan/scan.hpp"
#include "gpu/scratch.hpp"
#include "kernel_files.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile sort_file{"sort", sort_kernel};
/// Up to this length, comparing every pair is less work than the rounds of a radix sort.
constexpr std::int64_t longest_ranked_line = 64;

enum class SortStage : std::uint8_t { rank, sort_tile, count, distribute, select };

const char* sort_word(SortStage stage) {
  switch (stage) {
    case SortStage::rank: return "RANK";
    case SortStage::sort_tile: return "SORT_TILE";
    case SortStage::count: return "COUNT";
    case SortStage::distribute: return "DISTRIBUTE";
    case SortStage::select: return "SELECT";
  }
  return nullptr;
}

/// The same elements as plain bits, so that types of one size share their kernels.
Tensor as_bits(const Tensor& tensor) {
  const TensorImpl& impl = tensor.impl();
  const DType unsigned_type = *std::ranges::find_if(all_dtypes, [&](DType dtype) {
    return is_unsigned(dtype) && item_bytes(dtype) == item_bytes(impl.dtype);
  });
  return Tensor(std::make_shared<TensorImpl>(impl.storage, unsigned_type, impl.shape, impl.strides,
                                             impl.offset));
}

struct SortPass {
  SortStage stage;
  SortedLines from;
  SortedLines to{};
  /// How many of a line, or in `select` of a tile, are written.
  std::int64_t wanted = 0;
  int first_bit = 0;
  int last_bit = 0;
  Tensor counts{};
};

class LineSorter {
 public:
  LineSorter(Launcher& launcher, const Tensor& matrix, bool descending, const SortedLines& sorted)
      : launcher_(launcher),
        dtype_(matrix.dtype()),
        keys_(dtype_, descending),
        sorted_(sorted),
        lines_(matrix.shape()[0]),
        wanted_((sorted.keys.defined() ? sorted.keys : sorted.positions).shape()[1]),
        items_(items_per_thread(launcher, ceil_div(launcher.driver.thread_registers(), 16))),
        group_size_(launcher.group_size(256)) {
    for (const Tensor* tensor : {&matrix, &sorted.keys, &sorted.positions}) {
      if (!tensor->defined()) continue;
      const Extent extent = extent_of(tensor->shape(), tensor->strides());
      if (is_wide(std::max(extent.last - extent.first, tensor->size()))) index_type_ = int64;
    }
    // Positions pass through the keys' shared memory.
    if (item_bytes(dtype_) == 8 || (index_type_ == int64 && sorted.positions.defined()))
      key_type_ = uint64;
    // Each thread has its keys with their padding, and its counters.
    while (((items_ + 1) * item_bytes(key_type_) + 40) * group_size_ +
               256 * item_bytes(index_type_) >
           launcher.limits.shared_bytes) {
      group_size_ /= 2;
    }
  }

  void sort(SortedLines lines, int bits) const {
    const std::int64_t tile = items_ * group_size_;
    while (length_of(lines) > tile && wanted_ <= tile / 4) {
      const std::int64_t length = length_of(lines);
      const SortedLines kept = scratch(length / tile * wanted_ + std::min(length % tile, wanted_));
      launch({SortStage::select, std::exchange(lines, kept), kept, wanted_});
    }
    const std::int64_t length = length_of(lines);
    if (length <= longest_ranked_line) return launch({SortStage::rank, lines, sorted_, wanted_});
    if (length <= tile) return launch({SortStage::sort_tile, lines, sorted_, wanted_, 0, bits});

    for (int bit = 0; bit < bits; bit += 8) {
      const Tensor counts = allocate_scratch({lines_, 256 * ceil_div(length, tile)}, index_type_,
                                             lines.keys.device());
      launch({.stage = SortStage::count, .from = {lines.keys}, .first_bit = bit, .counts = counts});
      const Tensor ends = scanned_rows(launcher_, counts, Scan::Kind::sum);
      const bool is_last = bit + 8 >= bits;
      const SortedLines next = is_last ? sorted_ : scratch(length);
      launch({SortStage::distribute, std::exchange(lines, next), next, is_last ? wanted_ : length,
              bit, std::min(bit + 8, bits), ends});
    }
  }

 private:
  static std::int64_t length_of(const SortedLines& lines) { return lines.keys.shape()[1]; }

  SortedLines scratch(std::int64_t length) const {
    const bool has_positions = sorted_.positions.defined();
    const Device device = (has_positions ? sorted_.positions : sorted_.keys).device();
    return {allocate_scratch({lines_, length}, dtype_, device),
            has_positions ? allocate_scratch({lines_, length}, index_type_, device) : Tensor()};
  }

  /// Left alone, compilers take so many registers that nothing hides the waits at barriers.
  int resident_groups(const SortPass& pass) const {
    if (key_type_ == uint64) return 2;
    return pass.to.positions.defined() ? 3 : 4;
  }

  void launch(const SortPass& pass) const {
    const std::int64_t length = length_of(pass.from);
    std::int64_t items = items_;
    int group_size = group_size_;
    if (pass.stage == SortStage::sort_tile) {
      if (length <= group_size_) items = items_per_thread(launcher_, 4);
      group_size = static_cast<int>(std::min<std::int64_t>(
          group_size_, std::max<std::int64_t>(power_of_two_above(ceil_div(length, items)), 32)));
    }
    const std::int64_t parts = ceil_div(length, items * group_size);
    const Grid grid{
        pass.stage == SortStage::rank ? ceil_div(lines_ * length, group_size) : lines_ * parts,
        group_size, index_type_ == int64, resident_groups(pass)};
    launcher_.launch(sort_file, grid, [&](KernelBuilder& kernel) {
      include_group_scan(kernel, items);
      kernel.define_choice("STAGE", pass.stage, sort_word);
      kernel.index("lines", lines_);
      kernel.index("line_length", length);
      kernel.index("parts", parts);
      kernel.index("wanted", pass.wanted);
      kernel.scalar("first_bit", pass.first_bit, int32);
      kernel.scalar("last_bit", pass.last_bit, int32);
      kernel.scalar("rank_unit", 1 << 16, uint32);
      describe_keys(kernel);
      describe_buffers(kernel, pass);
    });
  }

  void describe_keys(KernelBuilder& kernel) const {
    kernel.define("KEY_BYTES", item_bytes(dtype_));
    kernel.define("WIDE_KEYS", key_type_ == uint64 ? 1 : 0);
    kernel.define("IS_REAL", is_float(dtype_) ? 1 : 0);
    kernel.scalar("top_bit", keys_.sign, key_type_);
    kernel.scalar("flip_positive", keys_.flip_positive, key_type_);
    kernel.scalar("flip_negative", keys_.flip_negative, key_type_);
    kernel.scalar("largest_bits", keys_.infinity, key_type_);
    kernel.scalar("zero", keys_.zero, key_type_);
    kernel.scalar("negative_zero", keys_.negative_zero, key_type_);
  }

  static void describe_buffers(KernelBuilder& kernel, const SortPass& pass) {
    using Kind = Parameter::Kind;
    kernel.buffer("source", as_bits(pass.from.keys), Kind::input);
    kernel.index("source_line_step", pass.from.keys.strides()[0]);
    kernel.index("source_step", pass.from.keys.strides()[1]);
    kernel.define("READS_POSITIONS", pass.from.positions.defined() ? 1 : 0);
    if (pass.from.positions.defined()) {
      kernel.buffer("source_positions", pass.from.positions, Kind::input);
    }
    kernel.define("WRITES_KEYS", pass.to.keys.defined() ? 1 : 0);
    if (pass.to.keys.defined()) {
      kernel.buffer("target", as_bits(pass.to.keys), Kind::output);
      kernel.index("target_line_step", pass.to.keys.strides()[0]);
      kernel.index("target_step", pass.to.keys.strides()[1]);
    }
    const Tensor& positions = pass.to.positions;
    kernel.define("WRITES_POSITIONS", positions.defined() ? 1 : 0);
    if (positions.defined()) {
      kernel.buffer("positions", positions, Kind::output);
      kernel.index("positions_line_step", positions.strides()[0]);
      kernel.index("positions_step", positions.strides()[1]);
      kernel.text([&] {
        return fmt::format("#define to_position to_{}\n", value_type_name(positions.dtype()));
      });
    }
    if (pass.counts.defined()) {
      kernel.buffer("counts", pass.counts,
                    pass.stage == SortStage::count ? Kind::output : Kind::input);
    }
  }

  Launcher& launcher_;
  DType dtype_;
  DType key_type_ = uint32;
  DType index_type_ = int32;
  SortKeys<std::uint64_t> keys_;
  const SortedLines& sorted_;
  std::int64_t lines_;
  std::int64_t wanted_;
  std::int64_t items_;
  int group_size_;
};

/// A view with the last axis as rows, if the others join into one.
std::optional<Tensor> as_lines(const Tensor& tensor) {
  const Shape shape{tensor.size() / tensor.shape().back(), tensor.shape().back()};
  const auto strides = reshaped_strides(tensor.shape(), tensor.strides(), shape);
  return strides ? std::optional(view_of(tensor, shape, *strides)) : std::nullopt;
}

}  // namespace

void sort_lines(Launcher& launcher, const Tensor& matrix, bool descending, int bits,
                const SortedLines& sorted) {
  LineSorter(launcher, matrix, descending, sorted).sort({matrix}, bits);
}

void run(Launcher& launcher, const Call& call, const Sort& sort) {
  Tensor input = call.inputs[0];
  if (!as_lines(input)) input = packed_along(launcher, input, input.shape().size() - 1, 1);
  const bool is_direct = as_lines(call.out).has_value();
  const Tensor out =
      is_direct ? call.out : allocate_scratch(call.out.shape(), call.out.dtype(), input.device());
  SortedLines sorted;
  (sort.gives_positions ? sorted.positions : sorted.keys) = as_lines(out).value();
  sort_lines(launcher, as_lines(input).value(), sort.descending,
             static_cast<int>(8 * item_bytes(input.dtype())), sorted);
  if (!is_direct) run(launcher, copy_call(call.name, out, call.out), Map{});
}

}  // namespace treadle::detail::gpu
