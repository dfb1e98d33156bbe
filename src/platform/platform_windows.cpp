// The processor, memory, processes and libraries on Windows.
#if defined(_WIN32)

#define WIN32_LEAN_AND_MEAN
#if !defined(NOMINMAX)
#define NOMINMAX
#endif
#include <malloc.h>
#include <windows.h>

#include <array>
#include <bit>
#include <system_error>

#include "platform/platform.hpp"
#include "treadle/error.hpp"

namespace treadle::detail {

int available_cpus() {
  DWORD_PTR allowed = 0;
  DWORD_PTR present = 0;
  // A mask covers only one group of 64, so it counts only where it leaves some out.
  if (GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present) && allowed != present) {
    return std::popcount(allowed);
  }
  return static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

std::string cpu_name() {
  std::array<char, 256> name{};
  auto size = static_cast<DWORD>(name.size());
  const LSTATUS status =
      RegGetValueA(HKEY_LOCAL_MACHINE, R"(HARDWARE\DESCRIPTION\System\CentralProcessor\0)",
                   "ProcessorNameString", RRF_RT_REG_SZ, nullptr, name.data(), &size);
  return status == ERROR_SUCCESS ? name.data() : "CPU";
}

std::int64_t physical_memory() {
  MEMORYSTATUSEX status{};
  status.dwLength = sizeof status;
  return GlobalMemoryStatusEx(&status) ? static_cast<std::int64_t>(status.ullTotalPhys) : 0;
}

std::optional<std::int64_t> level2_cache_size() {
  using Entry = SYSTEM_LOGICAL_PROCESSOR_INFORMATION;
  DWORD bytes = 0;
  GetLogicalProcessorInformation(nullptr, &bytes);
  std::vector<Entry> entries(bytes / sizeof(Entry));
  if (!GetLogicalProcessorInformation(entries.data(), &bytes)) return std::nullopt;
  for (const Entry& entry : entries) {
    if (entry.Relationship == RelationCache && entry.Cache.Level == 2) return entry.Cache.Size;
  }
  return std::nullopt;
}

void* allocate_host(std::size_t bytes) {
  constexpr std::size_t cache_line = 64;
  return _aligned_malloc(bytes, cache_line);
}

void release_host(void* memory, std::size_t /*bytes*/) { _aligned_free(memory); }

// Windows has no fork.
void on_fork(void (* /*before*/)(), void (* /*in_parent*/)(), void (* /*in_child*/)()) {}

std::int64_t process_id() { return GetCurrentProcessId(); }

SharedLibrary::SharedLibrary(const std::vector<std::string>& names) {
  std::string first_reason;
  for (const std::string& name : names) {
    name_ = name;
    // The working folder is not searched.
    handle_ = LoadLibraryExA(name.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    if (handle_ != nullptr) return;
    const auto error = static_cast<int>(GetLastError());
    if (first_reason.empty()) first_reason = name + ": " + std::system_category().message(error);
  }
  throw DeviceError(first_reason);
}

void* SharedLibrary::find(const char* symbol) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), symbol));
}

}  // namespace treadle::detail

#endif
