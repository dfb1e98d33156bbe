// Binds a call's operands to a kernel, as parameters and the macros that reach them. A place is an
// array with each slot's offset, in elements.
#pragma once

#include <initializer_list>

#include "core/loops.hpp"
#include "gpu/codegen/kernel_builder.hpp"

namespace treadle::detail::gpu {

/// How each slot lies along the `width` (1 or 4) elements that a thread handles together.
struct VectorAxis {
  /// Single elements.
  VectorAxis() = default;
  /// Along the last loop of `along`, whose size is a multiple of four. Positions also step through
  /// `others`.
  VectorAxis(const Loops& along, std::initializer_list<const Loops*> others);

  /// Whether the slot's four elements can be moved as one aligned vector.
  bool is_packed(std::size_t slot, const Tensor& tensor) const;

  int width = 1;
  std::array<std::int64_t, max_slots> steps{};
  /// Whether every other step of the slot is a multiple of four.
  std::array<bool, max_slots> keeps_alignment{};
};

/// A vector axis along `along` if its size allows and that packs `tensor`, else single elements.
VectorAxis vectors_if_packed(const Loops& along, std::initializer_list<const Loops*> others,
                             std::size_t slot, const Tensor& tensor);

bool is_aligned(const Tensor& tensor, std::int64_t bytes);
bool is_vector_aligned(const Tensor& tensor);

/// Whether a count or an offset is too large for 32-bit indices, with room to step past the end.
constexpr bool is_wide(std::int64_t count) { return count > std::int64_t{1} << 30; }
bool is_wide(const Call& call);

/// `START(place)`, `START_FROM(place, other)`, and `OUT`, the output's slot.
void bind_places(KernelBuilder& kernel, const Call& call);

/// `STEP_<name>(place, position)`, which moves the slots [first, last) to a position in `loops`.
void bind_loops(KernelBuilder& kernel, const char* name, const Loops& loops, std::size_t first = 0,
                std::size_t last = max_slots);

/// `LOAD_<id>(offset)`, the value of one element.
void bind_elements(KernelBuilder& kernel, std::size_t id, const Tensor& tensor);
/// `READ_<id>(values, offset)`, which loads an aligned vector of four.
void bind_vectors(KernelBuilder& kernel, std::size_t id, const Tensor& tensor);
/// `READ_<slot>(values, offset)`, which loads along `axis` in the best way open to it.
void bind_input(KernelBuilder& kernel, const Call& call, std::size_t slot, const VectorAxis& axis);

/// `<name>(values, results, place)`, which evaluates `expr` along `axis`, as `dtype`.
void bind_expression(KernelBuilder& kernel, const char* name, const Call& call, const Expr& expr,
                     DType dtype, const VectorAxis& axis);

/// `Out`, `EPILOGUE` (see `bind_expression`), `WRITE(values, offset)`, and
/// `FINISH(results, place)`, which does both.
void bind_epilogue(KernelBuilder& kernel, const Call& call, const VectorAxis& axis);

/// `LANES`, `CORE_ROWS`, `CORE_COLUMNS`, `CORE_DEPTH` and `IS_BFLOAT`, for a kernel on fragments.
void define_fragments(KernelBuilder& kernel, const MatrixCores& cores, bool is_bfloat);

}  // namespace treadle::detail::gpu
