// The memory outside its temporaries that a trace reads and writes.
#pragma once

#include "graph/trace.hpp"

namespace treadle::detail {

/// A graph takes its arguments and its captured storages to be apart. This tells whether a call
/// breaks that in a way that matters, in time that grows as n log n with their number.
class Footprint {
 public:
  explicit Footprint(const Trace& trace);

  bool writes_argument(std::size_t position) const { return writes_argument_[position]; }
  /// Each once.
  const std::vector<std::shared_ptr<Storage>>& captured_written() const {
    return written_storages_;
  }

  /// Whether something that the function writes overlaps another argument or captured tensor.
  bool has_overlap(std::span<const Tensor> arguments) const;

 private:
  /// A range of bytes, each end of which is a memory space and a place in that.
  struct Span {
    Span(const Tensor& tensor, bool is_written);

    std::pair<std::uintptr_t, std::int64_t> first;
    std::pair<std::uintptr_t, std::int64_t> last;
    bool is_written;
  };
  using Spans = std::vector<Span>;

  static Spans merged(Spans spans);
  static bool meets(const Span& span, const Spans& merged);
  static bool written_one_meets_another(Spans spans);

  std::vector<bool> writes_argument_;
  std::vector<std::shared_ptr<Storage>> written_storages_;
  bool writes_any_argument_ = false;
  bool captures_overlap_ = false;
  // In order, and apart from each other.
  Spans captured_;
  Spans captured_written_;
};

}  // namespace treadle::detail
