// Matmul on dot-product instructions.
#pragma once

#include <memory>

#include "cpu/linear/routine.hpp"
#include "cpu/narrow/kernels.hpp"

namespace treadle::detail::cpu::narrow {

/// Null if the ordinary kernels are as good. Sizes and the instruction set alone decide that.
/// It packs nothing ahead of time, so weights exist only as they were given.
std::unique_ptr<linear::Routine> make_routine(const Call& call, const MatmulLoops& loops);

/// A block of an operand, which may reach past its end.
struct Place {
  std::int64_t line;
  std::int64_t lines;
  std::int64_t k;
  std::int64_t depth;
};

/// A right operand that is no tensor, and is never held whole as words.
class Decoder {
 public:
  virtual ~Decoder() = default;

  /// The block's lines all exist.
  virtual void decode(const Place& at, std::byte* panels, std::int64_t panel_step) const = 0;
  /// The memory that decoding a block reads.
  virtual Region region(const Place& at) const = 0;
};

/// The call's first input times `right`, for kernels that split nothing.
void multiply_decoded(const Kernels& kernels, const Call& call, const MatmulLoops& loops,
                      const Decoder& right);

}  // namespace treadle::detail::cpu::narrow
