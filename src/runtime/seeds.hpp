#pragma once

#include <cstdint>

namespace treadle::detail {

/// A key for `random_bits` that differs on each call, and until `restart_seeds`, in each process.
std::uint64_t fresh_seed();
/// From here on, the keys follow from `seed` alone.
void restart_seeds(std::uint64_t seed);

}  // namespace treadle::detail
