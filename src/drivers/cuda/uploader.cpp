#include "drivers/cuda/uploader.hpp"

#include <algorithm>
#include <cstring>

#include "cpu/threads/threads.hpp"
#include "drivers/cuda/queue.hpp"
#include "treadle/error.hpp"

namespace treadle::detail::cuda {
namespace {

constexpr std::int64_t piece_bytes = 4 << 20;
constexpr std::size_t most_pieces = 16;
/// Up to this size, the driver puts ordinary memory into the stream itself, and does not wait.
constexpr std::int64_t largest_inline_copy = 64 << 10;

bool is_known_to_driver(const void* memory) {
  unsigned memory_type = 0;
  void* answer = &memory_type;
  api().pointer_attributes(1, &pointer_memory_type, &answer, reinterpret_cast<Address>(memory));
  return memory_type != 0;
}

/// One core copies at a fraction of the bus's speed.
void copy_in_parallel(void* to, const std::byte* from, std::int64_t bytes) {
  constexpr std::int64_t share = 256 << 10;
  cpu::parallel_for((bytes + share - 1) / share, [&](std::int64_t task) {
    const std::int64_t start = task * share;
    std::memcpy(static_cast<std::byte*>(to) + start, from + start, std::min(share, bytes - start));
  });
}

}  // namespace

void Uploader::upload(Queue& queue, Address to, const void* source, std::int64_t bytes) {
  Handle stream = CudaQueue::stream_of(queue);
  if (bytes <= largest_inline_copy && !is_known_to_driver(source)) {
    return check(api().upload(to, source, bytes, stream), "uploading");
  }
  for (std::int64_t done = 0; done < bytes; done += piece_bytes) {
    const std::byte* from = static_cast<const std::byte*>(source) + done;
    void* piece = take_piece();
    if (piece == nullptr) {
      check(api().upload(to + done, from, bytes - done, stream), "uploading");
      return queue.finish();
    }
    const std::int64_t size = std::min(piece_bytes, bytes - done);
    copy_in_parallel(piece, from, size);
    const Status status = api().upload(to + done, piece, size, stream);
    give_back(piece, queue);
    check(status, "uploading");
  }
}

void* Uploader::take_piece() {
  std::unique_lock lock(mutex_);
  auto chosen = std::find_if(pieces_.begin(), pieces_.end(),
                             [](const Piece& piece) { return piece.drained->is_reached(); });
  if (chosen == pieces_.end() && pieces_.size() < most_pieces) {
    lock.unlock();
    void* memory = nullptr;
    return api().allocate_pinned(&memory, piece_bytes, 0) == 0 ? memory : nullptr;
  }
  if (chosen == pieces_.end()) chosen = pieces_.begin();
  const Piece piece = std::move(*chosen);
  pieces_.erase(chosen);
  lock.unlock();
  piece.drained->wait();
  return piece.memory;
}

void Uploader::give_back(void* piece, Queue& queue) {
  std::shared_ptr<Marker> drained;
  try {
    drained = queue.mark();
  } catch (const OutOfMemory&) {
    drained = queue.Queue::mark();  // it waits instead, and so the piece is not lost
  }
  const std::scoped_lock lock(mutex_);
  pieces_.push_back({piece, std::move(drained)});
}

}  // namespace treadle::detail::cuda
