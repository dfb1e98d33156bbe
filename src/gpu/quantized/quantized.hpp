// What GEMV needs to know of a quantised matrix.
#pragma once

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

inline constexpr std::int64_t most_quantized_gemv_rows = 16;

/// quantized_steps.kernel, for a QuantizedMatmul's matrix and then any of the same form.
void bind_quantized_steps(KernelBuilder& kernel, const Call& call, const Call* second,
                          bool has_byte_dots);

}  // namespace treadle::detail::gpu
