// Losses, with the arguments of torch.nn.functional. An optional tensor is left out by passing
// `Tensor()`. `cross_entropy` is in network.hpp.
#pragma once

#include <cstdint>
#include <string>

#include "treadle/tensor.hpp"

namespace treadle {

struct LossOptions {
  /// "mean", "sum" or "none".
  std::string reduction = "mean";
  Tensor out{};
};

struct NllLossOptions {
  std::int64_t ignore_index = -100;
  /// "mean", "sum" or "none".
  std::string reduction = "mean";
  Tensor out{};
};

struct BinaryCrossEntropyOptions {
  /// "mean", "sum" or "none".
  std::string reduction = "mean";
  /// Multiplies the loss of the positive class. It broadcasts to the logits.
  Tensor pos_weight{};
  Tensor out{};
};

/// The squared differences. `target` broadcasts to `x`.
TREADLE_API Tensor mse_loss(const Tensor& x, const Tensor& target, const LossOptions& options = {});
/// The absolute differences. `target` broadcasts to `x`.
TREADLE_API Tensor l1_loss(const Tensor& x, const Tensor& target, const LossOptions& options = {});

/// `cross_entropy` of log-probabilities, against class indices.
TREADLE_API Tensor nll_loss(const Tensor& x, const Tensor& target, const Tensor& weight,
                            const NllLossOptions& options = {});
inline Tensor nll_loss(const Tensor& x, const Tensor& target, const NllLossOptions& options = {}) {
  return nll_loss(x, target, Tensor(), options);
}

/// `target` holds probabilities in the shape of `logits`, to which `weight` broadcasts.
TREADLE_API Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                                    const Tensor& weight,
                                                    const BinaryCrossEntropyOptions& options = {});
inline Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                               const BinaryCrossEntropyOptions& options = {}) {
  return binary_cross_entropy_with_logits(logits, target, Tensor(), options);
}

}  // namespace treadle
