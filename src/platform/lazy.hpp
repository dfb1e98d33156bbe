#pragma once

#include <atomic>
#include <memory>

namespace treadle::detail {

/// A value that is made on first use, and again if that throws: `std::call_once` then hangs with
/// some C libraries. Threads that race may each make one, and all get the one that is kept.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete value_.load(); }

  template <class Make>
  const T& get(const Make& make) {
    T* kept = value_.load(std::memory_order_acquire);
    if (kept != nullptr) return *kept;
    auto made = std::make_unique<T>(make());
    return value_.compare_exchange_strong(kept, made.get()) ? *made.release() : *kept;
  }

 private:
  std::atomic<T*> value_ = nullptr;
};

}  // namespace treadle::detail
