#include "cpu/isa.hpp"

#include "core/fail.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::cpu {
namespace {

Isa best_isa() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  // Every CPU with these three has F16C too.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2")) {
    return Isa::baseline;
  }
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  return has_avx512 ? Isa::avx512 : Isa::avx2;
#else
  return Isa::baseline;
#endif
}

}  // namespace

std::string_view name_of(Isa isa) {
  if (isa == Isa::avx512) return "avx512";
  if (isa == Isa::avx2) return "avx2";
#if defined(__ARM_NEON)
  return "neon";
#else
  return "baseline";
#endif
}

Isa choose_isa() {
  const Isa best = best_isa();
  const auto wanted = setting("TREADLE_CPU_ISA");
  if (!wanted) return best;
  if (*wanted == "baseline") return Isa::baseline;
  for (const Isa isa : {Isa::baseline, Isa::avx2, Isa::avx512}) {
    if (*wanted == name_of(isa) && isa <= best) return isa;
  }
  if (*wanted == "avx512" || *wanted == "avx2" || *wanted == "neon") {
    fail<DeviceError>("TREADLE_CPU_ISA asks for {}, which this CPU lacks; its best is {}", *wanted,
                      name_of(best));
  }
  fail<DeviceError>("TREADLE_CPU_ISA must be avx512, avx2, neon or baseline, got \"{}\"", *wanted);
}

}  // namespace treadle::detail::cpu
