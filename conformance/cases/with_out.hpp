#pragma once

#include "cases/case.hpp"

namespace treadle::cases {

template <class Options>
Options with_out(Options options, const Arguments& arguments) {
  options.out = arguments.out;
  return options;
}

}  // namespace treadle::cases
