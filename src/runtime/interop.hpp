// What a driver offers so that other code in the process can share its streams and memory.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "runtime/backend.hpp"

namespace treadle::detail {

/// Memory that other code allocated.
struct Borrowed {
  Memory memory;
  bool is_read_only = false;
  /// Drops the driver's own reference, if it took one.
  std::function<void()> release{};
  /// The bytes of `memory` that lie before the caller's part of it.
  std::int64_t origin = 0;
};

/// "Native" values are the API's own handles. One that does not fit is an Error that says why.
class Interop {
 public:
  virtual ~Interop() = default;

  /// The API's own number for the device, if it has such numbers. It counts unusable devices too.
  virtual std::optional<int> native_index() const { return std::nullopt; }
  /// Whether the stream is on this device and in its context.
  virtual bool can_wrap(void* native_stream) = 0;
  virtual std::shared_ptr<Queue> wrap(void* native_stream) = 0;
  /// The caller may now destroy the stream behind a wrapped queue, which gets no more work but is
  /// still waited for.
  virtual void unwrap(Queue& /*queue*/) noexcept {}
  virtual void* native_stream(Queue& queue) = 0;

  /// A tensor will reach the bytes in `reach`, counted from `native_memory`.
  virtual Borrowed borrow(void* native_memory, Extent reach) = 0;
  /// Stands for all work on the device, whoever queued it. It can only be waited for. Null if the
  /// API has no such thing.
  virtual std::shared_ptr<Queue> all_work() { return nullptr; }
};

/// A back end for the device and context of a caller's OpenCL queue. Like `discover`, it is defined
/// above the back ends.
std::unique_ptr<Backend> adopt_opencl_context(void* queue);

}  // namespace treadle::detail
