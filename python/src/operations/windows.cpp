// Convolution and pooling.
#include "arguments.hpp"

namespace treadle::python {
namespace {

void bind_convolution(nb::module_& module, const char* name,
                      Tensor (*convolve)(const Tensor&, const Tensor&, const Tensor&,
                                         const ConvOptions&)) {
  module.def(
      name,
      [convolve](const Tensor& x, const Tensor& weight, OptionalTensor bias, const Dims& stride,
                 const Like<Padding>& padding, const Dims& dilation, std::int64_t groups,
                 OptionalTensor out, std::optional<Precision> precision) {
        return compute(out, [&] {
          return convolve(x, weight, *bias,
                          {.stride = stride,
                           .padding = *padding,
                           .dilation = dilation,
                           .groups = groups,
                           .out = *out,
                           .precision = precision});
        });
      },
      "x"_a, "weight"_a, optional_argument("bias"), "stride"_a = 1, "padding"_a = 0,
      "dilation"_a = 1, "groups"_a = 1, nb::kw_only(), out_argument(),
      optional_argument("precision"),
      "Cross-correlation of `x`, which is (batch, channels, space...) or lacks the\n"
      "batch axis, with `weight`, which is (output channels, channels / groups,\n"
      "kernel...). `padding` may be `\"valid\"` or `\"same\"`.");
}

void bind_transposed_convolution(nb::module_& module, const char* name,
                                 Tensor (*convolve)(const Tensor&, const Tensor&, const Tensor&,
                                                    const ConvTransposeOptions&)) {
  module.def(
      name,
      [convolve](const Tensor& x, const Tensor& weight, OptionalTensor bias, const Dims& stride,
                 const Dims& padding, const Dims& output_padding, std::int64_t groups,
                 const Dims& dilation, OptionalTensor out, std::optional<Precision> precision) {
        return compute(out, [&] {
          return convolve(x, weight, *bias,
                          {.stride = stride,
                           .padding = padding,
                           .output_padding = output_padding,
                           .groups = groups,
                           .dilation = dilation,
                           .out = *out,
                           .precision = precision});
        });
      },
      "x"_a, "weight"_a, optional_argument("bias"), "stride"_a = 1, "padding"_a = 0,
      "output_padding"_a = 0, "groups"_a = 1, "dilation"_a = 1, nb::kw_only(), out_argument(),
      optional_argument("precision"),
      "The gradient of a convolution's input, as a layer that enlarges `x` by `stride`.\n"
      "`weight` is (channels, output channels / groups, kernel...). `padding` is left off\n"
      "both ends of the result, and `output_padding` is added at its far end.");
}

void bind_max_pool(nb::module_& module, const char* name,
                   Tensor (*pool)(const Tensor&, const Dims&, const MaxPoolOptions&)) {
  module.def(
      name,
      [pool](const Tensor& x, const Dims& kernel_size, const Dims& stride, const Dims& padding,
             const Dims& dilation, bool ceil_mode, OptionalTensor out) {
        return compute(out, [&] {
          return pool(x, kernel_size,
                      {.stride = stride,
                       .padding = padding,
                       .dilation = dilation,
                       .ceil_mode = ceil_mode,
                       .out = *out});
        });
      },
      "x"_a, "kernel_size"_a, optional_argument("stride"), "padding"_a = 0, "dilation"_a = 1,
      "ceil_mode"_a = false, nb::kw_only(), out_argument(),
      "The largest value in each window over the spatial axes. The stride is by\n"
      "default the size of the kernel.");
}

void bind_avg_pool(nb::module_& module, const char* name,
                   Tensor (*pool)(const Tensor&, const Dims&, const AvgPoolOptions&)) {
  module.def(
      name,
      [pool](const Tensor& x, const Dims& kernel_size, const Dims& stride, const Dims& padding,
             bool ceil_mode, bool count_include_pad, std::optional<std::int64_t> divisor,
             OptionalTensor out) {
        return compute(out, [&] {
          return pool(x, kernel_size,
                      {.stride = stride,
                       .padding = padding,
                       .ceil_mode = ceil_mode,
                       .count_include_pad = count_include_pad,
                       .divisor_override = divisor,
                       .out = *out});
        });
      },
      "x"_a, "kernel_size"_a, optional_argument("stride"), "padding"_a = 0, "ceil_mode"_a = false,
      "count_include_pad"_a = true, optional_argument("divisor_override"), nb::kw_only(),
      out_argument(),
      "The mean of each window over the spatial axes. The stride is by default the\n"
      "size of the kernel.");
}

using AdaptiveSize = Annotated<"int | Sequence[int | None]">;

/// None stands for the size that `x` has along that one of its last axes.
Dims adaptive_sizes(nb::handle given, const Tensor& x) {
  if (!is_list_or_tuple(given)) return to_dims(given);
  Dims sizes;
  auto from_end = static_cast<std::int64_t>(nb::len(given));
  for (const nb::handle size : given) {
    // With too few axes, the operation refuses the input.
    const std::int64_t own = from_end <= x.ndim() ? x.shape()[-from_end] : 1;
    sizes.push_back(size.is_none() ? own : to_integer(size));
    --from_end;
  }
  return sizes;
}

void bind_adaptive_pool(nb::module_& module, const char* name,
                        Tensor (*pool)(const Tensor&, const Dims&, const OutOptions&)) {
  module.def(
      name,
      [pool](const Tensor& x, const AdaptiveSize& output_size, OptionalTensor out) {
        const Dims sizes = adaptive_sizes(output_size, x);
        return compute(out, [&] { return pool(x, sizes, {*out}); });
      },
      "x"_a, "output_size"_a, nb::kw_only(), out_argument(),
      "Means over the windows that give the spatial axes the size `output_size`. An axis\n"
      "whose size is None keeps its own.");
}

}  // namespace

void bind_windows(nb::module_& module) {
  bind_convolution(module, "conv1d", &conv1d);
  bind_convolution(module, "conv2d", &conv2d);
  bind_convolution(module, "conv3d", &conv3d);
  bind_transposed_convolution(module, "conv_transpose1d", &conv_transpose1d);
  bind_transposed_convolution(module, "conv_transpose2d", &conv_transpose2d);
  bind_transposed_convolution(module, "conv_transpose3d", &conv_transpose3d);
  bind_max_pool(module, "max_pool1d", &max_pool1d);
  bind_max_pool(module, "max_pool2d", &max_pool2d);
  bind_max_pool(module, "max_pool3d", &max_pool3d);
  bind_avg_pool(module, "avg_pool1d", &avg_pool1d);
  bind_avg_pool(module, "avg_pool2d", &avg_pool2d);
  bind_avg_pool(module, "avg_pool3d", &avg_pool3d);
  bind_adaptive_pool(module, "adaptive_avg_pool1d", &adaptive_avg_pool1d);
  bind_adaptive_pool(module, "adaptive_avg_pool2d", &adaptive_avg_pool2d);
  bind_adaptive_pool(module, "adaptive_avg_pool3d", &adaptive_avg_pool3d);
}

}  // namespace treadle::python
