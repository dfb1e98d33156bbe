#include "cpu/threads/threads.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <ctime>
#include <thread>
#include <vector>

#include "cpu/threads/crowding.hpp"
#include "cpu/threads/tapered_work.hpp"
#include "platform/platform.hpp"
#include "platform/spare_allocator.hpp"
#include "treadle/error.hpp"
#include "treadle/running.hpp"

namespace treadle::detail::cpu {
namespace {

using namespace std::chrono_literals;

class Threads : public testing::Test {
 protected:
  Threads() { set_num_threads(8); }
  ~Threads() override { set_num_threads(0); }
};

bool runs_each_task_once(std::int64_t count) {
  std::vector<std::atomic<int>> runs(count);
  parallel_for(count, [&](std::int64_t task) { ++runs[task]; });
  return std::all_of(runs.begin(), runs.end(), [](const auto& times) { return times == 1; });
}

/// Each task waits for all the others to start, which only as many threads can bring about.
bool runs_at_once(int count) {
  std::atomic<int> started = 0;
  std::atomic<bool> met = true;
  const auto deadline = std::chrono::steady_clock::now() + 20s;
  parallel_for(count, [&](std::int64_t /*task*/) {
    for (++started; started < count && met; std::this_thread::sleep_for(100us)) {
      if (std::chrono::steady_clock::now() > deadline) met = false;
    }
  });
  return met;
}

TEST_F(Threads, SleepWhenIdleAndAllWake) {
  ASSERT_TRUE(runs_at_once(8));
  std::this_thread::sleep_for(50ms);
  const std::clock_t before = std::clock();
  std::this_thread::sleep_for(100ms);
  EXPECT_LT(std::clock() - before, CLOCKS_PER_SEC / 50);
  EXPECT_TRUE(runs_at_once(8));
}

TEST_F(Threads, ServeManyCallers) {
  std::atomic<int> failures = 0;
  std::vector<std::thread> callers;
  callers.reserve(4);
  for (int i = 0; i < 4; ++i) {
    callers.emplace_back([&] {
      for (int round = 0; round < 2000; ++round)
        failures += runs_each_task_once(round % 40) ? 0 : 1;
    });
  }
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(failures, 0);
}

TEST_F(Threads, NestInline) {
  parallel_for(16, [](std::int64_t /*task*/) {
    EXPECT_EQ(thread_count(), 1);
    EXPECT_TRUE(runs_each_task_once(5));
  });
}

TEST_F(Threads, CarryErrorsToTheCaller) {
  const auto last_fails = [](std::int64_t task) {
    if (task == 99) throw ShapeError("the last task");
  };
  EXPECT_THROW(parallel_for(100, last_fails), ShapeError);
  EXPECT_TRUE(runs_each_task_once(100));
}

TEST_F(Threads, SurviveFork) {
  ASSERT_TRUE(runs_at_once(8));
  const pid_t child = fork();
  if (child == 0) _exit(runs_at_once(8) ? 0 : 1);
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

TEST_F(Threads, RefuseABadCount) {
  EXPECT_THROW(set_num_threads(-1), ArgumentError);
  EXPECT_EQ(num_threads(), 8);
}

TEST_F(Threads, TaperedWorkHandsOutEachUnitOnce) {
  for (const std::int64_t fewest_to_join : {0, 6, 1000}) {
    set_num_threads(5);
    TaperedWork work({7, 23, 9, fewest_to_join}, 11);
    std::vector<std::atomic<int>> visits(161);
    parallel_for(11, [&](std::int64_t seat) {
      work.serve(seat, [&](Range piece) {
        EXPECT_LE(piece.last - piece.first, 9);
        EXPECT_EQ(piece.first / 23, (piece.last - 1) / 23);
        for (std::int64_t unit = piece.first; unit < piece.last; ++unit) ++visits[unit];
      });
    });
    EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), 161);
  }
}

TEST_F(Threads, RunEachTaskOnceBesideSpinningThreads) {
  set_num_threads(0);
  std::atomic<bool> is_over = false;
  std::vector<std::thread> spinners(num_threads());
  for (std::thread& spinner : spinners) {
    spinner = std::thread([&] {
      while (!is_over) {
      }
    });
  }
  for (int round = 0; round < 200; ++round) {
    EXPECT_TRUE(runs_each_task_once(50));
    std::this_thread::sleep_for(round % 4 * 60us);
  }
  is_over = true;
  for (std::thread& spinner : spinners) spinner.join();
}

TEST(CpuClaims, MoveAWorkerOffATakenCpuAndLeaveItFree) {
  if (!current_cpu() || available_cpus() < 2) GTEST_SKIP() << "threads cannot be moved here";
  const int cpus = available_cpus();
  std::thread([&] {
    CpuClaims claims;
    std::optional<int> callers;
    std::optional<int> workers;
    claims.settle(0, callers);
    claims.settle(1, workers);
    EXPECT_NE(workers, callers);
    EXPECT_EQ(available_cpus(), cpus);
  }).join();
}

TEST(SpareMemory, IsReusedButNeverShared) {
  std::shared_ptr<int> survivor;
  std::thread([&] {
    // It is freed after the thread has given up its spare.
    thread_local std::shared_ptr<int> last;
    const int* const address = make_in_spare<int>(1).get();
    last = make_in_spare<int>(2);
    EXPECT_EQ(last.get(), address);
    survivor = make_in_spare<int>(3);
    EXPECT_EQ(*last, 2);
  }).join();
  EXPECT_EQ(*survivor, 3);
}

TEST(Scratch, IsReusedAndNests) {
  const void* first = Scratch(1000).as<void>();
  const Scratch outer(1000);
  const Scratch inner(1000);
  EXPECT_EQ(outer.as<void>(), first);
  EXPECT_NE(inner.as<void>(), first);
}

}  // namespace
}  // namespace treadle::detail::cpu
