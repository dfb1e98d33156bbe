// Memory, processes and libraries on Linux, Android and macOS.
#if !defined(_WIN32)

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "platform/platform.hpp"
#include "treadle/error.hpp"

namespace treadle::detail {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t huge_page = std::size_t{2} << 20;

/// The workers never end, so dlclose must leave their code in place. It fails, and need not work,
/// where the library is linked into the program itself.
[[maybe_unused]] const bool is_pinned = [] {
  static const char within_this_module = 0;
  Dl_info module{};
  return dladdr(&within_this_module, &module) != 0 &&
         dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) != nullptr;
}();

}  // namespace

std::optional<std::string> setting(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::int64_t process_memory_limit() {
  std::uint64_t most = INT64_MAX;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0) most = std::min<std::uint64_t>(most, limit.rlim_cur);
  }
  return static_cast<std::int64_t>(most);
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

bool threads_still_run(std::int64_t process) { return process == getpid(); }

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

}  // namespace treadle::detail

#endif
