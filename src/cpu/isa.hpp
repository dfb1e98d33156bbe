// The instruction sets that kernels are compiled for, and the choice among them.
//
// A kernel file is compiled once per set. It includes this header before any of Highway's:
//
//   #include "cpu/isa.hpp"
//   #undef HWY_TARGET_INCLUDE
//   #define HWY_TARGET_INCLUDE "cpu/this_file.cpp"
//   #include <hwy/foreach_target.h>
//   #include <hwy/highway.h>
//
//   HWY_BEFORE_NAMESPACE();
//   namespace treadle::detail::cpu::HWY_NAMESPACE { void kernel(float* data) { ... } }
//   HWY_AFTER_NAMESPACE();
//
//   #if HWY_ONCE
//   namespace treadle::detail::cpu { void run(float* data) { TREADLE_FOR_ISA(kernel)(data); } }
//   #endif
//
// The baseline may be HWY_SCALAR, whose vectors have one lane and no shuffles. No target is
// scalable, so vectors can be array elements and their lane counts are constants.
#pragma once

#include <cstdint>
#include <string_view>

#ifdef HIGHWAY_HWY_DETECT_TARGETS_H_
#error "cpu/isa.hpp must come before Highway's headers"
#endif
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | (HWY_BASELINE_TARGETS)))

namespace treadle::detail::cpu {

/// `baseline` is what the compiler may assume of any CPU, which on Arm includes NEON.
enum class Isa : std::uint8_t { baseline, avx2, avx512 };

/// The set that TREADLE_CPU_ISA names, or else the CPU's best. A DeviceError if it cannot be used.
Isa choose_isa();
std::string_view name_of(Isa isa);

inline Isa isa() {
  static const Isa chosen = choose_isa();
  return chosen;
}

template <class Function>
Function* for_isa(Function* baseline, decltype(baseline) avx2, decltype(baseline) avx512) {
  Function* const best = isa() == Isa::avx512 ? avx512 : (isa() == Isa::avx2 ? avx2 : nullptr);
  return best != nullptr ? best : baseline;
}

}  // namespace treadle::detail::cpu

/// The chosen set's form of a function in HWY_NAMESPACE. Highway's own dispatch is not used, since
/// its choice is shared with every other library in the process.
#define TREADLE_FOR_ISA(function)                                                            \
  ::treadle::detail::cpu::for_isa(&HWY_STATIC_DISPATCH(function), HWY_CHOOSE_AVX2(function), \
                                  HWY_CHOOSE_AVX3(function))
