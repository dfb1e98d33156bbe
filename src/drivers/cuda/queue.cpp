#include "drivers/cuda/queue.hpp"

#include "drivers/cuda/context.hpp"

namespace treadle::detail::cuda {
namespace {

class CudaTimestamp final : public Timestamp {
 public:
  explicit CudaTimestamp(Handle stream) {
    Handle event = nullptr;
    check(api().create_event(&event, 0), "creating an event");
    event_.reset(event);
    check(api().record_event(event, stream), "recording an event");
  }

  double seconds_since(const Timestamp& earlier) const override {
    float milliseconds = 0;
    check(api().milliseconds_between(
              &milliseconds, static_cast<const CudaTimestamp&>(earlier).event_.get(), event_.get()),
          "reading an event's time");
    return milliseconds * 1e-3;
  }

 private:
  Owned event_{nullptr, api().destroy_event};
};

}  // namespace

CudaQueue::CudaQueue(Handle context) : context_(context) {
  const ContextScope scope(context_);
  check(api().create_event(&event_, event_without_timing), "creating an event");
  const Status status = api().create_stream(&stream_, stream_non_blocking);
  if (status != 0) api().destroy_event(event_);
  check(status, "creating a stream");
}

CudaQueue::~CudaQueue() {
  if (process_id() != owner_) return;
  const ContextScope scope(context_);
  api().destroy_event(event_);
  api().destroy_stream(stream_);
}

void CudaQueue::wait_for(Queue& other) {
  // If another thread records the event again in between, the wait only covers more.
  auto& earlier = static_cast<CudaQueue&>(other);
  const ContextScope scope(context_);
  check(api().record_event(earlier.event_, earlier.stream_), "recording an event");
  check(api().wait_for_event(stream_, earlier.event_, 0), "ordering two streams");
}

void CudaQueue::finish() {
  const ContextScope scope(context_);
  check(api().synchronize_stream(stream_), "waiting for a stream");
}

std::unique_ptr<Timestamp> CudaQueue::mark_time() {
  const ContextScope scope(context_);
  return std::make_unique<CudaTimestamp>(stream_);
}

}  // namespace treadle::detail::cuda
