// Launches kept for a compiled function, singly or as the driver's recording.
#pragma once

#include <mutex>
#include <span>

#include "gpu/codegen/kernel_builder.hpp"
#include "gpu/driver.hpp"

namespace treadle::detail::gpu {

/// Each run first points the `buffers` among the arguments at their storages' present memory.
std::unique_ptr<Task> make_launch_task(Driver& driver, std::string_view kernel, Launch launch,
                                       std::span<const BufferUse> buffers);

/// The buffer in which a kernel reports a bad index. Each run of its task puts the record of the
/// calling thread's check in its place.
Tensor index_record(Device device);

class Recorder {
 public:
  explicit Recorder(Driver& driver) : driver_(driver) {}

  /// One task that runs these, which must outlive it, with their launches recorded if it can.
  std::unique_ptr<Task> record(std::span<Task* const> tasks);

 private:
  class Replay;
  class CheckedReplay;

  /// Both take only launches, and may give null if the driver cannot record.
  std::unique_ptr<Task> record_run(std::span<Task* const> tasks);
  std::unique_ptr<Task> record_launches(std::span<Task* const> tasks);

  /// A recording, and the queue of its latest replay.
  struct Used {
    std::unique_ptr<Recording> recording;
    std::shared_ptr<Queue> queue;
  };

  Driver& driver_;
  std::mutex mutex_;
  /// Dropped recordings wait here for the next `record`, so that destroying a compiled function
  /// neither blocks nor calls the driver, which may be gone at exit.
  std::vector<Used> retired_;
};

}  // namespace treadle::detail::gpu
