// The processor and the memory, as macOS describes them.
#if defined(__APPLE__)

#include <sys/sysctl.h>

#include <array>

#include "platform/platform.hpp"

namespace treadle::detail {
namespace {

/// A value has 4 bytes or 8, and every Mac is little-endian.
std::optional<std::int64_t> system_number(const char* name) {
  std::int64_t value = 0;
  std::size_t size = sizeof value;
  if (sysctlbyname(name, &value, &size, nullptr, 0) != 0 || value <= 0) return std::nullopt;
  return value;
}

}  // namespace

int available_cpus() { return static_cast<int>(system_number("hw.activecpu").value_or(1)); }

std::int64_t physical_memory() { return system_number("hw.memsize").value_or(0); }

std::string cpu_name() {
  std::array<char, 256> name{};
  std::size_t size = name.size() - 1;
  const int status = sysctlbyname("machdep.cpu.brand_string", name.data(), &size, nullptr, 0);
  return status == 0 ? name.data() : "CPU";
}

std::optional<std::int64_t> level2_cache_size() {
  // Level 0 is the fastest kind of core. On Apple silicon, several share one cache.
  const auto shared = system_number("hw.perflevel0.l2cachesize");
  if (!shared) return system_number("hw.l2cachesize");
  return *shared / system_number("hw.perflevel0.cpusperl2").value_or(1);
}

}  // namespace treadle::detail

#endif
