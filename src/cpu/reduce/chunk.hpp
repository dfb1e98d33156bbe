// What the kernels of Reduce and Normalize work on.
#pragma once

#include <array>
#include <cstdint>

#include "treadle/dtype.hpp"

namespace treadle::detail::cpu {

/// Lines of packed elements, which start `step` elements apart.
struct Lines {
  void* data;
  std::int64_t step;
};

/// The same stretch of several rows, in the compute type.
struct Chunk {
  const void* data;
  /// If set, element i of row r is data[i * step + r], and vectors run across the rows. If not, it
  /// is data[r * step + i], and they run along each row.
  bool across;
  std::int64_t step;
  std::int64_t rows;
  std::int64_t length;
  /// The position in its row of the first element.
  std::int64_t start;

  // The same, as it lies in memory.
  std::int64_t lines() const { return across ? length : rows; }
  std::int64_t line_length() const { return across ? rows : length; }
};

/// What is known of a stretch of each row: up to three arrays, with an entry per row.
struct Summary {
  std::array<void*, 3> fields;

  template <class T>
  T* field(std::size_t number) const {
    return static_cast<T*>(fields[number]);
  }
};

/// How many rows two summaries have, and the lengths of the stretches that they stand for.
struct MergeSizes {
  std::int64_t rows;
  std::int64_t left;
  std::int64_t right;
};

/// Makes `left` stand for its own stretch and the one that follows it.
using Merge = void (*)(const Summary& left, const Summary& right, const MergeSizes& sizes);

/// A summary is the value, and for the arg kinds then its position.
struct ReduceKernels {
  void (*summarize)(const Chunk& chunk, const Summary& summary);
  Merge merge;
};
ReduceKernels sum_kernels(DType type);
ReduceKernels extreme_kernels(DType type, bool largest, bool with_position);

/// The other memory that goes with a chunk that is being normalised, laid out in the same lines.
struct Surroundings {
  Lines results;
  /// Whether softmax leaves its exponentials in `results`, from `summarize` until `apply`.
  bool keeps_exponentials;
  /// Whether `apply` writes past the caches.
  bool streams;
  /// What to prefetch while summarising: the next chunk, and this one's part of the output.
  std::array<Lines, 2> upcoming;
};

struct NormalizeKernels {
  void (*summarize)(const Chunk& chunk, const Summary& summary, const Surroundings& around);
  Merge merge;
  /// Turns the summary of whole rows into what `apply` needs.
  void (*finish)(const Summary& summary, std::int64_t rows, std::int64_t length, double eps);
  void (*apply)(const Chunk& chunk, const Summary& summary, const Surroundings& around);
};
NormalizeKernels softmax_kernels(DType type, bool takes_log);
NormalizeKernels layer_norm_kernels(DType type);
NormalizeKernels rms_norm_kernels(DType type);

}  // namespace treadle::detail::cpu
