// `treadle check`: the case list on the user's devices.
#include <algorithm>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "cases/case.hpp"
#include "devices.hpp"
#include "treadle/running.hpp"

namespace treadle::cli {
namespace {

using cases::Outcome;
using Cases = std::vector<const cases::Case*>;
/// Empty for a case that there was no time for.
using Outcomes = std::vector<std::optional<Outcome>>;

/// A quick check starts no case after this long, over all its devices.
constexpr double quick_seconds = 90;
constexpr int most_workers = 8;

/// Core cases first, and among them one of each operation before a second of any, so that a run
/// which is cut short has still been broad.
Cases chosen_cases(const Request& request) {
  std::map<std::pair<bool, std::string>, int> seen;
  std::multimap<std::pair<bool, int>, const cases::Case*> by_turn;
  for (const cases::Case& each : cases::all_cases()) {
    if (each.name().find(request.only) == std::string::npos) continue;
    by_turn.emplace(std::pair(!each.is_core, seen[{each.is_core, each.operation}]++), &each);
  }
  if (by_turn.empty()) {
    throw UsageError(fmt::format("no case has \"{}\" in its name", request.only));
  }
  Cases chosen;
  for (const auto& [turn, each] : by_turn) chosen.push_back(each);
  return chosen;
}

Outcome run_to_outcome(const cases::Case& test_case, Device device) {
  try {
    return cases::run(test_case, device);
  } catch (const std::exception& error) {
    return {Outcome::Status::failed, std::string("it threw: ") + error.what()};
  }
}

/// Takes the first `count` cases, and starts none after `seconds`.
Outcomes run_cases(const Cases& chosen, std::size_t count, Device device, double seconds) {
  const Stopwatch watch;
  const ProgressBar bar(to_string(device));
  Outcomes outcomes(chosen.size());
  std::mutex mutex;
  std::size_t next = 0;
  const auto work = [&] {
    for (std::unique_lock lock(mutex); next < count && watch.seconds() < seconds; lock.lock()) {
      const std::size_t taken = next++;
      bar.show(std::max(static_cast<double>(taken) / count, watch.seconds() / seconds),
               chosen[taken]->name());
      lock.unlock();
      outcomes[taken] = run_to_outcome(*chosen[taken], device);
    }
  };
  // On a GPU most of the time goes to compiling. On the CPU, a call is to have all the threads.
  const bool is_cpu = device.kind() == DeviceKind::cpu;
  std::vector<std::thread> helpers(is_cpu ? 0 : std::min(num_threads(), most_workers) - 1);
  for (std::thread& helper : helpers) helper = std::thread(work);
  work();
  for (std::thread& helper : helpers) helper.join();
  return outcomes;
}

struct Tally {
  Tally(const Cases& chosen, const Outcomes& outcomes) {
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      if (!outcomes[i]) {
        ++not_run;
      } else if (outcomes[i]->status == Outcome::Status::passed) {
        ++passed;
      } else if (outcomes[i]->status == Outcome::Status::skipped) {
        ++skipped;
        ++skips[outcomes[i]->message];
      } else {
        failures.emplace(chosen[i]->name(), outcomes[i]->message);
      }
    }
  }

  int passed = 0;
  int skipped = 0;
  int not_run = 0;
  /// How many were skipped for each reason.
  std::map<std::string, int> skips;
  /// Each failed case's name and message.
  std::map<std::string, std::string> failures;
};

Json tally_entry(Device device, const Tally& tally, double seconds) {
  Json entry = identity(device);
  entry.update({{"passed", tally.passed},
                {"failed", tally.failures.size()},
                {"skipped", tally.skipped},
                {"not_run", tally.not_run},
                {"seconds", seconds},
                {"failures", tally.failures},
                {"skips", tally.skips}});
  return entry;
}

void print_tally(Device device, const Tally& tally, double seconds) {
  print_line(heading(device));
  for (const auto& [name, message] : tally.failures) {
    print_line(fmt::format("  FAILED {}: {}", name, message));
  }
  for (const auto& [reason, count] : tally.skips) {
    print_line(fmt::format("  skipped {}: {}", count, reason));
  }
  print_line(fmt::format("  {} passed, {} failed, {} skipped{} in {:.1f} s", tally.passed,
                         tally.failures.size(), tally.skipped,
                         tally.not_run > 0 ? fmt::format(", {} left for --all", tally.not_run) : "",
                         seconds));
}

}  // namespace

ExitStatus check(const Request& request) {
  const Cases chosen = chosen_cases(request);
  const Selection selection = select_devices(request.devices);
  const bool is_quick = !request.all && request.only.empty();
  const std::size_t count =
      is_quick ? std::ranges::count(chosen, true, &cases::Case::is_core) : chosen.size();

  const Stopwatch whole;
  Json entries = Json::array();
  bool any_failed = false;
  bool any_ran_nothing = false;
  for (const Device device : selection.usable) {
    // A device gets its share of the time that is left, and a few seconds whatever the others took.
    const auto waiting = static_cast<double>(selection.usable.size() - entries.size());
    const double allowed = is_quick ? std::max((quick_seconds - whole.seconds()) / waiting, 5.0)
                                    : std::numeric_limits<double>::infinity();
    const Stopwatch watch;
    const Tally tally(chosen, run_cases(chosen, count, device, allowed));
    entries.push_back(tally_entry(device, tally, watch.seconds()));
    if (!request.json) print_tally(device, tally, watch.seconds());
    any_failed |= !tally.failures.empty();
    any_ran_nothing |= tally.passed == 0;
  }
  finish_report(request, selection, entries, "skipped");
  return selection.status(any_failed, any_ran_nothing);
}

}  // namespace treadle::cli
