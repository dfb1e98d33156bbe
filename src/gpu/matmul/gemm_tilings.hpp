// Which tilings of the matrix product a device can run, and how long each should take.
#pragma once

#include "gpu/launcher.hpp"

namespace treadle::detail::gpu {

struct GemmShape {
  /// The output is packed along the second.
  std::array<std::int64_t, 2> extents{};
  std::int64_t depth = 0;
  std::int64_t batches = 1;
  DType dtype = float32;
  /// On matrix cores, each value becomes this many 16-bit ones. 0 keeps it off them.
  std::int64_t planes = 0;
  double operand_bytes = 0;
  /// Whether both sides' lines start at multiples of 128 bytes, which asynchronous copies read
  /// far faster.
  bool has_aligned_lines = true;
  /// Whether both sides are fetched in whole words, which need no unpacking.
  bool has_plain_words = false;
  /// Whether a side is an image that is read in place, whose addresses take more registers.
  bool reads_image = false;
  /// Whether no two results are neighbours, as in one phase of a transposed convolution.
  bool writes_with_gaps = false;
};

/// Whether its groups fit on a compute unit only by spilling a few registers.
bool is_crowded(const Variant& variant, std::int64_t planes);

/// For `GemmShape::planes`.
std::int64_t planes_of(const Call& call);

int threads_of(const Variant& variant);
/// Of a variant on matrix cores.
std::int64_t shared_bytes_of(const Variant& variant, std::int64_t planes);

/// Keeps the shape off the matrix cores where they would miss a matmul's error bound.
GemmShape as_matmul(GemmShape shape);

/// The cycles that a variant takes for so many tiles, without adding up the parts of split-K.
using CycleEstimate = double (*)(const Launcher&, const GemmShape&, const Variant&,
                                 std::int64_t tiles);

/// Adds the variant whole, and with split-K so that its groups fill from a quarter of the device to
/// eight times all of it.
void add_split_k(std::vector<Variant>& variants, const Launcher& launcher, const GemmShape& shape,
                 Variant variant, CycleEstimate estimate);

std::vector<Variant> gemm_variants(const Launcher& launcher, const GemmShape& shape);

/// The least that so many groups take to read both sides from the device's memory.
double streaming_cycles(const Launcher& launcher, const GemmShape& shape, std::int64_t groups);

/// The least that a launch which moves so many bytes takes.
double transfer_cycles(const Launcher& launcher, double bytes);

}  // namespace treadle::detail::gpu
