// Each activation passes NaN through, and gives its limit at large and infinite arguments.
// All but `identity` and `relu` give float32 for integers.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>

#include "treadle/tensor.hpp"

namespace treadle {

struct LeakyReluOptions {
  double negative_slope = 0.01;
  Tensor out{};
};

struct EluOptions {
  double alpha = 1.0;
  Tensor out{};
};

struct SoftplusOptions {
  double beta = 1.0;
  double threshold = 20.0;
  Tensor out{};
};

struct GeluOptions {
  /// "none" or "tanh".
  std::string approximate = "none";
  Tensor out{};
};

struct HardtanhOptions {
  double min_val = -1.0;
  double max_val = 1.0;
  Tensor out{};
};

struct GluOptions {
  std::int64_t axis = -1;
  Tensor out{};
};

struct SoftmaxOptions {
  /// `std::nullopt` takes the whole tensor.
  Axes axis = -1;
  Tensor out{};
};

TREADLE_API Tensor identity(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor relu(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor leaky_relu(const Tensor& x, const LeakyReluOptions& options = {});
/// `weight` is one slope, or one for each channel (axis 1).
TREADLE_API Tensor prelu(const Tensor& x, const Operand& weight, const OutOptions& options = {});
TREADLE_API Tensor elu(const Tensor& x, const EluOptions& options = {});
TREADLE_API Tensor selu(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor sigmoid(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor tanh(const Tensor& x, const OutOptions& options = {});
TREADLE_API Tensor silu(const Tensor& x, const OutOptions& options = {});
inline Tensor swish(const Tensor& x, const OutOptions& options = {}) { return silu(x, options); }
TREADLE_API Tensor mish(const Tensor& x, const OutOptions& options = {});
/// x * clip(x + 3, 0, 6) / 6
TREADLE_API Tensor hardswish(const Tensor& x, const OutOptions& options = {});
/// clip(x + 3, 0, 6) / 6
TREADLE_API Tensor hardsigmoid(const Tensor& x, const OutOptions& options = {});
/// clip(x, min_val, max_val)
TREADLE_API Tensor hardtanh(const Tensor& x, const HardtanhOptions& options = {});
/// The first half of `x` along the axis, times the sigmoid of the second half.
TREADLE_API Tensor glu(const Tensor& x, const GluOptions& options = {});
TREADLE_API Tensor softplus(const Tensor& x, const SoftplusOptions& options = {});
TREADLE_API Tensor gelu(const Tensor& x, const GeluOptions& options = {});

/// A row that is all -inf gives NaN.
TREADLE_API Tensor softmax(const Tensor& x, const SoftmaxOptions& options = {});
TREADLE_API Tensor log_softmax(const Tensor& x, const SoftmaxOptions& options = {});
// Templates, so that `softmax(x, {})` takes the default options and not axis 0.
Tensor softmax(const Tensor& x, std::convertible_to<std::int64_t> auto axis) {
  return softmax(x, SoftmaxOptions{.axis = Axes(axis)});
}
Tensor log_softmax(const Tensor& x, std::convertible_to<std::int64_t> auto axis) {
  return log_softmax(x, SoftmaxOptions{.axis = Axes(axis)});
}

enum class ActivationKind : std::uint8_t {
  identity,
  relu,
  leaky_relu,
  prelu,
  elu,
  selu,
  sigmoid,
  tanh,
  silu,
  mish,
  softplus,
  gelu,
  gelu_tanh,
  softmax,
  log_softmax,
};

struct Activation {
  ActivationKind kind = ActivationKind::identity;
  /// The slope of leaky_relu (0.01) and prelu (0.25), elu's alpha (1) or softplus's beta (1).
  std::optional<double> alpha{};
};

/// The activation that `which` names, chosen at run time. The softmaxes take the last axis.
TREADLE_API Tensor activation(const Tensor& x, const Activation& which,
                              const OutOptions& options = {});

}  // namespace treadle
