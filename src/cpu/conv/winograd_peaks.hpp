// Finds the outputs that Winograd's method cannot give, since their neighbours' inputs are so much
// larger than their own.
#pragma once

#include <cstdint>
#include <vector>

#include "cpu/conv/winograd_tiling.hpp"
#include "cpu/threads/threads.hpp"

namespace treadle::detail::cpu::linear {

/// Output positions, counted from the corner of a box.
struct InexactOutputs {
  /// Their windows hold only zeros.
  std::vector<PerAxis> empty;
  /// Their windows are faint beside their tiles, or subnormal.
  std::vector<PerAxis> faint;
};

/// The largest magnitude among the channels of each pixel that a box of cells reads.
class PixelPeaks {
 public:
  /// `planes` is the window's taps along the depth.
  PixelPeaks(const Tiling& tiling, const PerAxis& cells, std::int64_t planes);

  /// Takes in some of the channels, which lie side by side.
  void add(const WinogradKernels& kernels, const float* image, const PerAxis& steps,
           std::int64_t channels);

  /// Takes in the channels that `other` has, for the same cells.
  void add(const PixelPeaks& other);

  /// Among the first `outputs`. An answer depends on that output's tile alone, and not on the box.
  /// The peaks are used up.
  InexactOutputs find_inexact(const PerAxis& outputs);

 private:
  float* at(const PerAxis& pixel) const { return memory_.as<float>() + offset_of(pixel, steps_); }
  void widen_to_windows();
  void check_tile(const PerAxis& corner, const PerAxis& outputs, InexactOutputs& found) const;

  const Tiling& tiling_;
  PerAxis cells_;
  std::int64_t planes_;
  /// In pixels.
  PerAxis sizes_;
  PerAxis steps_;
  Scratch memory_;
};

}  // namespace treadle::detail::cpu::linear
