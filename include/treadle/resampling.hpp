// Resizing and sampling images, with the arguments of torch.nn.functional. An image is
// (batch, channels, space...).
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "treadle/detail/name_the_rest.hpp"
#include "treadle/tensor.hpp"

namespace treadle {

/// Give `size` or `scale_factor`, as one value for all spatial axes or one for each.
struct InterpolateOptions {
  detail::NameTheRest name_the_rest{};
  Dims size{};
  std::vector<double> scale_factor{};
  /// "nearest", "nearest-exact", "linear", "bilinear", "trilinear", "bicubic" or "area".
  std::string mode = "nearest";
  /// Whether the centres of the corner pixels line up, and not their outer edges.
  bool align_corners = false;
  /// Whether `scale_factor` only gives the size, from which the scale is then worked out.
  bool recompute_scale_factor = false;
  /// Whether a linear or cubic filter is widened to cover all the input when it shrinks.
  bool antialias = false;
  Tensor out{};
};

struct GridSampleOptions {
  /// "bilinear", "nearest" or "bicubic".
  std::string mode = "bilinear";
  /// What lies outside the image: "zeros", "border" or "reflection".
  std::string padding_mode = "zeros";
  /// Whether -1 and 1 are the centres of the corner pixels, and not their outer edges.
  bool align_corners = false;
  Tensor out{};
};

/// Resizes a float or uint8 image with 1 to 3 spatial axes.
TREADLE_API Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

/// Reads an image with 2 or 3 spatial axes at the points of `grid`, which is (batch, space..., 2 or
/// 3). A point is (x, y) or (x, y, z), and the image spans -1 to 1 on each axis.
TREADLE_API Tensor grid_sample(const Tensor& x, const Tensor& grid,
                               const GridSampleOptions& options = {});

/// Rearranges (..., channels * r * r, height, width) as (..., channels, height * r, width * r).
TREADLE_API Tensor pixel_shuffle(const Tensor& x, std::int64_t upscale_factor,
                                 const OutOptions& options = {});

}  // namespace treadle
