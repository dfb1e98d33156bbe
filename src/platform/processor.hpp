// What only the operating system can say about the processor's instructions.
#pragma once

namespace treadle::detail {

/// Asks for the use of AMX's tile registers, on a processor that has them. False if it is refused.
bool enable_amx_tiles();

/// Whether a 64-bit Arm processor has `sdot`.
bool has_arm_dot_products();

}  // namespace treadle::detail
