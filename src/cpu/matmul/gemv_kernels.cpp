#include "cpu/matmul/gemv_kernels.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/shapes.hpp"
#include "cpu/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/matmul/gemv_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/narrow/instructions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

using linear::Dots;
using linear::WeightedRows;

template <class T>
constexpr std::int64_t lanes = lanes_of<hn::ScalableTag<T>>;

constexpr int tile_rows = 4;
constexpr int tile_vectors = vector_registers == 32 ? 6 : 2;

/// Rows of the matrix, and for each the distance to memory that is to be prefetched.
template <class Stored>
struct RowTile {
  std::array<const Stored*, tile_rows> rows;
  std::array<std::int64_t, tile_rows> ahead;
};

/// Each row is summed in the same order, whichever rows it is taken with.
template <class T, class Stored, int Vectors>
HWY_FLATTEN void dot_tile(const Dots& dots, const RowTile<Stored>& matrix, const T* vectors,
                          T (*totals)[tile_rows]) {
  // A lone vector needs two sums for each row to hide the latency.
  constexpr int chains = Vectors == 1 ? 2 : 1;
  constexpr int round = std::max<int>(64 / sizeof(Stored) / lanes<T>, 2);
  const hn::ScalableTag<T> d;
  const RowTile<Stored> tile = matrix;
  const std::int64_t vector_step = dots.vector_step;
  hn::Vec<decltype(d)> sums[chains * Vectors][tile_rows];
  HWY_UNROLL(8)
  for (auto& each : sums) {
    HWY_UNROLL(4)
    for (auto& sum : each) sum = hn::Zero(d);
  }
  const auto add_step = [&](std::int64_t k, int chain, auto part) HWY_ATTR {
    hn::Vec<decltype(d)> values[tile_rows];
    HWY_UNROLL(4)
    for (int row = 0; row < tile_rows; ++row)
      values[row] = load_widened(d, tile.rows[row] + k, part);
    HWY_UNROLL(8)
    for (int v = 0; v < Vectors; ++v) {
      const auto factors = load(d, vectors + v * vector_step + k, part);
      HWY_UNROLL(4)
      for (int row = 0; row < tile_rows; ++row) {
        sums[v + chain][row] = hn::MulAdd(factors, values[row], sums[v + chain][row]);
      }
    }
  };

  std::int64_t k = 0;
  for (const std::int64_t end = dots.depth - round * lanes<T>; k <= end; k += round * lanes<T>) {
    HWY_UNROLL(4)
    for (int row = 0; row < tile_rows; ++row) {
      HWY_UNROLL(2)
      for (std::int64_t i = 0; i < round * lanes<T>; i += 64 / sizeof(Stored)) {
        __builtin_prefetch(tile.rows[row] + tile.ahead[row] + k + i, 0, 2);
      }
    }
    HWY_UNROLL(4)
    for (int i = 0; i < round; ++i) add_step(k + i * lanes<T>, i % chains, Whole{});
  }
  for_each_vector(d, k, dots.depth,
                  [&](std::int64_t i, auto part) HWY_ATTR { add_step(i, 0, part); });

  HWY_UNROLL(8)
  for (int v = 0; v < Vectors; ++v) {
    HWY_UNROLL(4)
    for (int row = 0; row < tile_rows; ++row) {
      const auto sum = chains == 1 ? sums[v][row] : hn::Add(sums[0][row], sums[chains - 1][row]);
      totals[v][row] = hn::GetLane(hn::SumOfLanes(d, sum));
    }
  }
}

template <class T, class Stored, int... Counts>
constexpr auto dot_tiles(std::integer_sequence<int, Counts...> /*counts*/) {
  return std::array{&dot_tile<T, Stored, Counts + 1>...};
}

/// The matrix is read as a few long streams, which the hardware prefetches best. The vectors go in
/// even groups, each of which prefetches for some of the streams.
template <class T, class Stored>
void dot_products(const Dots& dots) {
  static constexpr auto tiles =
      dot_tiles<T, Stored>(std::make_integer_sequence<int, tile_vectors>());
  constexpr std::int64_t elements_ahead = 2048 / sizeof(Stored);
  const std::int64_t groups = ceil_div(dots.vector_count, tile_vectors);
  const std::int64_t group_size = ceil_div(dots.vector_count, groups);
  // It looks whole rows ahead if they have gaps, or are read more than once.
  const std::int64_t ahead = groups == 1 && dots.row_step == dots.depth
                                 ? elements_ahead
                                 : ceil_div(elements_ahead, dots.depth) * dots.row_step;
  const std::int64_t gap = ceil_div(dots.rows, tile_rows);
  for (std::int64_t first = 0; first < gap; ++first) {
    const auto row_of = [&](std::int64_t stream) {
      return std::min(first + stream * gap, dots.rows - 1);
    };
    for (std::int64_t v = 0, group = 0; v < dots.vector_count; v += group_size, ++group) {
      RowTile<Stored> tile;
      for (std::int64_t stream = 0; stream < tile_rows; ++stream) {
        tile.rows[stream] =
            static_cast<const Stored*>(dots.matrix) + row_of(stream) * dots.row_step;
        tile.ahead[stream] = stream * groups / tile_rows == group ? ahead : 0;
      }
      const std::int64_t count = std::min(group_size, dots.vector_count - v);
      T totals[tile_vectors][tile_rows];
      tiles[count - 1](dots, tile, static_cast<const T*>(dots.vectors) + v * dots.vector_step,
                       totals);
      for (std::int64_t i = 0; i < count; ++i) {
        T* const out = static_cast<T*>(dots.out) + (v + i) * dots.out_step;
        for (std::int64_t stream = 0; stream < tile_rows; ++stream)
          out[row_of(stream)] = totals[i][stream];
      }
    }
  }
}

/// Adds `Count` rows that are `gap` apart. The last vector ends where the rows do, and so repeats
/// some columns; its sums are kept after the others.
template <class T, class Stored, int Count>
void add_rows(const WeightedRows& sum, std::int64_t first, std::int64_t gap) {
  const hn::ScalableTag<T> d;
  const Stored* rows[Count];
  hn::Vec<decltype(d)> weights[Count];
  HWY_UNROLL(8)
  for (int i = 0; i < Count; ++i) {
    rows[i] = static_cast<const Stored*>(sum.matrix) + (first + i * gap) * sum.row_step;
    weights[i] = hn::Set(d, static_cast<const T*>(sum.weights)[first + i * gap]);
  }
  T* const out = static_cast<T*>(sum.out);
  const std::int64_t columns = sum.columns;
  for (std::int64_t column = 0; column < columns; column += lanes<T>) {
    const std::int64_t from = std::min(column, columns - lanes<T>);
    auto added = hn::Mul(weights[0], load_widened(d, rows[0] + from, Whole{}));
    HWY_UNROLL(8)
    for (int i = 1; i < Count; ++i) {
      added = hn::MulAdd(weights[i], load_widened(d, rows[i] + from, Whole{}), added);
    }
    hn::StoreU(hn::Add(added, hn::LoadU(d, out + column)), d, out + column);
  }
}

/// The matrix is read as a few long streams, which the hardware prefetches best.
template <class T, class Stored, int Streams>
void add_rows_from(const WeightedRows& sum, std::int64_t first) {
  const std::int64_t gap = (sum.rows - first) / Streams;
  for (std::int64_t row = 0; row < gap; ++row) add_rows<T, Stored, Streams>(sum, first + row, gap);
  if constexpr (Streams > 1) add_rows_from<T, Stored, Streams / 2>(sum, first + gap * Streams);
}

template <class T, class Stored>
void weigh_rows(const WeightedRows& sum) {
  // Rows may all fall in one set of the first cache, which has more ways on CPUs with wide vectors.
  constexpr int streams = lanes<T> * sizeof(T) >= 64 ? 8 : 4;
  const std::int64_t spare = sum.columns % lanes<T>;
  T* const out = static_cast<T*>(sum.out);
  T* const tail = out + sum.columns - spare;
  std::fill(out, spare == 0 ? tail : tail + lanes<T>, T{0});
  add_rows_from<T, Stored, streams>(sum, 0);
  if (spare > 0) std::copy(tail + lanes<T> - spare, tail + lanes<T>, tail);
}

template <class T, class Stored = T>
constexpr linear::GemvKernels gemv_of{dot_products<T, Stored>, weigh_rows<T, Stored>};

linear::GemvKernels find_gemv(DType stored) {
  if (stored == float16) return gemv_of<float, hwy::float16_t>;
  if (stored == bfloat16) return gemv_of<float, hwy::bfloat16_t>;
  return stored == float32 ? gemv_of<float> : gemv_of<double>;
}

}  // namespace
}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu {

linear::GemvKernels linear::gemv_kernels(DType stored) {
  return TREADLE_FOR_ISA(find_gemv)(stored);
}

}  // namespace treadle::detail::cpu
#endif
