// The driver for windows that read few channels: pooling, and depthwise and narrow convolutions.
// A task copies a patch, has a kernel compute runs of whole vectors from it, and stores them.
// Channels-last images mostly need no patch: their taps point into the image, or at a row of
// padding.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "cpu/linear/patch.hpp"
#include "cpu/linear/results.hpp"

namespace treadle::detail::cpu::linear {

/// Outputs that one call of a kernel can compute.
///
/// With `row_vectors` it is one plane of a box, for each of its groups in turn. It is taken as one
/// long row that runs through the patch's margins, where the results are dropped. With
/// `channel_vectors` it is all or part of a row, with all its groups in the lanes.
struct Run {
  // Both count channels from the box's first.
  const std::byte* source_of(const Kernels& kernels, std::int64_t channel) const {
    return static_cast<const std::byte*>(fold.source) +
           channel * source_channel_step * kernels.item;
  }
  std::byte* out_of(const Kernels& kernels, std::int64_t channel) const {
    return static_cast<std::byte*>(fold.out) + channel * out_channel_step * kernels.item;
  }

  /// `fold` for another of the box's groups, each of which is one channel.
  void move_to_group(const Kernels& kernels, std::int64_t group, Fold& moved) const;

  /// The outputs, with groups as the channels.
  Box box;
  /// Set up for the first group, but for its kind and what that needs.
  Fold fold;
  /// The distance between channels in the source, and in the results.
  std::int64_t source_channel_step = 0;
  std::int64_t out_channel_step = 0;
  std::array<std::int64_t, 2> lookahead_channel_bytes{};
};

class Sweep {
 public:
  using Compute = std::function<void(const Run&)>;

  /// `layout` is `row_vectors`, or if each group is one channel, `channel_vectors`.
  Sweep(const Kernels& kernels, const Sliding& sliding, std::int64_t groups, PatchLayout layout);

  /// The layout that suits groups of one channel.
  static PatchLayout layout_for(const Kernels& kernels, const Sliding& sliding);

  const Patch& patch() const { return patch_; }
  const std::vector<std::int64_t>& taps() const { return taps_; }

  /// `padding` is the bits of one element.
  void run(const Results& results, std::uint64_t padding, const Compute& compute) const;

 private:
  /// Where the results of a box go.
  struct Values {
    std::byte* data;
    PerAxis steps;
    /// The box's place in the output, if the results will have to be copied there; else null.
    const std::byte* out = nullptr;
    PerAxis out_steps{};
  };

  bool has_lanes() const { return layout_ == PatchLayout::channel_vectors; }
  bool can_read_in_place() const;
  PerAxis choose_box() const;
  PerAxis value_steps(const PerAxis& sizes) const;
  template <class Visit>
  void for_each_run(const Box& box, const Values& values, const Visit& visit) const;
  /// Where the input that is new to the window of `output` starts.
  Lookahead input_lookahead(PerAxis output) const;
  void run_on_patch(const Box& box, const Box& next, const Values& values, std::uint64_t padding,
                    const Compute& compute) const;
  void run_in_place(const Box& box, const Values& values, const std::byte* padding_row,
                    const Compute& compute) const;

  const Kernels& kernels_;
  const Sliding& sliding_;
  PatchLayout layout_;
  std::int64_t group_inputs_;
  std::int64_t group_outputs_;
  /// It has groups as its channels, and so has `box_`.
  PerAxis total_;
  bool reads_in_place_;
  PerAxis box_;
  Patch patch_;
  std::vector<std::int64_t> taps_;
};

}  // namespace treadle::detail::cpu::linear
