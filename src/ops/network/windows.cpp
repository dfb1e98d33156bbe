// Convolution, plain and transposed, and what pooling shares with it.
#include "ops/network/windows.hpp"

#include "core/precision.hpp"
#include "treadle/network.hpp"

namespace treadle {
namespace detail {
namespace {

/// The positions from a window's first tap to its last, along one axis.
std::int64_t reach_of(std::string_view op, const Dims& kernel, const Window& window,
                      std::size_t axis) {
  if (kernel[axis] - 1 > 8 * max_elements / window.dilation[axis]) {
    fail<ShapeError>("{}: a window spans at most 2^62 positions, got kernel {} with dilation {}",
                     op, kernel, window.dilation);
  }
  return (kernel[axis] - 1) * window.dilation[axis] + 1;
}

/// The result's type, after the checks that both kinds of convolution make.
DType checked_conv_type(std::string_view op, const Batched& input, const Tensor& weight,
                        std::int64_t groups) {
  const Shape& shape = weight.shape();
  if (groups < 1) fail<ArgumentError>("{}: groups must be at least 1, got {}", op, groups);
  if (weight.ndim() != input.image().ndim() ||
      element_count(slice_dims(shape, 2, shape.size())) == 0) {
    fail<ShapeError>("{}: weight must have {} axes and a kernel that is not empty, got shape {}",
                     op, input.image().ndim(), shape);
  }
  const DType dtype = promote(input.image().dtype(), weight.dtype(), op);
  if (!is_float(dtype)) fail<DTypeError>("{}: needs a float type, got {}", op, dtype);
  return dtype;
}

/// `weight` has the result's type, and its output channels first.
Tensor run_with_bias(Call& call, const Batched& input, const Tensor& weight, const Tensor& bias,
                     const Dims& space, const Tensor& out) {
  const DType dtype = weight.dtype();
  const std::int64_t filters = weight.shape()[0];
  call.inputs = {as_type(input.image(), dtype), weight};
  Formula formula(call);
  const Term value = formula.result(dtype);
  if (bias.defined()) {
    if (bias.shape() != Shape(filters)) {
      fail<ShapeError>("{}: bias must have one value for each of {} output channels, got shape {}",
                       call.name, filters, bias.shape());
    }
    Shape per_filter = filled_dims(space.size() + 1, 1);
    per_filter[0] = filters;
    (value + formula.input(reshape(bias, per_filter)).cast(value.type())).finish();
  }
  return input.result(filters, space, dtype, out, [&](const Shape& shape, const Tensor& into) {
    return dispatch(call, shape, dtype, into);
  });
}

Tensor convolve(std::string_view op, std::size_t axes, const Tensor& x, const Tensor& weight,
                const Tensor& bias, const ConvOptions& options) {
  const Batched input(op, x, axes);
  const std::int64_t groups = options.groups;
  const DType dtype = checked_conv_type(op, input, weight, groups);
  if (input.channels() % groups != 0 || weight.shape()[0] % groups != 0 ||
      weight.shape()[1] != input.channels() / groups) {
    fail<ShapeError>(
        "{}: weight must be (a multiple of groups, input channels / groups, ...), got "
        "input {}, weight {} and {} groups",
        op, x.shape(), weight.shape(), groups);
  }
  const Dims kernel = slice_dims(weight.shape(), 2, axes + 2);

  Window window{per_axis(op, "stride", options.stride, axes, 1),
                {},
                per_axis(op, "dilation", options.dilation, axes, 1)};
  Dims space = input.space();
  if (options.padding.sizes()) {
    window.padding = per_axis(op, "padding", *options.padding.sizes(), axes, 0);
    space = window_counts(op, space, kernel, window, false);
  } else if (window.stride != filled_dims(axes, 1)) {
    fail<ArgumentError>("{}: padding \"same\" needs a stride of 1, got {}", op, options.stride);
  } else {
    for (std::size_t i = 0; i < axes; ++i) {
      window.padding.push_back((reach_of(op, kernel, window, i) - 1) / 2);
    }
  }

  Call call(op, Conv{window, options.groups, options.precision.value_or(scoped_precision())});
  return run_with_bias(call, input, as_type(weight, dtype), bias, space, options.out);
}

/// The sizes that a convolution with this window would take back to `space`.
Dims transposed_sizes(std::string_view op, const Dims& space, const Dims& kernel,
                      const Window& window, const Dims& output_padding) {
  const Dims added = per_axis(op, "output_padding", output_padding, space.size(), 0);
  Dims sizes;
  for (std::size_t i = 0; i < space.size(); ++i) {
    if (added[i] >= std::max(window.stride[i], window.dilation[i])) {
      fail<ArgumentError>(
          "{}: output_padding must be less than the stride or the dilation, got {} with stride {} "
          "and dilation {}",
          op, added, window.stride, window.dilation);
    }
    if (space[i] == 0 || space[i] > max_elements / window.stride[i]) {
      fail<ShapeError>("{}: an input size times its stride must be from 1 to 2^59, got {} and {}",
                       op, space, window.stride);
    }
    sizes.push_back((space[i] - 1) * window.stride[i] + reach_of(op, kernel, window, i) -
                    2 * window.padding[i] + added[i]);
    if (sizes.back() < 1) {
      fail<ShapeError>(
          "{}: the padding must leave some of the result, got padding {} for kernel {} on {}", op,
          window.padding, kernel, space);
    }
  }
  return sizes;
}

Tensor convolve_transposed(std::string_view op, std::size_t axes, const Tensor& x,
                           const Tensor& weight, const Tensor& bias,
                           const ConvTransposeOptions& options) {
  const Batched input(op, x, axes);
  const DType dtype = checked_conv_type(op, input, weight, options.groups);
  const Shape& shape = weight.shape();
  if (shape[0] != input.channels() || shape[0] % options.groups != 0 ||
      shape[1] > max_elements / options.groups) {
    fail<ShapeError>(
        "{}: weight must be (input channels, output channels / groups, ...), and groups must "
        "divide "
        "the input channels, got input {}, weight {} and {} groups",
        op, x.shape(), shape, options.groups);
  }
  const Window window{per_axis(op, "stride", options.stride, axes, 1),
                      per_axis(op, "padding", options.padding, axes, 0),
                      per_axis(op, "dilation", options.dilation, axes, 1)};
  const Dims space = transposed_sizes(op, input.space(), slice_dims(shape, 2, axes + 2), window,
                                      options.output_padding);
  const Precision precision = options.precision.value_or(scoped_precision());
  Call call(op, ConvTranspose{{window, options.groups, precision}});
  return run_with_bias(call, input, with_roles_swapped(as_type(weight, dtype), options.groups),
                       bias, space, options.out);
}

}  // namespace

Dims per_axis(std::string_view op, std::string_view what, const Dims& values, std::size_t axes,
              std::int64_t least) {
  if (values.size() != 1 && values.size() != axes) {
    fail<ShapeError>("{}: {} needs one value, or one for each of {} axes, got {}", op, what, axes,
                     values);
  }
  // The upper bound keeps all window arithmetic far from overflow.
  if (std::any_of(values.begin(), values.end(),
                  [&](auto n) { return n < least || n >> 31 != 0; })) {
    fail<ArgumentError>("{}: {} must be at least {} and below 2^31, got {}", op, what, least,
                        values);
  }
  return values.size() == axes ? values : filled_dims(axes, values[0]);
}

Batched::Batched(std::string_view op, const Tensor& x, std::size_t spatial_axes)
    : op_(op), had_batch_(x.shape().size() == spatial_axes + 2) {
  if (!had_batch_ && x.shape().size() != spatial_axes + 1) {
    fail<ShapeError>("{}: the input must have {} or {} axes, got shape {}", op, spatial_axes + 1,
                     spatial_axes + 2, x.shape());
  }
  image_ = had_batch_ ? x : expand_dims(x, 0);
}

Dims window_counts(std::string_view op, const Dims& space, const Dims& kernel, const Window& window,
                   bool ceil_mode) {
  Dims counts;
  for (std::size_t i = 0; i < space.size(); ++i) {
    const std::int64_t stride = window.stride[i];
    const std::int64_t reach = reach_of(op, kernel, window, i);
    const std::int64_t room =
        space[i] + 2 * window.padding[i] - reach + (ceil_mode ? stride - 1 : 0);
    if (room < 0) {
      fail<ShapeError>(
          "{}: the kernel must fit in the padded input, got kernel {} with dilation {} on {} with "
          "padding {}",
          op, kernel, window.dilation, space, window.padding);
    }
    // Rounding up must not add a window that starts in the far padding.
    const bool overshoots = ceil_mode && room / stride * stride >= space[i] + window.padding[i];
    counts.push_back(room / stride + (overshoots ? 0 : 1));
  }
  return counts;
}

Tensor with_roles_swapped(const Tensor& weight, std::int64_t groups) {
  if (groups == 1) return swapaxes(weight, 0, 1);
  Shape grouped = weight.shape();
  grouped[0] /= groups;
  Shape swapped = grouped;
  swapped[0] = std::exchange(swapped[1], grouped[0]) * groups;
  grouped.insert(0, groups);
  return reshape(swapaxes(reshape(weight, grouped), 1, 2), swapped);
}

}  // namespace detail

using namespace detail;

Padding::Padding(const char* rule) {
  const std::string_view text = rule != nullptr ? rule : "";
  if (text == "valid") {
    sizes_ = 0;
  } else if (text != "same") {
    fail<ArgumentError>(R"(padding: expected sizes, "valid" or "same", got "{}")", text);
  }
}

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return convolve("conv1d", 1, x, weight, bias, options);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return convolve("conv2d", 2, x, weight, bias, options);
}

Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
              const ConvOptions& options) {
  return convolve("conv3d", 3, x, weight, bias, options);
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return convolve_transposed("conv_transpose1d", 1, x, weight, bias, options);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return convolve_transposed("conv_transpose2d", 2, x, weight, bias, options);
}

Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeOptions& options) {
  return convolve_transposed("conv_transpose3d", 3, x, weight, bias, options);
}

}  // namespace treadle
