// The operations of treadle.h that are not in operation_table.h. Null `axes` are all of them, and
// null text is the C++ default.
#ifndef TREADLE_C_OPERATIONS_H
#define TREADLE_C_OPERATIONS_H

#include "treadle/treadle.h"

#ifdef __cplusplus
extern "C" {
#endif

// NOLINTBEGIN(readability-identifier-naming): C has no namespaces
/// For `treadle_binary`.
enum {
  TREADLE_ADD = 0,
  TREADLE_SUBTRACT = 1,
  TREADLE_MULTIPLY = 2,
  TREADLE_DIVIDE = 3,
  TREADLE_POW = 4,
  TREADLE_MAXIMUM = 5,
  TREADLE_MINIMUM = 6,
  TREADLE_EQUAL = 7,
  TREADLE_NOT_EQUAL = 8,
  TREADLE_LESS = 9,
  TREADLE_LESS_EQUAL = 10,
  TREADLE_GREATER = 11,
  TREADLE_GREATER_EQUAL = 12,
  TREADLE_LOGICAL_AND = 13,
  TREADLE_LOGICAL_OR = 14
};

/// For `treadle_activation`.
enum {
  TREADLE_IDENTITY = 0,
  TREADLE_RELU = 1,
  TREADLE_LEAKY_RELU = 2,
  TREADLE_PRELU = 3,
  TREADLE_ELU = 4,
  TREADLE_SELU = 5,
  TREADLE_SIGMOID = 6,
  TREADLE_TANH = 7,
  TREADLE_SILU = 8,
  TREADLE_MISH = 9,
  TREADLE_SOFTPLUS = 10,
  TREADLE_GELU = 11,
  TREADLE_GELU_TANH = 12,
  TREADLE_SOFTMAX = 13,
  TREADLE_LOG_SOFTMAX = 14
};

/// As the first size of a convolution's padding: as many zeros as keep the size.
enum { TREADLE_PADDING_SAME = -1 };
// NOLINTEND(readability-identifier-naming)

// Arithmetic

TREADLE_API treadle_status treadle_binary(int32_t op, const treadle_operand* a,
                                          const treadle_operand* b, treadle_tensor** out);
TREADLE_API treadle_status treadle_round(const treadle_tensor* x, int64_t decimals,
                                         treadle_tensor** out);
/// Either bound may be null.
TREADLE_API treadle_status treadle_clip(const treadle_tensor* x, const treadle_operand* min,
                                        const treadle_operand* max, treadle_tensor** out);
TREADLE_API treadle_status treadle_where(const treadle_tensor* condition, const treadle_operand* x,
                                         const treadle_operand* y, treadle_tensor** out);

// Activations

/// A null `alpha` is the kind's default.
TREADLE_API treadle_status treadle_activation(const treadle_tensor* x, int32_t kind,
                                              const double* alpha, treadle_tensor** out);
TREADLE_API treadle_status treadle_prelu(const treadle_tensor* x, const treadle_operand* weight,
                                         treadle_tensor** out);
TREADLE_API treadle_status treadle_glu(const treadle_tensor* x, int64_t axis, treadle_tensor** out);
/// `approximate` is "none" or "tanh".
TREADLE_API treadle_status treadle_gelu(const treadle_tensor* x, const char* approximate,
                                        treadle_tensor** out);

// Reductions

TREADLE_API treadle_status treadle_var(const treadle_tensor* x, const int64_t* axes, int32_t count,
                                       double ddof, int keepdims, treadle_tensor** out);

// Layout

/// `x[index]` along one axis, which goes.
TREADLE_API treadle_status treadle_index(const treadle_tensor* x, int64_t axis, int64_t index,
                                         treadle_tensor** result);
/// Python's `start:stop:step` along one axis. INT64_MIN and INT64_MAX lie past the two ends.
TREADLE_API treadle_status treadle_slice(const treadle_tensor* x, int64_t axis, int64_t start,
                                         int64_t stop, int64_t step, treadle_tensor** result);
TREADLE_API treadle_status treadle_reshape(const treadle_tensor* x, const int64_t* shape,
                                           int32_t ndim, treadle_tensor** result);
TREADLE_API treadle_status treadle_broadcast_to(const treadle_tensor* x, const int64_t* shape,
                                                int32_t ndim, treadle_tensor** result);
TREADLE_API treadle_status treadle_flatten(const treadle_tensor* x, int64_t start_axis,
                                           int64_t end_axis, treadle_tensor** result);
TREADLE_API treadle_status treadle_transpose(const treadle_tensor* x, const int64_t* axes,
                                             int32_t count, treadle_tensor** result);
TREADLE_API treadle_status treadle_squeeze(const treadle_tensor* x, const int64_t* axes,
                                           int32_t count, treadle_tensor** result);
TREADLE_API treadle_status treadle_expand_dims(const treadle_tensor* x, const int64_t* axes,
                                               int32_t count, treadle_tensor** result);
TREADLE_API treadle_status treadle_matrix_transpose(const treadle_tensor* x,
                                                    treadle_tensor** result);
TREADLE_API treadle_status treadle_swapaxes(const treadle_tensor* x, int64_t axis1, int64_t axis2,
                                            treadle_tensor** result);
/// Into `count` results: before each of `count - 1` indices, or with null indices, equally.
TREADLE_API treadle_status treadle_split(const treadle_tensor* x, int64_t axis,
                                         const int64_t* indices, int64_t count,
                                         treadle_tensor** results);
/// `shape` has room for as many sizes as the longer of the two.
TREADLE_API treadle_status treadle_broadcast_shapes(const int64_t* a, int32_t a_ndim,
                                                    const int64_t* b, int32_t b_ndim,
                                                    int64_t* shape);
TREADLE_API treadle_status treadle_is_broadcastable(const int64_t* a, int32_t a_ndim,
                                                    const int64_t* b, int32_t b_ndim, int* answer);
TREADLE_API treadle_status treadle_contiguous(const treadle_tensor* x, treadle_tensor** out);
TREADLE_API treadle_status treadle_concatenate(treadle_tensor* const* tensors, int64_t count,
                                               int64_t axis, treadle_tensor** out);
TREADLE_API treadle_status treadle_stack(treadle_tensor* const* tensors, int64_t count,
                                         int64_t axis, treadle_tensor** out);
/// `before` and `after` have a size for each axis.
TREADLE_API treadle_status treadle_pad(const treadle_tensor* x, const int64_t* before,
                                       const int64_t* after, const char* mode,
                                       double constant_value, treadle_tensor** out);
/// A null axis takes the tensor as flat.
TREADLE_API treadle_status treadle_take(const treadle_tensor* x, const treadle_tensor* indices,
                                        const int64_t* axis, treadle_tensor** out);
TREADLE_API treadle_status treadle_take_along_axis(const treadle_tensor* x,
                                                   const treadle_tensor* indices,
                                                   const int64_t* axis, treadle_tensor** out);

// Network operations. Where C++ has an optional tensor or number, it may be null. So may `stride`,
// `padding` and `dilation`, which otherwise have a size for each axis of space.

TREADLE_API treadle_status treadle_matmul(const treadle_tensor* a, const treadle_tensor* b,
                                          treadle_tensor** out);
TREADLE_API treadle_status treadle_linear(const treadle_tensor* x, const treadle_tensor* weight,
                                          const treadle_tensor* bias, treadle_tensor** out);
TREADLE_API treadle_status treadle_conv1d(const treadle_tensor* x, const treadle_tensor* weight,
                                          const treadle_tensor* bias, const int64_t* stride,
                                          const int64_t* padding, const int64_t* dilation,
                                          int64_t groups, treadle_tensor** out);
TREADLE_API treadle_status treadle_conv2d(const treadle_tensor* x, const treadle_tensor* weight,
                                          const treadle_tensor* bias, const int64_t* stride,
                                          const int64_t* padding, const int64_t* dilation,
                                          int64_t groups, treadle_tensor** out);
TREADLE_API treadle_status treadle_conv3d(const treadle_tensor* x, const treadle_tensor* weight,
                                          const treadle_tensor* bias, const int64_t* stride,
                                          const int64_t* padding, const int64_t* dilation,
                                          int64_t groups, treadle_tensor** out);
TREADLE_API treadle_status treadle_max_pool2d(const treadle_tensor* x, const int64_t* kernel_size,
                                              const int64_t* stride, const int64_t* padding,
                                              const int64_t* dilation, int ceil_mode,
                                              treadle_tensor** out);
TREADLE_API treadle_status treadle_avg_pool2d(const treadle_tensor* x, const int64_t* kernel_size,
                                              const int64_t* stride, const int64_t* padding,
                                              int ceil_mode, int count_include_pad,
                                              const int64_t* divisor_override,
                                              treadle_tensor** out);
TREADLE_API treadle_status treadle_adaptive_avg_pool2d(const treadle_tensor* x,
                                                       const int64_t* output_size,
                                                       treadle_tensor** out);
TREADLE_API treadle_status treadle_batch_norm(const treadle_tensor* x,
                                              const treadle_operand* running_mean,
                                              const treadle_operand* running_var,
                                              const treadle_operand* weight,
                                              const treadle_operand* bias, int training,
                                              double momentum, double eps, treadle_tensor** out);
TREADLE_API treadle_status treadle_layer_norm(const treadle_tensor* x,
                                              const int64_t* normalized_shape, int32_t ndim,
                                              const treadle_tensor* weight,
                                              const treadle_tensor* bias, double eps,
                                              treadle_tensor** out);
TREADLE_API treadle_status treadle_embedding(const treadle_tensor* indices,
                                             const treadle_tensor* weight, treadle_tensor** out);
TREADLE_API treadle_status treadle_scaled_dot_product_attention(
    const treadle_tensor* query, const treadle_tensor* key, const treadle_tensor* value,
    const treadle_tensor* attn_mask, double dropout_p, int is_causal, const double* scale,
    int enable_gqa, treadle_tensor** out);
/* The same, over only the first `key_lengths` keys. */
TREADLE_API treadle_status treadle_attention_with_key_lengths(
    const treadle_tensor* query, const treadle_tensor* key, const treadle_tensor* value,
    const treadle_tensor* attn_mask, double dropout_p, int is_causal, const double* scale,
    int enable_gqa, const treadle_tensor* key_lengths, treadle_tensor** out);
TREADLE_API treadle_status treadle_cross_entropy(const treadle_tensor* logits,
                                                 const treadle_tensor* target,
                                                 const treadle_tensor* weight, int64_t ignore_index,
                                                 const char* reduction, double label_smoothing,
                                                 treadle_tensor** out);
TREADLE_API treadle_status treadle_dropout(const treadle_tensor* x, double p, int training,
                                           const uint64_t* seed, treadle_tensor** out);

#ifdef __cplusplus
}
#endif

#endif
