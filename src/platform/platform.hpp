// What differs between operating systems, apart from files and the terminal. All text is UTF-8.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace treadle::detail {

#if defined(_WIN32)
inline constexpr bool on_windows = true;
#else
inline constexpr bool on_windows = false;
#endif
#if defined(__ANDROID__)
inline constexpr bool on_android = true;
#else
inline constexpr bool on_android = false;
#endif

/// An environment variable, unless it is unset or empty.
std::optional<std::string> setting(const char* name);
/// Whether it is set to anything but "0".
bool setting_is_on(const char* name);

/// TREADLE_CACHE_DIR, or else the user's cache folder. Empty if there is neither.
std::filesystem::path cache_folder();

/// The CPUs that this process may use, by its affinity and its control group's quota.
int available_cpus();
std::string cpu_name();
std::int64_t physical_memory();
/// The most bytes that this process may allocate, or INT64_MAX.
std::int64_t process_memory_limit();
/// The bytes of one core's level 2 cache, if the system tells.
std::optional<std::int64_t> level2_cache_size();

/// Memory aligned to a cache line, in huge pages when large. Null if the system has none.
void* allocate_host(std::size_t bytes);
void release_host(void* memory, std::size_t bytes);

/// Runs `before` ahead of every fork, then one of the others in each process. Any may be null.
void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());
std::int64_t process_id();
/// Whether the threads of that process, and so its drivers, are there to be waited for. They are
/// not in a forked child, nor while Windows runs a DLL's exit handlers.
bool threads_still_run(std::int64_t process);

/// A library that is loaded at run time, and stays loaded.
class SharedLibrary {
 public:
  /// The first of `names` that loads; a DeviceError with the loader's reason if none does. Windows
  /// looks beside the program, in the system's folder and on PATH, but not in the working folder.
  explicit SharedLibrary(const std::vector<std::string>& names);

  /// Null if it is missing.
  void* find(const char* symbol) const;
  /// A DeviceError if it is missing.
  void* require(const char* symbol) const;
  template <class Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(require(symbol));
  }

 private:
  void* handle_ = nullptr;
  std::string name_;
};

}  // namespace treadle::detail
