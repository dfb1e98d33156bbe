#pragma once

#include "gpu/driver.hpp"

namespace treadle::detail::gpu {

/// Runs a map, a reduction and a matrix product on a driver that the tests never meet, and says
/// what went wrong, if anything did. A pass is kept on disk, until the driver or the library
/// changes.
std::optional<std::string> self_check(const std::shared_ptr<Driver>& driver);

}  // namespace treadle::detail::gpu
