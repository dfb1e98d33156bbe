#pragma once

#include <optional>

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

/// For a left fragment and a sum: hexadecimal digit i is the element that `mma` would number i.
using ElementOrder = std::array<std::uint32_t, 2>;

/// Nothing unless each value is in the lane where `mma` has it. Where the driver does not say, the
/// first call asks the device, and waits for the answer.
std::optional<ElementOrder> element_order(const Launcher& launcher, Device device,
                                          const MatrixCores& cores, bool is_bfloat);

}  // namespace treadle::detail::gpu
