// The transforms of Winograd's F(2x2, 3x3) and F(4x4, 3x3), with the channels in the lanes. Each is
// a transform of one line, applied to the columns of a tile and then to its rows.
#include "cpu/isa.hpp"
#include "cpu/linear/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/linear/winograd_kernels.cpp"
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

/// factor * x + y
HWY_INLINE V times_plus(float factor, V x, V y) { return hn::MulAdd(hn::Set(D(), factor), x, y); }

HWY_INLINE void spread_line(const V (&x)[4], V (&points)[4]) {
  points[0] = hn::Sub(x[0], x[2]);
  points[1] = hn::Add(x[1], x[2]);
  points[2] = hn::Sub(x[2], x[1]);
  points[3] = hn::Sub(x[1], x[3]);
}

HWY_INLINE void gather_line(const V (&points)[4], V (&y)[2]) {
  y[0] = hn::Add(hn::Add(points[0], points[1]), points[2]);
  y[1] = hn::Sub(hn::Sub(points[1], points[2]), points[3]);
}

/// The points are 0, a, -a, b, -b and infinity.
HWY_INLINE void spread_line(const V (&x)[6], V (&points)[6]) {
  points[0] = times_plus(a * a * b * b, x[0], times_plus(-a * a - b * b, x[2], x[4]));
  points[5] = times_plus(a * a * b * b, x[1], times_plus(-a * a - b * b, x[3], x[5]));
  const V even_a = times_plus(-b * b, x[2], x[4]);
  const V odd_a = times_plus(-b * b, x[1], x[3]);
  points[1] = times_plus(a, odd_a, even_a);
  points[2] = times_plus(-a, odd_a, even_a);
  const V even_b = times_plus(-a * a, x[2], x[4]);
  const V odd_b = times_plus(-a * a, x[1], x[3]);
  points[3] = times_plus(b, odd_b, even_b);
  points[4] = times_plus(-b, odd_b, even_b);
}

HWY_INLINE void gather_line(const V (&points)[6], V (&y)[4]) {
  const V even_a = hn::Add(points[1], points[2]);
  const V odd_a = hn::Sub(points[1], points[2]);
  const V even_b = hn::Add(points[3], points[4]);
  const V odd_b = hn::Sub(points[3], points[4]);
  y[0] = hn::Add(hn::Add(points[0], even_a), even_b);
  y[1] = times_plus(a, odd_a, hn::Mul(hn::Set(D(), b), odd_b));
  y[2] = times_plus(a * a, even_a, hn::Mul(hn::Set(D(), b * b), even_b));
  y[3] = times_plus(a * a * a, odd_a, times_plus(b * b * b, odd_b, points[5]));
}

template <int Side>
void to_points(const WinogradRow& job) {
  constexpr int span = Side + 2;
  const WinogradRow row = job;  // a vector store may alias anything but a local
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

}  // namespace

WinogradKernels choose_winograd_kernels(std::int64_t side) {
  if (side == 2) return {to_points<2>, from_points<2>};
  return {to_points<4>, from_points<4>};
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
