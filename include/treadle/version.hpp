#pragma once

#include "treadle/detail/export.hpp"

// The version of these headers.
#define TREADLE_VERSION_MAJOR 0
#define TREADLE_VERSION_MINOR 1
#define TREADLE_VERSION_PATCH 0

namespace treadle {

/// The version of the library that is loaded, as "major.minor.patch".
TREADLE_API const char* version();

}  // namespace treadle
