// The processor, memory, processes and libraries on Windows.
#if defined(_WIN32)

#include <malloc.h>

#include <array>
#include <bit>
#include <mutex>
#include <sstream>

#include "platform/files.hpp"
#include "platform/platform.hpp"
#include "platform/win32.hpp"
#include "treadle/error.hpp"

// ntdll has it, but no header does.
extern "C" BOOLEAN NTAPI RtlDllShutdownInProgress();

#if defined(__clang__) && defined(__GLIBCXX__)
// std::call_once, and so std::async, passes its function through these. The copies in libstdc++'s
// DLL are in GCC's emulated thread-local storage, which Clang's native storage cannot link with.
__thread void* std::__once_callable;
__thread void (*std::__once_call)();
extern "C" void std::__once_proxy() { std::__once_call(); }
#endif

namespace treadle::detail {
namespace {

/// The workers never end, so FreeLibrary must leave their code in place.
[[maybe_unused]] const bool is_pinned = [] {
  static const wchar_t within_this_module = 0;
  HMODULE module = nullptr;
  return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                            &within_this_module, &module) != 0;
}();

std::string message_of(DWORD error) {
  std::array<wchar_t, 512> text{};
  FormatMessageW(
      FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK,
      nullptr, error, 0, text.data(), static_cast<DWORD>(text.size()), nullptr);
  const std::string message = to_utf8(text.data());
  return message.substr(0, message.find_last_not_of(". ") + 1);
}

/// The places to try for `name`. The system's own search of PATH would try the working folder too.
std::vector<std::filesystem::path> places_of(const std::filesystem::path& name) {
  if (name.has_parent_path()) return {std::filesystem::absolute(name)};
  std::vector<std::filesystem::path> places{name};
  std::istringstream folders(setting("PATH").value_or(""));
  for (std::string folder; std::getline(folders, folder, ';');) {
    std::erase(folder, '"');
    const std::filesystem::path place = path_of(folder) / name;
    if (place.is_absolute()) places.push_back(place);
  }
  return places;
}

/// Null, with the last error set, if it does not load.
HMODULE load_library(std::filesystem::path place) {
  // What it depends on may lie beside it.
  const DWORD search = LOAD_LIBRARY_SEARCH_DEFAULT_DIRS |
                       (place.has_parent_path() ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0);
  // A damaged file would otherwise open a message box.
  DWORD old_mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &old_mode);
  HMODULE module = LoadLibraryExW(place.make_preferred().c_str(), nullptr, search);
  const DWORD error = GetLastError();
  SetThreadErrorMode(old_mode, nullptr);
  SetLastError(error);
  return module;
}

}  // namespace

std::wstring to_utf16(std::string_view text) {
  std::wstring wide(text.size(), L'\0');
  const auto size = static_cast<int>(text.size());
  wide.resize(MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string to_utf8(std::wstring_view text) {
  std::string narrow(3 * text.size(), '\0');
  const auto size = static_cast<int>(text.size());
  narrow.resize(WideCharToMultiByte(CP_UTF8, 0, text.data(), size, narrow.data(), 3 * size, nullptr,
                                    nullptr));
  return narrow;
}

std::optional<std::string> setting(const char* name) {
  const std::wstring value = text_from([wide = to_utf16(name)](wchar_t* text, DWORD size) {
    return GetEnvironmentVariableW(wide.c_str(), text, size);
  });
  if (value.empty()) return std::nullopt;
  return to_utf8(value);
}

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

// Windows commits memory as it is allocated, so past any limit the allocation itself fails.
std::int64_t process_memory_limit() { return INT64_MAX; }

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

bool threads_still_run(std::int64_t /*process*/) { return RtlDllShutdownInProgress() == 0; }

SharedLibrary::SharedLibrary(const std::vector<std::string>& names) {
  std::string first_reason;
  for (const std::string& name : names) {
    name_ = name;
    for (const std::filesystem::path& place : places_of(path_of(name))) {
      handle_ = load_library(place);
      if (handle_ != nullptr) return;
      const DWORD error = GetLastError();
      if (first_reason.empty()) first_reason = name + ": " + message_of(error);
    }
  }
  throw DeviceError(first_reason);
}

void* SharedLibrary::find(const char* symbol) const {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(handle_), symbol));
}

}  // namespace treadle::detail

#endif
