// Weights that their owner keeps in the packed form alone. A float32 matrix (k, n) is cut into
// panels of columns, and held as a batch (panels, k, width). A product with that batch is an
// ordinary call. If its results lie side by side, it runs as one product with a packed matrix.
#pragma once

#include <cstdint>

#include "core/call.hpp"

namespace treadle::detail::cpu::linear {

/// Uninitialised, with room for at least `columns`.
Tensor allocate_panels(std::int64_t depth, std::int64_t columns);

/// Whether the call is such a product, whose weights need no packing.
bool is_product_with_panels(const Call& call);
/// False, with nothing done, unless it is one and can run as one.
bool multiply_by_panels(const Call& call);

}  // namespace treadle::detail::cpu::linear
