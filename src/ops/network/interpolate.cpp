#include <fmt/ranges.h>

#include <cmath>
#include <limits>

#include "ops/network/windows.hpp"
#include "treadle/resampling.hpp"

namespace treadle {
namespace detail {
namespace {

constexpr std::string_view interpolate_op = "interpolate";

struct InterpolationMode {
  std::string_view name;
  /// The spatial axes that it is for, or 0 for any number.
  std::size_t axes;
  /// Empty for "area", which is an adaptive pool.
  std::optional<Resize::Filter> filter;

  bool blends() const { return filter && filter != Resize::Filter::nearest; }
};

InterpolationMode interpolation_mode(const Tensor& x, const InterpolateOptions& options) {
  using enum Resize::Filter;
  constexpr std::array<InterpolationMode, 7> modes{{{"nearest", 0, nearest},
                                                    {"nearest-exact", 0, nearest},
                                                    {"linear", 1, linear},
                                                    {"bilinear", 2, linear},
                                                    {"trilinear", 3, linear},
                                                    {"bicubic", 2, cubic},
                                                    {"area", 0, std::nullopt}}};
  const auto* mode = std::ranges::find(modes, options.mode, &InterpolationMode::name);
  if (mode == modes.end()) {
    fail<ArgumentError>(
        "interpolate: mode must be nearest, nearest-exact, linear, bilinear, trilinear, bicubic or "
        "area, got \"{}\"",
        options.mode);
  }
  if (mode->axes != 0 && x.shape().size() != mode->axes + 2) {
    fail<ShapeError>("interpolate: mode {} needs an input with {} axes, got shape {}", mode->name,
                     mode->axes + 2, x.shape());
  }
  if ((options.align_corners || options.antialias) && !mode->blends()) {
    fail<ArgumentError>("interpolate: {} needs a linear or cubic mode, got {}",
                        options.antialias ? "antialias" : "align_corners", mode->name);
  }
  return *mode;
}

double scale_factor_along(const InterpolateOptions& options, std::size_t axis) {
  return options.scale_factor[options.scale_factor.size() == 1 ? 0 : axis];
}

Dims interpolated_sizes(const Dims& space, const InterpolateOptions& options) {
  const std::vector<double>& factors = options.scale_factor;
  if (options.size.empty() == factors.empty()) {
    fail<ArgumentError>("interpolate: needs one of size and scale_factor, got {}",
                        factors.empty() ? "neither" : "both");
  }
  if (factors.empty()) return per_axis(interpolate_op, "size", options.size, space.size(), 1);
  if (factors.size() != 1 && factors.size() != space.size()) {
    fail<ShapeError>(
        "interpolate: scale_factor needs one value, or one for each of {} axes, got {}",
        space.size(), factors);
  }
  Dims sizes;
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    const double size = static_cast<double>(space[axis]) * scale_factor_along(options, axis);
    if (!(size >= 1 && size < 0x1p31)) {
      fail<ArgumentError>(
          "interpolate: scale_factor must give sizes of at least 1 and below 2^31, got {} for {}",
          factors, space);
    }
    sizes.push_back(static_cast<std::int64_t>(size));
  }
  return sizes;
}

Resize::Axis resize_axis(const InterpolationMode& mode, const InterpolateOptions& options,
                         std::size_t axis, std::int64_t input_size, std::int64_t output_size) {
  // As in PyTorch, all but the plain cubic filter copy an axis that a factor leaves at its size.
  if (input_size == output_size && (mode.filter != Resize::Filter::cubic || options.antialias))
    return {};
  // So many inputs lie as far apart as so many outputs.
  auto inputs = static_cast<double>(input_size);
  auto outputs = static_cast<double>(output_size);
  if (options.align_corners) {
    inputs = output_size > 1 ? inputs - 1 : 0;
    outputs = std::max(outputs - 1, 1.0);
  } else if (!options.scale_factor.empty() && !options.recompute_scale_factor) {
    inputs = 1;
    outputs = scale_factor_along(options, axis);
    // A factor such as 1.1 is not exact in binary, yet 11 / 1.1 must not round down to 9.
    if (!mode.blends()) outputs *= 1 - 4 * std::numeric_limits<double>::epsilon();
  }
  const Resize::Filter filter = *mode.filter;
  // PyTorch's antialiasing takes only its scale from `align_corners`.
  if (mode.name == "nearest" || (options.align_corners && !options.antialias)) {
    return {filter, inputs, 0, outputs};
  }
  // The centres of the outputs, counted from the first input's edge or else from its centre.
  return {filter, 2 * inputs, mode.blends() ? inputs - outputs : inputs, 2 * outputs,
          options.antialias ? std::max(inputs / outputs, 1.0) : 1};
}

Term rounded_to_byte(Term value) { return smaller(larger(value + 0.5, 0), 255); }

}  // namespace
}  // namespace detail

using namespace detail;

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  constexpr std::string_view op = interpolate_op;
  const Dims space = x.ndim() >= 3 ? slice_dims(x.shape(), 2, x.shape().size()) : Dims();
  if (space.empty() || space.size() > 3 || element_count(space) == 0) {
    fail<ShapeError>(
        "interpolate: the input must be (batch, channels, space...), with 1 to 3 spatial axes that "
        "are not empty, got shape {}",
        x.shape());
  }
  // Positions are doubles, which must tell neighbouring inputs apart.
  if (*std::ranges::max_element(space) >> 50 != 0) {
    fail<ShapeError>("interpolate: the input's sizes must be below 2^50, got shape {}", x.shape());
  }
  const bool has_bytes = x.dtype() == uint8;
  if (!is_float(x.dtype()) && !has_bytes) {
    fail<DTypeError>("interpolate: the input must have a float type or uint8, got {}", x.dtype());
  }
  const InterpolationMode mode = interpolation_mode(x, options);
  const Dims sizes = interpolated_sizes(space, options);
  Tensor image = x;
  bring_together(op, options.out, image);
  if (has_bytes) image = image.astype(float32);
  if (!mode.filter) {
    if (!has_bytes) return adaptive_mean(op, space.size(), image, sizes, options.out);
    Call call(op);
    const Tensor means = adaptive_mean(op, space.size(), image, sizes, {});
    rounded_to_byte(Formula(call).input(means)).cast(uint8);
    return dispatch(call, means.shape(), uint8, options.out);
  }

  // Antialiasing follows Pillow, as PyTorch's does.
  Resize resize{.cubic_slope = options.antialias ? -0.5 : -0.75,
                .drops_outside = options.antialias};
  Shape shape = slice_dims(x.shape(), 0, 2);
  shape.append(sizes);
  for (std::size_t axis = 0; axis < space.size(); ++axis) {
    resize.axes[axis] = resize_axis(mode, options, axis, space[axis], sizes[axis]);
  }
  Call call(op, resize);
  call.inputs = {image};
  const Term value = Formula(call).result(image.dtype());
  if (has_bytes) rounded_to_byte(value).cast(uint8);
  return dispatch(call, shape, x.dtype(), options.out);
}

Tensor pixel_shuffle(const Tensor& x, std::int64_t upscale_factor, const OutOptions& options) {
  constexpr std::string_view op = "pixel_shuffle";
  const std::int64_t factor = per_axis(op, "upscale_factor", upscale_factor, 1, 1)[0];
  const Shape& given = x.shape();
  if (x.ndim() < 3 || x.ndim() > max_rank - 2 || given[-3] % (factor * factor) != 0) {
    fail<ShapeError>(
        "pixel_shuffle: the input must be (..., a multiple of upscale_factor squared, height, "
        "width) with at most {} axes, got shape {} and factor {}",
        max_rank - 2, given, factor);
  }
  if (std::max(given[-2], given[-1]) > max_elements / factor) {
    fail<ShapeError>("pixel_shuffle: a size must be at most 2^59, got shape {} and factor {}",
                     given, factor);
  }
  const auto with_last = [&](const Dims& dims, const Dims& last) {
    Dims all = slice_dims(dims, 0, dims.size() - 3);
    all.append(last);
    return all;
  };
  const std::int64_t channels = given[-3] / (factor * factor);
  const Shape shape = with_last(given, {channels, given[-2] * factor, given[-1] * factor});
  Tensor out = options.out;
  if (out.defined()) {
    check_out(op, out, shape, x.dtype());
  } else {
    check_shape(op, shape);
    out = allocate(shape, x.dtype(), x.device());
  }
  const Shape blocks = with_last(given, {channels, given[-2], factor, given[-1], factor});
  const Strides& steps = x.strides();
  const Strides block_steps = with_last(
      steps, {steps[-3] * factor * factor, steps[-2], steps[-3] * factor, steps[-1], steps[-3]});
  deliver(op, view_of(x, blocks, block_steps), x.dtype(), reshape(out, blocks));
  return out;
}

}  // namespace treadle
