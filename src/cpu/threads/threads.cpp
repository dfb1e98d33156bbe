// The thread pool. It serves one caller at a time, who works too and waits only for tasks that
// another thread has begun. It is never destroyed, so nothing is joined at exit, and a forked child
// starts a new one.
#include "cpu/threads/threads.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "core/fail.hpp"
#include "cpu/threads/crowding.hpp"
#include "cpu/threads/share.hpp"
#include "platform/platform.hpp"
#include "treadle/running.hpp"

namespace treadle {
namespace detail::cpu {
namespace {

constexpr int max_threads = 1024;
// Long enough to bridge the gap between two calls, which saves a wake-up of tens of microseconds.
constexpr std::chrono::microseconds spin_time{500};
// After this, a spinning thread may offer its core to any other that is ready to run.
constexpr std::chrono::microseconds selfish_spin_time{20};
// In a crowd it offers none, so it only bridges the gaps inside a model.
constexpr std::chrono::microseconds crowded_spin_time{100};

std::atomic<int> chosen_threads = 0;
thread_local bool inside_task = false;
thread_local bool serves_pool = false;

int default_threads() {
  const auto text = setting("TREADLE_NUM_THREADS");
  int count = 0;
  if (text) {
    const char* last = text->data() + text->size();
    const auto [end, error] = std::from_chars(text->data(), last, count);
    if (error != std::errc() || end != last || count < 0 || count > max_threads) {
      fail<ArgumentError>("TREADLE_NUM_THREADS must be a whole number from 0 to {}, got \"{}\"",
                          max_threads, *text);
    }
  }
  return count > 0 ? count : std::min(available_cpus(), max_threads);
}

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Where one thread waits for a condition on atomics, which another makes true before `wake`.
class Waiter {
 public:
  /// It spins for as long as `may_spin`, which gets the time and how much is spent, says so. Then
  /// it sleeps.
  template <class Condition, class Patience>
  void wait(const Condition& is_ready, const Patience& may_spin) {
    if (is_ready()) return;
    const Clock::time_point start = Clock::now();
    for (Clock::time_point now = start; may_spin(now, now - start); now = Clock::now()) {
      for (int i = 0; i < 32; ++i) {
        if (is_ready()) return;
        relax();
      }
    }
    std::unique_lock lock(mutex_);
    asleep_ = true;
    woken_.wait(lock, is_ready);
    asleep_ = false;
  }

  void wake() {
    if (!asleep_) return;
    { const std::scoped_lock lock(mutex_); }
    woken_.notify_one();
  }

 private:
  std::atomic<bool> asleep_ = false;
  std::mutex mutex_;
  std::condition_variable woken_;
};

class ThreadPool {
 public:
  /// False, with nothing done, if another caller has the pool.
  bool try_run(int threads, std::int64_t count, TaskFunction function, const void* context) {
    if (taken_.exchange(true, std::memory_order_acquire)) return false;
    const int team = hire(threads);
    unfinished_.store(count, std::memory_order_relaxed);
    // A worker wakes some with higher numbers, which must have the job by then.
    for (int i = team; i-- > 0;) {
      Member& member = *members_[i];
      member.function = function;
      member.context = context;
      member.team.store(team, std::memory_order_relaxed);
      member.share.assign({count * i / team, count * (i + 1) / team});
      member.jobs.store(member.jobs.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    }
    // Either a worker that is falling asleep sees its job, or `wake` sees it asleep.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    work(0);
    members_[0]->waiter.wait([&] { return unfinished_ == 0; },
                             [&](auto now, auto spent) { return may_spin(0, now, spent); });

    const std::exception_ptr error = std::exchange(error_, nullptr);
    if (error) failed_.store(false, std::memory_order_relaxed);
    taken_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  /// Member 0 is the caller. A job reaches a worker in one cache line.
  struct Member {
    alignas(128) std::atomic<std::uint32_t> jobs = 0;
    std::atomic<int> team = 0;
    Share share;
    // These may be read only by a thread that holds one of the share's tasks, since the job cannot
    // end before it.
    TaskFunction function = nullptr;
    const void* context = nullptr;
    alignas(128) Waiter waiter;
    /// Only its own thread uses this.
    alignas(128) std::optional<int> claimed_cpu;
  };

  /// The size of the team, which is smaller than asked if the system refuses more threads.
  int hire(int threads) {
    try {
      for (; hired_ < threads; ++hired_) {
        members_[hired_] = std::make_unique<Member>();
        std::thread(&ThreadPool::serve, this, hired_).detach();
      }
    } catch (const std::exception&) {
      return hired_;
    }
    return threads;
  }

  /// Otherwise the team's own threads need the cores that a waiting one offers.
  bool has_own_cores(int self) const {
    return members_[self]->team.load(std::memory_order_relaxed) <= cpus_;
  }

  bool may_spin(int self, Clock::time_point now, Clock::duration spent) {
    if (spent <= selfish_spin_time) return true;
    if (spent >= spin_time) return false;
    if (!has_own_cores(self)) {
      std::this_thread::yield();
    } else if (self > 0 && crowding_.is_crowded(now)) {
      return spent < crowded_spin_time;
    } else if (self > 0) {
      crowding_.yield();
    }
    return true;
  }

  void keep_apart(int self) {
    if (has_own_cores(self) && crowding_.is_crowded(Clock::now())) {
      claims_.settle(self, members_[self]->claimed_cpu);
    }
  }

  [[noreturn]] void serve(int self) {
    serves_pool = true;
    shorten_time_slice();
    Member& member = *members_[self];
    for (std::uint32_t served = 0;;) {
      member.waiter.wait([&] { return member.jobs != served; },
                         [&](auto now, auto spent) { return may_spin(self, now, spent); });
      served = member.jobs;
      work(self);
    }
  }

  /// The job may be over by now, or even be a later one.
  void work(int self) {
    const int team = members_[self]->team;
    keep_apart(self);
    // Waking takes a system call each, so it spreads as a tree.
    for (int child = 4 * self + 1; child <= 4 * self + 4 && child < team; ++child) {
      members_[child]->waiter.wake();
    }
    inside_task = true;
    const std::uint32_t job = members_[self]->jobs;
    for (int i = 0; i < team && members_[self]->jobs == job; ++i) {
      drain(*members_[(self + i) % team], self, i == 0);
    }
    inside_task = false;
  }

  void drain(Member& owner, int self, bool is_owner) {
    std::int64_t done = 0;
    for (; self < owner.team.load(std::memory_order_relaxed); ++done) {
      const auto task = owner.share.take(is_owner, [](Range /*left*/) { return 1; });
      if (!task) break;
      try {
        if (!failed_.load(std::memory_order_relaxed)) owner.function(owner.context, task->first);
      } catch (...) {
        if (!failed_.exchange(true)) error_ = std::current_exception();
      }
    }
    if (done > 0 && (unfinished_ -= done) == 0) members_[0]->waiter.wake();
  }

  std::array<std::unique_ptr<Member>, max_threads> members_{std::make_unique<Member>()};
  std::atomic<bool> failed_ = false;
  const int cpus_ = available_cpus();
  Crowding crowding_;
  CpuClaims claims_;
  alignas(128) int hired_ = 1;
  std::atomic<bool> taken_ = false;
  std::exception_ptr error_;
  alignas(128) std::atomic<std::int64_t> unfinished_ = 0;
};

std::atomic<ThreadPool*> current_pool = nullptr;

ThreadPool& pool() {
  ThreadPool* existing = current_pool;
  if (existing != nullptr) return *existing;
  // Threads that race here register twice, which is harmless; a lock could be held across a fork.
  on_fork(nullptr, nullptr, [] { current_pool = nullptr; });
  auto fresh = std::make_unique<ThreadPool>();
  return current_pool.compare_exchange_strong(existing, fresh.get()) ? *fresh.release() : *existing;
}

}  // namespace

int thread_count() { return inside_task ? 1 : num_threads(); }

bool is_worker() { return serves_pool; }

void run_tasks(std::int64_t count, TaskFunction function, const void* context) {
  const auto threads = static_cast<int>(std::min<std::int64_t>(thread_count(), count));
  const bool fits_shares = count <= std::numeric_limits<std::int32_t>::max();
  // At exit Windows stops the workers anywhere, even inside the lock that waking one would take.
  const bool may_share = fits_shares && (!on_windows || threads_still_run(process_id()));
  if (threads > 1 && may_share && pool().try_run(threads, count, function, context)) return;
  for (std::int64_t task = 0; task < count; ++task) function(context, task);
}

}  // namespace detail::cpu

void set_num_threads(int count) {
  if (count < 0 || count > detail::cpu::max_threads) {
    detail::fail<ArgumentError>("set_num_threads: count must be from 0 to {}, got {}",
                                detail::cpu::max_threads, count);
  }
  detail::cpu::chosen_threads = count;
}

int num_threads() {
  int count = detail::cpu::chosen_threads;
  if (count > 0) return count;
  const int usual = detail::cpu::default_threads();
  return detail::cpu::chosen_threads.compare_exchange_strong(count, usual) ? usual : count;
}

}  // namespace treadle
