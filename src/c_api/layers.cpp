// Resampling, and the norms and losses that network.cpp does not have.
#include "c_api/boundary.hpp"
#include "treadle/losses.hpp"
#include "treadle/network.hpp"
#include "treadle/resampling.hpp"

using namespace treadle;
using namespace treadle::detail::c_api;

treadle_status treadle_interpolate(const treadle_tensor* x, const int64_t* size,
                                   const double* scale_factor, const char* mode, int align_corners,
                                   int recompute_scale_factor, int antialias,
                                   treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    const std::int32_t axes = std::max(tensor_of(x).ndim() - 2, 0);
    return interpolate(
        tensor_of(x),
        {.size = size != nullptr ? dims_of(size, axes) : Dims(),
         .scale_factor = {scale_factor, scale_factor + (scale_factor != nullptr ? axes : 0)},
         .mode = text_or(mode, "nearest"),
         .align_corners = align_corners != 0,
         .recompute_scale_factor = recompute_scale_factor != 0,
         .antialias = antialias != 0,
         .out = into});
  });
}

treadle_status treadle_grid_sample(const treadle_tensor* x, const treadle_tensor* grid,
                                   const char* mode, const char* padding_mode, int align_corners,
                                   treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return grid_sample(
        tensor_of(x), tensor_of(grid),
        {text_or(mode, "bilinear"), text_or(padding_mode, "zeros"), align_corners != 0, into});
  });
}

treadle_status treadle_pixel_shuffle(const treadle_tensor* x, int64_t upscale_factor,
                                     treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return pixel_shuffle(tensor_of(x), upscale_factor, {into});
  });
}

treadle_status treadle_rms_norm(const treadle_tensor* x, const int64_t* normalized_shape,
                                int32_t ndim, const treadle_tensor* weight, const double* eps,
                                treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return rms_norm(tensor_of(x), dims_of(normalized_shape, ndim), optional_tensor(weight),
                    {optional_of(eps), into});
  });
}

treadle_status treadle_group_norm(const treadle_tensor* x, int64_t num_groups,
                                  const treadle_tensor* weight, const treadle_tensor* bias,
                                  double eps, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return group_norm(tensor_of(x), num_groups, optional_tensor(weight), optional_tensor(bias),
                      {eps, into});
  });
}

treadle_status treadle_instance_norm(const treadle_tensor* x, const treadle_tensor* running_mean,
                                     const treadle_tensor* running_var,
                                     const treadle_tensor* weight, const treadle_tensor* bias,
                                     int use_input_stats, double momentum, double eps,
                                     treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return instance_norm(tensor_of(x), optional_tensor(running_mean), optional_tensor(running_var),
                         optional_tensor(weight), optional_tensor(bias),
                         {use_input_stats != 0, momentum, eps, into});
  });
}

treadle_status treadle_normalize(const treadle_tensor* x, double p, const int64_t* axes,
                                 int32_t count, double eps, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return normalize(tensor_of(x), {.p = p, .axis = dims_of(axes, count), .eps = eps, .out = into});
  });
}

treadle_status treadle_mse_loss(const treadle_tensor* x, const treadle_tensor* target,
                                const char* reduction, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return mse_loss(tensor_of(x), tensor_of(target), {text_or(reduction, "mean"), into});
  });
}

treadle_status treadle_l1_loss(const treadle_tensor* x, const treadle_tensor* target,
                               const char* reduction, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return l1_loss(tensor_of(x), tensor_of(target), {text_or(reduction, "mean"), into});
  });
}

treadle_status treadle_nll_loss(const treadle_tensor* x, const treadle_tensor* target,
                                const treadle_tensor* weight, int64_t ignore_index,
                                const char* reduction, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return nll_loss(tensor_of(x), tensor_of(target), optional_tensor(weight),
                    {ignore_index, text_or(reduction, "mean"), into});
  });
}

treadle_status treadle_binary_cross_entropy_with_logits(
    const treadle_tensor* logits, const treadle_tensor* target, const treadle_tensor* weight,
    const char* reduction, const treadle_tensor* pos_weight, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return binary_cross_entropy_with_logits(
        tensor_of(logits), tensor_of(target), optional_tensor(weight),
        {text_or(reduction, "mean"), optional_tensor(pos_weight), into});
  });
}
