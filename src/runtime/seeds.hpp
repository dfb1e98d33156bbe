#pragma once

#include <cstdint>

namespace treadle::detail {

/// A key for `random_bits` that differs on each call, and in each process.
std::uint64_t fresh_seed();

}  // namespace treadle::detail
