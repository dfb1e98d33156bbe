// More network operations of treadle.h, with the conventions of those in operations.h.
#ifndef TREADLE_C_LAYERS_H
#define TREADLE_C_LAYERS_H

#include "treadle/treadle.h"

#ifdef __cplusplus
extern "C" {
#endif

TREADLE_API treadle_status treadle_conv_transpose1d(const treadle_tensor* x,
                                                    const treadle_tensor* weight,
                                                    const treadle_tensor* bias,
                                                    const int64_t* stride, const int64_t* padding,
                                                    const int64_t* output_padding, int64_t groups,
                                                    const int64_t* dilation, treadle_tensor** out);
TREADLE_API treadle_status treadle_conv_transpose2d(const treadle_tensor* x,
                                                    const treadle_tensor* weight,
                                                    const treadle_tensor* bias,
                                                    const int64_t* stride, const int64_t* padding,
                                                    const int64_t* output_padding, int64_t groups,
                                                    const int64_t* dilation, treadle_tensor** out);
TREADLE_API treadle_status treadle_conv_transpose3d(const treadle_tensor* x,
                                                    const treadle_tensor* weight,
                                                    const treadle_tensor* bias,
                                                    const int64_t* stride, const int64_t* padding,
                                                    const int64_t* output_padding, int64_t groups,
                                                    const int64_t* dilation, treadle_tensor** out);
TREADLE_API treadle_status treadle_max_pool1d(const treadle_tensor* x, const int64_t* kernel_size,
                                              const int64_t* stride, const int64_t* padding,
                                              const int64_t* dilation, int ceil_mode,
                                              treadle_tensor** out);
TREADLE_API treadle_status treadle_avg_pool1d(const treadle_tensor* x, const int64_t* kernel_size,
                                              const int64_t* stride, const int64_t* padding,
                                              int ceil_mode, int count_include_pad,
                                              const int64_t* divisor_override,
                                              treadle_tensor** out);
TREADLE_API treadle_status treadle_adaptive_avg_pool1d(const treadle_tensor* x,
                                                       const int64_t* output_size,
                                                       treadle_tensor** out);
TREADLE_API treadle_status treadle_max_pool3d(const treadle_tensor* x, const int64_t* kernel_size,
                                              const int64_t* stride, const int64_t* padding,
                                              const int64_t* dilation, int ceil_mode,
                                              treadle_tensor** out);
TREADLE_API treadle_status treadle_avg_pool3d(const treadle_tensor* x, const int64_t* kernel_size,
                                              const int64_t* stride, const int64_t* padding,
                                              int ceil_mode, int count_include_pad,
                                              const int64_t* divisor_override,
                                              treadle_tensor** out);
TREADLE_API treadle_status treadle_adaptive_avg_pool3d(const treadle_tensor* x,
                                                       const int64_t* output_size,
                                                       treadle_tensor** out);

/// One of `size` and `scale_factor` is null, and the other has a value for each axis of space.
TREADLE_API treadle_status treadle_interpolate(const treadle_tensor* x, const int64_t* size,
                                               const double* scale_factor, const char* mode,
                                               int align_corners, int recompute_scale_factor,
                                               int antialias, treadle_tensor** out);
TREADLE_API treadle_status treadle_grid_sample(const treadle_tensor* x, const treadle_tensor* grid,
                                               const char* mode, const char* padding_mode,
                                               int align_corners, treadle_tensor** out);
TREADLE_API treadle_status treadle_pixel_shuffle(const treadle_tensor* x, int64_t upscale_factor,
                                                 treadle_tensor** out);

TREADLE_API treadle_status treadle_rms_norm(const treadle_tensor* x,
                                            const int64_t* normalized_shape, int32_t ndim,
                                            const treadle_tensor* weight, const double* eps,
                                            treadle_tensor** out);
TREADLE_API treadle_status treadle_group_norm(const treadle_tensor* x, int64_t num_groups,
                                              const treadle_tensor* weight,
                                              const treadle_tensor* bias, double eps,
                                              treadle_tensor** out);
TREADLE_API treadle_status treadle_instance_norm(const treadle_tensor* x,
                                                 const treadle_tensor* running_mean,
                                                 const treadle_tensor* running_var,
                                                 const treadle_tensor* weight,
                                                 const treadle_tensor* bias, int use_input_stats,
                                                 double momentum, double eps, treadle_tensor** out);
/// `axes` must be given.
TREADLE_API treadle_status treadle_normalize(const treadle_tensor* x, double p, const int64_t* axes,
                                             int32_t count, double eps, treadle_tensor** out);

TREADLE_API treadle_status treadle_mse_loss(const treadle_tensor* x, const treadle_tensor* target,
                                            const char* reduction, treadle_tensor** out);
TREADLE_API treadle_status treadle_l1_loss(const treadle_tensor* x, const treadle_tensor* target,
                                           const char* reduction, treadle_tensor** out);
TREADLE_API treadle_status treadle_nll_loss(const treadle_tensor* x, const treadle_tensor* target,
                                            const treadle_tensor* weight, int64_t ignore_index,
                                            const char* reduction, treadle_tensor** out);
TREADLE_API treadle_status treadle_binary_cross_entropy_with_logits(
    const treadle_tensor* logits, const treadle_tensor* target, const treadle_tensor* weight,
    const char* reduction, const treadle_tensor* pos_weight, treadle_tensor** out);

#ifdef __cplusplus
}
#endif

#endif
