#include "drivers/metal/queue.hpp"

#include <cstring>
#include <tuple>
#include <utility>

#include "core/fail.hpp"
#include "gpu/driver.hpp"
#include "platform/platform.hpp"

namespace treadle::detail::metal {
namespace {

constexpr Unsigned command_buffer_status_completed = 4;
constexpr Unsigned command_buffer_status_error = 5;

constexpr int most_commands = 64;
constexpr Unsigned most_staged_bytes = Unsigned{64} << 20;
/// On macOS, a blit's offsets and size are multiples of this.
constexpr Unsigned blit_unit = 4;

Id or_fail(Id object, const char* what) {
  if (object == nullptr) fail<DeviceError>("metal: the device could not make {}", what);
  return object;
}

void report(const std::string& failure) {
  if (failure.empty()) return;
  fail<DeviceError>("metal: the queued work failed: {}{}", failure, gpu::watchdog_advice);
}

/// A command buffer that fails never reaches its signal, and all that wait for that would hang. So
/// it gets this handler, which is laid out as Clang's ABI has a block. Metal keeps a bytewise copy.
struct SignalOnFailure {
  struct Descriptor {
    Unsigned reserved;
    Unsigned size;
  };

  static void run(const SignalOnFailure* self, Id commands) {
    const AutoreleasePool pool;
    const Owned event(self->retained_event);
    if (send<"status", Unsigned>(commands) == command_buffer_status_error &&
        send<"signaledValue", Unsigned>(event.get()) < self->value) {
      send<"setSignaledValue:">(event.get(), self->value);
    }
  }

  void* block_class;
  int flags;
  int reserved;
  void (*invoke)(const SignalOnFailure*, Id);
  const Descriptor* descriptor;
  Id retained_event;
  Unsigned value;
};

void signal_at_end(Id commands, Id event, Unsigned value) {
  static constexpr SignalOnFailure::Descriptor descriptor{0, sizeof(SignalOnFailure)};
  const SignalOnFailure handler{
      runtime().stack_block_class, 0,    0, SignalOnFailure::run, &descriptor,
      retained(event).release(),   value};
  send<"addCompletedHandler:">(commands, &handler);
  send<"encodeSignalEvent:value:">(commands, event, value);
}

}  // namespace

/// A committed command buffer, which sets `event` to `value` as it ends. One with no commands
/// stands for a queue that was idle.
class Batch final : public Marker, public std::enable_shared_from_this<Batch> {
 public:
  Batch() = default;
  Batch(Owned commands, Owned event, Unsigned value)
      : commands_(std::move(commands)), event_(std::move(event)), value_(value) {}

  bool is_reached() const override {
    return !commands_ || status() >= command_buffer_status_completed;
  }

  void wait() const override {
    wait_for_end();
    report(failure());
  }

  void wait_for_end() const {
    const AutoreleasePool pool;
    if (commands_) send<"waitUntilCompleted">(commands_.get());
  }

  /// Empty unless it has failed.
  std::string failure() const {
    const AutoreleasePool pool;
    if (!commands_ || status() != command_buffer_status_error) return {};
    return reason_of(send<"error", Id>(commands_.get()));
  }

  void encode_wait(Id later_commands) const {
    send<"encodeWaitForEvent:value:">(later_commands, event_.get(), value_);
  }

  double end_time() const {
    wait();
    return send<"GPUEndTime", double>(commands_.get());
  }

 private:
  Unsigned status() const { return send<"status", Unsigned>(commands_.get()); }

  Owned commands_;
  Owned event_;
  Unsigned value_ = 0;
};

namespace {

class BatchEnd final : public Timestamp {
 public:
  explicit BatchEnd(std::shared_ptr<const Batch> batch) : batch_(std::move(batch)) {}

  double seconds_since(const Timestamp& earlier) const override {
    return batch_->end_time() - static_cast<const BatchEnd&>(earlier).batch_->end_time();
  }

 private:
  std::shared_ptr<const Batch> batch_;
};

}  // namespace

CommandQueue::CommandQueue(Id device) : device_(device), process_(process_id()) {
  const AutoreleasePool pool;
  handle_.reset(or_fail(send<"newCommandQueue", Id>(device), "a queue"));
  event_.reset(or_fail(send<"newSharedEvent", Id>(device), "an event"));
}

CommandQueue::~CommandQueue() {
  if (process_ != process_id()) {
    // Metal does not work in a forked child, so its objects are left as they are.
    for (Owned* object : {&handle_, &event_, &commands_, &encoder_})
      std::ignore = object->release();
    std::ignore = new auto(std::move(running_));
    std::ignore = new auto(std::move(awaited_));
    return;
  }
  // A committed command buffer keeps itself and all that it uses alive.
  const AutoreleasePool pool;
  commit();
}

void CommandQueue::wait_until(const Marker& marker) {
  const auto& batch = static_cast<const Batch&>(marker);
  if (batch.is_reached() && batch.failure().empty()) return;
  const AutoreleasePool pool;
  const std::scoped_lock lock(mutex_);
  awaited_.push_back(batch.shared_from_this());
  end_encoding();
  batch.encode_wait(open_commands());
}

void CommandQueue::finish() {
  const AutoreleasePool pool;
  std::unique_lock lock(mutex_);
  commit();
  const std::deque<std::shared_ptr<Batch>> awaited = running_;
  lock.unlock();
  for (const auto& batch : awaited) batch->wait_for_end();
  lock.lock();
  retire();
  report(std::exchange(failure_, {}));
}

std::shared_ptr<Marker> CommandQueue::mark() {
  const AutoreleasePool pool;
  const std::scoped_lock lock(mutex_);
  commit();
  return retire() ? std::make_shared<Batch>() : running_.back();
}

std::unique_ptr<Timestamp> CommandQueue::mark_time() {
  const AutoreleasePool pool;
  const std::scoped_lock lock(mutex_);
  retire();
  open_commands();
  commit();
  return std::make_unique<BatchEnd>(running_.back());
}

void CommandQueue::upload(Id buffer, Unsigned offset, const void* source, Unsigned bytes) {
  if (bytes == 0) return;
  const AutoreleasePool pool;
  if (try_upload(buffer, offset, source, bytes)) return;
  finish();
  std::memcpy(contents_of(buffer) + offset, source, bytes);
}

bool CommandQueue::try_upload(Id buffer, Unsigned offset, const void* source, Unsigned bytes) {
  const std::scoped_lock lock(mutex_);
  if (retire() && !commands_) {
    std::memcpy(contents_of(buffer) + offset, source, bytes);
    return true;
  }
  // Queued work may still use the memory, so the copy takes its turn.
  if ((offset | bytes) % blit_unit != 0 || staged_bytes_ + bytes > most_staged_bytes) return false;
  const Owned staging = make_buffer(device_, bytes);
  if (!staging) return false;
  std::memcpy(contents_of(staging.get()), source, bytes);
  staged_bytes_ += bytes;
  end_encoding();
  Id blit = or_fail(send<"blitCommandEncoder", Id>(open_commands()), "an encoder");
  send<"copyFromBuffer:sourceOffset:toBuffer:destinationOffset:size:">(
      blit, staging.get(), Unsigned{0}, buffer, offset, bytes);
  send<"endEncoding">(blit);
  count_command();
  return true;
}

Id CommandQueue::open_commands() {
  if (commands_) return commands_.get();
  commands_ = retained(or_fail(send<"commandBuffer", Id>(handle_.get()), "a command buffer"));
  if (!running_.empty()) running_.back()->encode_wait(commands_.get());
  return commands_.get();
}

Id CommandQueue::compute_encoder() {
  if (!encoder_) {
    encoder_ = retained(or_fail(send<"computeCommandEncoder", Id>(open_commands()), "an encoder"));
  }
  return encoder_.get();
}

void CommandQueue::end_encoding() {
  if (encoder_) send<"endEncoding">(encoder_.get());
  encoder_.reset();
}

void CommandQueue::count_command() {
  ++command_count_;
  if (retire() || command_count_ >= most_commands || seconds_ >= gpu::longest_submission / 2)
    commit();
}

void CommandQueue::commit() {
  if (!commands_) return;
  end_encoding();
  signal_at_end(commands_.get(), event_.get(), ++committed_);
  send<"commit">(commands_.get());
  command_count_ = 0;
  seconds_ = 0;
  running_.push_back(
      std::make_shared<Batch>(std::move(commands_), retained(event_.get()), committed_));
}

bool CommandQueue::retire() {
  const auto drop_ended = [&](auto& batches) {
    for (; !batches.empty() && batches.front()->is_reached(); batches.pop_front()) {
      if (failure_.empty()) failure_ = batches.front()->failure();
    }
  };
  drop_ended(running_);
  drop_ended(awaited_);
  if (running_.empty() && !commands_) staged_bytes_ = 0;
  return running_.empty();
}

}  // namespace treadle::detail::metal
