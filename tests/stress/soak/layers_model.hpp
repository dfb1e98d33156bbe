#pragma once

#include <vector>

#include "treadle/treadle.hpp"

namespace treadle::soak {

/// An ONNX model from "x" to "y", with `layers` of softmax(tanh(linear(x, weight, bias))).
Model layers_model(const std::vector<float>& weight, const std::vector<float>& bias, int layers);

}  // namespace treadle::soak
