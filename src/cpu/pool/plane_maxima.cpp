// Max pooling of float32 planes with gapless rows, which needs no patch. It takes the maxima down
// the rows of each window first, straight from the image, and then along them.
#include "cpu/pool/plane_maxima.hpp"

#include <limits>

#include "cpu/isa.hpp"
#include "cpu/linear/blocking.hpp"
#include "cpu/threads/threads.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/pool/plane_maxima.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

using linear::height_axis;
using linear::width_axis;
using D = hn::ScalableTag<float>;
constexpr std::int64_t lanes = lanes_of<D>;

template <int Stride>
HWY_INLINE hn::Vec<D> load_every(const float* from) {
#if HWY_TARGET != HWY_SCALAR
  if (Stride == 2) return hn::ConcatEven(D(), hn::LoadU(D(), from + lanes), hn::LoadU(D(), from));
#endif
  return hn::LoadU(D(), from);
}

/// The maxima of `count` runs of every `Stride`-th element, which start `step` apart. `Count` is
/// `count` or else 0. The last vector overlaps the one before it.
template <int Stride, int Count>
HWY_INLINE void take_maxima(const float* from, std::int64_t step, std::int64_t count, float* to,
                            std::int64_t length) {
  for (std::int64_t next = 0; next < length; next += lanes) {
    const std::int64_t i = std::min(next, length - lanes);
    auto best = load_every<Stride>(from + i * Stride);
    HWY_UNROLL(2)
    for (std::int64_t run = 1; run < (Count > 0 ? Count : count); ++run) {
      best = maximum(best, load_every<Stride>(from + i * Stride + run * step));
    }
    hn::StoreU(best, D(), to + i);
  }
}

template <int Stride>
HWY_INLINE void take_any_maxima(const float* from, std::int64_t step, std::int64_t count, float* to,
                                std::int64_t length) {
  if (count == 3) return take_maxima<Stride, 3>(from, step, count, to, length);
  if (count == 2) return take_maxima<Stride, 2>(from, step, count, to, length);
  take_maxima<Stride, 0>(from, step, count, to, length);
}

HWY_INLINE void prefetch_row(const float* row, std::int64_t length) {
  for (std::int64_t i = 0; i < length; i += 16) __builtin_prefetch(row + i, 0, 2);
}

/// Output rows [first, last), counted through all planes.
void pool_rows(const linear::Sliding& sliding, const linear::Results& results, std::int64_t first,
               std::int64_t last) {
  // A row is read some time after it is written, since its loads straddle the stores.
  constexpr std::int64_t band = 4;
  constexpr std::int64_t elements_ahead = 1024;
  const linear::Sliding s = sliding;
  const std::int64_t width = s.input_sizes[width_axis];
  const std::int64_t outputs = s.output_sizes[width_axis];
  const std::int64_t height = s.output_sizes[height_axis];
  const std::int64_t channels = s.output_sizes[linear::channel_axis];
  const std::int64_t row_step = s.input.steps[height_axis];
  const std::int64_t ahead = ceil_div(elements_ahead, width) * row_step;
  const linear::PerAxis out_steps = results.out_steps();
  const std::int64_t room =
      std::max(s.padding[width_axis] + width, outputs * s.stride[width_axis]) +
      s.taps[width_axis] * s.dilation[width_axis];
  const Scratch memory(band * room * 4);
  float* const maxima = memory.as<float>();
  std::fill_n(maxima, band * room, -std::numeric_limits<float>::infinity());

  for (std::int64_t plane = first / height; plane * height < last; ++plane) {
    const linear::PerAxis corner{plane / channels, plane % channels};
    const auto* const image = reinterpret_cast<const float*>(s.input.from(corner).data);
    auto* const out = reinterpret_cast<float*>(results.place_in_output({})) +
                      linear::offset_of(corner, out_steps);
    const std::int64_t end = std::min(height, last - plane * height);
    for (std::int64_t y = std::max<std::int64_t>(first - plane * height, 0); y < end; y += band) {
      const std::int64_t rows = std::min(band, end - y);
      for (std::int64_t row = 0; row < rows; ++row) {
        const std::int64_t start = (y + row) * s.stride[height_axis] - s.padding[height_axis];
        const std::int64_t top = std::max<std::int64_t>(start, 0);
        const std::int64_t count =
            std::min(start + s.taps[height_axis], s.input_sizes[height_axis]) - top;
        for (std::int64_t i = 0; i < std::min(count, s.stride[height_axis]); ++i) {
          prefetch_row(image + (top + i) * row_step + ahead, width);
        }
        take_any_maxima<1>(image + top * row_step, row_step, count,
                           maxima + row * room + s.padding[width_axis], width);
      }
      for (std::int64_t row = 0; row < rows; ++row) {
        float* const to = out + (y + row) * out_steps[height_axis];
        prefetch_row(to + 2 * band * out_steps[height_axis], outputs);
        const float* const from = maxima + row * room;
        if (s.stride[width_axis] == 1) {
          take_any_maxima<1>(from, s.dilation[width_axis], s.taps[width_axis], to, outputs);
        } else {
          take_any_maxima<2>(from, s.dilation[width_axis], s.taps[width_axis], to, outputs);
        }
      }
    }
  }
}

}  // namespace
}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu::linear {

bool suits_plane_maxima(const Kernels& kernels, const Sliding& sliding, const Results& results) {
  const std::int64_t last_top =
      (sliding.output_sizes[height_axis] - 1) * sliding.stride[height_axis] -
      sliding.padding[height_axis];
  const bool has_no_empty_window = sliding.padding[height_axis] < sliding.taps[height_axis] &&
                                   last_top < sliding.input_sizes[height_axis];
  return sliding.input.dtype == float32 && !results.has_epilogue() && has_no_empty_window &&
         sliding.input.steps[width_axis] == 1 && results.out_steps()[width_axis] == 1 &&
         sliding.stride[width_axis] <= 2 && sliding.dilation[height_axis] == 1 &&
         std::min(sliding.input_sizes[width_axis], sliding.output_sizes[width_axis]) >=
             kernels.lanes;
}

void take_plane_maxima(const Sliding& sliding, const Results& results) {
  const PerAxis& sizes = sliding.output_sizes;
  const std::int64_t rows = sizes[image_axis] * sizes[channel_axis] * sizes[height_axis];
  const std::int64_t per_task =
      ceil_div(32 << 10, sliding.input_sizes[width_axis] * sliding.taps[height_axis]);
  parallel_for(ceil_div(rows, per_task), [&](std::int64_t task) {
    TREADLE_FOR_ISA(pool_rows)
    (sliding, results, task * per_task, std::min(rows, (task + 1) * per_task));
  });
}

}  // namespace treadle::detail::cpu::linear
#endif
