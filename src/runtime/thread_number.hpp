#pragma once

#include <atomic>
#include <cstdint>

namespace treadle::detail {

/// Unlike a thread's id, it is never used again.
inline std::uint64_t thread_number() {
  static std::atomic<std::uint64_t> threads = 0;
  thread_local const std::uint64_t own = ++threads;
  return own;
}

}  // namespace treadle::detail
