// What the pool does while other threads want its cores, as PyTorch's do for milliseconds after
// each of its calls.
#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <thread>

#include "platform/scheduling.hpp"

namespace treadle::detail::cpu {

using Clock = std::chrono::steady_clock;

/// A thread that yields to a spinning one loses its core for a whole time slice, and cannot be
/// woken meanwhile. One that sleeps gets it back at once. So after one such loss, all sleep
/// instead.
class Crowding {
 public:
  bool is_crowded(Clock::time_point now) const {
    return now < until_.load(std::memory_order_relaxed);
  }

  /// Offers this thread's core to any other that is ready to run.
  void yield() {
    const Clock::time_point before = Clock::now();
    std::this_thread::yield();
    const Clock::time_point after = Clock::now();
    if (after - before > least_loss) until_.store(after + memory, std::memory_order_relaxed);
  }

 private:
  static constexpr std::chrono::microseconds least_loss{500};
  /// Finding out again costs a time slice, which is then a percent or two of the time.
  static constexpr std::chrono::milliseconds memory{250};

  std::atomic<Clock::time_point> until_{};
};

/// Where no core is idle, the system often wakes two of the pool's threads on one. So each notes
/// the CPU that it is on, and a worker that finds its own taken moves to one that is not.
class CpuClaims {
 public:
  /// `member` is 0 for the caller, which is never moved. `held` is its claim, from last time.
  void settle(int member, std::optional<int>& held) {
    const auto mark = static_cast<std::int16_t>(member + 1);
    const std::optional<int> cpu = current_cpu();
    if (!cpu || (cpu == held && owners_[*cpu] == mark)) return;
    if (std::int16_t own = mark; held) owners_[*held].compare_exchange_strong(own, unclaimed);
    const auto claim = [&](int wanted) {
      std::int16_t owner = unclaimed;
      held = wanted;
      return owners_[wanted].compare_exchange_strong(owner, mark);
    };
    if (claim(*cpu)) return;
    if (member == 0) {
      owners_[*cpu] = mark;
    } else {
      move_to_cpu(claim);
    }
  }

 private:
  static constexpr std::int16_t unclaimed = 0;

  std::array<std::atomic<std::int16_t>, most_cpus> owners_{};
};

}  // namespace treadle::detail::cpu
