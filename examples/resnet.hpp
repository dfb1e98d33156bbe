#pragma once

#include <string>
#include <treadle/treadle.hpp>
#include <utility>

/// A ResNet with the weight names of timm and torchvision. The names also tell its depth and its
/// kind of block, so the same code runs ResNet-18 and ResNet-50.
class ResNet {
 public:
  explicit ResNet(treadle::NamedTensors weights) : weights_(std::move(weights)) {}

  /// From images of shape (batch, 3, height, width) to logits of shape (batch, classes).
  treadle::Tensor operator()(const treadle::Tensor& images) const;

 private:
  bool has(const std::string& layer) const { return weights_.contains(layer + ".weight"); }
  const treadle::Tensor& weight(const std::string& name) const;

  treadle::Tensor conv_norm(const treadle::Tensor& x, const std::string& conv,
                            const std::string& norm, int stride = 1) const;
  treadle::Tensor block(const treadle::Tensor& x, const std::string& name, int stride) const;

  treadle::NamedTensors weights_;
};
