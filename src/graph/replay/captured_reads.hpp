#pragma once

#include <span>
#include <vector>

#include "runtime/memory/storage.hpp"
#include "runtime/thread_number.hpp"

namespace treadle::detail {

/// The captured storages on GPUs that a plan reads. Most are weights, and one that nothing has
/// written since the same thread and queue last read it is still ordered.
class CapturedReads {
 public:
  CapturedReads() = default;
  explicit CapturedReads(std::span<Storage* const> storages) {
    reads_.reserve(storages.size());
    for (Storage* storage : storages) reads_.push_back({storage});
  }

  /// As `prepare_read` on each.
  void prepare() {
    const DeviceState* device = nullptr;
    const std::shared_ptr<Queue>* queue = nullptr;
    const std::uint64_t thread = thread_number();
    for (Read& read : reads_) {
      Storage& storage = *read.storage;
      if (&storage.device() != device) queue = &storage.device().current_queue();
      device = &storage.device();
      const Read now{&storage, queue->get(), thread, storage.revision()};
      if (now == read && !storage.is_shared()) continue;
      storage.prepare_read(*queue);
      read = now;
    }
  }

 private:
  struct Read {
    Storage* storage = nullptr;
    /// The storage keeps it alive until the next write.
    const Queue* queue = nullptr;
    /// Each thread must hear of the index check that the values depend on.
    std::uint64_t thread = 0;
    std::uint64_t revision = 0;

    friend bool operator==(const Read&, const Read&) = default;
  };

  std::vector<Read> reads_;
};

}  // namespace treadle::detail
