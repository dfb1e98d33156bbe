// The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3), with the channels in the lanes. Each is
// a transform of one line, applied to the columns of a tile and then to its rows.
#include <algorithm>

#include "cpu/isa.hpp"
#include "cpu/linear/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/conv/winograd_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::linear::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using D = hn::ScalableTag<float>;
using V = hn::Vec<D>;
constexpr auto lanes = static_cast<std::int64_t>(hn::MaxLanes(D()));
constexpr float a = winograd_near;
constexpr float b = winograd_far;

HWY_INLINE V times(float factor, V x) { return hn::Mul(hn::Set(D(), factor), x); }
/// factor * x + y
HWY_INLINE V times_plus(float factor, V x, V y) { return hn::MulAdd(hn::Set(D(), factor), x, y); }

// The points are 0, infinity, 1 and -1.
HWY_INLINE void spread_line(const V (&x)[4], V (&points)[4]) {
  points[0] = hn::Sub(x[0], x[2]);
  points[1] = hn::Sub(x[1], x[3]);
  points[2] = hn::Add(x[1], x[2]);
  points[3] = hn::Sub(x[2], x[1]);
}

HWY_INLINE void gather_line(const V (&points)[4], V (&y)[2]) {
  y[0] = times_plus(0.5F, hn::Add(points[2], points[3]), points[0]);
  y[1] = hn::Sub(times(0.5F, hn::Sub(points[2], points[3])), points[1]);
}

// The points are 0, infinity, a, -a, b and -b.
HWY_INLINE void spread_line(const V (&x)[6], V (&points)[6]) {
  points[0] = times_plus(a * a * b * b, x[0], times_plus(-a * a - b * b, x[2], x[4]));
  points[1] = times_plus(a * a * b * b, x[1], times_plus(-a * a - b * b, x[3], x[5]));
  const V even_a = times_plus(-b * b, x[2], x[4]);
  const V odd_a = times_plus(-b * b, x[1], x[3]);
  points[2] = times_plus(a, odd_a, even_a);
  points[3] = times_plus(-a, odd_a, even_a);
  const V even_b = times_plus(-a * a, x[2], x[4]);
  const V odd_b = times_plus(-a * a, x[1], x[3]);
  points[4] = times_plus(b, odd_b, even_b);
  points[5] = times_plus(-b, odd_b, even_b);
}

/// Each point's divisor is applied here, where it costs nothing, and not to the weights.
HWY_INLINE void gather_line(const V (&points)[6], V (&y)[4]) {
  constexpr float by_a = 2 * a * a * (a * a - b * b);
  constexpr float by_b = 2 * b * b * (b * b - a * a);
  const V even_a = hn::Add(points[2], points[3]);
  const V odd_a = hn::Sub(points[2], points[3]);
  const V even_b = hn::Add(points[4], points[5]);
  const V odd_b = hn::Sub(points[4], points[5]);
  y[0] = times_plus(1 / by_a, even_a,
                    times_plus(1 / by_b, even_b, times(1 / (a * a * b * b), points[0])));
  y[1] = times_plus(a / by_a, odd_a, times(b / by_b, odd_b));
  y[2] = times_plus(a * a / by_a, even_a, times(b * b / by_b, even_b));
  y[3] = times_plus(a * a * a / by_a, odd_a, times_plus(b * b * b / by_b, odd_b, points[1]));
}

/// Three taps, as a polynomial, at points 2 * Pair and 2 * Pair + 1.
template <int Side, int Pair>
HWY_INLINE void spread_taps(V first, V middle, V last, V& even_point, V& odd_point) {
  if constexpr (Pair == 0) {
    even_point = first;
    odd_point = last;
  } else if constexpr (Side == 2) {
    even_point = hn::Add(hn::Add(first, last), middle);
    odd_point = hn::Sub(hn::Add(first, last), middle);
  } else {
    constexpr float x = Pair == 1 ? a : b;
    const V ends = times_plus(x * x, last, first);
    even_point = times_plus(x, middle, ends);
    odd_point = hn::NegMulAdd(hn::Set(D(), x), middle, ends);
  }
}

template <int Side, int Pair>
void spread_weight_lines(const WinogradWeights& job) {
  constexpr int span = Side + 2;
  const WinogradWeights part = job;  // a vector store may alias anything but a local
  for (std::int64_t row = 0; row < part.rows; ++row) {
    for (std::int64_t column = 0; column < part.columns; column += lanes) {
      const float* const from = part.taps + row * part.taps_row_step + column;
      const auto tap = [&](int i) HWY_ATTR { return hn::LoadU(D(), from + i * part.tap_step); };
      V lines[2][3];
      HWY_UNROLL(3)
      for (int x = 0; x < 3; ++x) {
        spread_taps<Side, Pair>(tap(x), tap(3 + x), tap(6 + x), lines[0][x], lines[1][x]);
      }
      float* to = part.points + row * part.points_row_step + column;
      HWY_UNROLL(2)
      for (const auto& line : lines) {
        V points[6];
        spread_taps<Side, 0>(line[0], line[1], line[2], points[0], points[1]);
        spread_taps<Side, 1>(line[0], line[1], line[2], points[2], points[3]);
        spread_taps<Side, 2>(line[0], line[1], line[2], points[4], points[5]);
        HWY_UNROLL(6)
        for (int x = 0; x < span; ++x, to += part.point_step) hn::StoreU(points[x], D(), to);
      }
    }
  }
}

template <int Side>
void spread_weights(const WinogradWeights& job) {
  if (job.pair == 0) return spread_weight_lines<Side, 0>(job);
  job.pair == 1 ? spread_weight_lines<Side, 1>(job) : spread_weight_lines<Side, Side / 2>(job);
}

template <int Side>
void to_points(const WinogradRow& job) {
  constexpr int span = Side + 2;
  const WinogradRow row = job;
  for (std::int64_t tile = 0; tile < row.tiles; ++tile) {
    for (std::int64_t channel = 0; channel < row.channels; channel += lanes) {
      V columns[span][span];
      V line[span];
      const float* top = row.image + Side * tile * row.column_step + channel;
      for (int x = 0; x < span; ++x, top += row.column_step) {
        HWY_UNROLL(6)
        for (int y = 0; y < span; ++y) line[y] = hn::LoadU(D(), top + y * row.row_step);
        spread_line(line, columns[x]);
      }
      float* first = row.points + tile * row.tile_step + channel;
      for (int y = 0; y < span; ++y, first += span * row.point_step) {
        HWY_UNROLL(6)
        for (int x = 0; x < span; ++x) line[x] = columns[x][y];
        V points[span];
        spread_line(line, points);
        HWY_UNROLL(6)
        for (int x = 0; x < span; ++x) hn::StoreU(points[x], D(), first + x * row.point_step);
      }
    }
  }
}

template <int Side>
bool from_points(const WinogradRow& job) {
  constexpr int span = Side + 2;
  const WinogradRow row = job;
  const std::int64_t below = span * row.point_step;
  // A finite number times zero leaves this zero, and anything else makes it NaN.
  V probe = hn::Zero(D());
  for (std::int64_t tile = 0; tile < row.tiles; ++tile) {
    for (std::int64_t channel = 0; channel < row.channels; channel += lanes) {
      V columns[span][Side];
      V line[span];
      const float* top = row.points + tile * row.tile_step + channel;
      for (int x = 0; x < span; ++x, top += row.point_step) {
        HWY_UNROLL(6)
        for (int y = 0; y < span; ++y) line[y] = hn::LoadU(D(), top + y * below);
        gather_line(line, columns[x]);
      }
      float* out = row.image + Side * tile * row.column_step + channel;
      for (int y = 0; y < Side; ++y, out += row.row_step) {
        HWY_UNROLL(6)
        for (int x = 0; x < span; ++x) line[x] = columns[x][y];
        V outputs[Side];
        gather_line(line, outputs);
        V sum = hn::Zero(D());
        HWY_UNROLL(4)
        for (int x = 0; x < Side; ++x) {
          hn::StoreU(outputs[x], D(), out + x * row.column_step);
          sum = hn::Add(sum, outputs[x]);
        }
        probe = times_plus(0, sum, probe);
      }
    }
  }
  return hn::AllFalse(D(), hn::IsNaN(probe));
}

template <int Pixels>
HWY_INLINE void raise_peaks_from(const PeakRow& row, std::int64_t first) {
  const float* const image = row.image + first * row.pixel_step;
  const std::int64_t last = (row.channels - 1) / lanes * lanes;
  const auto is_real = hn::FirstN(D(), static_cast<std::size_t>(row.channels - last));
  const auto magnitudes = [&](int pixel, std::int64_t channel) HWY_ATTR {
    return hn::Abs(hn::LoadU(D(), image + pixel * row.pixel_step + channel));
  };
  V peaks[Pixels];
  HWY_UNROLL(4)
  for (int i = 0; i < Pixels; ++i) {
    peaks[i] = hn::IfThenElseZero(is_real, magnitudes(i, last));
  }
  for (std::int64_t channel = 0; channel < last; channel += lanes) {
    HWY_UNROLL(4)
    for (int i = 0; i < Pixels; ++i) peaks[i] = hn::Max(peaks[i], magnitudes(i, channel));
  }
  HWY_UNROLL(4)
  for (int i = 0; i < Pixels; ++i) {
    float& peak = row.peaks[first + i];
    peak = std::max(peak, hn::GetLane(hn::MaxOfLanes(D(), peaks[i])));
  }
}

void raise_peaks(const PeakRow& job) {
  const PeakRow row = job;
  std::int64_t pixel = 0;
  for (; pixel + 4 <= row.pixels; pixel += 4) raise_peaks_from<4>(row, pixel);
  for (; pixel < row.pixels; ++pixel) raise_peaks_from<1>(row, pixel);
}

}  // namespace

WinogradKernels choose_winograd_kernels(std::int64_t side) {
  if (side == 2) return {raise_peaks, spread_weights<2>, to_points<2>, from_points<2>};
  return {raise_peaks, spread_weights<4>, to_points<4>, from_points<4>};
}

}  // namespace treadle::detail::cpu::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu::linear {

WinogradKernels winograd_kernels(std::int64_t side) {
  return TREADLE_FOR_ISA(choose_winograd_kernels)(side);
}

}  // namespace treadle::detail::cpu::linear
#endif
