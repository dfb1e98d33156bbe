// A matrix times one or a few vectors. The matrix is read once, as it is stored, and a 16-bit one
// is widened in registers. All else has the compute type, and distances are in elements.
#pragma once

#include <cstdint>

#include "treadle/dtype.hpp"

namespace treadle::detail::cpu::linear {

/// out[v * out_step + row] = the dot product of vector v and the row at `matrix + row * row_step`.
struct Dots {
  std::int64_t rows = 0;
  std::int64_t depth = 0;
  const void* matrix = nullptr;
  std::int64_t row_step = 0;
  std::int64_t vector_count = 1;
  const void* vectors = nullptr;
  std::int64_t vector_step = 0;
  void* out = nullptr;
  std::int64_t out_step = 0;
};

/// The sum of a matrix's rows, each times its weight. `out` has room for one more vector, and a
/// whole vector can be read at the end of each row.
struct WeightedRows {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  const void* matrix = nullptr;
  std::int64_t row_step = 0;
  const void* weights = nullptr;
  void* out = nullptr;
};

struct GemvKernels {
  void (*dots)(const Dots& dots);
  void (*weigh_rows)(const WeightedRows& sum);
};

/// For a matrix of a float type.
GemvKernels gemv_kernels(DType stored);

}  // namespace treadle::detail::cpu::linear
