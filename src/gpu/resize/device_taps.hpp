// The taps of a Resize in a GPU's memory.
#pragma once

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

/// Ready to be read by a launch. Each output has room for at least `least_width` weights.
DeviceTaps upload_taps(Launcher& launcher, const Call& call, const ResizeTaps& taps,
                       std::int64_t least_width, bool is_wide);

}  // namespace treadle::detail::gpu
