// A short cut for the max pooling of images that have a plane for each channel.
#pragma once

#include "cpu/linear/patch.hpp"
#include "cpu/linear/results.hpp"

namespace treadle::detail::cpu::linear {

bool suits_plane_maxima(const Kernels& kernels, const Sliding& sliding, const Results& results);
void take_plane_maxima(const Sliding& sliding, const Results& results);

}  // namespace treadle::detail::cpu::linear
