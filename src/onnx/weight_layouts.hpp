// The CPU's kernels read a weight fastest with its output channels side by side. So a file's
// weights are rearranged as they are read, and only that form is kept.
#pragma once

#include "onnx/file/model_file.hpp"
#include "onnx/resolve.hpp"

namespace treadle::detail::onnx {

/// On the CPU, reads the float32 weights of products and convolutions into the program's constants.
/// The products whose weights become panels become *PanelLinear.
void read_rearranged_weights(ModelFile& file, const Resolved& resolved, Program& program);

}  // namespace treadle::detail::onnx
