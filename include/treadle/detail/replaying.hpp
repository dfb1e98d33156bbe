// For code that does what a compiled function could not replay. Outside a trace these do nothing.
#pragma once

#include <cstdint>
#include <string_view>

#include "treadle/detail/export.hpp"

namespace treadle::detail {

TREADLE_API bool is_tracing();

/// Runs what this thread has traced so far, and lets the rest of the call run eagerly. `reason`
/// completes "the function ...".
TREADLE_API void turn_eager(std::string_view reason);

/// The function's own code may read or write these bytes. If a tensor that it uses shares them, the
/// order of the two matters, so the call turns eager.
TREADLE_API void note_host_memory(std::uintptr_t address, std::int64_t bytes);

}  // namespace treadle::detail
