#include "stress/failures/injection.hpp"

#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <new>
#include <utility>

namespace treadle::failures {
namespace {

std::atomic<bool> is_armed = false;
std::atomic<Fault> armed_fault{};
std::atomic<bool> armed_to_persist = false;
/// The calls to spare. It goes below zero once one has failed.
std::atomic<std::int64_t> countdown = 0;
thread_local bool heap_is_exposed = false;

}  // namespace

Injection::Injection(Fault fault, std::int64_t spared, bool persists) {
  armed_fault = fault;
  armed_to_persist = persists;
  countdown = spared;
  heap_is_exposed = is_armed = true;
}

Injection::~Injection() { heap_is_exposed = is_armed = false; }

bool Injection::has_struck() { return countdown < 0; }

bool strikes(Fault fault) {
  if (!is_armed || fault != armed_fault || (fault == Fault::heap && !heap_is_exposed)) return false;
  const std::int64_t left = countdown--;
  return left == 0 || (left < 0 && armed_to_persist);
}

InsideDriver::InsideDriver() : was_exposed_(std::exchange(heap_is_exposed, false)) {}
InsideDriver::~InsideDriver() { heap_is_exposed = was_exposed_; }

}  // namespace treadle::failures

using treadle::failures::Fault;
using treadle::failures::strikes;

// NOLINTBEGIN(readability-identifier-naming): the linker's --wrap sets these names
extern "C" {

void* __real__Znwm(std::size_t bytes);
void* __wrap__Znwm(std::size_t bytes) {
  if (strikes(Fault::heap)) throw std::bad_alloc();
  return __real__Znwm(bytes);
}

void* __real_aligned_alloc(std::size_t alignment, std::size_t bytes);
void* __wrap_aligned_alloc(std::size_t alignment, std::size_t bytes) {
  return strikes(Fault::memory) ? nullptr : __real_aligned_alloc(alignment, bytes);
}

void* __real_mmap(void* address, std::size_t bytes, int access, int flags, int file, off_t offset);
void* __wrap_mmap(void* address, std::size_t bytes, int access, int flags, int file, off_t offset) {
  if (!strikes(Fault::memory)) return __real_mmap(address, bytes, access, flags, file, offset);
  errno = ENOMEM;
  return MAP_FAILED;
}
}
// NOLINTEND(readability-identifier-naming)

/// A recording that a failure may have left running is never freed, on purpose.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("default")]] const char* __lsan_default_suppressions() {
  return "leak:Recorder::record_launches";
}
