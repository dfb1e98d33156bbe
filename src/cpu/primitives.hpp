// The CPU's form of each primitive. Each has finished when it returns.
#pragma once

#include "core/call.hpp"

namespace treadle::detail::cpu {

void run(const Call& call, const Map& map);
void run(const Call& call, const Reduce& reduce);
void run(const Call& call, const Normalize& normalize);
void run(const Call& call, const Matmul& matmul);
void run(const Call& call, const Conv& conv);
void run(const Call& call, const ConvTranspose& transposed);
void run(const Call& call, const Resize& resize);
void run(const Call& call, const Pool& pool);
void run(const Call& call, const Gather& gather);
void run(const Call& call, const Attention& attention);
void run(const Call& call, const Scatter& scatter);
void run(const Call& call, const Unpool& unpool);
void run(const Call& call, const Sort& sort);
void run(const Call& call, const Scan& scan);
void run(const Call& call, const Compress& compress);
void run(const Call& call, const QuantizedMatmul& matmul);
void run(const Call& call, const Dequantize& dequantize);

}  // namespace treadle::detail::cpu
