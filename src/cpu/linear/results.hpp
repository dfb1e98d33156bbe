// Takes finished blocks of results through a call's epilogue and into its output.
#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "cpu/linear/grid.hpp"
#include "cpu/operands.hpp"

namespace treadle::detail::cpu::linear {

/// Each slot's step along each axis of a grid.
using SlotSteps = std::array<PerSlot, 5>;

/// For an output of (batch, channels, space...). The primitive's own inputs get steps of 0.
SlotSteps image_slot_steps(const Call& call);

class Results {
 public:
  Results(const Call& call, const Kernels& kernels, const SlotSteps& steps);

  /// `offsets`, moved on to `index`.
  PerSlot offsets_of(const PerAxis& index, PerSlot offsets = {}) const;
  /// One slot's step along each axis.
  PerAxis steps_of(std::size_t slot) const;
  PerAxis out_steps() const { return steps_of(call_.out_slot()); }

  bool has_epilogue() const { return has_epilogue_; }
  /// The slot of the input that the epilogue adds to the result, if that is all that it does.
  std::optional<std::size_t> addend_slot() const;
  /// The caller promises to add that input itself, which leaves nothing for the epilogue to do.
  void skip_epilogue() { has_epilogue_ = false; }
  /// Calls `skip_epilogue` and gives the addend if it is one gapless value for each channel.
  const std::byte* take_channel_bias(const PerAxis& sizes);

  /// Where results may be written straight into the output, if it has their type; else null.
  std::byte* place_in_output(const PerSlot& offsets) const;
  /// Finishes a block, whose `values` may lie at their place in the output already.
  void store(const PerSlot& offsets, const PerAxis& sizes, const std::byte* values,
             const PerAxis& value_steps) const;

 private:
  void evaluate(const PerSlot& offsets, const PerAxis& sizes, const std::byte* values,
                const PerAxis& value_steps) const;

  const Call& call_;
  const Kernels& kernels_;
  SlotSteps steps_;
  std::byte* out_;
  bool has_epilogue_;
};

}  // namespace treadle::detail::cpu::linear
