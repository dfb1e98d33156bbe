// What other planners use of scans.
#pragma once

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

/// Gives a kernel the macros of group_scan.kernel, for tiles of `items` elements a thread.
void include_group_scan(KernelBuilder& kernel, std::int64_t items);

/// A temporary with the scan of each row.
Tensor scanned_rows(Launcher& launcher, const Tensor& matrix, Scan::Kind kind);

}  // namespace treadle::detail::gpu
