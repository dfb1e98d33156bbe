// The network operations.
#include "treadle/network.hpp"

#include "c_api/boundary.hpp"

using namespace treadle;
using namespace treadle::detail::c_api;

namespace {

Dims sizes_or(const std::int64_t* sizes, std::int32_t count, const Dims& otherwise) {
  return sizes != nullptr ? dims_of(sizes, count) : otherwise;
}

[[gnu::noinline]] treadle_status call_conv(
    const char* function,
    Tensor (*operation)(const Tensor&, const Tensor&, const Tensor&, const ConvOptions&),
    std::int32_t axes, const treadle_tensor* x, const treadle_tensor* weight,
    const treadle_tensor* bias, const std::int64_t* stride, const std::int64_t* padding,
    const std::int64_t* dilation, std::int64_t groups, treadle_tensor** out) {
  return compute(function, out, [&](const Tensor& into) {
    const bool is_same = padding != nullptr && padding[0] == TREADLE_PADDING_SAME;
    return operation(tensor_of(x), tensor_of(weight), optional_tensor(bias),
                     {.stride = sizes_or(stride, axes, 1),
                      .padding = is_same ? Padding("same") : Padding(sizes_or(padding, axes, 0)),
                      .dilation = sizes_or(dilation, axes, 1),
                      .groups = groups,
                      .out = into});
  });
}

treadle_status attend(const char* function, const treadle_tensor* query, const treadle_tensor* key,
                      const treadle_tensor* value, const treadle_tensor* attn_mask,
                      double dropout_p, int is_causal, const double* scale, int enable_gqa,
                      const treadle_tensor* key_lengths, treadle_tensor** out) {
  return compute(function, out, [&](const Tensor& into) {
    return scaled_dot_product_attention(tensor_of(query), tensor_of(key), tensor_of(value),
                                        optional_tensor(attn_mask),
                                        {.dropout_p = dropout_p,
                                         .is_causal = is_causal != 0,
                                         .scale = optional_of(scale),
                                         .enable_gqa = enable_gqa != 0,
                                         .out = into,
                                         .key_lengths = optional_tensor(key_lengths)});
  });
}

}  // namespace

#define TREADLE_CONV(axes)                                                                      \
  treadle_status treadle_conv##axes##d(const treadle_tensor* x, const treadle_tensor* weight,   \
                                       const treadle_tensor* bias, const int64_t* stride,       \
                                       const int64_t* padding, const int64_t* dilation,         \
                                       int64_t groups, treadle_tensor** out) {                  \
    return call_conv(__func__, conv##axes##d, axes, x, weight, bias, stride, padding, dilation, \
                     groups, out);                                                              \
  }

TREADLE_CONV(1)
TREADLE_CONV(2)
TREADLE_CONV(3)

#define TREADLE_CONV_TRANSPOSE(axes)                                                         \
  treadle_status treadle_conv_transpose##axes##d(                                            \
      const treadle_tensor* x, const treadle_tensor* weight, const treadle_tensor* bias,     \
      const int64_t* stride, const int64_t* padding, const int64_t* output_padding,          \
      int64_t groups, const int64_t* dilation, treadle_tensor** out) {                       \
    return compute(__func__, out, [&](const Tensor& into) {                                  \
      return conv_transpose##axes##d(tensor_of(x), tensor_of(weight), optional_tensor(bias), \
                                     {.stride = sizes_or(stride, axes, 1),                   \
                                      .padding = sizes_or(padding, axes, 0),                 \
                                      .output_padding = sizes_or(output_padding, axes, 0),   \
                                      .groups = groups,                                      \
                                      .dilation = sizes_or(dilation, axes, 1),               \
                                      .out = into});                                         \
    });                                                                                      \
  }

TREADLE_CONV_TRANSPOSE(1)
TREADLE_CONV_TRANSPOSE(2)
TREADLE_CONV_TRANSPOSE(3)

#define TREADLE_POOLS(axes)                                                                   \
  treadle_status treadle_max_pool##axes##d(                                                   \
      const treadle_tensor* x, const int64_t* kernel_size, const int64_t* stride,             \
      const int64_t* padding, const int64_t* dilation, int ceil_mode, treadle_tensor** out) { \
    return compute(__func__, out, [&](const Tensor& into) {                                   \
      return max_pool##axes##d(tensor_of(x), dims_of(kernel_size, axes),                      \
                               {.stride = sizes_or(stride, axes, {}),                         \
                                .padding = sizes_or(padding, axes, 0),                        \
                                .dilation = sizes_or(dilation, axes, 1),                      \
                                .ceil_mode = ceil_mode != 0,                                  \
                                .out = into});                                                \
    });                                                                                       \
  }                                                                                           \
  treadle_status treadle_avg_pool##axes##d(                                                   \
      const treadle_tensor* x, const int64_t* kernel_size, const int64_t* stride,             \
      const int64_t* padding, int ceil_mode, int count_include_pad,                           \
      const int64_t* divisor_override, treadle_tensor** out) {                                \
    return compute(__func__, out, [&](const Tensor& into) {                                   \
      return avg_pool##axes##d(tensor_of(x), dims_of(kernel_size, axes),                      \
                               {.stride = sizes_or(stride, axes, {}),                         \
                                .padding = sizes_or(padding, axes, 0),                        \
                                .ceil_mode = ceil_mode != 0,                                  \
                                .count_include_pad = count_include_pad != 0,                  \
                                .divisor_override = optional_of(divisor_override),            \
                                .out = into});                                                \
    });                                                                                       \
  }                                                                                           \
  treadle_status treadle_adaptive_avg_pool##axes##d(                                          \
      const treadle_tensor* x, const int64_t* output_size, treadle_tensor** out) {            \
    return compute(__func__, out, [&](const Tensor& into) {                                   \
      return adaptive_avg_pool##axes##d(tensor_of(x), dims_of(output_size, axes), {into});    \
    });                                                                                       \
  }

TREADLE_POOLS(1)
TREADLE_POOLS(2)
TREADLE_POOLS(3)

treadle_status treadle_matmul(const treadle_tensor* a, const treadle_tensor* b,
                              treadle_tensor** out) {
  return compute(__func__, out,
                 [&](const Tensor& into) { return matmul(tensor_of(a), tensor_of(b), {into}); });
}

treadle_status treadle_linear(const treadle_tensor* x, const treadle_tensor* weight,
                              const treadle_tensor* bias, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return linear(tensor_of(x), tensor_of(weight), optional_tensor(bias), {into});
  });
}

treadle_status treadle_batch_norm(const treadle_tensor* x, const treadle_operand* running_mean,
                                  const treadle_operand* running_var, const treadle_operand* weight,
                                  const treadle_operand* bias, int training, double momentum,
                                  double eps, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return batch_norm(tensor_of(x), operand_of(running_mean), operand_of(running_var),
                      operand_of(weight), operand_of(bias), {training != 0, momentum, eps, into});
  });
}

treadle_status treadle_layer_norm(const treadle_tensor* x, const int64_t* normalized_shape,
                                  int32_t ndim, const treadle_tensor* weight,
                                  const treadle_tensor* bias, double eps, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return layer_norm(tensor_of(x), dims_of(normalized_shape, ndim), optional_tensor(weight),
                      optional_tensor(bias), {eps, into});
  });
}

treadle_status treadle_embedding(const treadle_tensor* indices, const treadle_tensor* weight,
                                 treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return embedding(tensor_of(indices), tensor_of(weight), {into});
  });
}

treadle_status treadle_scaled_dot_product_attention(
    const treadle_tensor* query, const treadle_tensor* key, const treadle_tensor* value,
    const treadle_tensor* attn_mask, double dropout_p, int is_causal, const double* scale,
    int enable_gqa, treadle_tensor** out) {
  return attend(__func__, query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa,
                nullptr, out);
}

treadle_status treadle_attention_with_key_lengths(
    const treadle_tensor* query, const treadle_tensor* key, const treadle_tensor* value,
    const treadle_tensor* attn_mask, double dropout_p, int is_causal, const double* scale,
    int enable_gqa, const treadle_tensor* key_lengths, treadle_tensor** out) {
  return attend(__func__, query, key, value, attn_mask, dropout_p, is_causal, scale, enable_gqa,
                key_lengths, out);
}

treadle_status treadle_cross_entropy(const treadle_tensor* logits, const treadle_tensor* target,
                                     const treadle_tensor* weight, int64_t ignore_index,
                                     const char* reduction, double label_smoothing,
                                     treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return cross_entropy(tensor_of(logits), tensor_of(target), optional_tensor(weight),
                         {ignore_index, text_or(reduction, "mean"), label_smoothing, into});
  });
}

treadle_status treadle_dropout(const treadle_tensor* x, double p, int training,
                               const uint64_t* seed, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return dropout(tensor_of(x),
                   {.p = p, .training = training != 0, .seed = optional_of(seed), .out = into});
  });
}
