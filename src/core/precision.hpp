#pragma once

#include "treadle/precision.hpp"

namespace treadle::detail {

/// That of this thread's innermost PrecisionScope.
Precision scoped_precision();

}  // namespace treadle::detail
