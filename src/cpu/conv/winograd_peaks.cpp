#include "cpu/conv/winograd_peaks.hpp"

#include <algorithm>
#include <limits>

#include "core/winograd_bound.hpp"

namespace treadle::detail::cpu::linear {
namespace {

PerAxis pixels_read(const Tiling& tiling, const PerAxis& cells, std::int64_t planes) {
  PerAxis sizes = with_channels(tiling.in_outputs(cells), 1);
  sizes[depth_axis] += planes - 1;
  for (const GridAxis axis : {height_axis, width_axis}) sizes[axis] += 2 * tiling.dilation[axis];
  return sizes;
}

/// Visits the start of each row, in row-major order.
template <class Visit>
void for_each_row_start(const PerAxis& sizes, const Visit& visit) {
  for (PerAxis at{}; at[image_axis] < sizes[image_axis]; ++at[image_axis]) {
    for (at[depth_axis] = 0; at[depth_axis] < sizes[depth_axis]; ++at[depth_axis]) {
      for (at[height_axis] = 0; at[height_axis] < sizes[height_axis]; ++at[height_axis]) visit(at);
    }
  }
}

}  // namespace

PixelPeaks::PixelPeaks(const Tiling& tiling, const PerAxis& cells, std::int64_t planes)
    : tiling_(tiling),
      cells_(cells),
      planes_(planes),
      sizes_(pixels_read(tiling, cells, planes)),
      steps_(channels_last_steps(sizes_)),
      memory_(position_count(sizes_) * std::int64_t{sizeof(float)}) {
  std::fill_n(at({}), position_count(sizes_), 0.0F);
}

void PixelPeaks::add(const WinogradKernels& kernels, const float* image, const PerAxis& steps,
                     std::int64_t channels) {
  for_each_row_start(sizes_, [&](const PerAxis& start) {
    kernels.raise_peaks({.pixels = sizes_[width_axis],
                         .channels = channels,
                         .image = image + offset_of(start, steps),
                         .pixel_step = steps[width_axis],
                         .peaks = at(start)});
  });
}

void PixelPeaks::add(const PixelPeaks& other) {
  float* const peaks = at({});
  std::transform(peaks, peaks + position_count(sizes_), other.at({}), peaks,
                 [](float own, float theirs) { return std::max(own, theirs); });
}

InexactOutputs PixelPeaks::find_inexact(const PerAxis& outputs) {
  widen_to_windows();
  InexactOutputs found;
  for_each_row_start(cells_, [&](PerAxis cell) {
    for (; cell[width_axis] < cells_[width_axis]; ++cell[width_axis]) {
      for (std::int64_t down = 0; down < tiling_.dilation[height_axis]; ++down) {
        for (std::int64_t along = 0; along < tiling_.dilation[width_axis]; ++along) {
          PerAxis corner = tiling_.in_outputs(cell);
          corner[height_axis] += down;
          corner[width_axis] += along;
          check_tile(corner, outputs, found);
        }
      }
    }
  });
  return found;
}

/// Each pixel gets the peak of the window that starts there. Where none does, it gets rubbish.
void PixelPeaks::widen_to_windows() {
  float* const peaks = at({});
  const std::int64_t count = position_count(sizes_);
  for (const GridAxis axis : {width_axis, height_axis}) {
    const std::int64_t step = tiling_.dilation[axis] * steps_[axis];
    for (std::int64_t i = 0; i < count - 2 * step; ++i) {
      peaks[i] = std::max(std::max(peaks[i], peaks[i + step]), peaks[i + 2 * step]);
    }
  }
  const std::int64_t step = steps_[depth_axis];
  for (std::int64_t plane = 1; plane < planes_; ++plane) {
    for (std::int64_t i = 0; i < count - step; ++i) peaks[i] = std::max(peaks[i], peaks[i + step]);
  }
}

void PixelPeaks::check_tile(const PerAxis& corner, const PerAxis& outputs,
                            InexactOutputs& found) const {
  const std::int64_t down = tiling_.dilation[height_axis];
  const std::int64_t along = tiling_.dilation[width_axis];
  float highest = 0;
  float lowest = std::numeric_limits<float>::max();
  const float* row = at(corner);
  for (std::int64_t y = 0; y < tiling_.side; ++y, row += down * steps_[height_axis]) {
    for (std::int64_t x = 0; x < tiling_.side; x += 2) {
      highest = std::max(highest, std::max(row[x * along], row[(x + 1) * along]));
      lowest = std::min(lowest, std::min(row[x * along], row[(x + 1) * along]));
    }
  }
  // A subnormal number is rounded as coarsely as the least normal one.
  const float enough = std::max(highest / winograd_peak_ratio, std::numeric_limits<float>::min());
  if (lowest >= enough || highest == 0) return;

  for (std::int64_t place = 0; place < tiling_.side * tiling_.side; ++place) {
    PerAxis output = corner;
    output[height_axis] += place / tiling_.side * down;
    output[width_axis] += place % tiling_.side * along;
    const float peak = *at(output);
    if (peak < enough && output[height_axis] < outputs[height_axis] &&
        output[width_axis] < outputs[width_axis]) {
      (peak == 0 ? found.empty : found.faint).push_back(output);
    }
  }
}

}  // namespace treadle::detail::cpu::linear
