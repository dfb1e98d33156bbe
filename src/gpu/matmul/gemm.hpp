// The tiled matrix product that Matmul and Conv both come down to.
#pragma once

#include <array>
#include <functional>

#include "gpu/matmul/gemm_tilings.hpp"

namespace treadle::detail::gpu {

struct Geometry;

/// How a side's slices are fetched; see gemm_tiles.kernel.
enum class FetchOrder : std::uint8_t { row_vectors, k_first, rows_first };

/// The rows that share one element of `GemmSide::guard`.
inline constexpr std::int64_t guard_rows = 64;

/// One operand, as `positions.count()` rows of `depth` values.
struct GemmSide {
  Tensor tensor;
  /// How the output and the epilogue's inputs step along this side's rows.
  Loops positions;
  FetchOrder order = FetchOrder::k_first;
  /// Whether each unit can be loaded at once. An image needs that for units of 8 values.
  bool has_vectors = false;
  /// Of a matrix: its stride along the rows or along k, whichever `order` does not run along.
  std::int64_t line_stride = 0;
  /// Of an image.
  const Geometry* geometry = nullptr;
  /// Includes the side's kernel file under the tag given, and binds what that needs.
  std::function<void(KernelBuilder&, int tag)> describe;
  /// Optional, in int32, for a product without split-K. A tile whose rows all have 0
  /// here is skipped, and its results stay as they were.
  Tensor guard;
};

struct Gemm {
  /// Slots 0 and 1 are the sides' own steps.
  Loops batch;
  std::array<GemmSide, 2> sides;
  std::int64_t depth = 0;
  /// The values that a thread fetches together: see `unit_of`.
  std::int64_t unit = 4;
  bool is_wide = false;
  /// Whether the batch is a transposed convolution's phases, which then run side by side.
  bool batch_is_phases = false;
};

/// 8 where 16-bit values go to matrix cores as they are, and else 4.
std::int64_t unit_of(const Call& call, const Variant& variant);

/// Makes `gemm.sides[side]`, whose positions are set, a strided matrix. If it `is_padded`, one
/// of its strides is 1, and zeros follow each such run up to a whole unit.
void set_matrix_side(Gemm& gemm, std::size_t side, const Tensor& tensor, std::int64_t row_stride,
                     std::int64_t k_stride, bool is_padded = false);

/// Of a product whose sides need only their positions.
GemmShape shape_of(const Call& call, const Gemm& gemm);

/// Of split-K.
std::int64_t part_count(const Gemm& gemm, const Variant& variant);

/// gemm_tiles.kernel, and the sizes that it names.
void bind_tiling(KernelBuilder& kernel, const Gemm& gemm, const Variant& variant);

void run_gemm(Launcher& launcher, const Call& call, Gemm& gemm, const Variant& variant);

}  // namespace treadle::detail::gpu
