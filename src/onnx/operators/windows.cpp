// Convolution and pooling.
#include "onnx/operators/windows.hpp"

namespace treadle::detail::onnx {
namespace {

/// Below 2^31, so that no arithmetic on a window overflows.
Dims window_sizes(In in, std::string_view name, const Dims& fallback, std::size_t length,
                  std::int64_t least) {
  Dims values = in.integers(name);
  if (values.empty()) values = fallback;
  require_length(name, values.size(), length);
  if (std::ranges::any_of(values, [&](auto n) { return n < least || n > INT32_MAX; })) {
    fail<ArgumentError>("{} must be at least {} and below 2^31, got {}", name, least, values);
  }
  return values;
}

/// The odd position of a padding goes at the end, unless `rule` says otherwise.
std::int64_t share_before(std::int64_t total, std::string_view rule) {
  const std::int64_t shared = std::max<std::int64_t>(total, 0);
  return rule == "SAME_UPPER" ? shared / 2 : shared - shared / 2;
}

using Convolution = Tensor (*)(const Tensor&, const Tensor&, const Tensor&, const ConvOptions&);
constexpr std::array<Convolution, 3> convolutions{conv1d, conv2d, conv3d};

/// The CPU's kernel makes a pixel's channels together, and reads them best so. Undefined where the
/// usual layout will do, or `compile` will choose one.
Tensor channels_last_result(In in, const SlidingWindow& window) {
  constexpr std::int64_t least_filters = 16;
  const Tensor& x = in.layout(0);
  const Tensor& weight = in.layout(1);
  if (in.device().kind() != DeviceKind::cpu || in.frame().is_traced() || in.count("group", 1) > 1 ||
      weight.ndim() != x.ndim() || weight.dtype() != x.dtype() ||
      weight.shape()[0] < least_filters) {
    return {};
  }
  Shape shape{x.shape()[0]};
  for (std::size_t i = 0; i < window.axes(); ++i) shape.push_back(window.count(i));
  shape.push_back(weight.shape()[0]);
  return moveaxis(empty(shape, in.made_as(x.dtype())), -1, 1);
}

Tensor convolved(In in) {
  Tensor x = in[0];
  const SlidingWindow window(in, x, space_of(in[1]));
  const bool is_even = window.before == window.after;
  return convolutions[window.axes() - 1](is_even ? x : window.padded(x, 0), in[1], in[2],
                                         {.stride = window.stride,
                                          .padding = is_even ? window.before : Dims(0),
                                          .dilation = window.dilation,
                                          .groups = in.count("group", 1),
                                          .out = channels_last_result(in, window)});
}

Tensor convolved_transposed(In in) {
  const Tensor x = in[0];
  const SlidingWindow window(in, x, space_of(in[1]));
  const std::size_t axes = window.axes();
  const Dims added = window_sizes(in, "output_padding", filled_dims(axes, 0), axes, 0);
  const std::string rule = in.text("auto_pad", "NOTSET");
  const Dims wanted = in.integers("output_shape");
  check_shape("output_shape", wanted);
  // What is added to each end of the whole result, which is mostly negative.
  PadWidths changes(axes + 2);
  bool is_plain = true;
  Dims padding;
  Dims output_padding;
  for (std::size_t i = 0; i < axes; ++i) {
    const std::int64_t whole = (window.space[i] - 1) * window.stride[i] + window.reach(i);
    std::int64_t cut = window.before[i];
    std::int64_t size = whole + added[i] - cut - window.after[i];
    if (!wanted.empty() || rule.starts_with("SAME")) {
      size =
          !wanted.empty() ? wanted[wanted.size() - axes + i] : window.space[i] * window.stride[i];
      cut = share_before(whole + added[i] - size, rule);
    }
    changes[i + 2] = {-cut, size + cut - whole};
    padding.push_back(cut);
    output_padding.push_back(size + 2 * cut - whole);
    is_plain &= output_padding[i] >= 0 && output_padding[i] < window.stride[i];
  }
  using Function =
      Tensor (*)(const Tensor&, const Tensor&, const Tensor&, const ConvTransposeOptions&);
  const Function function =
      std::array<Function, 3>{conv_transpose1d, conv_transpose2d, conv_transpose3d}[axes - 1];
  ConvTransposeOptions options{
      .stride = window.stride, .groups = in.count("group", 1), .dilation = window.dilation};
  if (is_plain) {
    options.padding = padding;
    options.output_padding = output_padding;
    return function(x, in[1], in[2], options);
  }
  const Tensor y = pad_or_cut(function(x, in[1], {}, options), changes);
  return in.has(2) ? y + placed_along(in[2], 1, y.ndim()) : y;
}

/// Whether the library's pools can add this padding themselves.
bool has_plain_padding(const SlidingWindow& window) {
  return window.before == window.after &&
         std::ranges::equal(window.before, window.kernel,
                            [](auto n, auto k) { return n <= k / 2; });
}

/// Where each maximum first occurs in its window, counted through the whole of `x`.
Tensor positions_of_maxima(const SlidingWindow& window, const Tensor& x, const Tensor& maxima) {
  const Tensor values = window.unfolded(window.padded(x, 0));
  const Tensor positions = flat_positions(x);
  const Dims taps = axes_from(x.ndim(), values.ndim());
  const Tensor is_maximum = (values == expand_dims(maxima, taps)) | isnan(values);
  return min(where(is_maximum, window.unfolded(window.padded(positions, INT64_MAX)), INT64_MAX),
             {.axis = taps});
}

Tensors max_pooled(In in) {
  const Tensor x = in[0];
  const SlidingWindow window(in, x);
  const bool is_plain = has_plain_padding(window);
  const Tensor maxima = std::array{max_pool1d, max_pool2d, max_pool3d}[window.axes() - 1](
      is_plain ? x : window.padded(x, lowest_of(x.dtype())), window.kernel,
      {.stride = window.stride,
       .padding = is_plain ? window.before : Dims(0),
       .dilation = window.dilation,
       .ceil_mode = is_plain && window.ceil_mode});
  return {maxima, in.wants(1) ? positions_of_maxima(window, x, maxima) : Tensor()};
}

/// As a depthwise convolution with ones, which takes any dilation.
Tensor window_sums(const SlidingWindow& window, const Tensor& padded_image) {
  const std::int64_t channels = padded_image.shape()[1];
  Shape shape{channels, 1};
  shape.append(window.kernel);
  const Tensor filter = ones(shape, {padded_image.dtype(), padded_image.device()});
  return convolutions[window.axes() - 1](
      padded_image, filter, {},
      {.stride = window.stride, .dilation = window.dilation, .groups = channels});
}

Tensor average_pooled(In in) {
  const Tensor x = in[0];
  const SlidingWindow window(in, x);
  const bool counts_padding = in.flag("count_include_pad");
  if (has_plain_padding(window) && element_count(window.dilation) == 1) {
    return std::array{avg_pool1d, avg_pool2d, avg_pool3d}[window.axes() - 1](
        x, window.kernel,
        {.stride = window.stride,
         .padding = window.before,
         .ceil_mode = window.ceil_mode,
         .count_include_pad = counts_padding});
  }
  const Tensor image = window.padded(widened(x), 0);
  // 1 wherever a tap counts. What `ceil_mode` adds never does.
  Tensor counted = ones({1, 1}, in.made_as(image.dtype()));
  for (std::size_t i = 0; i < window.axes(); ++i) {
    const Tensor at = arange(image.shape()[i + 2], in.made_as(int64)) - window.before[i];
    const Tensor counts = counts_padding ? at < window.space[i] + window.after[i]
                                         : (at >= 0) & (at < window.space[i]);
    counted = expand_dims(counted, -1) * counts;
  }
  return converted(window_sums(window, image) / window_sums(window, counted), x.dtype());
}

Tensor norm_pooled(In in) {
  const Tensor x = in[0];
  const double p = in.count("p", 2);
  const Tensor powers = pow(abs(widened(x)), p);
  if (in.node().is("GlobalLpPool")) {
    return converted(pow(sum(powers, {.axis = axes_from(2, x.ndim()), .keepdims = true}), 1 / p),
                     x.dtype());
  }
  const SlidingWindow window(in, x);
  return converted(pow(window_sums(window, window.padded(powers, 0)), 1 / p), x.dtype());
}

template <Tensor (*Function)(const Tensor&, const ReduceOptions&)>
Tensor pooled_whole(In in) {
  return Function(in[0], {.axis = axes_from(2, in.layout(0).ndim()), .keepdims = true});
}

}  // namespace

SlidingWindow::SlidingWindow(In in, const Tensor& x, const Dims& kernel_shape)
    : space(space_of(x)), ceil_mode(in.flag("ceil_mode")) {
  if (space.size() > 3) refuse_form("a window of more than 3 axes");
  require_rank("the input", x, 3, 5);
  const std::size_t count = space.size();
  kernel = window_sizes(in, "kernel_shape", kernel_shape, count, 1);
  if (!kernel_shape.empty() && kernel != kernel_shape) {
    fail<ShapeError>("kernel_shape must be the weight's {}, got {}", kernel_shape, kernel);
  }
  stride = window_sizes(in, "strides", filled_dims(count, 1), count, 1);
  dilation = window_sizes(in, "dilations", filled_dims(count, 1), count, 1);
  const Dims pads = window_sizes(in, "pads", filled_dims(2 * count, 0), 2 * count, 0);
  before = slice_dims(pads, 0, count);
  after = slice_dims(pads, count, 2 * count);
  const std::string rule = in.text("auto_pad", "NOTSET");
  if (rule == "VALID") before = after = filled_dims(count, 0);
  for (std::size_t i = 0; i < count && rule.starts_with("SAME"); ++i) {
    const std::int64_t total =
        (ceil_div(space[i], stride[i]) - 1) * stride[i] + reach(i) - space[i];
    before[i] = share_before(total, rule);
    after[i] = std::max<std::int64_t>(total, 0) - before[i];
  }
}

std::int64_t SlidingWindow::count(std::size_t axis) const {
  const std::int64_t step = stride[axis];
  const std::int64_t room =
      space[axis] + before[axis] + after[axis] - reach(axis) + (ceil_mode ? step - 1 : 0);
  if (room < 0) {
    fail<ShapeError>("the kernel must fit in the padded input, got {} on {}", kernel, space);
  }
  // Rounding up must not add a window that starts in the far padding.
  const bool overshoots = ceil_mode && room / step * step >= space[axis] + before[axis];
  return room / step + (overshoots ? 0 : 1);
}

Tensor SlidingWindow::padded(const Tensor& x, Scalar value) const {
  PadWidths widths(2);
  for (std::size_t i = 0; i < axes(); ++i) {
    widths.emplace_back(before[i], (count(i) - 1) * stride[i] + reach(i) - before[i] - space[i]);
  }
  return pad_or_cut(x, widths, {.constant_values = value});
}

Tensor SlidingWindow::unfolded(const Tensor& padded_image) const {
  const CreateOptions options{int64, padded_image.device()};
  Tensor windows = padded_image;
  for (std::size_t i = 0; i < axes(); ++i) {
    const Tensor starts = expand_dims(arange(count(i), options) * stride[i], 1);
    const Tensor taps = arange(kernel[i], options) * dilation[i];
    windows = moveaxis(take(windows, starts + taps, {i + 2}), i + 3, -1);
  }
  return windows;
}

Operators window_operators() {
  return {
      {"Conv(X, W, B?) group" TREADLE_WINDOW, convolved},
      {"ConvTranspose(X, W, B?) group output_padding output_shape" TREADLE_WINDOW,
       convolved_transposed},
      {"MaxPool(X) ->2 ceil_mode storage_order=0" TREADLE_WINDOW, max_pooled},
      {"AveragePool(X) ceil_mode count_include_pad" TREADLE_WINDOW, average_pooled},
      {"LpPool(X) ceil_mode p" TREADLE_WINDOW, norm_pooled},
      {"GlobalMaxPool(X)", pooled_whole<max>},
      {"GlobalAveragePool(X)", pooled_whole<mean>},
      {"GlobalLpPool(X) p", norm_pooled},
  };
}

}  // namespace treadle::detail::onnx
