#include "resnet.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace td = treadle;

td::Tensor ResNet::operator()(const td::Tensor& images) const {
  td::Tensor x = td::relu(conv_norm(images, "conv1", "bn1", 2));
  x = td::max_pool2d(x, 3, {.stride = 2, .padding = 1});

  for (int stage = 1; stage <= 4; ++stage) {
    for (int index = 0;; ++index) {
      const std::string name = fmt::format("layer{}.{}.", stage, index);
      if (!has(name + "conv1")) break;
      x = block(x, name, stage > 1 && index == 0 ? 2 : 1);
    }
  }

  x = td::mean(x, {.axis = {2, 3}});
  return td::linear(x, weight("fc.weight"), weight("fc.bias"));
}

/// A basic block has two convolutions and a bottleneck three. The first 3x3 one takes the stride.
td::Tensor ResNet::block(const td::Tensor& x, const std::string& name, int stride) const {
  const bool is_bottleneck = has(name + "conv3");
  td::Tensor y = td::relu(conv_norm(x, name + "conv1", name + "bn1", is_bottleneck ? 1 : stride));
  y = conv_norm(y, name + "conv2", name + "bn2", is_bottleneck ? stride : 1);
  if (is_bottleneck) y = conv_norm(td::relu(y), name + "conv3", name + "bn3");

  if (!has(name + "downsample.0")) return td::relu(y + x);
  return td::relu(y + conv_norm(x, name + "downsample.0", name + "downsample.1", stride));
}

td::Tensor ResNet::conv_norm(const td::Tensor& x, const std::string& conv, const std::string& norm,
                             int stride) const {
  const td::Tensor& filters = weight(conv + ".weight");
  const td::Tensor y =
      td::conv2d(x, filters, {.stride = stride, .padding = filters.shape().back() / 2});
  return td::batch_norm(y, weight(norm + ".running_mean"), weight(norm + ".running_var"),
                        weight(norm + ".weight"), weight(norm + ".bias"));
}

const td::Tensor& ResNet::weight(const std::string& name) const {
  const auto found = weights_.find(name);
  if (found == weights_.end()) throw std::runtime_error("not a ResNet's weights: no " + name);
  return found->second;
}
