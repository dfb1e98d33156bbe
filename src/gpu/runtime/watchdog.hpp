// How long calls take on a device that the system resets if it stays busy with one submission.
#pragma once

#include "gpu/codegen/kernel_builder.hpp"

namespace treadle::detail::gpu {

class Watchdog {
 public:
  /// TREADLE_WATCHDOG_GFLOPS overrides what the driver says.
  explicit Watchdog(const Driver& driver);

  /// A cautious estimate, or 0 if the device has no watchdog.
  double seconds_for(const Call& call) const { return speed_ > 0 ? work_of(call) / speed_ : 0; }

 private:
  /// In float32 multiply-adds, or other work that takes as long.
  double work_of(const Call& call) const;

  const Driver& driver_;
  double speed_;
};

/// How many of a grid's groups fit in one submission, if all of them would take `seconds`.
std::int64_t groups_per_submission(const Driver& driver, const Grid& grid, double seconds);

}  // namespace treadle::detail::gpu
