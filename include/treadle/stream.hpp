// Streams and events. See docs/guide/embedding.md.
#pragma once

#include <memory>

#include "treadle/device.hpp"

namespace treadle {

namespace detail {
struct EventState;
struct StreamState;
}  // namespace detail

class Event;
class Tensor;

/// An ordered line of work on one device. A tensor may move between streams freely: the library
/// orders its uses. On the CPU, work is done by the time a call returns, whatever the stream.
class TREADLE_API Stream {
 public:
  explicit Stream(Device device);
  /// The caller's `cudaStream_t` or in-order `cl_command_queue`. A CUDA stream must outlive every
  /// copy of this handle, but not the tensors that were used on it.
  static Stream wrap(Device device, void* native);

  Device device() const;
  /// The `cudaStream_t` or `cl_command_queue`, valid for as long as this handle.
  void* native() const;

  /// Waits for all work queued on this stream.
  void synchronize() const;
  /// Work queued here from now on starts after `event`. Only for another device's event does the
  /// host wait.
  void wait(const Event& event) const;

  // Call one of these before queueing your own work on `native()`. The library then orders that
  // work among the tensor's other uses, as it does its own.
  void prepare_read(const Tensor& tensor) const;
  void prepare_write(const Tensor& tensor) const;

  friend bool operator==(const Stream&, const Stream&) = default;

  // For the library's own use.
  explicit Stream(std::shared_ptr<const detail::StreamState> state) : state_(std::move(state)) {}
  const detail::StreamState& state() const { return *state_; }

 private:
  std::shared_ptr<const detail::StreamState> state_;
};

/// While it lives, this thread's calls on the stream's device go to that stream.
class TREADLE_API StreamScope {
 public:
  explicit StreamScope(const Stream& stream);
  ~StreamScope();
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;

 private:
  Stream stream_;
};

/// The stream of this thread's innermost scope on the device, or else the one that all threads
/// share. That is the library's own, and not the API's default stream.
TREADLE_API Stream current_stream(Device device);

/// The moment when the work that a stream holds now is done.
class TREADLE_API Event {
 public:
  explicit Event(const Stream& stream);

  Device device() const;
  /// Does not wait.
  bool is_done() const;
  void synchronize() const;
  /// By the device's own clock, so both must be from one device. It waits for both.
  double seconds_since(const Event& earlier) const;

 private:
  friend class Stream;
  std::shared_ptr<const detail::EventState> state_;
};

}  // namespace treadle
