// Copies between devices.
#pragma once

#include "treadle/tensor.hpp"

namespace treadle::detail {

/// A copy on another device, with the same order in memory where the source has no gaps.
Tensor copy_to(const Tensor& source, Device device);

/// Copies the memory of a dense tensor to the host, and waits.
void download(const Tensor& dense, void* destination);

}  // namespace treadle::detail
