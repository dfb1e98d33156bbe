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

  /// Whether `store` has one to apply.
  bool has_epilogue() const { return has_epilogue_; }
  /// If all the epilogue does is add one gapless value for each channel, it gives those values,
  /// which the caller must then add. Else null. `sizes` are the whole output's.
  const std::byte* take_channel_bias(const PerAxis& sizes);
  /// Leaves the epilogue to the micro-kernel, if that can do all of it. The caller must then use
  /// `set_terms`, on products whose rows are consecutive positions and whose columns are channels.
  void fuse_into_products(const PerAxis& sizes);
  bool is_fused() const { return fused_.has_value(); }
  /// For one block of the depth, whose `out` is set and whose first result is at `offsets`.
  void set_terms(Product& product, const PerSlot& offsets, bool is_first, bool is_last) const;

  /// Where results may be written straight into the output, if it has their type; else null.
  std::byte* place_in_output(const PerSlot& offsets) const;
  /// Finishes a block, whose `values` may lie at their place in the output already.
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
  struct SimpleEpilogue {
    std::optional<Term> addend;
    std::optional<Term> residual;
    bool rectifies = false;
  };

  std::optional<SimpleEpilogue> simple_epilogue(const PerAxis& sizes) const;
  Addend addend_at(const std::optional<Term>& term, const PerSlot& offsets) const;
  void evaluate(const PerSlot& offsets, const PerAxis& sizes, const std::byte* values,
                const PerAxis& value_steps) const;

  const Call& call_;
  const Kernels& kernels_;
  SlotSteps steps_;
  std::byte* out_;
  bool has_epilogue_;
  std::optional<SimpleEpilogue> fused_;
};

}  // namespace treadle::detail::cpu::linear
