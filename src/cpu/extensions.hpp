// The dot-product instructions that some CPUs add to their vectors. TREADLE_CPU_ISA chooses both.
#pragma once

#include <cstdint>
#include <string_view>

namespace treadle::detail::cpu {

/// Each includes those before it.
enum class Extension : std::uint8_t {
  none,
  /// VNNI, or Arm's `sdot`.
  integer_dots,
  /// AVX-512 BF16.
  bfloat16_dots,
  amx,
};

Extension extension();

/// As TREADLE_CPU_ISA spells it.
std::string_view instruction_set_name();

}  // namespace treadle::detail::cpu
