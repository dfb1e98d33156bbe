// Short pieces of mixed work with known answers, for failures to strike.
#pragma once

#include <functional>
#include <vector>

#include "treadle/treadle.hpp"

namespace treadle::failures {

using Floats = std::vector<float>;

/// What exists before a failure, and must be whole after it.
struct Kept {
  Kept();

  /// 0 to 15, in four rows.
  Tensor grid;
  Tensor weight;
  /// Multiplies by `weight` five times.
  std::function<Tensor(const Tensor&)> network;
};

Floats values_of_grid();

struct Piece {
  const char* name;
  Floats (*run)(const Kept&);
  Floats expected;
};

/// They run on the default device. The first needs only one kernel.
const std::vector<Piece>& workload();

/// False for the stand-in CUDA driver, which accepts kernels but runs none.
inline bool runs_kernels(Device device) { return device.name() != "Idle"; }

}  // namespace treadle::failures
