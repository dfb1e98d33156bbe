// Where and how soon the calling thread runs. These are hints, which do nothing but on Linux.
#pragma once

#include <functional>
#include <optional>

namespace treadle::detail {

/// CPUs are numbered below this.
inline constexpr int most_cpus = 1024;

std::optional<int> current_cpu();

/// Moves to the first CPU that the thread may use and that `claim` accepts. Its affinity is then as
/// it was before.
void move_to_cpu(const std::function<bool(int)>& claim);

/// A thread with a shorter time slice than the one that is running gets the CPU as soon as it
/// wakes, from Linux 6.12 on. Its share of the time stays the same.
void shorten_time_slice();

}  // namespace treadle::detail
