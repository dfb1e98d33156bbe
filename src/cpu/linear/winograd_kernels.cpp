// The transforms of Winograd's F(2x2, 3x3), with the channels in the lanes. Each is a transform of
// one line, applied to the columns of a tile and then to its rows.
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

HWY_INLINE void spread_line(V a, V b, V c, V d, V (&points)[4]) {
  points[0] = hn::Sub(a, c);
  points[1] = hn::Add(b, c);
  points[2] = hn::Sub(c, b);
  points[3] = hn::Sub(b, d);
}

HWY_INLINE void gather_line(V a, V b, V c, V d, V (&outputs)[2]) {
  outputs[0] = hn::Add(hn::Add(a, b), c);
  outputs[1] = hn::Sub(hn::Sub(b, c), d);
}

void to_points(const WinogradRow& job) {
  const WinogradRow row = job;  // a vector store may alias anything but a local
  for (std::int64_t tile = 0; tile < row.tiles; ++tile) {
    for (std::int64_t channel = 0; channel < row.channels; channel += lanes) {
      V columns[4][4];
      HWY_UNROLL(4)
      for (int x = 0; x < 4; ++x) {
        const float* const top = row.image + (2 * tile + x) * row.column_step + channel;
        spread_line(hn::LoadU(D(), top), hn::LoadU(D(), top + row.row_step),
                    hn::LoadU(D(), top + 2 * row.row_step), hn::LoadU(D(), top + 3 * row.row_step),
                    columns[x]);
      }
      float* point = row.points + tile * row.tile_step + channel;
      HWY_UNROLL(4)
      for (int y = 0; y < 4; ++y) {
        V line[4];
        spread_line(columns[0][y], columns[1][y], columns[2][y], columns[3][y], line);
        HWY_UNROLL(4)
        for (int x = 0; x < 4; ++x, point += row.point_step) hn::StoreU(line[x], D(), point);
      }
    }
  }
}

bool from_points(const WinogradRow& job) {
  const WinogradRow row = job;
  const std::int64_t below = 4 * row.point_step;
  // A finite number times zero leaves this zero, and anything else makes it NaN.
  V probe = hn::Zero(D());
  for (std::int64_t tile = 0; tile < row.tiles; ++tile) {
    for (std::int64_t channel = 0; channel < row.channels; channel += lanes) {
      V columns[4][2];
      HWY_UNROLL(4)
      for (int x = 0; x < 4; ++x) {
        const float* const top = row.points + tile * row.tile_step + x * row.point_step + channel;
        gather_line(hn::LoadU(D(), top), hn::LoadU(D(), top + below),
                    hn::LoadU(D(), top + 2 * below), hn::LoadU(D(), top + 3 * below), columns[x]);
      }
      HWY_UNROLL(2)
      for (int y = 0; y < 2; ++y) {
        V line[2];
        gather_line(columns[0][y], columns[1][y], columns[2][y], columns[3][y], line);
        float* const out = row.image + y * row.row_step + 2 * tile * row.column_step + channel;
        hn::StoreU(line[0], D(), out);
        hn::StoreU(line[1], D(), out + row.column_step);
        probe = hn::MulAdd(line[0], hn::Zero(D()), hn::MulAdd(line[1], hn::Zero(D()), probe));
      }
    }
  }
  return hn::AllFalse(D(), hn::IsNaN(probe));
}

}  // namespace

WinogradKernels choose_winograd_kernels() { return {to_points, from_points}; }

}  // namespace treadle::detail::cpu::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu::linear {

WinogradKernels winograd_kernels() { return TREADLE_FOR_ISA(choose_winograd_kernels)(); }

}  // namespace treadle::detail::cpu::linear
#endif
