// The taps of a Resize in a GPU's memory.
#pragma once

#include <mutex>
#include <tuple>

#include "core/resize_taps.hpp"
#include "gpu/pool/window.hpp"

namespace treadle::detail::gpu {

struct DeviceTaps {
  /// `runs`, `weights`, and for each axis `runs_at`, `weights_at` and `taps`.
  void bind(KernelBuilder& kernel, bool has_depth) const;

  /// Each output's first input and count, as the kernel's `Index`.
  Tensor runs;
  /// In the same storage, so that one upload brings both.
  Tensor weights;
  /// Where each axis starts in those, and the weights that each of its outputs has room for.
  Triple runs_at{};
  Triple weights_at{};
  Triple widths{};
};

/// A device's last few tables. An upload would take longer than resizing an image of a megapixel.
class RecentTaps {
 public:
  using Key = std::tuple<ResizeKey, DType, std::int64_t, bool>;

  std::optional<DeviceTaps> find(const Key& key);
  void add(const Key& key, const DeviceTaps& taps);
  void clear();

 private:
  std::mutex mutex_;
  RecentValues<Key, DeviceTaps> recent_;
};

/// Ready to be read by a launch. Each output has room for at least `least_width` weights.
DeviceTaps upload_taps(Launcher& launcher, const Call& call, const ResizeTaps& taps,
                       std::int64_t least_width, bool is_wide);

}  // namespace treadle::detail::gpu
