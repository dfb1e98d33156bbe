// Work that is handed out in pieces which shrink towards its end. Long pieces cost little to start,
// and short ones let threads of different speeds finish together.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "core/shapes.hpp"
#include "cpu/threads/share.hpp"

namespace treadle::detail::cpu {

class TaperedWork {
 public:
  static constexpr std::int64_t most_units = std::numeric_limits<std::int32_t>::max();

  /// A piece lies within one run. All but `runs` count units.
  struct Sizes {
    std::int64_t runs;
    std::int64_t run_length;
    std::int64_t longest_piece;
    /// An owner finishes fewer than this before another thread could get ready for their run.
    std::int64_t fewest_to_join;
  };

  TaperedWork(const Sizes& sizes, std::int64_t workers)
      : sizes_(sizes), workers_(static_cast<std::size_t>(workers)) {
    const std::int64_t units = sizes.runs * sizes.run_length;
    for (std::int64_t i = 0; i < workers; ++i) {
      workers_[i].share.assign({units * i / workers, units * (i + 1) / workers});
    }
  }

  /// Calls `body(piece)` for all the pieces of this worker's share, and then for some of the
  /// others'. Each task of a parallel_for is one worker.
  template <class Body>
  void serve(std::int64_t worker, const Body& body) {
    const std::int64_t count = std::ssize(workers_);
    std::int64_t run = -1;
    for (std::int64_t i = 0; i < count; ++i) {
      // The nearest shares are the likeliest to be of a run that this thread has in its cache.
      const std::int64_t distance = i % 2 == 1 ? count - (i + 1) / 2 : i / 2;
      Share& share = workers_[(worker + distance) % count].share;
      const auto length_of = [&](Range left) { return piece_length(left, i == 0, run); };
      while (const std::optional<Range> piece = share.take(i == 0, length_of)) {
        run = piece->first / sizes_.run_length;
        body(*piece);
      }
    }
  }

 private:
  struct alignas(128) Worker {
    Share share;
  };

  std::int64_t piece_length(Range left, bool is_owner, std::int64_t last_run) const {
    const std::int64_t units = left.last - left.first;
    const std::int64_t length = sizes_.run_length;
    const bool joins = !is_owner && (left.last - 1) / length != last_run;
    if (joins && units < sizes_.fewest_to_join) return 0;
    const std::int64_t in_run =
        is_owner ? length - left.first % length : (left.last - 1) % length + 1;
    return std::min({ceil_div(units, 2), in_run, sizes_.longest_piece});
  }

  Sizes sizes_;
  std::vector<Worker> workers_;
};

}  // namespace treadle::detail::cpu
