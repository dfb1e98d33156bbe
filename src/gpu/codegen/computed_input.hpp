// Lets a kernel compute its first input where it would have loaded it.
#pragma once

#include "gpu/codegen/operands.hpp"

namespace treadle::detail::gpu {

/// Whether `prologue` is a Map, and its operands fit beside the call's.
bool can_compute_input(const Call& call, const Call& prologue);

/// `READ_0`, as `bind_input` gives it, for a first input that is a view of the prologue's output.
/// That is all of its storage, so an offset in it tells the element's position.
void bind_computed_input(KernelBuilder& kernel, const Call& call, const Call& prologue,
                         const VectorAxis& axis);

}  // namespace treadle::detail::gpu
