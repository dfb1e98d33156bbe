// A block is a gapless stretch of memory with whole groups: one group if each channel is a plane,
// or a whole image if the channels come last. It is measured in pieces, whose moments are merged in
// order in float64, and then written while it may still be in the cache.
#include "cpu/normalize/channel_groups.hpp"

#include <cmath>
#include <optional>

#include "cpu/expr/evaluator.hpp"
#include "cpu/linear/blocking.hpp"
#include "cpu/linear/results.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu::linear {
namespace {

// The grid's axes, as they are used here.
constexpr GridAxis group_axis = channel_axis;
constexpr GridAxis member_axis = depth_axis;
constexpr GridAxis pixel_axis = width_axis;

struct GroupedImage {
  PerAxis sizes{1, 1, 1, 1, 1};
  SlotSteps steps{};
  bool is_channels_last = false;
};

std::optional<GroupedImage> as_grouped_image(const Call& call) {
  const RowLoops loops = plan_rows(call);
  if (loops.kept.rank() > 2 || loops.reduced.rank() > 2) return std::nullopt;
  GroupedImage image;
  const auto take = [&](GridAxis axis, const Loops& from, std::size_t loop) {
    image.sizes[axis] = from.sizes[loop];
    image.steps[axis] = steps_along(from, loop);
  };
  take(group_axis, loops.kept, loops.kept.rank() - 1);
  if (loops.kept.rank() == 2) take(image_axis, loops.kept, 0);
  const Strides& along = loops.reduced.strides[0];
  const std::int64_t inner = loops.reduced.sizes.back();
  if (along.back() != 1) return std::nullopt;
  image.is_channels_last = along.size() == 2 && image.steps[group_axis][0] == inner &&
                           along[0] == inner * image.sizes[group_axis];
  take(image.is_channels_last ? member_axis : pixel_axis, loops.reduced, along.size() - 1);
  if (along.size() == 2) take(image.is_channels_last ? pixel_axis : member_axis, loops.reduced, 0);
  constexpr std::int64_t fewest_pixels = 16;
  const bool is_gapless = image.is_channels_last || along.size() == 1 || along[0] == inner;
  if (!is_gapless || image.sizes[pixel_axis] < fewest_pixels) return std::nullopt;
  return image;
}

struct GroupMoments {
  double count = 0;
  double mean = 0;
  /// Of the distances from the mean.
  double squares = 0;

  void merge(const GroupMoments& other) {
    const double gap = other.mean - mean;
    const double share = other.count / (count + other.count);
    squares += other.squares + gap * gap * count * share;
    mean += gap * share;
    count += other.count;
  }
};

class GroupNormalizer {
 public:
  GroupNormalizer(const Call& call, const GroupedImage& image, double eps)
      : call_(call),
        image_(image),
        eps_(eps),
        results_(call, kernels_, image.steps),
        groups_(image.is_channels_last ? image.sizes[group_axis] : 1),
        channels_(groups_ * image.sizes[member_axis]),
        row_(image.is_channels_last ? channels_ : 1),
        rows_(channels_ * image.sizes[pixel_axis] / row_),
        piece_rows_(even_part(rows_, image.is_channels_last ? 128 : 2048)),
        pieces_(ceil_div(rows_, piece_rows_)) {
    const PerAxis out = results_.out_steps();
    const PerAxis packed = packed_steps();
    const bool is_packed = std::ranges::all_of(std::array{member_axis, pixel_axis}, [&](auto axis) {
      return image.sizes[axis] == 1 || out[axis] == packed[axis];
    });
    writes_out_ = call.out.dtype() == float32 && is_packed &&
                  (groups_ == 1 || out[group_axis] == packed[group_axis]) && take_weight_and_bias();
    streams_ = writes_out_ && call.out.size() * 4 >= smallest_streamed_bytes;
  }

  /// The general walk is as quick for a row that is a single run, and quicker for short ones.
  bool gains() const {
    constexpr std::int64_t smallest_block = 256;
    return (image_.sizes[member_axis] > 1 || (writes_out_ && results_.has_epilogue())) &&
           rows_ * row_ >= smallest_block;
  }

  void run() const {
    const std::int64_t blocks = image_.sizes[image_axis] * image_.sizes[group_axis] / groups_;
    const std::int64_t threads = threads_for(static_cast<double>(call_.out.size()));
    const std::int64_t tasks = threads == 1 ? 1 : 4 * threads;
    const std::int64_t moments_bytes = pieces_ * groups_ * std::int64_t{sizeof(GroupMoments)};
    if (blocks >= tasks || pieces_ == 1) {
      const std::int64_t each = ceil_div(blocks, tasks);
      return parallel_for(ceil_div(blocks, each), [&](std::int64_t task) {
        const Scratch moments(moments_bytes);
        for (std::int64_t block = task * each; block < std::min(blocks, (task + 1) * each);
             ++block) {
          measure(block, 0, pieces_, moments.as<GroupMoments>());
          merge_pieces(moments.as<GroupMoments>());
          write(block, 0, pieces_, moments.as<GroupMoments>());
        }
        if (streams_) finish_streaming();
      });
    }
    const Scratch moments(blocks * moments_bytes);
    const auto moments_of = [&](std::int64_t block) {
      return moments.as<GroupMoments>() + block * pieces_ * groups_;
    };
    const std::int64_t parts = std::min(pieces_, ceil_div(tasks, blocks));
    const auto for_each_part = [&](auto step) {
      parallel_for(blocks * parts, [&](std::int64_t task) {
        const std::int64_t part = task % parts;
        (this->*step)(task / parts, pieces_ * part / parts, pieces_ * (part + 1) / parts,
                      moments_of(task / parts));
        if (streams_) finish_streaming();
      });
    };
    for_each_part(&GroupNormalizer::measure);
    parallel_for(blocks, [&](std::int64_t block) { merge_pieces(moments_of(block)); });
    for_each_part(&GroupNormalizer::write);
  }

 private:
  /// The values that are rescaled at a time, which stay in the level 1 cache.
  static constexpr std::int64_t batch_size = 2048;

  PerAxis packed_steps() const {
    return image_.is_channels_last ? PerAxis{0, image_.sizes[member_axis], 1, 0, channels_}
                                   : PerAxis{0, 0, image_.sizes[pixel_axis], 0, 1};
  }

  /// Whether the epilogue is no more than result * weight + bias, each the same for all pixels.
  bool take_weight_and_bias() {
    const Expr& expr = call_.epilogue;
    const Node* node = &expr.back();
    const auto take = [&](Op op) -> std::optional<std::size_t> {
      if (node->op != op) return std::nullopt;
      const Node& input = expr[node->args[1]];
      const std::size_t slot = input.args[0];
      if (input.op != Op::input || input.type != float32 || image_.steps[pixel_axis][slot] != 0)
        return std::nullopt;
      node = &expr[node->args[0]];
      return slot;
    };
    const auto bias = take(Op::add);
    const auto weight = take(Op::multiply);
    if (node->op != Op::result) return false;
    bias_slot_ = bias;
    weight_slot_ = weight;
    return true;
  }

  PerAxis corner_of(std::int64_t block) const {
    const std::int64_t per_image = image_.sizes[group_axis] / groups_;
    return {block / per_image, block % per_image};
  }
  const float* input_of(std::int64_t block) const {
    return data_of<float>(call_.inputs[0]) + offset_of(corner_of(block), results_.steps_of(0));
  }

  /// `moments` is (pieces, groups).
  void measure(std::int64_t block, std::int64_t first, std::int64_t last,
               GroupMoments* moments) const {
    const Scratch memory(3 * row_ * 4);
    const ShiftedSums sums{memory.as<float>(), memory.as<float>() + row_,
                           memory.as<float>() + 2 * row_};
    const float* const in = input_of(block);
    const std::int64_t members = row_ / groups_;
    for (std::int64_t piece = first; piece < last; ++piece) {
      const std::int64_t start = piece * piece_rows_;
      const std::int64_t rows = std::min(piece_rows_, rows_ - start);
      image_.is_channels_last ? passes_.sum_columns(in + start * row_, rows, row_, sums)
                              : passes_.sum_run(in + start, rows, sums);
      const auto count = static_cast<double>(rows);
      for (std::int64_t group = 0; group < groups_; ++group) {
        // Each column's sums move to the shift of the group's first.
        const double shift = sums.shift[group * members];
        double sum = 0;
        double squares = 0;
        for (std::int64_t i = group * members; i < (group + 1) * members; ++i) {
          const double move = sums.shift[i] - shift;
          sum += sums.sum[i] + move * count;
          squares += sums.squares[i] + move * (2.0 * sums.sum[i] + move * count);
        }
        const double all = count * static_cast<double>(members);
        const double gap = sum / all;
        moments[piece * groups_ + group] = {all, shift + gap, squares - gap * sum};
      }
    }
  }

  /// Into the first piece's.
  void merge_pieces(GroupMoments* moments) const {
    for (std::int64_t piece = 1; piece < pieces_; ++piece) {
      for (std::int64_t group = 0; group < groups_; ++group) {
        moments[group].merge(moments[piece * groups_ + group]);
      }
    }
  }

  /// For each of the block's channels.
  Rescaling rescaling_of(const PerSlot& offsets, const GroupMoments* moments, float* memory) const {
    const std::int64_t members = image_.sizes[member_axis];
    for (std::int64_t group = 0; group < groups_; ++group) {
      const GroupMoments& whole = moments[group];
      const double scale = 1 / std::sqrt(std::max(whole.squares / whole.count, 0.0) + eps_);
      const auto centre = static_cast<float>(whole.mean);
      for (std::int64_t member = 0; member < members; ++member) {
        const auto value_of = [&](std::optional<std::size_t> slot, float otherwise) {
          if (!slot) return otherwise;
          return data_of<float>(
              call_.inputs[*slot])[offsets[*slot] + group * image_.steps[group_axis][*slot] +
                                   member * image_.steps[member_axis][*slot]];
        };
        const double gain = scale * value_of(weight_slot_, 1);
        float* const own = memory + group * members + member;
        own[0] = centre;
        own[channels_] = static_cast<float>(gain);
        own[2 * channels_] =
            static_cast<float>((centre - whole.mean) * gain + value_of(bias_slot_, 0));
      }
    }
    return {memory, memory + channels_, memory + 2 * channels_};
  }

  void write(std::int64_t block, std::int64_t first, std::int64_t last,
             const GroupMoments* moments) const {
    const std::int64_t batch_rows = std::max<std::int64_t>(batch_size / row_, 1);
    const Scratch batch(batch_rows * row_ * 4);
    const Scratch memory(3 * channels_ * 4);
    const PerSlot offsets = results_.offsets_of(corner_of(block));
    const Rescaling by = rescaling_of(offsets, moments, memory.as<float>());
    const float* const in = input_of(block);
    auto* const out = reinterpret_cast<float*>(results_.place_in_output(offsets));
    const std::int64_t pixels = image_.sizes[pixel_axis];
    const std::int64_t end = std::min(rows_, last * piece_rows_);
    for (std::int64_t row = first * piece_rows_, rows = 0; row < end; row += rows) {
      const std::int64_t member = row / pixels;
      rows = std::min({batch_rows, end - row, pixels - row % pixels});
      const std::int64_t at = row * row_;
      float* const values = writes_out_ && !streams_ ? out + at : batch.as<float>();
      if (image_.is_channels_last) {
        passes_.rescale_columns(in + at, rows, row_, by, values);
      } else {
        passes_.rescale_run(in + at, rows,
                            {by.centre + member, by.scale + member, by.offset + member}, values,
                            in + at + std::min<std::int64_t>(rows_, 32 << 10));
      }
      if (streams_) stream(values, out + at, rows * row_ * 4);
      if (writes_out_) continue;
      results_.store(results_.offsets_of({0, 0, member, 0, row % pixels}, offsets),
                     {1, groups_, row_ / groups_, 1, rows}, batch.as<std::byte>(), packed_steps());
    }
  }

  const Call& call_;
  const GroupedImage& image_;
  double eps_;
  Kernels kernels_{float32};
  ChannelGroupKernels passes_ = channel_group_kernels();
  Results results_;
  // Of a block. Its rows are pixels if the channels come last, and else single values.
  std::int64_t groups_;
  std::int64_t channels_;
  std::int64_t row_;
  std::int64_t rows_;
  std::int64_t piece_rows_;
  std::int64_t pieces_;
  /// Whether the rescaling is the whole epilogue, and the output lies as the input does.
  bool writes_out_ = false;
  bool streams_ = false;
  std::optional<std::size_t> weight_slot_;
  std::optional<std::size_t> bias_slot_;
};

}  // namespace
}  // namespace treadle::detail::cpu::linear

namespace treadle::detail::cpu {

bool normalize_channel_groups(const Call& call, const Normalize& normalize) {
  if (normalize.kind != Normalize::Kind::layer_norm || call.inputs[0].dtype() != float32)
    return false;
  const auto image = linear::as_grouped_image(call);
  if (!image) return false;
  const linear::GroupNormalizer normalizer(call, *image, normalize.eps);
  if (!normalizer.gains()) return false;
  normalizer.run();
  return true;
}

}  // namespace treadle::detail::cpu
