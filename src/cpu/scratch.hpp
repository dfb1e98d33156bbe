// Control over the memory that a thread keeps for its next Scratch.
#pragma once

namespace treadle::detail::cpu {

/// Gives this thread's large blocks back to the system, after work that will seldom recur.
void release_large_scratch();

}  // namespace treadle::detail::cpu
