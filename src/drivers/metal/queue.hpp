#pragma once

#include <deque>
#include <mutex>

#include "drivers/metal/objects.hpp"
#include "runtime/backend.hpp"

namespace treadle::detail::metal {

class Batch;

/// Gathers work in a command buffer, which is committed once the GPU is idle, it is full, or
/// something depends on it. Metal may overlap a queue's command buffers, so each one waits for an
/// event that the one before it signals.
class CommandQueue final : public Queue {
 public:
  explicit CommandQueue(Id device);
  ~CommandQueue() override;
  CommandQueue(const CommandQueue&) = delete;
  CommandQueue& operator=(const CommandQueue&) = delete;

  static CommandQueue& of(Queue& queue) { return static_cast<CommandQueue&>(queue); }

  void wait_for(Queue& other) override { wait_until(*other.mark()); }
  void wait_until(const Marker& marker) override;
  void finish() override;
  std::shared_ptr<Marker> mark() override;
  std::unique_ptr<Timestamp> mark_time() override;

  void upload(Id buffer, Unsigned offset, const void* source, Unsigned bytes);

  /// `encode(encoder)` adds one dispatch to a compute encoder, which runs them one by one.
  template <class Encode>
  void dispatch(double seconds, Encode encode) {
    const AutoreleasePool pool;
    const std::scoped_lock lock(mutex_);
    encode(compute_encoder());
    seconds_ += seconds;
    count_command();
  }

 private:
  // These need the lock and a pool.
  Id open_commands();
  Id compute_encoder();
  void end_encoding();
  void count_command();
  void commit();
  /// Drops the batches that have ended, and tells whether that was all of them.
  bool retire();
  bool try_upload(Id buffer, Unsigned offset, const void* source, Unsigned bytes);

  Id device_;
  Owned handle_;
  Owned event_;
  std::int64_t process_;
  std::mutex mutex_;
  Owned commands_;
  Owned encoder_;
  int command_count_ = 0;
  /// The estimated time of those commands.
  double seconds_ = 0;
  /// How many batches were committed, which is the value that the last one signals.
  Unsigned committed_ = 0;
  /// Of the uploads since the queue was last idle.
  Unsigned staged_bytes_ = 0;
  std::deque<std::shared_ptr<Batch>> running_;
  /// Other queues' batches that work here follows. If one fails, that work has read wrong values.
  std::deque<std::shared_ptr<const Batch>> awaited_;
  /// Of a batch that was retired, until `finish` reports it.
  std::string failure_;
};

}  // namespace treadle::detail::metal
