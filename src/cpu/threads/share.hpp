#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

namespace treadle::detail::cpu {

/// The numbers [first, last).
struct Range {
  std::int64_t first;
  std::int64_t last;
};

/// A run of work, numbered below 2^31. Its owner takes from the front, and so goes on where its
/// caches are ready. Other threads take from the back.
class Share {
 public:
  void assign(Range range) {
    ends_.store({static_cast<std::int32_t>(range.first), static_cast<std::int32_t>(range.last)},
                std::memory_order_release);
  }

  /// `length_of` says how much to take of what is left, which is never empty. It may say 0.
  template <class Length>
  std::optional<Range> take(bool is_owner, const Length& length_of) {
    for (Ends ends = ends_.load(std::memory_order_relaxed); ends.first < ends.last;) {
      const auto length = static_cast<std::int32_t>(length_of(Range{ends.first, ends.last}));
      if (length == 0) break;
      const Ends rest =
          is_owner ? Ends{ends.first + length, ends.last} : Ends{ends.first, ends.last - length};
      if (ends_.compare_exchange_weak(ends, rest, std::memory_order_acquire)) {
        return is_owner ? Range{ends.first, rest.first} : Range{rest.last, ends.last};
      }
    }
    return std::nullopt;
  }

 private:
  struct alignas(8) Ends {
    std::int32_t first;
    std::int32_t last;
  };
  std::atomic<Ends> ends_{{0, 0}};
};

}  // namespace treadle::detail::cpu
