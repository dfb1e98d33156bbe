// Pooling. The primitive has two spatial axes, so a line is pooled as a plane of one row, and a
// volume plane by plane and then along its depth.
#include "ops/network/windows.hpp"
#include "treadle/network.hpp"

namespace treadle {
namespace detail {
namespace {

/// A pool over 1 to 3 spatial axes.
struct Pooling {
  std::string_view op;
  Pool pool;
  /// Of the result.
  DType dtype;
  std::optional<std::int64_t> divisor{};

  /// The window's axes [first, last) alone, then `added` axes along which it pools nothing.
  Pooling along(std::size_t first, std::size_t last, std::size_t added) const {
    if (pool.kind == Pool::Kind::adaptive_mean) return *this;
    const auto part = [&](const Dims& values, std::int64_t neutral) {
      Dims kept = slice_dims(values, first, last);
      kept.resize(kept.size() + added, neutral);
      return kept;
    };
    const Window& all = pool.window;
    const Window window{part(all.stride, 1), part(all.padding, 0), part(all.dilation, 1)};
    return {op, {pool.kind, part(pool.kernel, 1), window}, dtype, divisor};
  }

  /// For the first of two passes, which neither rounds nor divides.
  Pooling unfinished() const {
    return {op, pool, pool.kind == Pool::Kind::max ? dtype : compute_type(dtype)};
  }
};

Tensor pool_planes(const Pooling& pooling, const Tensor& image, const Shape& shape,
                   const Tensor& out) {
  // One thread sums each cell, so large cells are averaged along the width first, then the height.
  constexpr std::int64_t largest_cell = 4096;
  const Shape& size = image.shape();
  if (pooling.pool.kind == Pool::Kind::adaptive_mean && element_count(shape) > 0 &&
      size[2] > shape[2] && size[3] > shape[3] &&
      image.size() / element_count(shape) > largest_cell) {
    const Tensor rows =
        pool_planes(pooling.unfinished(), image, {size[0], size[1], size[2], shape[3]}, {});
    return pool_planes(pooling, rows, shape, out);
  }
  Call call(pooling.op, pooling.pool);
  call.inputs = {image};
  Formula formula(call);
  const Term value = formula.result(image.dtype());
  if (pooling.divisor) (value / formula.param(*pooling.divisor, image.dtype())).finish();
  return dispatch(call, shape, pooling.dtype, out);
}

Tensor pool_lines(Pooling pooling, const Tensor& image, const Shape& shape, const Tensor& out) {
  pooling = pooling.along(0, 1, 1);
  Window& window = pooling.pool.window;
  for (Dims* values : {&pooling.pool.kernel, &window.stride, &window.padding, &window.dilation}) {
    std::reverse(values->begin(), values->end());
  }
  return squeeze(pool_planes(pooling, expand_dims(image, 2), {shape[0], shape[1], 1, shape[2]},
                             out.defined() ? expand_dims(out, 2) : out),
                 2);
}

/// In this order, the first of a window's largest elements in row-major order gets its gradient.
Tensor pool_volumes(const Pooling& pooling, const Tensor& image, const Shape& shape,
                    const Tensor& out) {
  // The depth joins whichever axis lies just outside it in memory.
  const bool is_channels_last = image.strides()[1] == 1;
  const Tensor stack = is_channels_last ? swapaxes(image, 1, 2) : image;
  const Shape& size = stack.shape();
  const std::int64_t images = is_channels_last ? size[0] * size[1] : size[0];
  const std::int64_t channels = is_channels_last ? size[2] : size[1] * size[2];
  Tensor planes = pool_planes(pooling.along(1, 3, 0).unfinished(),
                              reshape(stack, {images, channels, size[3], size[4]}),
                              {images, channels, shape[3], shape[4]}, {});
  const std::int64_t area = shape[3] * shape[4];
  planes = reshape(planes, {size[0], size[1], size[2], area});
  const Tensor result =
      pool_planes(pooling.along(0, 1, 1), is_channels_last ? swapaxes(planes, 1, 2) : planes,
                  {shape[0], shape[1], shape[2], area}, {});
  return deliver(pooling.op, reshape(result, shape), pooling.dtype, out);
}

Tensor run_pooling(const Pooling& pooling, const Batched& input, const Dims& space,
                   const Tensor& out) {
  const auto compute = [&](const Shape& shape, const Tensor& into) {
    check_shape(pooling.op, shape);
    Tensor image = input.image();
    bring_together(pooling.op, into, image);
    if (space.size() == 1) return pool_lines(pooling, image, shape, into);
    return (space.size() == 2 ? pool_planes : pool_volumes)(pooling, image, shape, into);
  };
  return input.result(input.channels(), space, pooling.dtype, out, compute);
}

Batched pool_input(std::string_view op, const Tensor& x, std::size_t axes) {
  Batched input(op, x, axes);
  if (element_count(input.space()) == 0) {
    constexpr std::array names{"length", "height and width", "depth, height and width"};
    fail<ShapeError>("{}: the {} must not be 0, got shape {}", op, names[axes - 1], x.shape());
  }
  return input;
}

Pool make_pool(std::string_view op, std::size_t axes, Pool::Kind kind, const Dims& kernel_size,
               const Window& given) {
  Pool pool{kind, per_axis(op, "kernel_size", kernel_size, axes, 1)};
  pool.window = {given.stride.empty() ? pool.kernel : per_axis(op, "stride", given.stride, axes, 1),
                 per_axis(op, "padding", given.padding, axes, 0),
                 per_axis(op, "dilation", given.dilation, axes, 1)};
  for (std::size_t i = 0; i < axes; ++i) {
    if (pool.window.padding[i] > pool.kernel[i] / 2) {
      fail<ArgumentError>("{}: padding must be at most half the kernel size, got {} and {}", op,
                          given.padding, kernel_size);
    }
  }
  return pool;
}

Tensor pool_maxima(std::string_view op, std::size_t axes, const Tensor& x, const Dims& kernel_size,
                   const MaxPoolOptions& options) {
  const Batched input = pool_input(op, x, axes);
  if (x.dtype() == bool_) fail<DTypeError>("{}: needs a number type, got bool", op);
  const Pool pool = make_pool(op, axes, Pool::Kind::max, kernel_size,
                              {options.stride, options.padding, options.dilation});
  const Dims space = window_counts(op, input.space(), pool.kernel, pool.window, options.ceil_mode);
  return run_pooling({op, pool, x.dtype()}, input, space, options.out);
}

Tensor pool_means(std::string_view op, std::size_t axes, const Tensor& x, const Dims& kernel_size,
                  const AvgPoolOptions& options) {
  const Batched input = pool_input(op, x, axes);
  require_float(op, "the input", x);
  if (options.divisor_override == 0) fail<ArgumentError>("{}: divisor_override must not be 0", op);
  const Pool::Kind mean = options.count_include_pad ? Pool::Kind::padded_mean : Pool::Kind::mean;
  const Pool pool = make_pool(op, axes, options.divisor_override ? Pool::Kind::sum : mean,
                              kernel_size, {options.stride, options.padding, 1});
  const Dims space = window_counts(op, input.space(), pool.kernel, pool.window, options.ceil_mode);
  return run_pooling({op, pool, x.dtype(), options.divisor_override}, input, space, options.out);
}

}  // namespace

Tensor adaptive_mean(std::string_view op, std::size_t axes, const Tensor& x,
                     const Dims& output_size, const Tensor& out) {
  const Batched input = pool_input(op, x, axes);
  require_float(op, "the input", x);
  const Dims space = per_axis(op, "output_size", output_size, axes, 0);
  if (space == filled_dims(axes, 1)) {
    const Dims last_axes = slice_dims({-1, -2, -3}, 0, axes);
    return mean_as(op, x, x.dtype(), {.axis = last_axes, .keepdims = true, .out = out});
  }
  const Dims size = input.space();
  for (std::size_t i = 0; i < axes; ++i) {
    if (space[i] <= max_elements / size[i]) continue;
    fail<ShapeError>("{}: an input size times its output size must be at most 2^59, got {} and {}",
                     op, size, space);
  }
  return run_pooling({op, Pool{Pool::Kind::adaptive_mean}, x.dtype()}, input, space, out);
}

}  // namespace detail

using namespace detail;

Tensor max_pool1d(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return pool_maxima("max_pool1d", 1, x, kernel_size, options);
}

Tensor avg_pool1d(const Tensor& x, const Dims& kernel_size, const AvgPoolOptions& options) {
  return pool_means("avg_pool1d", 1, x, kernel_size, options);
}

Tensor adaptive_avg_pool1d(const Tensor& x, const Dims& output_size, const OutOptions& options) {
  return adaptive_mean("adaptive_avg_pool1d", 1, x, output_size, options.out);
}

Tensor max_pool2d(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return pool_maxima("max_pool2d", 2, x, kernel_size, options);
}

Tensor avg_pool2d(const Tensor& x, const Dims& kernel_size, const AvgPoolOptions& options) {
  return pool_means("avg_pool2d", 2, x, kernel_size, options);
}

Tensor adaptive_avg_pool2d(const Tensor& x, const Dims& output_size, const OutOptions& options) {
  return adaptive_mean("adaptive_avg_pool2d", 2, x, output_size, options.out);
}

Tensor max_pool3d(const Tensor& x, const Dims& kernel_size, const MaxPoolOptions& options) {
  return pool_maxima("max_pool3d", 3, x, kernel_size, options);
}

Tensor avg_pool3d(const Tensor& x, const Dims& kernel_size, const AvgPoolOptions& options) {
  return pool_means("avg_pool3d", 3, x, kernel_size, options);
}

Tensor adaptive_avg_pool3d(const Tensor& x, const Dims& output_size, const OutOptions& options) {
  return adaptive_mean("adaptive_avg_pool3d", 3, x, output_size, options.out);
}

}  // namespace treadle
