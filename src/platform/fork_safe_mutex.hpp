#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace treadle::detail {

/// A recursive mutex that a forked child finds unlocked, even if a thread that the fork left behind
/// held it. It suits work that is too long for a fork to wait for.
class ForkSafeMutex {
 public:
  void lock() { renewed().lock(); }
  bool try_lock() { return renewed().try_lock(); }
  void unlock() { mutex_.unlock(); }

  /// Whether a fork has found it held, so that what it guards may be half changed.
  bool was_abandoned() {
    renewed();
    return was_abandoned_;
  }

 private:
  std::recursive_mutex& renewed();

  std::recursive_mutex mutex_;
  std::atomic<std::uint32_t> seen_forks_ = 0;
  bool was_abandoned_ = false;
};

}  // namespace treadle::detail
