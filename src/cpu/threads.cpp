// The thread pool. It serves one caller at a time, who works too and waits only for workers that
// have joined in. It is never destroyed, so nothing is joined at exit, and a forked child starts a
// new one.
#include "cpu/threads.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "core/fail.hpp"
#include "core/platform.hpp"
#include "treadle/running.hpp"

namespace treadle {
namespace detail::cpu {
namespace {

constexpr int max_threads = 1024;
// Long enough to bridge the gap between two calls, which saves a wake-up of tens of microseconds.
constexpr std::chrono::microseconds spin_time{200};
// After this, a spinning thread offers its core to any other that is ready to run.
constexpr std::chrono::microseconds selfish_spin_time{20};

std::atomic<int> chosen_threads = 0;
thread_local bool inside_task = false;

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
  template <class Condition>
  void wait(const Condition& is_ready) {
    if (is_ready()) return;
    using Clock = std::chrono::steady_clock;
    const auto start = Clock::now();
    for (Clock::duration spent{}; spent < spin_time; spent = Clock::now() - start) {
      for (int i = 0; i < 32; ++i) {
        if (is_ready()) return;
        relax();
      }
      if (spent > selfish_spin_time) std::this_thread::yield();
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
    team_ = hire(threads);
    function_ = function;
    context_ = context;
    for (int i = 0; i < team_; ++i) {
      members_[i]->next.store(count * i / team_, std::memory_order_relaxed);
      members_[i]->end = count * (i + 1) / team_;
    }
    door_ += open;
    posting_ = (posting_ / job_unit + 1) * job_unit + static_cast<std::uint64_t>(team_);
    work(0);
    door_ -= open;
    members_[0]->waiter.wait([&] { return door_ == 0; });

    const std::exception_ptr error = std::exchange(error_, nullptr);
    failed_.store(false, std::memory_order_relaxed);
    taken_.store(false, std::memory_order_release);
    if (error) std::rethrow_exception(error);
    return true;
  }

 private:
  static constexpr std::uint32_t open = 1U << 31;
  static constexpr std::uint64_t job_unit = 1U << 16;

  /// Member 0 is the caller. [next, end) is what remains of a member's share of the tasks.
  struct Member {
    alignas(64) std::atomic<std::int64_t> next = 0;
    std::int64_t end = 0;
    alignas(64) Waiter waiter;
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

  [[noreturn]] void serve(int self) {
    for (std::uint64_t served = 0;;) {
      std::uint64_t posting = 0;
      members_[self]->waiter.wait([&] {
        posting = posting_;
        return posting != served && self < static_cast<int>(posting % job_unit);
      });
      served = posting;
      // The job may be over by now, or even be a later one.
      if ((door_++ & open) != 0 && self < team_) work(self);
      if (--door_ == 0) members_[0]->waiter.wake();
    }
  }

  void work(int self) {
    // Waking takes a system call each, so it spreads as a tree.
    for (int child = 4 * self + 1; child <= 4 * self + 4 && child < team_; ++child) {
      members_[child]->waiter.wake();
    }
    inside_task = true;
    try {
      for (int i = 0; i < team_; ++i) drain(*members_[(self + i) % team_]);
    } catch (...) {
      if (!failed_.exchange(true)) error_ = std::current_exception();
    }
    inside_task = false;
  }

  void drain(Member& owner) {
    while (owner.next.load(std::memory_order_relaxed) < owner.end &&
           !failed_.load(std::memory_order_relaxed)) {
      const std::int64_t task = owner.next.fetch_add(1, std::memory_order_relaxed);
      if (task < owner.end) function_(context_, task);
    }
  }

  std::array<std::unique_ptr<Member>, max_threads> members_{std::make_unique<Member>()};
  int hired_ = 1;
  std::atomic<bool> taken_ = false;
  std::exception_ptr error_;

  /// The job's number times `job_unit`, plus the size of its team. Idle workers watch it.
  alignas(64) std::atomic<std::uint64_t> posting_ = 0;
  // The job, which a worker may read only after it has come in by an open door.
  int team_ = 0;
  TaskFunction function_ = nullptr;
  const void* context_ = nullptr;
  std::atomic<bool> failed_ = false;

  /// `open` while the job takes workers, plus the number of them inside.
  alignas(64) std::atomic<std::uint32_t> door_ = 0;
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

void run_tasks(std::int64_t count, TaskFunction function, const void* context) {
  const auto threads = static_cast<int>(std::min<std::int64_t>(thread_count(), count));
  if (threads > 1 && pool().try_run(threads, count, function, context)) return;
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
