#include "core/platform.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "core/fail.hpp"
#include "core/shapes.hpp"

namespace treadle::detail {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t huge_page = std::size_t{2} << 20;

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

std::optional<std::string> setting(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

bool setting_is_on(const char* name) { return setting(name).value_or("0") != "0"; }

std::filesystem::path cache_folder() {
  if (const auto chosen = setting("TREADLE_CACHE_DIR")) return *chosen;
  if (const auto caches = setting("XDG_CACHE_HOME")) return *caches + "/treadle";
  if (const auto home = setting("HOME")) return *home + "/.cache/treadle";
  return {};
}

int available_cpus() {
  std::int64_t cpus = std::max(1U, std::thread::hardware_concurrency());
#if defined(__linux__)
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cpus = CPU_COUNT(&allowed);
#endif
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

std::int64_t physical_memory() {
  return std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
}

std::optional<std::int64_t> level2_cache_size() {
#if defined(_SC_LEVEL2_CACHE_SIZE)
  if (const std::int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) return bytes;
#endif
  return std::nullopt;
}

void* allocate_host(std::size_t bytes) {
  if (bytes < huge_page) {
    return std::aligned_alloc(cache_line, (bytes + cache_line - 1) / cache_line * cache_line);
  }
  // Mapped directly, so that releasing it really gives it back; the slack buys the alignment.
  void* mapped =
      mmap(nullptr, bytes + huge_page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t before = -reinterpret_cast<std::uintptr_t>(mapped) % huge_page;
  char* memory = static_cast<char*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  munmap(memory + (bytes + page - 1) / page * page, huge_page - before);
#if defined(MADV_HUGEPAGE)
  madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

void release_host(void* memory, std::size_t bytes) {
  if (bytes < huge_page) {
    std::free(memory);
  } else {
    munmap(memory, bytes);
  }
}

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  pthread_atfork(before, in_parent, in_child);
}

std::int64_t process_id() { return getpid(); }

SharedLibrary::SharedLibrary(const std::vector<std::string>& names) {
  std::string first_reason;
  for (const std::string& name : names) {
    name_ = name;
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    if (first_reason.empty()) first_reason = dlerror();
  }
  throw DeviceError(first_reason);
}

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* SharedLibrary::require(const char* symbol) const {
  void* address = find(symbol);
  if (address == nullptr) fail<DeviceError>("{} is too old: it lacks {}", name_, symbol);
  return address;
}

}  // namespace treadle::detail
