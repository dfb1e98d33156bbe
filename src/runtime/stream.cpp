// Streams, which one is current, events, and tensors that other code uses on a stream.
#include "treadle/stream.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "runtime/interop.hpp"
#include "runtime/memory/storage.hpp"
#include "treadle/detail/lending.hpp"
#include "treadle/detail/replaying.hpp"

namespace treadle {
namespace detail {

/// What the copies of a Stream share. The queue lives on for as long as some memory remembers it.
struct StreamState {
  StreamState(DeviceState& device, std::shared_ptr<Queue> queue, bool is_wrapped = false)
      : device(device), queue(std::move(queue)), is_wrapped(is_wrapped) {}
  ~StreamState() {
    if (is_wrapped && !device.is_lost_to_fork()) device.backend().interop()->unwrap(*queue);
  }
  StreamState(const StreamState&) = delete;
  StreamState& operator=(const StreamState&) = delete;

  DeviceState& device;
  std::shared_ptr<Queue> queue;
  bool is_wrapped;
};

struct EventState {
  DeviceState& device;
  std::unique_ptr<Timestamp> time;
  /// Placed after `time`, which can therefore be read once this is reached.
  std::shared_ptr<Marker> marker;
};

namespace {

/// The streams of this thread's open scopes, innermost last. Null while there are none, so that it
/// needs no destructor, and calls made during exit still work.
thread_local std::vector<const Stream*>* open_stream_scopes = nullptr;

const Stream* innermost_stream(const DeviceState& device) {
  if (open_stream_scopes == nullptr) return nullptr;
  const auto found =
      std::find_if(open_stream_scopes->rbegin(), open_stream_scopes->rend(),
                   [&](const Stream* stream) { return &stream->state().device == &device; });
  return found == open_stream_scopes->rend() ? nullptr : *found;
}

Interop& interop_of(std::string_view op, Device device) {
  device.state().check_usable();
  Interop* interop = device.state().backend().interop();
  if (interop == nullptr) {
    fail<DeviceError>("{}: only CUDA and OpenCL streams can be shared, got {}", op, device);
  }
  return *interop;
}

Storage& storage_on(std::string_view op, const Stream& stream, const Tensor& tensor) {
  prepare_to_read(tensor);
  stream.state().device.check_usable();
  if (tensor.device() != stream.device()) {
    fail<DeviceError>("{}: the tensor must be on the stream's device {}, got {}", op,
                      stream.device(), tensor.device());
  }
  return storage_of(tensor);
}

void destroy_unless_forked(const EventState* event) {
  // It would call the driver, which is not there in a forked child.
  if (!event->device.is_lost_to_fork()) delete event;
}

}  // namespace

const std::shared_ptr<const StreamState>& DeviceState::default_stream() {
  check_usable();
  return default_stream_.get([&] { return std::make_shared<StreamState>(*this, create_queue()); });
}

const std::shared_ptr<Queue>& DeviceState::current_queue() {
  const Stream* scoped = innermost_stream(*this);
  if (scoped == nullptr) return default_stream()->queue;
  check_usable();
  return scoped->state().queue;
}

void order_loan(const Tensor& tensor, const Stream& borrower) {
  Queue& queue = *borrower.state().queue;
  storage_on("lending", borrower, tensor).usage().for_each_queue([&](Queue& user) {
    if (&user != &queue) queue.wait_for(user);
  });
}

}  // namespace detail

using namespace detail;

Stream::Stream(Device device)
    : state_(std::make_shared<StreamState>(device.state(), device.state().create_queue())) {}

Stream Stream::wrap(Device device, void* native) {
  const std::shared_ptr<Queue> queue = interop_of("Stream.wrap", device).wrap(native);
  device.state().track(queue);
  return Stream(std::make_shared<StreamState>(device.state(), queue, true));
}

Device Stream::device() const { return Device(state_->device); }

void* Stream::native() const {
  return interop_of("Stream.native", device()).native_stream(*state_->queue);
}

void Stream::synchronize() const {
  state_->device.check_usable();
  state_->queue->finish();
  state_->device.after_wait(*state_->queue);
}

void Stream::wait(const Event& event) const {
  turn_eager("waits for an event");
  if (event.device() != device()) return event.synchronize();
  state_->device.check_usable();
  state_->queue->wait_until(*event.state_->marker);
}

void Stream::prepare_read(const Tensor& tensor) const {
  storage_on("prepare_read", *this, tensor).prepare_read(state_->queue);
}

void Stream::prepare_write(const Tensor& tensor) const {
  Storage& storage = storage_on("prepare_write", *this, tensor);
  if (storage.is_read_only()) fail<ArgumentError>("prepare_write: the tensor is read-only memory");
  storage.prepare_write(state_->queue);
}

StreamScope::StreamScope(const Stream& stream) : stream_(stream) {
  if (open_stream_scopes == nullptr) open_stream_scopes = new std::vector<const Stream*>;
  open_stream_scopes->push_back(&stream_);
}

StreamScope::~StreamScope() {
  if (open_stream_scopes == nullptr) return;
  std::erase(*open_stream_scopes, &stream_);
  if (open_stream_scopes->empty()) delete std::exchange(open_stream_scopes, nullptr);
}

Stream current_stream(Device device) {
  const Stream* scoped = innermost_stream(device.state());
  return scoped != nullptr ? *scoped : Stream(device.state().default_stream());
}

Event::Event(const Stream& stream) {
  turn_eager("records an event");
  const StreamState& line = stream.state();
  line.device.check_usable();
  state_ = {new EventState{line.device, line.queue->mark_time(), line.queue->mark()},
            destroy_unless_forked};
}

Device Event::device() const { return Device(state_->device); }

bool Event::is_done() const {
  state_->device.check_usable();
  return state_->marker->is_reached();
}

void Event::synchronize() const {
  Queue& current = *state_->device.current_queue();
  state_->marker->wait();
  state_->device.after_wait(current);
}

double Event::seconds_since(const Event& earlier) const {
  if (earlier.device() != device()) {
    fail<DeviceError>("seconds_since: both events must be from one device, got {} and {}", device(),
                      earlier.device());
  }
  earlier.synchronize();
  synchronize();
  return state_->time->seconds_since(*earlier.state_->time);
}

}  // namespace treadle
