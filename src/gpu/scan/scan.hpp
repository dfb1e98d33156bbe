// What other planners use of scans.
#pragma once

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

/// `wanted`, except on a software device, which takes many seconds to compile so much unrolled
/// code.
inline std::int64_t items_per_thread(const Launcher& launcher, std::int64_t wanted) {
  return launcher.driver.info().is_software ? 2 : wanted;
}

/// Gives a kernel the macros of group_scan.kernel, for tiles of `items` elements a thread.
void include_group_scan(KernelBuilder& kernel, std::int64_t items);

/// A temporary with the scan of each row.
Tensor scanned_rows(Launcher& launcher, const Tensor& matrix, Scan::Kind kind);

}  // namespace treadle::detail::gpu
