// The caching allocator that every device has.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "platform/brief_lock.hpp"
#include "runtime/backend.hpp"
#include "treadle/running.hpp"

namespace treadle::detail {

/// The queues that have touched some memory since it was last written.
struct Usage {
  std::shared_ptr<Queue> writer;
  /// Other queues, each already ordered after the writer.
  std::vector<std::shared_ptr<Queue>> readers;

  /// Orders an access on `queue` after those that it conflicts with, and records it.
  void order(const std::shared_ptr<Queue>& queue, bool writes);
  /// Blocks until all of them are done. A lost device counts as done.
  void finish() noexcept;

  template <class Visit>
  void for_each_queue(Visit visit) const {
    if (writer) visit(*writer);
    for (const auto& reader : readers) visit(*reader);
  }
};

using Markers = std::vector<std::shared_ptr<Marker>>;
bool all_reached(const Markers& markers);

/// Memory keeps its usage in the pool, so that its next owner is ordered after its last.
struct Block {
  Memory memory;
  std::int64_t bytes = 0;
  Usage usage;
  /// When it came back to the pool, on the pool's own clock.
  std::uint64_t freed_at = 0;
  /// In the pool, once another queue has wanted it: where its last owner's work ends.
  Markers ends{};
};

/// Sizes are rounded up to one of eight steps between powers of two, so that shapes that keep
/// changing still meet blocks that fit. The cache stays within twice the peak in use, or 256 MiB.
class MemoryPool {
 public:
  MemoryPool(Backend& backend, std::string device_text)
      : backend_(backend), device_text_(std::move(device_text)) {}

  /// Prefers a block that will not hold `queue` up, which is null on the CPU. When memory runs out
  /// it trims, retries, then throws.
  Block take(std::int64_t bytes, Queue* queue);
  void give_back(Block&& block) noexcept;
  /// For a block whose size will not be wanted again. It waits for the block's work.
  void give_to_system(const Block& block) noexcept;

  void trim() { shrink_cache_to(0); }
  void set_limit(std::int64_t bytes);
  /// Only the fields about memory.
  Stats stats();

  /// Held across a fork, so that the child finds the pool whole.
  BriefLock& mutex() { return mutex_; }

 private:
  std::vector<Block>& cached_of(std::int64_t bytes);
  Block take_any(std::int64_t bytes, Queue* queue);
  std::optional<Block> take_cached(std::int64_t bytes, Queue* queue);
  std::optional<Block> take_new(std::int64_t bytes);
  void shrink_cache_to(std::int64_t bytes);
  void count_taken(std::int64_t bytes);
  void count_reused(std::int64_t bytes);

  Backend& backend_;
  std::string device_text_;
  BriefLock mutex_;
  /// By size, each list oldest first.
  std::unordered_map<std::int64_t, std::vector<Block>> cached_;
  /// The list that was wanted last, and its size of block, or 0.
  std::vector<Block>* recent_ = nullptr;
  std::int64_t recent_bytes_ = 0;
  Stats stats_;
  std::int64_t limit_ = 0;
  /// What other threads are allocating now, which counts against the limit.
  std::int64_t reserved_ = 0;
  std::uint64_t clock_ = 0;
};

}  // namespace treadle::detail
