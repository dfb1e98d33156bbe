// A register tile is one vector of channels at seven neighbouring outputs. Each pixel under it is
// loaded once, from where it lies, and serves every output whose window holds it.
#include "cpu/conv/depthwise_kernels.hpp"

#include <algorithm>

#include "cpu/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/conv/depthwise_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

using linear::DepthwiseRow;

constexpr hn::ScalableTag<float> d;
using Vector = hn::Vec<decltype(d)>;
/// With a row of 7 weights, these fill 16 registers.
constexpr int tile_outputs = 7;

/// Bit i of `inside` is set if pixel i lies in the image. The others count as zero.
template <int Taps, int Stride>
HWY_INLINE void add_row(Vector (&sums)[tile_outputs], const float* pixel, std::int64_t pixel_step,
                        unsigned inside, const float* weight, std::int64_t tap_step) {
  Vector weights[Taps];
  HWY_UNROLL(8)
  for (int tap = 0; tap < Taps; ++tap) weights[tap] = hn::LoadU(d, weight + tap * tap_step);
  HWY_UNROLL(32)
  for (int i = 0; i < (tile_outputs - 1) * Stride + Taps; ++i) {
    Vector value = hn::Zero(d);
    if (HWY_LIKELY((inside >> i & 1) != 0)) {
      value = hn::LoadU(d, pixel);
      pixel += pixel_step;
    }
    HWY_UNROLL(8)
    for (int output = 0; output < tile_outputs; ++output) {
      const int tap = i - output * Stride;
      if (tap >= 0 && tap < Taps) sums[output] = hn::MulAdd(weights[tap], value, sums[output]);
    }
  }
}

template <int Taps, int Stride>
HWY_FLATTEN void convolve_row(const DepthwiseRow& job) {
  constexpr std::int64_t span = (tile_outputs - 1) * Stride + Taps;
  const DepthwiseRow row = job;  // a vector store may alias anything but a local
  for (std::int64_t x = 0; x < row.outputs; x += tile_outputs) {
    const std::int64_t start = x * Stride - row.padding;
    const auto pixels_before = [&](std::int64_t column) {
      return (1U << std::clamp<std::int64_t>(column - start, 0, span)) - 1;
    };
    const unsigned inside = pixels_before(row.width) & ~pixels_before(0);
    const std::int64_t first = std::clamp<std::int64_t>(start, 0, row.width - 1) * row.pixel_step;
    for (std::int64_t next = 0; next < row.channels; next += lanes_of<decltype(d)>) {
      // The last vector overlaps the one before it.
      const std::int64_t channel = std::min(next, row.channels - lanes_of<decltype(d)>);
      Vector sums[tile_outputs];
      HWY_UNROLL(8)
      for (Vector& sum : sums) sum = hn::Zero(d);
      for (std::int64_t y = 0; y < row.row_count; ++y) {
        const float* const pixels = row.rows[y];
        add_row<Taps, Stride>(sums, pixels != nullptr ? pixels + first + channel : nullptr,
                              row.pixel_step, pixels != nullptr ? inside : 0,
                              row.weights + y * Taps * row.tap_step + channel, row.tap_step);
      }
      float* out = row.out + x * row.out_step + channel;
      HWY_UNROLL(8)
      for (int i = 0; i < tile_outputs; ++i, out += row.out_step) {
        if (x + i == row.outputs) break;
        Vector sum = sums[i];
        if (row.bias != nullptr) sum = hn::Add(sum, hn::LoadU(d, row.bias + channel));
        if (row.rectifies) sum = hn::IfThenZeroElse(hn::Le(sum, hn::Zero(d)), sum);
        hn::StoreU(sum, d, out);
      }
    }
  }
}

template <int Stride>
linear::DepthwiseKernel kernel_by_taps(std::int64_t taps) {
  if (taps == 3) return convolve_row<3, Stride>;
  if (taps == 5) return convolve_row<5, Stride>;
  return taps == 7 ? convolve_row<7, Stride> : nullptr;
}

linear::DepthwiseKernel find_depthwise(std::int64_t taps, std::int64_t stride) {
  if (stride == 1) return kernel_by_taps<1>(taps);
  return stride == 2 ? kernel_by_taps<2>(taps) : nullptr;
}

}  // namespace
}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu {

linear::DepthwiseKernel linear::depthwise_kernel(std::int64_t taps, std::int64_t stride) {
  return TREADLE_FOR_ISA(find_depthwise)(taps, stride);
}

}  // namespace treadle::detail::cpu
#endif
