// The part of an image that a box of outputs reads, copied so that kernels need no bounds checks.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "core/call.hpp"
#include "cpu/linear/grid.hpp"

namespace treadle::detail::cpu::linear {

/// A window over a call's first input, always with three spatial axes. The window's members have
/// a meaning on those axes only.
struct Sliding {
  /// `kernel` has one size for each of the call's spatial axes.
  Sliding(const Call& call, const Dims& kernel, const Window& window);

  std::int64_t tap_count() const { return taps[depth_axis] * taps[height_axis] * taps[width_axis]; }
  /// Whether the channels are the input's innermost axis.
  bool is_channels_last() const;
  /// The index along `axis` that a tap of one output reads; nothing in the padding.
  std::optional<std::int64_t> place_of(const PerAxis& output, GridAxis axis,
                                       std::int64_t tap) const {
    const std::int64_t place = output[axis] * stride[axis] - padding[axis] + tap * dilation[axis];
    return place >= 0 && place < input_sizes[axis] ? std::optional(place) : std::nullopt;
  }
  /// Calls `visit` with the offset of each row of the input under one output's window, or with
  /// nothing for a row of the padding.
  template <class Visit>
  void visit_rows(const PerAxis& output, const Visit& visit) const {
    for (std::int64_t z = 0; z < taps[depth_axis]; ++z) {
      const auto plane = place_of(output, depth_axis, z);
      for (std::int64_t y = 0; y < taps[height_axis]; ++y) {
        const auto row = place_of(output, height_axis, y);
        std::optional<std::int64_t> offset;
        if (plane && row)
          offset =
              offset_of({output[image_axis], output[channel_axis], *plane, *row, 0}, input.steps);
        visit(offset);
      }
    }
  }
  /// The offset in the input of each tap of one output, or `outside` for those in the padding.
  void list_window(const PerAxis& output, std::int64_t outside, std::int64_t* offsets) const;

  Grid input;
  PerAxis input_sizes;
  PerAxis output_sizes;
  PerAxis taps;
  PerAxis stride;
  PerAxis padding;
  PerAxis dilation;
};

enum class PatchLayout : std::uint8_t {
  /// The channels lie side by side.
  interleaved,
  /// Likewise, and are padded to whole vectors.
  channel_vectors,
  /// Each channel has a plane of its own.
  planes,
  /// Likewise, and neighbouring outputs of a row read neighbouring elements, whatever the stride.
  row_vectors,
};

/// The layout of a copy that is padded, has the compute type, and fits in a cache. Output position
/// `index` of a box reads `offset_of(index, steps()) + tap_offsets()[tap]`.
///
/// Along each axis the copy is either a plain range of the input, or several phases that each hold
/// every stride-th element. Phases leave out what a long stride or a wide dilation skips.
class Patch {
 public:
  /// For boxes of up to `sizes`, whose channels are the input's.
  Patch(const Kernels& kernels, const Sliding& sliding, PatchLayout layout, const PerAxis& sizes);

  /// A multiple of 64. It includes room to read one vector past any element.
  std::int64_t bytes() const { return bytes_; }
  const PerAxis& steps() const { return steps_; }
  /// In the row-major order of the window.
  std::vector<std::int64_t> tap_offsets() const;

  /// `padding` is the bits of one element.
  void fill(const Box& box, std::uint64_t padding, std::byte* memory) const;

 private:
  struct Axis {
    std::int64_t phases = 1;
    std::int64_t length = 1;
    /// The distance in the input between neighbours in a phase.
    std::int64_t input_step = 1;
    /// Tap t is in phase t % phases, and (t / phases) * shift elements along it.
    std::int64_t shift = 0;
    std::int64_t phase_step = 0;
  };

  /// The elements [first, last) of a phase are in the input, where element 0 would be at `start`.
  struct Span {
    std::int64_t start;
    std::int64_t first;
    std::int64_t last;
  };

  Axis plan_axis(std::size_t axis, std::int64_t outputs, bool needs_phases) const;
  Span span_of(const Box& box, std::size_t axis, std::int64_t phase) const;

  const Kernels& kernels_;
  const Sliding& sliding_;
  PerAxis sizes_;
  std::array<Axis, 5> axes_{};
  /// Between neighbours in the copy.
  PerAxis element_steps_{};
  PerAxis steps_{};
  std::int64_t bytes_ = 0;
};

}  // namespace treadle::detail::cpu::linear
