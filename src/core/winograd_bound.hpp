// When a result of Winograd's method is close enough, on any back end.
#pragma once

namespace treadle::detail {

/// A peak is the largest magnitude among some inputs. The error of a tile's outputs is up to about
/// 4e-6 of (the tile's peak x the sum of the filter's absolute weights), and each must be within
/// 1e-4 of the same for its own window. So a window's peak may be this many times below its tile's,
/// which leaves a factor of 3 for the rounding of long sums. Trained networks seldom pass 5.
inline constexpr int winograd_peak_ratio = 8;

}  // namespace treadle::detail
