// What the cases of the network operations share.
#pragma once

#include "cases/case.hpp"

namespace treadle::cases {

template <class Options>
Options with_out(Options options, const Arguments& arguments) {
  options.out = arguments.out;
  return options;
}

/// Leaves a case to the CPU and to real GPUs, where it reaches no further part of a kernel.
inline Case& skip_in_software(Case& added, bool condition = true) {
  if (condition) added.workload = Workload::heavy;
  return added;
}

}  // namespace treadle::cases
