// Eight threads run mixed work on one device and check every result. Memory is measured between
// rounds, and must level off.
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <future>
#include <iostream>
#include <mutex>
#include <optional>
#include <span>

#include "stress/soak/exercises.hpp"

namespace treadle::soak {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr int threads = 8;
constexpr int rounds = 20;
constexpr std::int64_t mebibyte = 1 << 20;
/// What the process may gain in the second half: some noise, and some for each new kernel.
constexpr std::int64_t host_slack = 24 * mebibyte;
constexpr std::int64_t bytes_for_a_kernel = 2 * mebibyte;
/// A round that overruns by this much counts as a deadlock.
constexpr Seconds patience{300};
constexpr int skipped_status = 77;

#if defined(TREADLE_SANITIZED)
constexpr bool judges_host_memory = false;  // a sanitizer holds on to what is freed
#else
constexpr bool judges_host_memory = true;
#endif

struct Attempt {
  std::shared_ptr<const Problem> problem;
  Results results;
};

class Crew {
 public:
  /// With a `variety` above 0, only that many different problems are drawn.
  explicit Crew(std::uint64_t variety) : variety_(variety) {}

  /// Returns at `deadline`, or later if some of a limited variety have yet to be drawn.
  void run_round(int round, Clock::time_point deadline) {
    std::vector<std::future<void>> workers;
    for (int id = 0; id < threads; ++id) {
      // None, all or half of the threads have a stream of their own.
      const bool has_own_stream = round % 3 == 1 || (round % 3 == 2 && id % 2 == 0);
      workers.push_back(
          std::async(std::launch::async, [=, this] { work(has_own_stream, deadline); }));
    }
    if (round % 2 == 1) {
      workers[0].wait_for((deadline - Clock::now()) / 2);
      trim(default_device());
      synchronize(default_device());
    }
    for (std::future<void>& worker : workers) {
      if (worker.wait_until(deadline + patience) == std::future_status::timeout) {
        std::cout << "FAILED: a thread is stuck in round " << round + 1 << "\n" << std::flush;
        std::_Exit(EXIT_FAILURE);
      }
      worker.get();
    }
    check(std::exchange(handed_over_, {}));
  }

  std::uint64_t problems() const { return drawn_; }
  std::int64_t checked() const { return checked_; }
  std::int64_t wrong() const { return wrong_; }

 private:
  void work(bool has_own_stream, Clock::time_point deadline) {
    std::optional<StreamScope> scope;
    if (has_own_stream) scope.emplace(Stream(default_device()));
    do {
      const std::uint64_t number = drawn_++;
      const auto problem = std::make_shared<const Problem>(
          exercises_.draw(variety_ > 0 ? number % variety_ : number));
      // Several are queued before the first wait, and the last is left for another thread.
      std::vector<Attempt> attempts(4);
      try {
        for (Attempt& attempt : attempts) attempt = {problem, problem->start()};
      } catch (const std::exception& error) {
        report(*problem, error.what());
      }
      {
        const std::scoped_lock lock(mutex_);
        std::swap(attempts.back(), handed_over_);
      }
      for (const Attempt& attempt : attempts) check(attempt);
    } while (Clock::now() < deadline || drawn_ < variety_);
  }

  void check(const Attempt& attempt) {
    if (!attempt.problem) return;
    try {
      const std::string fault = attempt.problem->check(attempt.results);
      if (!fault.empty()) report(*attempt.problem, fault);
    } catch (const std::exception& error) {
      report(*attempt.problem, error.what());
    }
    checked_ += std::ssize(attempt.results);
  }

  void report(const Problem& problem, const std::string& fault) {
    const std::scoped_lock lock(mutex_);
    if (++wrong_ <= 5) std::cout << problem.name << ": " << fault << "\n" << std::flush;
  }

  const Exercises exercises_;
  const std::uint64_t variety_;
  std::atomic<std::uint64_t> drawn_ = 0;
  std::atomic<std::int64_t> checked_ = 0;
  std::atomic<std::int64_t> wrong_ = 0;
  std::mutex mutex_;
  Attempt handed_over_;
};

struct Sample {
  /// Resident, once the pools and the C library have given back what they only cache.
  std::int64_t host = 0;
  std::int64_t in_use = 0;
  std::int64_t cached = 0;
  std::int64_t peak = 0;
  std::int64_t compiles = 0;
};
using Samples = std::span<const Sample>;
using Field = std::int64_t Sample::*;

Sample measure(Device device) {
  synchronize(device);
  const Stats pool = stats(device);
  trim(device);
  trim("cpu");
#if defined(__GLIBC__)
  malloc_trim(0);
#endif
  std::int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return {pages * sysconf(_SC_PAGESIZE), pool.bytes_in_use, pool.bytes_cached, pool.peak_bytes,
          pool.compiles};
}

/// From the highest of the second quarter to the lowest of the last three rounds. A passing spike
/// counts for nothing, and a steady leak for two fifths of the run.
std::int64_t growth(Samples samples, Field field) {
  const Samples early = samples.subspan(rounds / 4, rounds / 4);
  return std::ranges::min(samples.last(3), {}, field).*field -
         std::ranges::max(early, {}, field).*field;
}

void print_series(const char* label, Samples samples, Field field, std::int64_t unit) {
  std::cout << label;
  for (std::size_t i = 1; i < samples.size(); i += 2) std::cout << " " << samples[i].*field / unit;
  std::cout << "\n";
}

/// Prints the figures, and gives what is wrong with them.
std::vector<std::string> judge_memory(Samples samples) {
  print_series("  host resident, MiB:", samples, &Sample::host, mebibyte);
  print_series("  device in use, KiB:", samples, &Sample::in_use, 1024);
  print_series("  device cached, MiB:", samples, &Sample::cached, mebibyte);
  print_series("  kernels compiled:  ", samples, &Sample::compiles, 1);
  const std::int64_t late_kernels = samples.back().compiles - samples[rounds / 2 - 1].compiles;
  const std::int64_t allowed = host_slack + late_kernels * bytes_for_a_kernel;
  const std::int64_t host = growth(samples, &Sample::host);
  const std::int64_t device = growth(samples, &Sample::in_use);
  std::cout << "  growth in the second half: host " << host / 1024 << " KiB ("
            << (judges_host_memory ? "at most " + std::to_string(allowed / 1024) : "not judged")
            << "), device " << device / 1024 << " KiB; device peak "
            << samples.back().peak / mebibyte << " MiB\n";

  std::vector<std::string> faults;
  if (samples.back().host == 0) faults.emplace_back("host memory could not be measured");
  if (judges_host_memory && host > allowed) faults.emplace_back("host memory keeps growing");
  // The shared function's traces hold a few small buffers each.
  if (device > mebibyte / 4) faults.emplace_back("device memory keeps growing");
  const auto is_past_bound = [](const Sample& each) {
    return each.cached > std::max(2 * each.peak, 256 * mebibyte) + each.peak;
  };
  if (std::ranges::any_of(samples, is_past_bound)) faults.emplace_back("the pool passed its bound");
  return faults;
}

int soak(Device device, Seconds length, std::uint64_t variety) {
#if defined(__GLIBC__)
  // Left to adjust these itself, it keeps tens of megabytes that malloc_trim does not reach.
  mallopt(M_MMAP_THRESHOLD, mebibyte);
  mallopt(M_TRIM_THRESHOLD, mebibyte / 2);
#endif
  const Clock::time_point start = Clock::now();
  set_default_device(device);
  std::vector<Sample> samples;
  std::vector<std::string> faults;
  {
    Crew crew(variety);
    // Every kernel is then built before the rounds, so that even a short run can level off.
    if (variety > 0) crew.run_round(0, start);
    const Clock::time_point first = variety > 0 ? Clock::now() : start;
    for (int round = 0; round < rounds; ++round) {
      crew.run_round(round, first + std::chrono::duration_cast<Clock::duration>(
                                        length * (round + 1) / rounds));
      samples.push_back(measure(device));
    }
    std::cout << device << " (" << device.name() << "): " << threads << " threads, "
              << std::llround(Seconds(Clock::now() - start).count()) << " s, " << crew.problems()
              << " problems, " << stats(device).launches << " launches, " << crew.checked()
              << " results checked, " << crew.wrong() << " wrong\n";
    faults = judge_memory(samples);
    if (crew.wrong() > 0) faults.emplace_back("results were wrong");
  }
  if (const std::int64_t left = stats(device).bytes_in_use; left > 0) {
    faults.push_back(std::to_string(left) + " bytes are in use with no tensor left");
  }
  for (const std::string& fault : faults) std::cout << "FAILED: " << fault << "\n";
  if (faults.empty()) std::cout << "PASSED\n";
  return faults.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace treadle::soak

int main(int argc, char** argv) {
  using namespace treadle;
  const double seconds = argc > 2 ? std::atof(argv[2]) : 0;
  if (argc > 4 || !(seconds > 0 && seconds < 1e9)) {
    std::cerr << "Usage: treadle_soak DEVICE SECONDS [DIFFERENT_PROBLEMS]\n";
    return EXIT_FAILURE;
  }
  std::optional<Device> chosen;
  try {
    chosen = device(argv[1]);
    return soak::soak(*chosen, soak::Seconds(seconds),
                      argc > 3 ? std::strtoull(argv[3], nullptr, 10) : 0);
  } catch (const std::exception& error) {
    std::cout << (chosen ? "FAILED: " : "SKIPPED: ") << error.what() << "\n";
    return chosen ? EXIT_FAILURE : soak::skipped_status;
  }
}
