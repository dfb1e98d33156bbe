// Operations that slide a window over an image: convolution and pooling.
#include "core/precision.hpp"
#include "ops/common.hpp"
#include "treadle/layout.hpp"
#include "treadle/network.hpp"

namespace treadle {
namespace detail {
namespace {

/// One value for each spatial axis, each at least `least`.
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

/// An image with a batch axis, and the way back for one that came without.
class Batched {
 public:
  Batched(std::string_view op, const Tensor& x, std::size_t spatial_axes)
      : had_batch_(x.shape().size() == spatial_axes + 2) {
    if (!had_batch_ && x.shape().size() != spatial_axes + 1) {
      fail<ShapeError>("{}: the input must have {} or {} axes, got shape {}", op, spatial_axes + 1,
                       spatial_axes + 2, x.shape());
    }
    image_ = had_batch_ ? x : expand_dims(x, 0);
  }

  const Tensor& image() const { return image_; }
  std::int64_t channels() const { return image_.shape()[1]; }
  Dims space() const { return slice_dims(image_.shape(), 2, image_.shape().size()); }

  Tensor run(Call& call, std::int64_t channels, const Dims& space, DType dtype,
             const Tensor& out) const {
    Shape shape{image_.shape()[0], channels};
    shape.append(space);
    if (had_batch_) return dispatch(call, shape, dtype, out);
    if (!out.defined()) return dispatch(call, shape, dtype, out)(0);
    check_out(call.name, out, slice_dims(shape, 1, shape.size()), dtype);
    dispatch(call, shape, dtype, expand_dims(out, 0));
    return out;
  }

 private:
  bool had_batch_;
  Tensor image_;
};

/// The positions from a window's first tap to its last, along one axis.
std::int64_t reach_of(std::string_view op, const Dims& kernel, const Window& window,
                      std::size_t axis) {
  if (kernel[axis] - 1 > 8 * max_elements / window.dilation[axis]) {
    fail<ShapeError>("{}: a window spans at most 2^62 positions, got kernel {} with dilation {}",
                     op, kernel, window.dilation);
  }
  return (kernel[axis] - 1) * window.dilation[axis] + 1;
}

/// How many places the window takes on each axis, with the same padding at both ends.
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

void check_conv_weight(std::string_view op, const Tensor& x, const Batched& input,
                       const Tensor& weight, std::int64_t groups) {
  const Shape& shape = weight.shape();
  if (groups < 1) fail<ArgumentError>("{}: groups must be at least 1, got {}", op, groups);
  if (weight.ndim() != input.image().ndim() ||
      element_count(slice_dims(shape, 2, shape.size())) == 0) {
    fail<ShapeError>("{}: weight must have {} axes and a kernel that is not empty, got shape {}",
                     op, input.image().ndim(), shape);
  }
  if (input.channels() % groups != 0 || shape[0] % groups != 0 ||
      shape[1] != input.channels() / groups) {
    fail<ShapeError>(
        "{}: weight must be (a multiple of groups, input channels / groups, ...), got "
        "input {}, weight {} and {} groups",
        op, x.shape(), shape, groups);
  }
}

Tensor convolve(std::string_view op, std::size_t axes, const Tensor& x, const Tensor& weight,
                const Tensor& bias, const ConvOptions& options) {
  const Batched input(op, x, axes);
  check_conv_weight(op, x, input, weight, options.groups);
  const DType dtype = promote(x.dtype(), weight.dtype());
  if (!is_float(dtype)) fail<DTypeError>("{}: needs a float type, got {}", op, dtype);
  const std::int64_t filters = weight.shape()[0];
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
  call.inputs = {as_type(input.image(), dtype), as_type(weight, dtype)};
  Formula formula(call);
  const Term value = formula.result(dtype);
  if (bias.defined()) {
    if (bias.shape() != Shape(filters)) {
      fail<ShapeError>("{}: bias must have one value for each of {} output channels, got shape {}",
                       op, filters, bias.shape());
    }
    Shape per_filter = filled_dims(axes + 1, 1);
    per_filter[0] = filters;
    (value + formula.input(reshape(bias, per_filter)).cast(value.type())).finish();
  }
  return input.run(call, filters, space, dtype, options.out);
}

Batched pool_input(std::string_view op, const Tensor& x) {
  Batched input(op, x, 2);
  if (element_count(input.space()) == 0) {
    fail<ShapeError>("{}: the height and width must not be 0, got shape {}", op, x.shape());
  }
  return input;
}

Pool make_pool(std::string_view op, Pool::Kind kind, const Dims& kernel_size, const Window& given) {
  Pool pool{kind, per_axis(op, "kernel_size", kernel_size, 2, 1)};
  pool.window = {given.stride.empty() ? pool.kernel : per_axis(op, "stride", given.stride, 2, 1),
                 per_axis(op, "padding", given.padding, 2, 0),
                 per_axis(op, "dilation", given.dilation, 2, 1)};
  for (std::size_t i = 0; i < 2; ++i) {
    if (pool.window.padding[i] > pool.kernel[i] / 2) {
      fail<ArgumentError>("{}: padding must be at most half the kernel size, got {} and {}", op,
                          given.padding, kernel_size);
    }
  }
  return pool;
}

}  // namespace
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

Tensor max_pool2d(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options) {
  constexpr std::string_view op = "max_pool2d";
  const Batched input = pool_input(op, x);
  if (x.dtype() == bool_) fail<DTypeError>("max_pool2d: needs a number type, got bool");
  const Pool pool = make_pool(op, Pool::Kind::max, kernel_size,
                              {options.stride, options.padding, options.dilation});
  Call call(op, pool);
  call.inputs = {input.image()};
  Formula(call).result(x.dtype());
  const Dims space = window_counts(op, input.space(), pool.kernel, pool.window, options.ceil_mode);
  return input.run(call, input.channels(), space, x.dtype(), options.out);
}

Tensor avg_pool2d(const Tensor& x, const Dims& kernel_size, const AvgPoolOptions& options) {
  constexpr std::string_view op = "avg_pool2d";
  const Batched input = pool_input(op, x);
  require_float(op, "the input", x);
  if (options.divisor_override == 0)
    fail<ArgumentError>("avg_pool2d: divisor_override must not be 0");
  const Pool::Kind mean = options.count_include_pad ? Pool::Kind::padded_mean : Pool::Kind::mean;
  const Pool pool = make_pool(op, options.divisor_override ? Pool::Kind::sum : mean, kernel_size,
                              {options.stride, options.padding, 1});
  Call call(op, pool);
  call.inputs = {input.image()};
  Formula formula(call);
  const Term value = formula.result(x.dtype());
  if (options.divisor_override)
    (value / formula.param(*options.divisor_override, x.dtype())).finish();
  const Dims space = window_counts(op, input.space(), pool.kernel, pool.window, options.ceil_mode);
  return input.run(call, input.channels(), space, x.dtype(), options.out);
}

Tensor adaptive_avg_pool2d(const Tensor& x, const Dims& output_size, const OutOptions& options) {
  constexpr std::string_view op = "adaptive_avg_pool2d";
  const Batched input = pool_input(op, x);
  require_float(op, "the input", x);
  const Dims space = per_axis(op, "output_size", output_size, 2, 0);
  if (space == Dims{1, 1}) {
    return mean_as(op, x, x.dtype(), {.axis = {-2, -1}, .keepdims = true, .out = options.out});
  }
  // One thread sums each cell, so large cells are averaged along the width first, then the height.
  constexpr std::int64_t largest_cell = 4096;
  const Dims size = input.space();
  if (space[0] > max_elements / size[0] || space[1] > max_elements / size[1]) {
    fail<ShapeError>("{}: an input size times its output size must be at most 2^59, got {} and {}",
                     op, size, space);
  }
  if (element_count(space) > 0 && size[0] > space[0] && size[1] > space[1] &&
      element_count(size) / element_count(space) > largest_cell) {
    Tensor image = x;
    bring_together(op, options.out, image);
    image = adaptive_avg_pool2d(as_type(image, compute_type(x.dtype())), {size[0], space[1]});
    return deliver(op, adaptive_avg_pool2d(image, space), x.dtype(), options.out);
  }
  Call call(op, Pool{Pool::Kind::adaptive_mean});
  call.inputs = {input.image()};
  Formula(call).result(x.dtype());
  return input.run(call, input.channels(), space, x.dtype(), options.out);
}

}  // namespace treadle
