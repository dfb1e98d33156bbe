// The processor, as Linux describes it.
#if defined(__linux__)

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "core/platform.hpp"
#include "core/shapes.hpp"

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

/// `cpus`, lowered to the tightest quota of this process's control groups and their parents.
std::int64_t within_quota(std::int64_t cpus) {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && controllers.find("cpu") == std::string::npos) continue;
    const std::filesystem::path mount = "/sys/fs/cgroup/" + controllers;
    for (auto group = std::filesystem::path(line.substr(second + 1)).relative_path();;
         group = group.parent_path()) {
      cpus = std::min(cpus, quota_in(mount / group).value_or(cpus));
      if (group.empty()) break;
    }
  }
  return cpus;
}

}  // namespace

int available_cpus() {
  std::int64_t cpus = std::max(1U, std::thread::hardware_concurrency());
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cpus = CPU_COUNT(&allowed);
  return static_cast<int>(within_quota(cpus));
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
