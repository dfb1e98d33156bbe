// Vendor libraries, as candidates beside the own kernels.
#pragma once

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

/// A guess at a library's time, from that of the best own variant.
double library_cycles(const Call& call, const Variant& own);

/// Null if no library is there, or none takes the call.
std::shared_ptr<LibraryRoutine> find_routine(const Launcher& launcher, const Call& call);

void run_routine(Launcher& launcher, const Call& call,
                 const std::shared_ptr<LibraryRoutine>& routine);

}  // namespace treadle::detail::gpu
