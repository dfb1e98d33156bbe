#include "platform/processor.hpp"

#if defined(__linux__)
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace treadle::detail {

bool enable_amx_tiles() {
#if defined(__linux__) && defined(__x86_64__)
  // The tiles make a signal's frame 8 KiB larger, so each process has to ask.
  constexpr int request_permission = 0x1023;
  constexpr int tile_data = 18;
  return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#elif defined(_WIN32)
  return true;
#else
  return false;
#endif
}

bool has_arm_dot_products() {
#if defined(__linux__) && defined(__aarch64__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__ARM_FEATURE_DOTPROD)
  return true;
#else
  return false;
#endif
}

}  // namespace treadle::detail
