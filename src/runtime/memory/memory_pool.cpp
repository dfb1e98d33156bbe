#include "runtime/memory/memory_pool.hpp"

#include <algorithm>
#include <bit>
#include <exception>

#include "core/fail.hpp"

namespace treadle::detail {
namespace {

constexpr std::int64_t smallest_block = 256;
constexpr std::int64_t least_cache_allowance = std::int64_t{256} << 20;

std::int64_t size_class(std::int64_t bytes) {
  const auto power = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(bytes)));
  const std::int64_t step = std::max(power / 8, smallest_block);
  return (bytes + step - 1) & -step;
}

bool is_only_used_on(const Usage& usage, const Queue* queue) {
  bool only = true;
  usage.for_each_queue([&](const Queue& user) { only = only && &user == queue; });
  return only;
}

/// Marks where the work on each block ends, with one marker for each queue.
void mark_ends(std::vector<Block>& blocks) {
  std::unordered_map<const Queue*, std::shared_ptr<Marker>> placed;
  for (Block& block : blocks) {
    if (!block.ends.empty()) continue;
    Markers ends;
    block.usage.for_each_queue([&](Queue& user) {
      std::shared_ptr<Marker>& marker = placed[&user];
      try {
        if (!marker) marker = user.mark();
        ends.push_back(marker);
      } catch (const DeviceError&) {  // a failed queue runs nothing more, and others may go on
      }
    });
    block.ends = std::move(ends);
  }
}

/// Picks among blocks that other queues have used, and orders `queue` after that use. To wait for
/// all that they hold now would leave nothing to overlap with. So it takes only a block whose work
/// is done or was marked by an earlier request, and otherwise lets the pool grow by one.
std::vector<Block>::iterator take_over(std::vector<Block>& blocks, Queue& queue) {
  auto chosen = std::find_if(blocks.begin(), blocks.end(),
                             [](const Block& block) { return !block.ends.empty(); });
  mark_ends(blocks);
  if (chosen == blocks.end() && all_reached(blocks.front().ends)) chosen = blocks.begin();
  if (chosen == blocks.end()) return chosen;
  for (const auto& end : chosen->ends) queue.wait_until(*end);
  chosen->usage = {queue.shared_from_this(), {}};
  return chosen;
}

/// When the last of the oldest blocks that add up to `excess` bytes came back.
std::uint64_t newest_to_evict(const std::unordered_map<std::int64_t, std::vector<Block>>& cached,
                              std::int64_t excess) {
  std::vector<std::pair<std::uint64_t, std::int64_t>> by_age;
  for (const auto& [size, blocks] : cached) {
    for (const Block& block : blocks) by_age.emplace_back(block.freed_at, size);
  }
  std::sort(by_age.begin(), by_age.end());
  auto last = by_age.begin();
  while ((excess -= last->second) > 0) ++last;
  return last->first;
}

/// A failed queue counts as idle. Any other error leaves the block whole, as its work may yet run.
void release_when_idle(Backend& backend, const Block& block) {
  block.usage.for_each_queue([](Queue& user) {
    try {
      user.finish();
    } catch (const DeviceError&) {  // the next call on it reports that
    }
  });
  backend.release(block.memory, block.bytes);
}

void discard(Backend& backend, const Block& block) noexcept {
  try {
    release_when_idle(backend, block);
  } catch (const std::exception&) {  // better lost than freed under running work
  }
}

}  // namespace

bool all_reached(const Markers& markers) {
  return std::all_of(markers.begin(), markers.end(),
                     [](const auto& marker) { return marker->is_reached(); });
}

void Usage::order(const std::shared_ptr<Queue>& queue, bool writes) {
  const bool follows_writer =
      writer == queue || std::find(readers.begin(), readers.end(), queue) != readers.end();
  if (writer && !follows_writer) queue->wait_for(*writer);
  if (!writes) {
    if (!follows_writer) readers.push_back(queue);
    return;
  }
  for (const auto& reader : readers) {
    if (reader != queue) queue->wait_for(*reader);
  }
  readers.clear();
  if (writer != queue) writer = queue;
}

void Usage::finish() noexcept {
  try {
    for_each_queue([](Queue& queue) { queue.finish(); });
  } catch (const std::exception&) {  // the next call on the device reports it
  }
}

std::vector<Block>& MemoryPool::cached_of(std::int64_t bytes) {
  if (bytes != recent_bytes_) {
    recent_ = &cached_[bytes];
    recent_bytes_ = bytes;
  }
  return *recent_;
}

Block MemoryPool::take(std::int64_t bytes, Queue* queue) {
  // The CPU's blocks have no usage to look at or to move, and a small call there is mostly this.
  if (queue == nullptr && bytes <= least_cache_allowance) {
    const std::int64_t rounded = size_class(bytes);
    const std::scoped_lock lock(mutex_);
    if (std::vector<Block>& blocks = cached_of(rounded); limit_ == 0 && !blocks.empty()) {
      const Memory memory = blocks.back().memory;
      blocks.pop_back();
      count_reused(rounded);
      return {memory, rounded, {}, 0};
    }
  }
  return take_any(bytes, queue);
}

Block MemoryPool::take_any(std::int64_t bytes, Queue* queue) {
  const std::int64_t largest = backend_.info().limits.max_allocation_bytes;
  if (bytes > largest) {
    fail<OutOfMemory>("{}: one tensor can have at most {} bytes, got {}", device_text_, largest,
                      bytes);
  }
  const std::int64_t rounded = std::min(size_class(bytes), largest);
  if (auto block = take_cached(rounded, queue)) return std::move(*block);
  if (auto block = take_new(rounded)) return std::move(*block);
  trim();
  if (auto block = take_new(std::min(round_up(bytes, smallest_block), largest))) {
    return std::move(*block);
  }
  const std::scoped_lock lock(mutex_);
  fail<OutOfMemory>("{}: cannot allocate {} bytes, with {} in use and {}", device_text_, bytes,
                    stats_.bytes_in_use,
                    limit_ > 0 ? fmt::format("a limit of {}", limit_)
                               : fmt::format("{} on the device", backend_.info().memory));
}

std::optional<Block> MemoryPool::take_cached(std::int64_t bytes, Queue* queue) {
  const std::scoped_lock lock(mutex_);
  // The list is made here, so that giving a block back seldom has to allocate.
  std::vector<Block>& blocks = cached_of(bytes);
  // A block that was in use when the limit was set may be larger than that allows.
  if (blocks.empty() || (limit_ > 0 && stats_.bytes_in_use + bytes > limit_)) return std::nullopt;
  const auto own = std::find_if(blocks.rbegin(), blocks.rend(), [&](const Block& block) {
    return is_only_used_on(block.usage, queue);
  });
  const auto chosen = own == blocks.rend() ? take_over(blocks, *queue) : std::prev(own.base());
  if (chosen == blocks.end()) return std::nullopt;
  Block block = std::move(*chosen);
  block.ends.clear();
  blocks.erase(chosen);
  count_reused(bytes);
  return block;
}

std::optional<Block> MemoryPool::take_new(std::int64_t bytes) {
  std::int64_t allowance = 0;
  {
    const std::scoped_lock lock(mutex_);
    allowance = std::max(2 * stats_.peak_bytes, least_cache_allowance);
    if (limit_ > 0) {
      allowance = std::min(allowance, limit_ - stats_.bytes_in_use - reserved_ - bytes);
    }
    if (allowance < 0) return std::nullopt;
    reserved_ += bytes;
  }
  std::optional<Memory> memory;
  std::exception_ptr failure;
  try {
    shrink_cache_to(allowance);
    memory = backend_.allocate(bytes);
  } catch (...) {
    failure = std::current_exception();
  }
  const std::scoped_lock lock(mutex_);
  reserved_ -= bytes;
  if (failure) std::rethrow_exception(failure);
  if (!memory) return std::nullopt;
  count_taken(bytes);
  return Block{*memory, bytes, {}, 0};
}

void MemoryPool::count_taken(std::int64_t bytes) {
  stats_.bytes_in_use += bytes;
  ++stats_.active_buffers;
  stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.bytes_in_use);
}

void MemoryPool::count_reused(std::int64_t bytes) {
  stats_.bytes_cached -= bytes;
  --stats_.pooled_buffers;
  count_taken(bytes);
}

void MemoryPool::give_back(Block&& block) noexcept {
  try {
    const std::scoped_lock lock(mutex_);
    const std::int64_t bytes = block.bytes;
    stats_.bytes_in_use -= bytes;
    --stats_.active_buffers;
    block.freed_at = ++clock_;
    cached_of(bytes).push_back(std::move(block));
    stats_.bytes_cached += bytes;
    ++stats_.pooled_buffers;
  } catch (const std::bad_alloc&) {
    discard(backend_, block);  // NOLINT(bugprone-use-after-move): a failed push moves nothing
  }
}

void MemoryPool::give_to_system(const Block& block) noexcept {
  discard(backend_, block);
  const std::scoped_lock lock(mutex_);
  stats_.bytes_in_use -= block.bytes;
  --stats_.active_buffers;
}

void MemoryPool::shrink_cache_to(std::int64_t bytes) {
  std::vector<Block> evicted;
  {
    const std::scoped_lock lock(mutex_);
    if (stats_.bytes_cached <= bytes) return;
    const std::uint64_t newest = newest_to_evict(cached_, stats_.bytes_cached - bytes);
    evicted.reserve(stats_.pooled_buffers);
    for (auto& [size, blocks] : cached_) {
      const auto kept = std::find_if(blocks.begin(), blocks.end(),
                                     [&](const Block& block) { return block.freed_at > newest; });
      stats_.bytes_cached -= size * (kept - blocks.begin());
      std::move(blocks.begin(), kept, std::back_inserter(evicted));
      blocks.erase(blocks.begin(), kept);
    }
    stats_.pooled_buffers -= std::ssize(evicted);
    std::erase_if(cached_, [](const auto& list) { return list.second.empty(); });
    recent_bytes_ = 0;
  }
  try {
    for (; !evicted.empty(); evicted.pop_back()) release_when_idle(backend_, evicted.back());
  } catch (...) {
    // Their work could not be waited for, so they go back.
    for (Block& block : evicted) {
      {
        const std::scoped_lock lock(mutex_);
        stats_.bytes_in_use += block.bytes;
        ++stats_.active_buffers;
      }
      give_back(std::move(block));
    }
    throw;
  }
}

void MemoryPool::set_limit(std::int64_t bytes) {
  std::int64_t in_use = 0;
  {
    const std::scoped_lock lock(mutex_);
    limit_ = bytes;
    in_use = stats_.bytes_in_use;
  }
  if (bytes > 0) shrink_cache_to(std::max<std::int64_t>(bytes - in_use, 0));
}

Stats MemoryPool::stats() {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

}  // namespace treadle::detail
