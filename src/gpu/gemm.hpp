// The tiled matrix product that Matmul and Conv both come down to.
#pragma once

#include <array>
#include <functional>

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

/// How a side's slices are fetched; see gemm.kernel.
enum class FetchOrder : std::uint8_t { row_vectors, k_first, rows_first };

/// One operand, as `positions.count()` rows of `depth` values.
struct GemmSide {
  Tensor tensor;
  /// How the output and the epilogue's inputs step along this side's rows.
  Loops positions;
  FetchOrder order = FetchOrder::k_first;
  bool has_vectors = false;
  /// Includes the side's kernel file under the tag given, and binds what that needs.
  std::function<void(KernelBuilder&, int tag)> describe;
};

struct Gemm {
  /// Slots 0 and 1 are the sides' own steps.
  Loops batch;
  std::array<GemmSide, 2> sides;
  std::int64_t depth = 0;
  bool is_wide = false;
};

/// Makes `gemm.sides[side]`, whose positions are set, a strided matrix.
void set_matrix_side(Gemm& gemm, std::size_t side, const Tensor& tensor, std::int64_t row_stride,
                     std::int64_t k_stride);

void run_gemm(Launcher& launcher, const Call& call, Gemm& gemm);

}  // namespace treadle::detail::gpu
