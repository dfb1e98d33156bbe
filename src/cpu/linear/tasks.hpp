// Matmul and convolution in compiled functions.
#pragma once

#include "cpu/linear/routine.hpp"
#include "runtime/task.hpp"

namespace treadle::detail::cpu::linear {

/// A task that packs the call's constant weights, and one that runs from the packed form. None if
/// the call has no such weights, or packing them would gain nothing.
Tasks prepare_packed(const Call& call, Constants constants);

}  // namespace treadle::detail::cpu::linear
