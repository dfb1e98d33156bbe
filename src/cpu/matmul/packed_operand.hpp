// A matmul's constant operand, in the form that the micro-kernel reads best.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "cpu/linear/blocking.hpp"
#include "cpu/matmul/orientation.hpp"

namespace treadle::detail::cpu::linear {

/// The right operand becomes panels, and the left one gapless rows of the compute type. A matrix
/// that several batches share is kept once.
class PackedOperand {
 public:
  /// The operand that is worth it, if any.
  static std::optional<PackedOperand> choose(const Kernels& kernels, const Orientation& view,
                                             const Loops& batch);

  bool is_right() const { return slot_ == view_.right_slot; }
  Packing packing() const;
  void pack(std::byte* memory) const;

  // The matrix of one batch, in the memory that `pack` wrote.
  Grid left(const std::byte* memory, std::int64_t batch) const;
  Panels right(const std::byte* memory, std::int64_t batch) const;

 private:
  PackedOperand(const Kernels& kernels, const Orientation& view, const Loops& batch,
                std::size_t slot)
      : kernels_(kernels), view_(view), batch_(batch), slot_(slot) {}

  bool is_compact() const;
  PerAxis left_steps() const { return matrix_steps(padded_row(kernels_, view_.depth), 1); }
  std::int64_t matrix_bytes() const;
  std::int64_t matrix_count() const;
  std::int64_t matrix_of(std::int64_t batch) const;

  const Kernels& kernels_;
  const Orientation& view_;
  const Loops& batch_;
  std::size_t slot_;
};

}  // namespace treadle::detail::cpu::linear
