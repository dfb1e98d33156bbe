// Waiting, memory and threads.
#pragma once

#include <cstdint>

#include "treadle/device.hpp"
#include "treadle/stream.hpp"

namespace treadle {

/// Waits for all work queued on the device, on every stream.
TREADLE_API void synchronize(Device device);

struct Stats {
  std::int64_t launches = 0;
  /// Kernels built from source; those found in the disk cache do not count.
  std::int64_t compiles = 0;
  /// Operands that a call had to copy to this device.
  std::int64_t implicit_transfers = 0;
  std::int64_t bytes_in_use = 0;
  std::int64_t bytes_cached = 0;
  std::int64_t peak_bytes = 0;
  std::int64_t active_buffers = 0;
  std::int64_t pooled_buffers = 0;
  // These two count for the whole process, since a compiled function belongs to no one device.
  /// Runs of a compiled function's body that were recorded.
  std::int64_t traces = 0;
  /// Calls of a compiled function that were not replayed.
  std::int64_t eager_calls = 0;
};

TREADLE_API Stats stats(Device device);

/// Gives the device's cached memory back to the system.
TREADLE_API void trim(Device device);

/// Caps the bytes that the library holds on the device, in use and cached. 0 lifts the cap.
TREADLE_API void set_memory_limit(Device device, std::int64_t bytes);

/// Threads for CPU work, the caller included. 0 restores the default: TREADLE_NUM_THREADS, or else
/// as many as the process's affinity and CPU quota allow.
TREADLE_API void set_num_threads(int count);
TREADLE_API int num_threads();

}  // namespace treadle
