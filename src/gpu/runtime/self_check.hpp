#pragma once

#include "gpu/driver.hpp"

namespace treadle::detail::gpu {

/// Runs a map, a reduction and a matrix product, and says what went wrong, if anything did. It uses
/// the driver up, so that the device's own counters and pool start empty.
std::optional<std::string> self_check(std::unique_ptr<Driver> driver);

}  // namespace treadle::detail::gpu
