// A model's inputs, from the command line.
#pragma once

#include "commands.hpp"
#include "output.hpp"
#include "treadle/model.hpp"

namespace treadle::cli {

/// Those that `--input` names, on the model's device.
NamedTensors read_inputs(const Request& request, const Model& model);
/// Makes up the inputs that are missing. Floats are random, integers are 1 and booleans true.
void make_up_inputs(const Request& request, const Model& model, NamedTensors& inputs);

/// As the file would declare it.
TensorInfo info_of(const std::string& name, const Tensor& x);
Json json_of(const TensorInfo& info);
/// In quotes, with anything that could steer a terminal escaped.
inline std::string in_quotes(const std::string& text) { return to_string(TensorInfo{text}); }

}  // namespace treadle::cli
