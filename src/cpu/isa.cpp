#include "cpu/isa.hpp"

#include <algorithm>
#include <array>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "core/fail.hpp"
#include "cpu/extensions.hpp"
#include "platform/platform.hpp"
#include "platform/processor.hpp"

namespace treadle::detail::cpu {
namespace {

struct InstructionSet {
  std::string_view name;
  Isa vectors;
  Extension extension;
};

/// The best first.
constexpr std::array<InstructionSet, 9> instruction_sets{{
    {"avx512_amx", Isa::avx512, Extension::amx},
    {"avx512_bf16", Isa::avx512, Extension::bfloat16_dots},
    {"avx512_vnni", Isa::avx512, Extension::integer_dots},
    {"avx512", Isa::avx512, Extension::none},
    {"avx2_vnni", Isa::avx2, Extension::integer_dots},
    {"avx2", Isa::avx2, Extension::none},
    {"neon_dot", Isa::baseline, Extension::integer_dots},
    {"neon", Isa::baseline, Extension::none},
    {"baseline", Isa::baseline, Extension::none},
}};

#if defined(__x86_64__)
/// The compilers' own tests do not know all of these.
struct FeatureBits {
  explicit FeatureBits(unsigned subleaf) { __get_cpuid_count(7, subleaf, &eax, &ebx, &ecx, &edx); }
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};

constexpr bool has_bits(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

bool has_amx() {
  constexpr unsigned bfloat16_tiles_int8 = 1U << 22U | 1U << 24U | 1U << 25U;
  constexpr unsigned tile_state = 3U << 17U;
  if (!has_bits(FeatureBits(0).edx, bfloat16_tiles_int8)) return false;
  unsigned saved_state = 0;
  asm("xgetbv" : "=a"(saved_state) : "c"(0) : "edx");
  return has_bits(saved_state, tile_state) && enable_amx_tiles();
}

bool is_available(const InstructionSet& set) {
  if (set.vectors == Isa::baseline) return set.name == "baseline";
  __builtin_cpu_init();
  // Every CPU with these three has F16C too.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2")) {
    return false;
  }
  constexpr unsigned avx_vnni = 1U << 4U;
  if (set.vectors == Isa::avx2) {
    return set.extension == Extension::none || has_bits(FeatureBits(1).eax, avx_vnni);
  }
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
         (set.extension < Extension::integer_dots || __builtin_cpu_supports("avx512vnni")) &&
         (set.extension < Extension::bfloat16_dots || __builtin_cpu_supports("avx512bf16")) &&
         (set.extension < Extension::amx || has_amx());
}
#elif defined(__aarch64__)
bool is_available(const InstructionSet& set) {
  return set.vectors == Isa::baseline &&
         (set.extension == Extension::none || has_arm_dot_products());
}
#else
bool is_available(const InstructionSet& set) { return set.name == "baseline"; }
#endif

const InstructionSet& choose_set() {
  const auto best = [] { return std::ranges::find_if(instruction_sets, is_available); };
  const auto wanted = setting("TREADLE_CPU_ISA");
  if (!wanted) return *best();
  std::string names;
  for (const InstructionSet& set : instruction_sets) {
    names += fmt::format("{}{}", names.empty() ? "" : ", ", set.name);
    if (set.name != *wanted) continue;
    if (is_available(set)) return set;
    fail<DeviceError>("TREADLE_CPU_ISA asks for {}, which this CPU lacks; its best is {}", *wanted,
                      best()->name);
  }
  fail<DeviceError>("TREADLE_CPU_ISA must be one of {}, got \"{}\"", names, *wanted);
}

const InstructionSet& chosen_set() {
  static const InstructionSet& chosen = choose_set();
  return chosen;
}

}  // namespace

Isa choose_isa() { return chosen_set().vectors; }
Extension extension() { return chosen_set().extension; }
std::string_view instruction_set_name() { return chosen_set().name; }

}  // namespace treadle::detail::cpu
