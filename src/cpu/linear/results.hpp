// Takes finished blocks of results through a call's epilogue and into its output.
#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "cpu/expr/kernels.hpp"
#include "cpu/linear/grid.hpp"
#include "cpu/operands.hpp"

namespace treadle::detail::cpu::linear {

/// Each slot's step along each axis of a grid.
using SlotSteps = std::array<PerSlot, 5>;

/// For an output of (batch, channels, space...). The primitive's own inputs get steps of 0.
SlotSteps image_slot_steps(const Call& call);

/// One gapless value to add for each channel, if `values` is set, and then perhaps `relu`.
struct ChannelBias {
  const std::byte* values = nullptr;
  bool rectifies = false;
};

class Results {
 public:
  Results(const Call& call, const Kernels& kernels, const SlotSteps& steps);

  /// `offsets`, moved on to `index`.
  PerSlot offsets_of(const PerAxis& index, PerSlot offsets = {}) const;
  /// One slot's step along each axis.
  PerAxis steps_of(std::size_t slot) const;
  PerAxis out_steps() const { return steps_of(call_.out_slot()); }

  /// Whether `store` has one to apply.
  bool has_epilogue() const { return has_epilogue_ || activation_ != nullptr; }
  /// Leaves the epilogue to the caller, if that is all it does. `sizes` are the whole output's. A
  /// caller with gapless channels may also be left `relu`, or leave an activation to `store`.
  ChannelBias take_channel_bias(const PerAxis& sizes, bool has_gapless_channels = false);
  /// Leaves the epilogue to the micro-kernel, if that can do all but a last activation. The caller
  /// must then use `set_terms`, on products whose rows are consecutive positions and whose columns
  /// are channels.
  void fuse_into_products(const PerAxis& sizes);
  bool is_fused() const { return fused_.has_value(); }
  /// For one block of the depth, whose `out` is set and whose first result is at `offsets`.
  void set_terms(Product& product, const PerSlot& offsets, bool is_first, bool is_last) const;

  /// Where results may be written straight into the output, if it has their type; else null.
  std::byte* place_in_output(const PerSlot& offsets) const;
  /// Finishes a block, whose `values` may lie at their place in the output already. It may
  /// overwrite them.
  void store(const PerSlot& offsets, const PerAxis& sizes, const std::byte* values,
             const PerAxis& value_steps) const;

 private:
  /// An input of the epilogue, as a matrix of positions by channels.
  struct Term {
    std::size_t slot = 0;
    std::int64_t row_step = 0;
    std::int64_t column_step = 0;
  };
  /// An epilogue that the micro-kernel can do: result + addend + residual, perhaps rectified.
  /// Or else that sum goes through one of the activations that have a kernel.
  struct SimpleEpilogue {
    std::optional<Term> addend;
    std::optional<Term> residual;
    bool rectifies = false;
    Kernel activation = nullptr;
  };

  std::optional<SimpleEpilogue> simple_epilogue(const PerAxis& sizes) const;
  Addend addend_at(const std::optional<Term>& term, const PerSlot& offsets) const;
  void activate(const PerAxis& sizes, std::byte* values, const PerAxis& steps) const;
  void evaluate(const PerSlot& offsets, const PerAxis& sizes, const std::byte* values,
                const PerAxis& value_steps) const;

  const Call& call_;
  const Kernels& kernels_;
  SlotSteps steps_;
  std::byte* out_;
  bool has_epilogue_;
  std::optional<SimpleEpilogue> fused_;
  /// What is left of an epilogue whose sums the caller has taken.
  Kernel activation_ = nullptr;
};

}  // namespace treadle::detail::cpu::linear
