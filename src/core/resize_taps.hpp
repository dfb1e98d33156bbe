// The weights of a Resize. They are worked out on the host in float64, so every device gets the
// same ones, and positions are exact however large the image is.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "core/call.hpp"

namespace treadle::detail {

/// One axis. An output is the sum of a run of inputs, each times its weight.
struct AxisTaps {
  /// It may be empty, and then `first` is still within the input.
  struct Run {
    std::int64_t first = 0;
    std::int64_t count = 0;
  };

  std::int64_t inputs = 1;
  /// One for each output. Taps of weight 0 are left off its ends, so that an infinity there does
  /// not turn the result into NaN.
  std::vector<Run> runs;
  /// The longest run, and at least 1.
  std::int64_t width = 1;
  /// (outputs, width), with zeros after each run.
  std::vector<double> weights;

  std::int64_t outputs() const { return std::ssize(runs); }
};

/// Depth, height and width. The axes that an image lacks come first, and copy their one position.
using ResizeTaps = std::array<AxisTaps, 3>;

/// All that the taps depend on.
struct ResizeKey {
  explicit ResizeKey(const Call& call);
  bool operator==(const ResizeKey&) const = default;

  Resize resize;
  Dims inputs;
  Dims outputs;
};

std::shared_ptr<const ResizeTaps> resize_taps(const ResizeKey& key);

/// Whether the taps take little enough memory to be kept for a later call.
bool is_worth_keeping(const ResizeTaps& taps);

/// The values for the last few keys. A program resizes between the same sizes again and again.
template <class Key, class Value>
class RecentValues {
 public:
  /// Null if there is none.
  const Value* find(const Key& key) const {
    const auto found = std::ranges::find(entries_, key, &std::pair<Key, Value>::first);
    return found != entries_.end() ? &found->second : nullptr;
  }
  void add(const Key& key, const Value& value) {
    if (entries_.size() == capacity) entries_.erase(entries_.begin());
    entries_.emplace_back(key, value);
  }

 private:
  static constexpr std::size_t capacity = 16;
  std::vector<std::pair<Key, Value>> entries_;
};

}  // namespace treadle::detail
