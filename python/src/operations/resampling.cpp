// Resizing and sampling images.
#include "treadle/resampling.hpp"

#include "arguments.hpp"

namespace treadle::python {
namespace {

using ScaleFactors = Annotated<"float | Sequence[float]">;
using InterpolationChoice =
    Choice<"'nearest', 'nearest-exact', 'linear', 'bilinear', 'trilinear', 'bicubic', 'area'">;

std::vector<double> to_scale_factors(nb::handle given) {
  if (given.is_none()) return {};
  if (!is_sequence(given)) return {to_scalar(given).as<double>()};
  std::vector<double> factors;
  for (const nb::handle factor : given) factors.push_back(to_scalar(factor).as<double>());
  return factors;
}

}  // namespace

void bind_resampling(nb::module_& module) {
  module.def(
      "interpolate",
      [](const Tensor& x, const Dims& size, const ScaleFactors& scale_factor,
         const InterpolationChoice& mode, std::optional<bool> align_corners,
         std::optional<bool> recompute_scale_factor, bool antialias, OptionalTensor out) {
        const InterpolateOptions options{
            .size = size,
            .scale_factor = to_scale_factors(scale_factor),
            .mode = mode,
            .align_corners = align_corners.value_or(false),
            .recompute_scale_factor = recompute_scale_factor.value_or(false),
            .antialias = antialias,
            .out = *out};
        return compute(out, [&] { return interpolate(x, options); });
      },
      "x"_a, optional_argument("size"), optional_argument("scale_factor"), "mode"_a = "nearest",
      optional_argument("align_corners"), optional_argument("recompute_scale_factor"),
      "antialias"_a = false, nb::kw_only(), out_argument(),
      "Resizes the 1 to 3 spatial axes of a float or uint8 image, which is (batch,\n"
      "channels, space...), to `size` or by `scale_factor`. `align_corners` lines up the\n"
      "centres of the corner pixels, and `antialias` widens the filter when it shrinks.");
  module.def(
      "grid_sample",
      [](const Tensor& x, const Tensor& grid,
         const Choice<"'bilinear', 'nearest', 'bicubic'">& mode,
         const Choice<"'zeros', 'border', 'reflection'">& padding_mode,
         std::optional<bool> align_corners, OptionalTensor out) {
        return compute(out, [&] {
          return grid_sample(x, grid, {mode, padding_mode, align_corners.value_or(false), *out});
        });
      },
      "x"_a, "grid"_a, "mode"_a = "bilinear", "padding_mode"_a = "zeros",
      optional_argument("align_corners"), nb::kw_only(), out_argument(),
      "Reads an image with 2 or 3 spatial axes at the points of `grid`, which is (batch,\n"
      "space..., 2 or 3). A point is (x, y) or (x, y, z), and the image spans -1 to 1.");
  module.def(
      "pixel_shuffle",
      [](const Tensor& x, std::int64_t factor, OptionalTensor out) {
        return compute(out, [&] { return pixel_shuffle(x, factor, {*out}); });
      },
      "x"_a, "upscale_factor"_a, nb::kw_only(), out_argument(),
      "Rearranges (..., channels * r * r, height, width) as (..., channels, height * r,\n"
      "width * r), where r is `upscale_factor`.");
}

}  // namespace treadle::python
