// The processor and the memory, as Linux describes them.
#if defined(__linux__)

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "core/shapes.hpp"
#include "platform/platform.hpp"

namespace treadle::detail {
namespace {

/// The CPUs' worth of time that one control group allows, in either version's files.
std::optional<std::int64_t> quota_in(const std::filesystem::path& group) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return ceil_div(quota, period);
}

std::optional<std::int64_t> memory_limit_in(const std::filesystem::path& group) {
  for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
    if (std::int64_t bytes = 0; std::ifstream(group / file) >> bytes) return bytes;
  }
  return std::nullopt;
}

/// `amount`, lowered to the tightest limit of this process's control groups and their parents.
std::int64_t within_limit(std::int64_t amount, std::string_view controller,
                          decltype(&quota_in) limit_in) {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && controllers.find(controller) == std::string::npos) continue;
    const std::filesystem::path mount = "/sys/fs/cgroup/" + controllers;
    for (auto group = std::filesystem::path(line.substr(second + 1)).relative_path();;
         group = group.parent_path()) {
      amount = std::min(amount, limit_in(mount / group).value_or(amount));
      if (group.empty()) break;
    }
  }
  return amount;
}

}  // namespace

int available_cpus() {
  std::int64_t cpus = std::max(1U, std::thread::hardware_concurrency());
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cpus = CPU_COUNT(&allowed);
  return static_cast<int>(within_limit(cpus, "cpu", quota_in));
}

// Past its control group's limit, an allocation succeeds and the process is killed later.
std::int64_t physical_memory() {
  const std::int64_t installed = std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  return within_limit(installed, "memory", memory_limit_in);
}

std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

std::optional<std::int64_t> level2_cache_size() {
#if defined(_SC_LEVEL2_CACHE_SIZE)
  if (const std::int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) return bytes;
#endif
  return std::nullopt;
}

}  // namespace treadle::detail

#endif
