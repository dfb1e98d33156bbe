// Network operations, with the arguments of torch.nn.functional. An optional tensor is left out by
// passing `Tensor()`. A size per axis may be one number for all axes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "treadle/detail/name_the_rest.hpp"
#include "treadle/precision.hpp"
#include "treadle/tensor.hpp"

namespace treadle {

/// Zeros added at both ends of each axis, or "valid" (none), or "same" (as many as keep the size).
class TREADLE_API Padding {
 public:
  Padding(int size) : sizes_(Dims(size)) {}
  Padding(std::int64_t size) : sizes_(Dims(size)) {}
  Padding(std::initializer_list<std::int64_t> sizes) : sizes_(Dims(sizes)) {}
  Padding(const Dims& sizes) : sizes_(sizes) {}
  Padding(const char* rule);

  /// Empty for "same".
  const std::optional<Dims>& sizes() const { return sizes_; }

 private:
  std::optional<Dims> sizes_;
};

struct MatmulOptions {
  Tensor out{};
  /// By default that of the thread's PrecisionScope, else full.
  std::optional<Precision> precision{};
};

struct ConvOptions {
  Dims stride = 1;
  detail::NameTheRest name_the_rest{};
  Padding padding = 0;
  Dims dilation = 1;
  std::int64_t groups = 1;
  Tensor out{};
  /// By default that of the thread's PrecisionScope, else full.
  std::optional<Precision> precision{};
};

struct ConvTransposeOptions {
  Dims stride = 1;
  detail::NameTheRest name_the_rest{};
  /// Positions left off both ends of the result.
  Dims padding = 0;
  /// Positions added at its far end. It must be less than the stride or the dilation.
  Dims output_padding = 0;
  std::int64_t groups = 1;
  Dims dilation = 1;
  Tensor out{};
  /// By default that of the thread's PrecisionScope, else full.
  std::optional<Precision> precision{};
};

struct MaxPoolOptions {
  /// By default the kernel size.
  Dims stride{};
  detail::NameTheRest name_the_rest{};
  Dims padding = 0;
  Dims dilation = 1;
  bool ceil_mode = false;
  Tensor out{};
};

struct AvgPoolOptions {
  /// By default the kernel size.
  Dims stride{};
  detail::NameTheRest name_the_rest{};
  Dims padding = 0;
  bool ceil_mode = false;
  bool count_include_pad = true;
  std::optional<std::int64_t> divisor_override{};
  Tensor out{};
};

struct BatchNormOptions {
  /// Use the batch's own statistics, and move the running ones, if given, towards them.
  bool training = false;
  double momentum = 0.1;
  double eps = 1e-5;
  Tensor out{};
};

struct LayerNormOptions {
  double eps = 1e-5;
  Tensor out{};
};

struct RmsNormOptions {
  /// By default the machine epsilon of float32, or of float64 for such an input.
  std::optional<double> eps{};
  Tensor out{};
};

struct GroupNormOptions {
  double eps = 1e-5;
  Tensor out{};
};

struct InstanceNormOptions {
  /// Use each image's own statistics, and move the running ones, if given, towards their mean.
  bool use_input_stats = true;
  double momentum = 0.1;
  double eps = 1e-5;
  Tensor out{};
};

struct NormalizeOptions {
  /// The norm's exponent, which may be infinite.
  double p = 2;
  detail::NameTheRest name_the_rest{};
  Dims axis = 1;
  /// The least divisor.
  double eps = 1e-12;
  Tensor out{};
};

struct AttentionOptions {
  detail::NameTheRest name_the_rest{};
  double dropout_p = 0;
  bool is_causal = false;
  /// By default 1 / sqrt(the query's last size).
  std::optional<double> scale{};
  /// Let each head of the key and value serve several heads (axis -3) of the query.
  bool enable_gqa = false;
  Tensor out{};
  /// How many keys are live: one integer, or one for each batch (axis 0). Later keys are never
  /// read, and `is_causal` aligns the last query with the last live key.
  Tensor key_lengths{};
};

struct CrossEntropyOptions {
  std::int64_t ignore_index = -100;
  /// "mean", "sum" or "none".
  std::string reduction = "mean";
  double label_smoothing = 0;
  Tensor out{};
};

struct DropoutOptions {
  double p = 0.5;
  detail::NameTheRest name_the_rest{};
  bool training = true;
  std::optional<std::uint64_t> seed{};
  Tensor out{};
};

/// NumPy's rules: leading axes broadcast, and a vector stands for a row or a column.
TREADLE_API Tensor matmul(const Tensor& a, const Tensor& b, const MatmulOptions& options = {});

/// `x @ weight.T + bias`
TREADLE_API Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias,
                          const MatmulOptions& options = {});
inline Tensor linear(const Tensor& x, const Tensor& weight, const MatmulOptions& options = {}) {
  return linear(x, weight, Tensor(), options);
}

// `x` is (batch, channels, space...), with or without the batch axis, and `weight` is
// (output channels, channels / groups, kernel...).
TREADLE_API Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                          const ConvOptions& options = {});
TREADLE_API Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                          const ConvOptions& options = {});
TREADLE_API Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                          const ConvOptions& options = {});
inline Tensor conv1d(const Tensor& x, const Tensor& weight, const ConvOptions& options = {}) {
  return conv1d(x, weight, Tensor(), options);
}
inline Tensor conv2d(const Tensor& x, const Tensor& weight, const ConvOptions& options = {}) {
  return conv2d(x, weight, Tensor(), options);
}
inline Tensor conv3d(const Tensor& x, const Tensor& weight, const ConvOptions& options = {}) {
  return conv3d(x, weight, Tensor(), options);
}

// The gradient of a convolution's input, as a layer. `weight` is
// (channels, output channels / groups, kernel...).
TREADLE_API Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                    const ConvTransposeOptions& options = {});
TREADLE_API Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                    const ConvTransposeOptions& options = {});
TREADLE_API Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                    const ConvTransposeOptions& options = {});
inline Tensor conv_transpose1d(const Tensor& x, const Tensor& weight,
                               const ConvTransposeOptions& options = {}) {
  return conv_transpose1d(x, weight, Tensor(), options);
}
inline Tensor conv_transpose2d(const Tensor& x, const Tensor& weight,
                               const ConvTransposeOptions& options = {}) {
  return conv_transpose2d(x, weight, Tensor(), options);
}
inline Tensor conv_transpose3d(const Tensor& x, const Tensor& weight,
                               const ConvTransposeOptions& options = {}) {
  return conv_transpose3d(x, weight, Tensor(), options);
}

TREADLE_API Tensor max_pool1d(const Tensor& x, const Dims& kernel_size,
                              const MaxPoolOptions& options = {});
TREADLE_API Tensor avg_pool1d(const Tensor& x, const Dims& kernel_size,
                              const AvgPoolOptions& options = {});
TREADLE_API Tensor adaptive_avg_pool1d(const Tensor& x, const Dims& output_size,
                                       const OutOptions& options = {});
TREADLE_API Tensor max_pool2d(const Tensor& x, const Dims& kernel_size,
                              const MaxPoolOptions& options = {});
TREADLE_API Tensor avg_pool2d(const Tensor& x, const Dims& kernel_size,
                              const AvgPoolOptions& options = {});
TREADLE_API Tensor adaptive_avg_pool2d(const Tensor& x, const Dims& output_size,
                                       const OutOptions& options = {});
TREADLE_API Tensor max_pool3d(const Tensor& x, const Dims& kernel_size,
                              const MaxPoolOptions& options = {});
TREADLE_API Tensor avg_pool3d(const Tensor& x, const Dims& kernel_size,
                              const AvgPoolOptions& options = {});
TREADLE_API Tensor adaptive_avg_pool3d(const Tensor& x, const Dims& output_size,
                                       const OutOptions& options = {});

/// Each statistic, the weight and the bias is one number, or one for each channel (axis 1).
TREADLE_API Tensor batch_norm(const Tensor& x, const Operand& running_mean,
                              const Operand& running_var, const Operand& weight,
                              const Operand& bias, const BatchNormOptions& options = {});
inline Tensor batch_norm(const Tensor& x, const Operand& running_mean, const Operand& running_var,
                         const BatchNormOptions& options = {}) {
  return batch_norm(x, running_mean, running_var, Operand(), Operand(), options);
}

TREADLE_API Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight,
                              const Tensor& bias, const LayerNormOptions& options = {});
inline Tensor layer_norm(const Tensor& x, const Shape& normalized_shape,
                         const LayerNormOptions& options = {}) {
  return layer_norm(x, normalized_shape, Tensor(), Tensor(), options);
}

/// `x / sqrt(mean(x * x) + eps) * weight`, with the mean taken over the last axes.
TREADLE_API Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const Tensor& weight,
                            const RmsNormOptions& options = {});
inline Tensor rms_norm(const Tensor& x, const Shape& normalized_shape,
                       const RmsNormOptions& options = {}) {
  return rms_norm(x, normalized_shape, Tensor(), options);
}

/// Normalises each image over each group of its channels (axis 1). The weight and the bias have
/// one value for each channel.
TREADLE_API Tensor group_norm(const Tensor& x, std::int64_t num_groups, const Tensor& weight,
                              const Tensor& bias, const GroupNormOptions& options = {});
inline Tensor group_norm(const Tensor& x, std::int64_t num_groups,
                         const GroupNormOptions& options = {}) {
  return group_norm(x, num_groups, Tensor(), Tensor(), options);
}

/// Normalises each channel (axis 1) of each image. The other tensors have one value for each
/// channel.
TREADLE_API Tensor instance_norm(const Tensor& x, const Tensor& running_mean,
                                 const Tensor& running_var, const Tensor& weight,
                                 const Tensor& bias, const InstanceNormOptions& options = {});
inline Tensor instance_norm(const Tensor& x, const InstanceNormOptions& options = {}) {
  return instance_norm(x, Tensor(), Tensor(), Tensor(), Tensor(), options);
}

/// `x` divided by its p-norm along an axis.
TREADLE_API Tensor normalize(const Tensor& x, const NormalizeOptions& options = {});

/// The rows of `weight` at `indices`. A negative index is out of range.
TREADLE_API Tensor embedding(const Tensor& indices, const Tensor& weight,
                             const OutOptions& options = {});

/// A boolean `attn_mask` is true where a key takes part; a float one is added to the scores.
/// A query with no key left gives zeros.
TREADLE_API Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                                const Tensor& value, const Tensor& attn_mask,
                                                const AttentionOptions& options = {});
inline Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key,
                                           const Tensor& value,
                                           const AttentionOptions& options = {}) {
  return scaled_dot_product_attention(query, key, value, Tensor(), options);
}

/// `target` holds class indices, or class probabilities in the shape of `logits`.
TREADLE_API Tensor cross_entropy(const Tensor& logits, const Tensor& target, const Tensor& weight,
                                 const CrossEntropyOptions& options = {});
inline Tensor cross_entropy(const Tensor& logits, const Tensor& target,
                            const CrossEntropyOptions& options = {}) {
  return cross_entropy(logits, target, Tensor(), options);
}

TREADLE_API Tensor dropout(const Tensor& x, const DropoutOptions& options = {});

}  // namespace treadle
