#include "drivers/opencl/queue.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "gpu/driver.hpp"
#include "platform/platform.hpp"
#include "treadle/error.hpp"

namespace treadle::detail::opencl {
namespace {

// Past this size, the extra copy costs more than a wait is likely to.
constexpr std::size_t largest_copy = std::size_t{8} << 20;
constexpr std::size_t most_held_bytes = std::size_t{64} << 20;
constexpr std::size_t most_copies = 4096;

struct OpenQueues {
  std::int64_t process = process_id();
  std::mutex mutex;
  std::vector<cl_command_queue> handles;
};

/// Null until the first queue is made, and never destroyed.
std::atomic<OpenQueues*> open_queues = nullptr;

/// A driver's threads may compile and run kernels while exit destroys the objects that they use.
void finish_open_queues() {
  OpenQueues* open = open_queues;
  // Windows stops those threads first, and ends a thread under a lock that they may need.
  if (on_windows || open == nullptr || !threads_still_run(open->process)) return;
  const std::scoped_lock lock(open->mutex);
  for (cl_command_queue handle : open->handles) api().clFinish(handle);
}

/// An atexit handler runs after the destructors of all static objects that are newer than it, and
/// a driver's compiler makes such objects at any time. The exiting thread's own objects go before
/// all of them, so one is made on the thread that loads the library: as a rule, the main thread.
struct ExitWatch {
  ~ExitWatch() { finish_open_queues(); }
};
thread_local ExitWatch exit_watch;
[[maybe_unused]] const ExitWatch* const loading_thread_watch = &exit_watch;

void track(cl_command_queue handle) {
  static OpenQueues& open = *[] {
    open_queues = new OpenQueues;
    std::atexit(finish_open_queues);  // for an exit from any other thread
    return open_queues.load();
  }();
  const std::scoped_lock lock(open.mutex);
  open.handles.push_back(handle);
}

/// CL_COMPLETE, a larger number while it is under way, or a negative status.
cl_int state_of(cl_event event) {
  cl_int state = CL_QUEUED;
  check(
      api().clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr),
      "checking on the queued work");
  return state;
}

class QueueMarker final : public Marker, public Timestamp {
 public:
  explicit QueueMarker(Owned<cl_event> marker) : marker_(std::move(marker)) {}

  cl_event handle() const { return marker_.get(); }

  bool is_reached() const override {
    const cl_int state = state_of(handle());
    if (state < CL_COMPLETE) fail_with(state, "the queued work");
    return state == CL_COMPLETE;
  }

  void wait() const override {
    cl_event event = handle();
    check(api().clWaitForEvents(1, &event), "the queued work");
  }

  double seconds_since(const Timestamp& earlier) const override {
    const cl_ulong start = static_cast<const QueueMarker&>(earlier).nanoseconds();
    return static_cast<double>(static_cast<std::int64_t>(nanoseconds() - start)) * 1e-9;
  }

 private:
  cl_ulong nanoseconds() const {
    cl_ulong time = 0;
    const cl_int status = api().clGetEventProfilingInfo(handle(), CL_PROFILING_COMMAND_END,
                                                        sizeof time, &time, nullptr);
    if (status == CL_PROFILING_INFO_NOT_AVAILABLE) {
      throw DeviceError("opencl: a wrapped queue needs CL_QUEUE_PROFILING_ENABLE to be timed");
    }
    check(status, "reading the device's clock");
    return time;
  }

  Owned<cl_event> marker_;
};

}  // namespace

CommandQueue::CommandQueue(cl_context context, const Description& device) : process_(process_id()) {
  cl_int status = CL_SUCCESS;
  handle_ = api().clCreateCommandQueue(context, device.device, CL_QUEUE_PROFILING_ENABLE, &status);
  check(status, "creating a queue");
  if (device.works_in_background) track(handle_);
}

CommandQueue::CommandQueue(cl_command_queue handle, const Description& device)
    : handle_(handle), process_(process_id()) {
  check(api().clRetainCommandQueue(handle_), "retaining a queue");
  if (device.works_in_background) track(handle_);
}

CommandQueue::~CommandQueue() {
  if (!threads_still_run(process_)) return;
  if (OpenQueues* open = open_queues) {
    const std::scoped_lock lock(open->mutex);
    // Only one entry goes, as a queue may be wrapped several times.
    const auto entry = std::find(open->handles.begin(), open->handles.end(), handle_);
    if (entry != open->handles.end()) open->handles.erase(entry);
  }
  api().clReleaseCommandQueue(handle_);
}

Owned<cl_event> CommandQueue::enqueue_marker() {
  cl_event event = nullptr;
  check(api().clEnqueueMarkerWithWaitList(handle_, 0, nullptr, &event), "marking a queue");
  Owned<cl_event> marker(event);
  flush();
  return marker;
}

std::shared_ptr<Marker> CommandQueue::mark() {
  return std::make_shared<QueueMarker>(enqueue_marker());
}

void CommandQueue::wait_until(const Marker& marker) {
  cl_event event = static_cast<const QueueMarker&>(marker).handle();
  check(api().clEnqueueBarrierWithWaitList(handle_, 1, &event, nullptr), "ordering two queues");
}

std::unique_ptr<Timestamp> CommandQueue::mark_time() {
  return std::make_unique<QueueMarker>(enqueue_marker());
}

void CommandQueue::finish() { check(api().clFinish(handle_), "the queued work"); }

void CommandQueue::flush() {
  gathered_ = 0;
  check(api().clFlush(handle_), "starting the queued work");
}

void CommandQueue::pace(std::int64_t bytes, double seconds) {
  // A flush can cost a fifth of a launch, so up to 16 small ones share it.
  constexpr std::int64_t worth_a_flush = std::int64_t{32} << 20;
  if (seconds >= gpu::longest_submission / 16) return flush();
  if ((gathered_ += std::max(bytes, worth_a_flush / 16)) >= worth_a_flush) flush();
}

void Uploader::upload(CommandQueue& queue, cl_mem to, std::size_t offset, const void* source,
                      std::size_t bytes) {
  const auto write = [&](const void* from, cl_event* written) {
    return api().clEnqueueWriteBuffer(queue.handle(), to, written == nullptr ? CL_TRUE : CL_FALSE,
                                      offset, bytes, from, 0, nullptr, written);
  };
  std::unique_lock lock(mutex_);
  drop_written_copies();
  if (bytes > largest_copy || held_bytes_ + bytes > most_held_bytes ||
      copies_.size() >= most_copies) {
    lock.unlock();
    check(write(source, nullptr), "copying to the device");
    return;
  }
  const auto* first = static_cast<const char*>(source);
  copies_.push_back({{first, first + bytes}, nullptr});
  cl_event written = nullptr;
  if (const cl_int status = write(copies_.back().bytes.data(), &written); status != CL_SUCCESS) {
    copies_.pop_back();
    fail_with(status, "copying to the device");
  }
  copies_.back().written.reset(written);
  held_bytes_ += bytes;
  lock.unlock();
  queue.flush();
}

void Uploader::drop_written_copies() {
  while (!copies_.empty()) {
    const cl_int state = state_of(copies_.front().written.get());
    if (state > CL_COMPLETE) return;
    held_bytes_ -= copies_.front().bytes.size();
    copies_.pop_front();
    check(state, "an earlier copy to the device");
  }
}

}  // namespace treadle::detail::opencl
