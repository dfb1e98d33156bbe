#pragma once

#include <stdexcept>

namespace treadle::detail {

/// Follows a switch that names every value of its enum, for the cases that cannot reach it.
[[noreturn, gnu::cold, gnu::noinline]] inline void unhandled() {
  throw std::logic_error("treadle: a type or kind reached code that does not handle it");
}

}  // namespace treadle::detail
