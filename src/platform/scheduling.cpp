#include "platform/scheduling.hpp"

#if defined(__linux__)

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace treadle::detail {

std::optional<int> current_cpu() {
  const int cpu = sched_getcpu();
  return cpu >= 0 && cpu < most_cpus ? std::optional(cpu) : std::nullopt;
}

void move_to_cpu(const std::function<bool(int)>& claim) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  for (int cpu = 0; cpu < most_cpus; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed) || !claim(cpu)) continue;
    cpu_set_t only;
    CPU_ZERO(&only);
    CPU_SET(cpu, &only);
    if (sched_setaffinity(0, sizeof only, &only) == 0)
      sched_setaffinity(0, sizeof allowed, &allowed);
    return;
  }
}

void shorten_time_slice() {
// Android filters the system calls that its C library has no function for.
#if !defined(__ANDROID__)
  // The kernel's sched_attr, which glibc declares only from 2.41 on.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } settings{};
  if (syscall(SYS_sched_getattr, 0, &settings, sizeof settings, 0) != 0) return;
  if (settings.policy != SCHED_OTHER) return;
  // With two CPUs or more, the usual one is 1.4 to 3 ms.
  settings.runtime = 1'000'000;
  syscall(SYS_sched_setattr, 0, &settings, 0);
#endif
}

}  // namespace treadle::detail

#else

namespace treadle::detail {

std::optional<int> current_cpu() { return std::nullopt; }
void move_to_cpu(const std::function<bool(int)>& /*claim*/) {}
void shorten_time_slice() {}

}  // namespace treadle::detail

#endif
