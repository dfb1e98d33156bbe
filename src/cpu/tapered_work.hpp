// Work that is handed out in pieces which shrink towards its end. Long pieces cost little to start,
// and short ones let threads of different speeds finish together.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "core/shapes.hpp"
#include "cpu/share.hpp"

namespace treadle::detail::cpu {

class TaperedWork {
 public:
  static constexpr std::int64_t most_units = std::numeric_limits<std::int32_t>::max();

  /// `runs` runs of `run_length` units. A piece lies within one run, and has at most `longest`.
  TaperedWork(std::int64_t runs, std::int64_t run_length, std::int64_t longest, std::int64_t seats)
      : run_length_(run_length), longest_(longest), seats_(static_cast<std::size_t>(seats)) {
    const std::int64_t units = runs * run_length;
    for (std::int64_t i = 0; i < seats; ++i) {
      seats_[i].share.assign({units * i / seats, units * (i + 1) / seats});
    }
  }

  /// Calls `body(piece)` for pieces of this seat's share and then of the others', until none is
  /// left. Each task of a parallel_for takes one seat.
  template <class Body>
  void serve(std::int64_t seat, const Body& body) {
    const std::int64_t count = std::ssize(seats_);
    for (std::int64_t i = 0; i < count; ++i) {
      // The nearest shares are the likeliest to be of a run that this thread has in its cache.
      const std::int64_t distance = i % 2 == 1 ? count - (i + 1) / 2 : i / 2;
      Share& share = seats_[(seat + distance) % count].share;
      const auto length_of = [&](Range left) {
        const std::int64_t in_run =
            i == 0 ? run_length_ - left.first % run_length_ : (left.last - 1) % run_length_ + 1;
        return std::min({ceil_div(left.last - left.first, 2), in_run, longest_});
      };
      while (const std::optional<Range> piece = share.take(i == 0, length_of)) body(*piece);
    }
  }

 private:
  struct alignas(128) Seat {
    Share share;
  };

  std::int64_t run_length_;
  std::int64_t longest_;
  std::vector<Seat> seats_;
};

}  // namespace treadle::detail::cpu
