#pragma once

#include <memory>

#include "gpu/driver.hpp"

namespace treadle::detail::gpu {

/// The back end that runs every primitive through `driver`. With TREADLE_MIN_LIMITS=1 it plans as
/// if the device had only the limits that its API guarantees.
std::unique_ptr<Backend> make_backend(std::shared_ptr<Driver> driver);

class KernelCache;

/// What it takes to launch a kernel that no planner made.
struct BackendParts {
  Driver& driver;
  KernelCache& cache;
};
/// Of a back end that `make_backend` made.
BackendParts parts_of(Backend& backend);

}  // namespace treadle::detail::gpu
