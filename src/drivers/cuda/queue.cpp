#include "drivers/cuda/queue.hpp"

#include "drivers/cuda/context.hpp"
#include "gpu/driver.hpp"
#include "treadle/error.hpp"

namespace treadle::detail::cuda {
namespace {

/// It counts as reached until it is recorded.
class CudaEvent final : public Marker, public Timestamp {
 public:
  CudaEvent(Handle context, unsigned flags) : context_(context) {
    const ContextScope scope(context_);
    check(api().create_event(&event_, flags), "creating an event");
  }
  ~CudaEvent() override {
    if (!threads_still_run(owner_)) return;
    const ContextScope scope(context_);
    api().destroy_event(event_);
  }
  CudaEvent(const CudaEvent&) = delete;
  CudaEvent& operator=(const CudaEvent&) = delete;

  Handle handle() const { return event_; }

  void record(Handle stream) {
    const ContextScope scope(context_);
    check(api().record_event(event_, stream), "recording an event");
  }

  bool is_reached() const override {
    const ContextScope scope(context_);
    const Status status = api().query_event(event_);
    if (status == status_not_ready) return false;
    check(status, "checking on an event");
    return true;
  }

  void wait() const override {
    const ContextScope scope(context_);
    check(api().synchronize_event(event_), "waiting for an event");
  }

  double seconds_since(const Timestamp& earlier) const override {
    const ContextScope scope(context_);
    float milliseconds = 0;
    check(api().milliseconds_between(&milliseconds, static_cast<const CudaEvent&>(earlier).event_,
                                     event_),
          "reading an event's time");
    return milliseconds * 1e-3;
  }

 private:
  Handle context_;
  Handle event_ = nullptr;
  std::int64_t owner_ = process_id();
};

class AllWork final : public Queue {
 public:
  explicit AllWork(Handle context) : context_(context) {}

  /// The other queue's work is part of it already.
  void wait_for(Queue& /*other*/) override {}

  void finish() override {
    const ContextScope scope(context_);
    check(api().synchronize_context(), "waiting for the device");
  }

  std::shared_ptr<Marker> mark() override {
    auto event = std::make_shared<CudaEvent>(context_, event_without_timing);
    const ContextScope scope(context_);
    if (api().record_context == nullptr || api().record_context(context_, event->handle()) != 0) {
      finish();
    }
    return event;
  }

 private:
  Handle context_;
};

}  // namespace

CudaQueue::CudaQueue(Handle context) : context_(context) {
  const ContextScope scope(context_);
  check(api().create_stream(&stream_, stream_non_blocking), "creating a stream");
}

CudaQueue::CudaQueue(Handle context, Handle stream)
    : context_(context), stream_(stream), is_wrapped_(true) {}

CudaQueue::~CudaQueue() {
  if (is_wrapped_ || !threads_still_run(owner_)) return;
  const ContextScope scope(context_);
  api().destroy_stream(stream_);
}

void CudaQueue::wait_until(const Marker& marker) {
  const ContextScope scope(context_);
  check(api().wait_for_event(stream(), static_cast<const CudaEvent&>(marker).handle(), 0),
        "ordering two streams");
}

void CudaQueue::finish() {
  // Another thread may unwrap it meanwhile.
  if (is_wrapped_) return mark()->wait();
  const ContextScope scope(context_);
  check(api().synchronize_stream(stream_), "waiting for a stream");
}

std::shared_ptr<Marker> CudaQueue::mark() {
  const std::scoped_lock lock(mutex_);
  if (end_) return end_;
  if (is_unwrapped_ || (is_per_thread() && thread_ != std::this_thread::get_id())) {
    return AllWork(context_).mark();
  }
  auto event = std::make_shared<CudaEvent>(context_, event_without_timing);
  event->record(stream_);
  return event;
}

std::unique_ptr<Timestamp> CudaQueue::mark_time() {
  auto event = std::make_unique<CudaEvent>(context_, 0);
  event->record(stream());
  return event;
}

void CudaQueue::pace(double seconds) {
  if (seconds == 0 ||
      (gathered_seconds_ = gathered_seconds_ + seconds) < gpu::longest_submission / 2)
    return;
  gathered_seconds_ = 0;
  const Status status = api().query_stream(stream());
  if (status != status_not_ready) check(status, "starting the queued work");
}

void CudaQueue::unwrap() noexcept {
  std::shared_ptr<Marker> end;
  try {
    end = mark();
  } catch (const Error&) {  // the device has failed, and the next call on it says so
  }
  const std::scoped_lock lock(mutex_);
  end_ = std::move(end);
  is_unwrapped_ = true;
}

void CudaQueue::check_thread() const {
  if (thread_ == std::this_thread::get_id()) return;
  throw ArgumentError(
      "cuda: the per-thread stream takes work only from the thread that wrapped it");
}

std::shared_ptr<Queue> all_work_in(Handle context) { return std::make_shared<AllWork>(context); }

}  // namespace treadle::detail::cuda
