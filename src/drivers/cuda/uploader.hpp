// Uploads that wait neither for their stream nor for the copy itself.
#pragma once

#include <deque>
#include <mutex>

#include "drivers/cuda/api.hpp"
#include "runtime/backend.hpp"

namespace treadle::detail::cuda {

/// The driver holds a large copy from ordinary memory until the stream's earlier work is done, and
/// reads pinned memory only after the call has returned. So the bytes go through pinned pieces of
/// the library's own: the host fills one while the device drains another. The host waits only when
/// all are in flight. Pieces are never freed.
class Uploader {
 public:
  /// The device's context must be current.
  void upload(Queue& queue, Address to, const void* source, std::int64_t bytes);

 private:
  struct Piece {
    void* memory = nullptr;
    std::shared_ptr<Marker> drained{};
  };

  /// Null if the system will pin no memory.
  void* take_piece();
  void give_back(void* piece, Queue& queue);

  std::mutex mutex_;
  /// Those that no thread is filling, oldest first.
  std::deque<Piece> pieces_;
};

}  // namespace treadle::detail::cuda
