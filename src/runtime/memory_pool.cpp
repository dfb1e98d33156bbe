#include "runtime/memory_pool.hpp"

#include <algorithm>
#include <bit>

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

}  // namespace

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
    if (writer) writer->finish();
    for (const auto& reader : readers) reader->finish();
  } catch (const Error&) {  // the next call on the device reports it
  }
}

Block MemoryPool::take(std::int64_t bytes, const Queue* queue) {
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

std::optional<Block> MemoryPool::take_cached(std::int64_t bytes, const Queue* queue) {
  const std::scoped_lock lock(mutex_);
  // The list is made here, so that giving a block back seldom has to allocate.
  std::vector<Block>& blocks = cached_[bytes];
  if (blocks.empty()) return std::nullopt;
  // Failing a block of this queue's own, the oldest is the least likely to make it wait.
  const auto own = std::find_if(blocks.rbegin(), blocks.rend(), [&](const Block& block) {
    return !block.usage.writer || block.usage.writer.get() == queue;
  });
  const auto chosen = own == blocks.rend() ? blocks.begin() : std::prev(own.base());
  Block block = std::move(*chosen);
  blocks.erase(chosen);
  stats_.bytes_cached -= bytes;
  --stats_.pooled_buffers;
  count_taken(bytes);
  return block;
}

std::optional<Block> MemoryPool::take_new(std::int64_t bytes) {
  std::int64_t allowance = 0;
  {
    const std::scoped_lock lock(mutex_);
    allowance = std::max(2 * stats_.peak_bytes, least_cache_allowance);
    if (limit_ > 0) allowance = std::min(allowance, limit_ - stats_.bytes_in_use - bytes);
  }
  if (allowance < 0) return std::nullopt;
  shrink_cache_to(allowance);
  const std::optional<Memory> memory = backend_.allocate(bytes);
  if (!memory) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  count_taken(bytes);
  return Block{*memory, bytes, {}, 0};
}

void MemoryPool::count_taken(std::int64_t bytes) {
  stats_.bytes_in_use += bytes;
  ++stats_.active_buffers;
  stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.bytes_in_use);
}

void MemoryPool::give_back(Block&& block) noexcept {
  const std::scoped_lock lock(mutex_);
  stats_.bytes_in_use -= block.bytes;
  --stats_.active_buffers;
  stats_.bytes_cached += block.bytes;
  ++stats_.pooled_buffers;
  block.freed_at = ++clock_;
  cached_[block.bytes].push_back(std::move(block));
}

void MemoryPool::shrink_cache_to(std::int64_t bytes) {
  std::vector<Block> evicted;
  {
    const std::scoped_lock lock(mutex_);
    if (stats_.bytes_cached <= bytes) return;
    for (auto& [size, blocks] : cached_) {
      std::move(blocks.begin(), blocks.end(), std::back_inserter(evicted));
    }
    cached_.clear();
    std::sort(evicted.begin(), evicted.end(),
              [](const Block& a, const Block& b) { return a.freed_at < b.freed_at; });
    auto kept = evicted.begin();
    for (; stats_.bytes_cached > bytes; ++kept) {
      stats_.bytes_cached -= kept->bytes;
      --stats_.pooled_buffers;
    }
    for (auto it = kept; it != evicted.end(); ++it) cached_[it->bytes].push_back(std::move(*it));
    evicted.erase(kept, evicted.end());
  }
  for (Block& block : evicted) {
    block.usage.finish();
    backend_.release(block.memory, block.bytes);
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
