// The GEMM micro-kernel. A register tile is 6 rows by 2 vectors with 16 registers, and by 4
// with 32. Each step along the depth loads one row of a panel and broadcasts one element from each
// row of the left operand. One core draws only a few bytes a cycle from outside its own caches, so
// meanwhile it prefetches for later tiles, a few lines at a time.
#if defined(TREADLE_CPU_PRODUCT_TILE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TREADLE_CPU_PRODUCT_TILE_INL
#undef TREADLE_CPU_PRODUCT_TILE_INL
#else
#define TREADLE_CPU_PRODUCT_TILE_INL
#endif

#include "cpu/isa.hpp"

#include <hwy/highway.h>

#include <algorithm>
#include <type_traits>
#include <utility>

#include "cpu/linear/kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::linear::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr bool has_32_registers =
    (HWY_ARCH_X86 != 0 && HWY_TARGET <= HWY_AVX3) || HWY_ARCH_ARM_A64 != 0;
inline constexpr std::int64_t tile_vectors = has_32_registers ? 4 : 2;

template <class T>
inline constexpr auto lanes = static_cast<std::int64_t>(hn::MaxLanes(hn::ScalableTag<T>()));
template <class T>
inline constexpr std::int64_t panel_width = lanes<T>* tile_vectors;
template <class T>
inline constexpr std::int64_t line = 64 / sizeof(T);

/// The steps along the depth between two rounds of prefetches.
inline constexpr std::int64_t round_depth = 16;

HWY_INLINE void prefetch_to_level2(const void* address) { __builtin_prefetch(address, 0, 2); }

/// Also takes the line from the other cores, which a store would have to wait for.
HWY_INLINE void prefetch_to_write(const void* address) {
#if HWY_TARGET == HWY_AVX3 && defined(__clang__)
  asm("prefetchw (%0)" : : "r"(address));
#elif HWY_TARGET == HWY_AVX3
  asm("prefetchw %a0" : : "p"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

/// Prefetches a range at an even pace.
class Fetcher {
 public:
  Fetcher() = default;
  /// It is done after about that many calls of `advance`.
  Fetcher(const Upcoming& memory, std::int64_t calls) : rest_(memory) {
    if (memory.bytes > 0) pace_ = std::clamp<std::int64_t>(memory.bytes / calls / 256 + 1, 1, 8);
  }

  /// False once it is done.
  HWY_INLINE bool advance() {
    if (rest_.bytes <= 0) return false;
    const std::byte* next = rest_.data;
    rest_.data += pace_ * 256;
    rest_.bytes -= pace_ * 256;
    for (; next < rest_.data; next += 256) {
      prefetch_to_level2(next);
      prefetch_to_level2(next + 64);
      if (rest_.is_halved) continue;
      prefetch_to_level2(next + 128);
      prefetch_to_level2(next + 192);
    }
    return rest_.bytes > 0;
  }

 private:
  Upcoming rest_;
  /// In groups of four cache lines.
  std::int64_t pace_ = 0;
};

/// The part of a Product that changes from one register tile to the next.
template <class T>
struct Tile {
  const std::int64_t* left_rows;
  const T* right;
  const T* addend;
  const T* residual;
  bool rectifies;
  T* out;
  std::int64_t out_row_step;

  /// Whether the panel's rows follow each other.
  bool is_packed;
  /// The distance to the rows of `left` that are to be prefetched, or 0.
  std::int64_t left_ahead;
  /// Of the next tile, or null.
  const T* next_out;
  const T* next_residual;
};

template <class V>
HWY_INLINE V rectified(V value) {
  return hn::IfThenZeroElse(hn::Le(value, hn::Zero(hn::DFromV<V>())), value);
}

template <class T, class V, int Rows, int Vectors>
HWY_INLINE void add_matrix(V (&sums)[Rows][Vectors], const T* terms, std::int64_t row_step) {
  const hn::ScalableTag<T> d;
  HWY_UNROLL(8)
  for (int row = 0; row < Rows; ++row) {
    HWY_UNROLL(4)
    for (int v = 0; v < Vectors; ++v) {
      sums[row][v] = hn::Add(sums[row][v], hn::LoadU(d, terms + row * row_step + v * lanes<T>));
    }
  }
}

template <class V>
HWY_INLINE void add_product(V& sum, V a, V b) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  // In an unrolled loop GCC moves the sums from register to register, and spills some.
  if constexpr (std::is_same_v<hn::TFromV<V>, float>) {
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return;
  }
#endif
  sum = hn::MulAdd(a, b, sum);
}

/// One step along the depth.
template <class T, class V, int Rows, int Vectors>
HWY_INLINE void add_products(V (&sums)[Rows][Vectors], const T* const (&left)[Rows],
                             std::int64_t at, const T* right) {
  const hn::ScalableTag<T> d;
  V columns[Vectors];
  HWY_UNROLL(4)
  for (int v = 0; v < Vectors; ++v) columns[v] = hn::LoadU(d, right + v * lanes<T>);
  HWY_UNROLL(8)
  for (int row = 0; row < Rows; ++row) {
    const V factor = hn::Set(d, left[row][at]);
    HWY_UNROLL(4)
    for (int v = 0; v < Vectors; ++v) add_product(sums[row][v], factor, columns[v]);
  }
}

template <class T, int Vectors>
HWY_INLINE void prefetch_out_row(const Product& product, const T* out, const T* residual,
                                 std::int64_t row) {
  HWY_UNROLL(4)
  for (std::int64_t i = 0; i < Vectors * lanes<T>; i += line<T>) {
    prefetch_to_write(out + row * product.out_row_step + i);
    if (residual != nullptr) prefetch_to_level2(residual + row * product.residual.row_step + i);
  }
}

/// The prefetches that are due at depth `k`. False if this tile needs no more.
template <class T, int Vectors, int Rows>
HWY_INLINE bool prefetch_round(const Product& product, const Tile<T>& tile,
                               const T* const (&left)[Rows], std::int64_t k, Fetcher& fetcher) {
  constexpr std::int64_t out_rows = 2;
  const std::int64_t first_row = k / round_depth * out_rows;
  const bool fetches_out = tile.next_out != nullptr && first_row < tile_rows;
  if (fetches_out) {
    for (std::int64_t row = first_row; row < first_row + out_rows; ++row) {
      prefetch_out_row<T, Vectors>(product, tile.next_out, tile.next_residual, row);
    }
  }
  if (tile.left_ahead != 0) {
    const std::int64_t at = product.left_depths[k] + tile.left_ahead;
    HWY_UNROLL(8)
    for (int row = 0; row < Rows; ++row) prefetch_to_level2(left[row] + at);
  }
  return fetcher.advance() || fetches_out || tile.left_ahead != 0;
}

template <class T, int Rows, int Vectors>
void multiply_tile(const Product& product, const Tile<T>& tile, Fetcher& fetcher) {
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  // Only the common tiles are worth the larger code.
  constexpr bool unrolls = std::is_same_v<T, float> && lanes<T> != 1 && Rows > tile_rows / 2;

  const T* left[Rows];
  V sums[Rows][Vectors];
  HWY_UNROLL(8)
  for (int row = 0; row < Rows; ++row) {
    left[row] = static_cast<const T*>(product.left) + tile.left_rows[row];
    // Otherwise GCC rebuilds some of these addresses at every step.
    asm("" : "+r"(left[row]));
    HWY_UNROLL(4)
    for (int v = 0; v < Vectors; ++v) sums[row][v] = hn::Zero(d);
  }

  for (std::int64_t k = 0; k < product.depth;) {
    const bool has_more = prefetch_round<T, Vectors>(product, tile, left, k, fetcher);
    const std::int64_t end = has_more ? std::min(k + round_depth, product.depth) : product.depth;
    if (unrolls && tile.is_packed) {
      const T* right = tile.right + product.right_depths[k];
      const std::int64_t* next = product.left_depths + k;
      k += (end - k) & -depth_run;
      const std::int64_t* const last = product.left_depths + k;
      if (product.has_runs) {
        for (; next < last; next += depth_run) {
          const std::int64_t at = *next;
          HWY_UNROLL(8)
          for (std::int64_t i = 0; i < depth_run; ++i, right += panel_width<T>) {
            add_products(sums, left, at + i, right);
          }
        }
      } else {
        for (; next < last; next += depth_run / 2) {
          HWY_UNROLL(4)
          for (std::int64_t i = 0; i < depth_run / 2; ++i, right += panel_width<T>) {
            add_products(sums, left, next[i], right);
          }
        }
      }
    }
    // Counting up to zero leaves just enough registers on x86.
    const std::int64_t* const left_depths = product.left_depths + end;
    const std::int64_t* const right_depths = product.right_depths + end;
    const T* const right = tile.right;
    for (std::int64_t i = std::exchange(k, end) - end; i < 0; ++i) {
      add_products(sums, left, left_depths[i], right + right_depths[i]);
    }
  }

  const T* const addend = tile.addend;
  const std::int64_t addend_step = product.addend.row_step;
  if (addend != nullptr && product.addend.column_step == 0) {
    HWY_UNROLL(8)
    for (int row = 0; row < Rows; ++row) {
      const V term = hn::Set(d, addend[row * addend_step]);
      HWY_UNROLL(4)
      for (int v = 0; v < Vectors; ++v) sums[row][v] = hn::Add(sums[row][v], term);
    }
  } else if (addend != nullptr) {
    add_matrix(sums, addend, addend_step);
  }
  if (tile.residual != nullptr) add_matrix(sums, tile.residual, product.residual.row_step);
  if (tile.rectifies) {
    HWY_UNROLL(8)
    for (int row = 0; row < Rows; ++row) {
      HWY_UNROLL(4)
      for (int v = 0; v < Vectors; ++v) sums[row][v] = rectified(sums[row][v]);
    }
  }
  T* const out = tile.out;
  const std::int64_t out_step = tile.out_row_step;
  HWY_UNROLL(8)
  for (int row = 0; row < Rows; ++row) {
    HWY_UNROLL(4)
    for (int v = 0; v < Vectors; ++v) {
      hn::StoreU(sums[row][v], d, out + row * out_step + v * lanes<T>);
    }
  }
}

}  // namespace treadle::detail::cpu::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
