// What the runtime asks of a device. Every method may be called from any thread.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/call.hpp"
#include "runtime/task.hpp"
#include "treadle/device.hpp"

namespace treadle::detail {

struct DeviceInfo {
  DeviceKind kind = DeviceKind::cpu;
  std::string name{};
  std::string uuid{};
  bool is_software = false;
  /// Shares the host's memory; `auto` prefers a card that does not.
  bool is_integrated = false;
  std::vector<DType> missing_types{};
  /// A bare address is enough to use memory that other code allocated on this GPU.
  bool has_unified_addresses = false;
  std::int64_t memory = 0;
  DeviceLimits limits{};
};

/// One allocation, aligned to at least 64 bytes unless it is borrowed.
struct Memory {
  /// Its address on the device; 0 where the API has none.
  std::uintptr_t address = 0;
  /// The driver's own object, if it needs one.
  void* handle = nullptr;
};

/// A moment in a queue's work, on the device's own clock.
class Timestamp {
 public:
  virtual ~Timestamp() = default;
  /// Both are from one device, and have been reached.
  virtual double seconds_since(const Timestamp& earlier) const = 0;
};

/// A point in a queue's work, to wait for. It may outlive the queue.
class Marker {
 public:
  virtual ~Marker() = default;
  virtual bool is_reached() const = 0;
  virtual void wait() const = 0;
};

/// What stands behind a Stream. Work on one queue runs as if in order. Destroying a queue does not
/// cancel its work.
class Queue : public std::enable_shared_from_this<Queue> {
 public:
  virtual ~Queue() = default;
  /// Work queued here from now on starts only after all that `other` holds now.
  virtual void wait_for(Queue& other) = 0;
  /// Blocks until the queued work is done.
  virtual void finish() = 0;
  /// The moment when the work queued so far is done. By default it waits and reads the host's
  /// clock.
  virtual std::unique_ptr<Timestamp> mark_time();
  /// The point where the work queued so far is done. By default it waits.
  virtual std::shared_ptr<Marker> mark();
  /// Work queued here from now on starts only after a marker of this device. By default it waits.
  virtual void wait_until(const Marker& marker) { marker.wait(); }
};

class Interop;

/// A device's memory and queues: the part that a GPU back end hands straight to its driver.
class MemoryDevice {
 public:
  virtual ~MemoryDevice() = default;

  virtual const DeviceInfo& info() const = 0;

  /// Nothing when the device is full.
  virtual std::optional<Memory> allocate(std::int64_t bytes) = 0;
  /// A few bytes that kernels seldom touch, in memory that costs no further trip to download once
  /// the work is done. They are never released.
  virtual std::optional<Memory> allocate_for_host(std::int64_t bytes) { return allocate(bytes); }
  /// No queued work uses the memory any more.
  virtual void release(Memory memory, std::int64_t bytes) noexcept = 0;

  virtual std::shared_ptr<Queue> create_queue() = 0;
  /// Waits for work that other code has queued on the device, where the API can.
  virtual void finish_foreign_work() {}
  /// Null if other code cannot share the device's streams.
  virtual Interop* interop() { return nullptr; }
  /// Queues a copy. The caller may change `source` as soon as this returns.
  virtual void upload(Queue& queue, Memory to, std::int64_t offset, const void* source,
                      std::int64_t bytes) = 0;
  /// Copies after the queued work, and waits.
  virtual void download(Queue& queue, Memory from, std::int64_t offset, void* destination,
                        std::int64_t bytes) = 0;
};

class Backend : public MemoryDevice {
 public:
  virtual std::int64_t compiles() const { return 0; }
  /// Drops any tensors that it keeps only to save work.
  virtual void trim() {}
  /// Queues the call, and gives the number of kernels launched.
  virtual int run(const Call& call, Queue& queue) = 0;
  /// The tasks that do the same as `run`. Nothing has memory yet, not even scratch allocated here.
  /// `constants` marks the inputs that stay the same from run to run: a task that reads only those,
  /// such as one that packs weights into scratch, is run once. By default one task calls `run`.
  virtual Tasks prepare(const Call& call, std::bitset<max_inputs> constants);
  /// One task that runs these, whose memory is now fixed, in turn. Null if that gains nothing.
  virtual std::unique_ptr<Task> bundle(std::span<Task* const> /*tasks*/) { return nullptr; }
};

/// What one API offers on this machine.
struct Discovery {
  std::vector<std::unique_ptr<Backend>> backends;
  std::vector<UnusableDevice> unusable;
};

/// Looks for one API's devices; an Error means that the whole API is unusable. It is defined above
/// the back ends, which keeps the runtime from including them.
Discovery discover(DeviceKind kind);

}  // namespace treadle::detail
