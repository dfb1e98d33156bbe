// Resize has more rules for placing its outputs than `interpolate` does. The usual ones go there,
// and for the rest each axis gets a table of taps and weights, which follows from sizes alone.
#include <cmath>

#include "onnx/operators/common.hpp"
#include "treadle/resampling.hpp"

namespace treadle::detail::onnx {
namespace {

struct ResizedAxis {
  std::int64_t inputs = 0;
  std::int64_t outputs = 0;
  /// The outputs before they are rounded to a whole number. Over `inputs`, it is the scale.
  double length = 0;
  /// The region of interest, as shares of the axis.
  double start = 0;
  double end = 1;

  bool is_kept() const { return length == inputs && start == 0 && end == 1; }
};

struct ResizeRules {
  explicit ResizeRules(In in)
      : mode(in.text("mode", "nearest")),
        placing(in.text("coordinate_transformation_mode",
                        in.opset() < 11 ? "asymmetric" : "half_pixel")),
        rounding(in.text("nearest_mode", in.opset() < 11 ? "by_direction" : "round_prefer_floor")),
        cubic_slope(in.real("cubic_coeff_a", -0.75)),
        antialias(in.flag("antialias")),
        excludes_outside(in.flag("exclude_outside")),
        extrapolation(in.real("extrapolation_value", 0)) {}

  /// Where an output lies in the input.
  double position(const ResizedAxis& axis, double output) const {
    const double inputs = axis.inputs;
    const double share = axis.length > 1 ? output / (axis.length - 1) : 0.5;
    const double centre = (output + 0.5) * inputs / axis.length - 0.5;
    if (placing == "half_pixel") return centre;
    if (placing == "pytorch_half_pixel") return axis.outputs > 1 ? centre : 0;
    if (placing == "half_pixel_symmetric")
      return centre + inputs / 2 * (1 - axis.outputs / axis.length);
    if (placing == "tf_half_pixel_for_nn") return centre + 0.5;
    if (placing == "align_corners") return axis.length > 1 ? share * (inputs - 1) : 0;
    if (placing == "asymmetric") return output * inputs / axis.length;
    return (axis.start + share * (axis.end - axis.start)) * (inputs - 1);
  }

  double nearest(const ResizedAxis& axis, double exact_position) const {
    // A scale such as 0.6 is not exact as a float32, yet 3 / 0.6 must not round down to 4.
    const double at = axis.inputs < 1 << 20 ? static_cast<float>(exact_position) : exact_position;
    if (rounding == "round_prefer_floor") return std::ceil(at - 0.5);
    if (rounding == "round_prefer_ceil") return std::floor(at + 0.5);
    const bool goes_up =
        rounding == "ceil" || (rounding == "by_direction" && axis.length < axis.inputs);
    return goes_up ? std::ceil(at) : std::floor(at);
  }

  double radius() const { return mode == "cubic" ? 2 : 1; }

  double weight(double distance) const {
    const double d = std::abs(distance);
    if (d >= radius()) return 0;
    if (mode != "cubic") return 1 - d;
    const double a = cubic_slope;
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
  }

  std::string mode;
  std::string placing;
  std::string rounding;
  double cubic_slope;
  bool antialias;
  bool excludes_outside;
  double extrapolation;
};

std::vector<ResizedAxis> resized_axes(In in, const ResizeRules& rules) {
  const Shape& shape = in.layout(0).shape();
  const Dims axes = in.axes(shape.size());
  // In opset 10, the scales are the second input.
  const bool has_old_order = in.opset() < 11 && in.node().is("Resize");
  const std::vector<double> scales = in.reals(has_old_order ? "roi" : "scales");
  const std::vector<double> sizes = in.reals("sizes");
  require_length(scales.empty() ? "sizes" : "scales", scales.size() + sizes.size(), axes.size());
  const std::string policy = in.text("keep_aspect_ratio_policy", "stretch");
  double common_scale = policy == "not_larger" ? infinity : 0;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const double scale = sizes[i] / shape[axes[i]];
    common_scale =
        policy == "not_larger" ? std::min(common_scale, scale) : std::max(common_scale, scale);
  }
  const bool crops = rules.placing == "tf_crop_and_resize";
  const std::vector<double> roi = crops ? in.reals("roi") : std::vector<double>();
  require_length("roi", roi.size(), crops ? 2 * axes.size() : 0);

  std::vector<ResizedAxis> all;
  for (const std::int64_t size : shape) all.push_back({size, size, static_cast<double>(size)});
  for (std::size_t i = 0; i < axes.size(); ++i) {
    ResizedAxis& axis = all[axes[i]];
    double outputs = 0;
    if (!scales.empty()) {
      axis.length = scales[i] * axis.inputs;
      // In float32, as ONNX infers it: 10 inputs at 0.7 give 7 outputs.
      outputs = scales[i] == std::floor(scales[i]) ? axis.length : static_cast<float>(axis.length);
    } else {
      axis.length = policy == "stretch" ? sizes[i] : common_scale * axis.inputs;
      outputs = axis.length + 0.5;
    }
    if (!(axis.length >= 0 && outputs < 0x1p31) || (axis.inputs == 0 && outputs >= 1)) {
      fail<ShapeError>("axis {} of {} cannot be resized to {}", axes[i], shape, axis.length);
    }
    axis.outputs = static_cast<std::int64_t>(outputs);
    // ONNX's tests put the far corner at the unrounded length, and ONNX Runtime at the rounded one.
    if ((crops || rules.placing == "align_corners") &&
        std::abs(axis.length - axis.outputs) > 1e-6 * axis.length) {
      refuse_form(fmt::format("{} with a scale that gives no whole size, such as {:.2f}",
                              rules.placing, axis.length));
    }
    if (!crops) continue;
    axis.start = roi[i];
    axis.end = roi[axes.size() + i];
    if (!std::isfinite(axis.start + axis.end)) fail<ArgumentError>("roi must be finite");
  }
  return all;
}

/// Undefined if `interpolate` has no such rule.
Tensor interpolated(const Tensor& x, const std::vector<ResizedAxis>& axes,
                    const ResizeRules& rules) {
  if (x.ndim() < 3 || x.ndim() > 5 || !is_float(x.dtype()) || x.size() == 0 || rules.antialias ||
      rules.excludes_outside || !axes[0].is_kept() || !axes[1].is_kept()) {
    return {};
  }
  Dims size;
  for (const ResizedAxis& axis : std::span(axes).subspan(2)) {
    if (axis.outputs < 2 || axis.length != axis.outputs) return {};
    if (rules.mode == "nearest" && axis.outputs % axis.inputs != 0) return {};
    size.push_back(axis.outputs);
  }
  if (rules.mode == "nearest") {
    const bool floors = rules.rounding == "floor" || rules.rounding == "by_direction";
    return rules.placing == "asymmetric" && floors ? interpolate(x, {.size = size}) : Tensor();
  }
  const bool aligns = rules.placing == "align_corners";
  const bool is_cubic = rules.mode == "cubic";
  if ((!aligns && rules.placing != "half_pixel" && rules.placing != "pytorch_half_pixel") ||
      (is_cubic && (x.ndim() != 4 || rules.cubic_slope != -0.75))) {
    return {};
  }
  const char* linear_mode = std::array{"linear", "bilinear", "trilinear"}[size.size() - 1];
  return interpolate(
      x, {.size = size, .mode = is_cubic ? "bicubic" : linear_mode, .align_corners = aligns});
}

Tensor resized_along(const Tensor& x, std::int64_t number, const ResizedAxis& axis,
                     const ResizeRules& rules) {
  const double last = axis.inputs - 1;
  const bool blends = rules.mode != "nearest";
  const double stretch =
      rules.antialias && axis.outputs > 0 ? std::max(axis.inputs / axis.length, 1.0) : 1;
  const auto taps = static_cast<std::int64_t>(blends ? 2 * std::ceil(rules.radius() * stretch) : 1);
  std::vector<std::int64_t> indices;
  std::vector<double> weights;
  for (std::int64_t output = 0; output < axis.outputs; ++output) {
    const double at = rules.position(axis, output);
    const double first = blends ? std::floor(at) + 1 - (taps >> 1) : rules.nearest(axis, at);
    double total = 0;
    for (std::int64_t tap = 0; tap < taps; ++tap) {
      const double inside = std::clamp(first + tap, 0.0, last);
      const bool is_dropped = rules.excludes_outside && inside != first + tap;
      indices.push_back(static_cast<std::int64_t>(inside));
      total += weights.emplace_back(is_dropped ? 0 : rules.weight((first + tap - at) / stretch));
    }
    for (double& weight : std::span(weights).last(taps)) weight /= total;
  }
  const Tensor picks = tensor(indices, {.device = x.device()});
  if (!blends) return take(x, picks, {number});
  Shape table_shape = filled_dims(x.ndim() + 1 - number, 1);
  table_shape[0] = axis.outputs;
  table_shape[1] = taps;
  const Tensor table = reshape(tensor(weights, {x.dtype(), x.device()}), table_shape);
  return sum(take(x, reshape(picks, {axis.outputs, taps}), {number}) * table, number + 1);
}

/// Whether each output of an axis lies outside the input.
Tensor lies_outside(const Tensor& y, std::int64_t number, const ResizedAxis& axis,
                    const ResizeRules& rules) {
  std::vector<std::uint8_t> flags;
  for (std::int64_t output = 0; output < axis.outputs; ++output) {
    const double at = rules.position(axis, output);
    flags.push_back(at < 0 || at > axis.inputs - 1);
  }
  return placed_along(tensor(flags, {bool_, y.device()}), number, y.ndim());
}

Tensor resized(In in) {
  const Tensor x = in[0];
  const ResizeRules rules(in);
  const std::vector<ResizedAxis> axes = resized_axes(in, rules);
  Shape shape;
  for (const ResizedAxis& axis : axes) shape.push_back(axis.outputs);
  check_shape("the result", shape);
  if (element_count(shape) == 0) return empty(shape, in.made_as(x.dtype()));
  if (Tensor y = interpolated(x, axes, rules); y.defined()) return y;
  Tensor y = rules.mode == "nearest" ? x : widened(x);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (!axes[i].is_kept()) y = resized_along(y, i, axes[i], rules);
  }
  for (std::size_t i = 0; i < axes.size() && rules.placing == "tf_crop_and_resize"; ++i) {
    if (!axes[i].is_kept()) y = where(lies_outside(y, i, axes[i], rules), rules.extrapolation, y);
  }
  if (is_float(y.dtype()) && !is_float(x.dtype())) {
    y = clip(round(y), lowest_of(x.dtype()), highest_of(x.dtype()));
  }
  return converted(y, x.dtype());
}

}  // namespace

Operators resize_operators() {
  return {
      {"Resize(X, #roi?, #scales?, #sizes?) antialias axes cubic_coeff_a exclude_outside "
       "extrapolation_value keep_aspect_ratio_policy=stretch|not_larger|not_smaller "
       "mode=nearest|linear|cubic nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil "
       "coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|"
       "align_corners|asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize",
       resized, Trait::grows},
      {"Upsample(X, #scales?) mode=nearest|linear scales", resized, Trait::grows},
  };
}

}  // namespace treadle::detail::onnx
