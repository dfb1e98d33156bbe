#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace treadle::detail {

/// A lock for work of a few nanoseconds. It takes one atomic operation where std::mutex takes two,
/// since those who wait look again by themselves and need no waking.
class BriefLock {
 public:
  void lock() {
    while (is_held_.exchange(true, std::memory_order_acquire)) wait();
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  [[gnu::cold]] void wait() const {
    constexpr int looks_before_sleep = 4000;
    for (int looks = 0; is_held_.load(std::memory_order_relaxed);) {
      // The holder may have lost its core, and may have a lower priority than this thread.
      if (looks < looks_before_sleep) {
        ++looks;
      } else {
        std::this_thread::sleep_for(std::chrono::microseconds(20));
      }
    }
  }

  std::atomic<bool> is_held_ = false;
};

}  // namespace treadle::detail
