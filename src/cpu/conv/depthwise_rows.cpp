// The usual depthwise convolutions with their channels last, which need no padded patch. A task
// takes some whole rows of the output, or where rows are few, some of their channels.
#include "cpu/conv/conv.hpp"
#include "cpu/conv/depthwise_kernels.hpp"
#include "cpu/linear/blocking.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu::linear {
namespace {

DepthwiseKernel kernel_for(const Sliding& sliding) {
  return depthwise_kernel(sliding.taps[width_axis], sliding.stride[width_axis]);
}

PerAxis choose_box(const Convolution& conv) {
  // The epilogue then finds a box's results in the cache.
  constexpr std::int64_t most_elements = 16 << 10;
  constexpr std::int64_t channel_unit = 64;
  const PerAxis& sizes = conv.sliding.output_sizes;
  const std::int64_t elements = position_count(sizes) * sizes[channel_axis];
  constexpr std::int64_t cycles_to_store = 8;
  const std::int64_t cycles =
      elements / conv.kernels.lanes * (conv.sliding.tap_count() + cycles_to_store);
  const std::int64_t threads = threads_for(static_cast<double>(cycles));
  const std::int64_t wanted =
      std::min(most_elements, ceil_div(elements, threads > 1 ? 2 * threads : 1));
  const std::int64_t row = sizes[width_axis] * sizes[channel_axis];
  PerAxis box{1, sizes[channel_axis], 1,
              even_part(sizes[height_axis], std::max<std::int64_t>(wanted / row, 1)),
              sizes[width_axis]};
  if (position_count(sizes) / sizes[width_axis] < 2 * threads && threads > 1) {
    const std::int64_t part =
        round_up(std::max<std::int64_t>(wanted / sizes[width_axis], 1), channel_unit);
    const std::int64_t rest = sizes[channel_axis] % part;
    if (rest == 0 || rest >= conv.kernels.lanes)
      box[channel_axis] = std::min(part, box[channel_axis]);
  }
  return box;
}

}  // namespace

bool suits_depthwise_rows(const Convolution& conv) {
  const Sliding& s = conv.sliding;
  // A few long rows, as in a 1-D convolution, would leave threads without work.
  return s.input.dtype == float32 && s.input.steps[channel_axis] == 1 &&
         conv.groups >= conv.kernels.lanes && s.dilation[width_axis] == 1 &&
         s.output_sizes[height_axis] > 1 && conv.results.place_in_output({}) != nullptr &&
         conv.results.out_steps()[channel_axis] == 1 && kernel_for(s) != nullptr;
}

void convolve_depthwise_rows(const Convolution& conv, const std::byte* weights,
                             std::int64_t tap_step, const ChannelBias& bias) {
  const Sliding& s = conv.sliding;
  const Results& results = conv.results;
  const DepthwiseKernel kernel = kernel_for(s);
  const PerAxis steps = results.out_steps();
  const std::int64_t row_count = s.taps[depth_axis] * s.taps[height_axis];
  const Boxes boxes(s.output_sizes, choose_box(conv));
  parallel_for(boxes.count(), [&](std::int64_t task) {
    const Box box = boxes[task];
    const std::int64_t channel = box.first[channel_axis];
    const PerSlot offsets = results.offsets_of(box.first);
    std::byte* const out = results.place_in_output(offsets);
    const Scratch rows(row_count * std::int64_t{sizeof(const float*)});
    DepthwiseRow row{.outputs = box.sizes[width_axis],
                     .channels = box.sizes[channel_axis],
                     .rows = rows.as<const float*>(),
                     .row_count = row_count,
                     .width = s.input_sizes[width_axis],
                     .padding = s.padding[width_axis],
                     .pixel_step = s.input.steps[width_axis],
                     .weights = reinterpret_cast<const float*>(weights) + channel,
                     .tap_step = tap_step,
                     .bias = bias.values != nullptr
                                 ? reinterpret_cast<const float*>(bias.values) + channel
                                 : nullptr,
                     .rectifies = bias.rectifies,
                     .out_step = steps[width_axis]};
    PerAxis at = box.first;
    for (std::int64_t y = 0; y < box.sizes[height_axis]; ++y, ++at[height_axis]) {
      auto* next = rows.as<const float*>();
      s.visit_rows(at, [&](std::optional<std::int64_t> offset) {
        *next++ = offset ? reinterpret_cast<const float*>(s.input.data) + *offset : nullptr;
      });
      row.out = reinterpret_cast<float*>(out) + y * steps[height_axis];
      kernel(row);
    }
    results.store(offsets, box.sizes, out, steps);
  });
}

}  // namespace treadle::detail::cpu::linear
