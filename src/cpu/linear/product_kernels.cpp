// The GEMM micro-kernel, and dot products for a matrix times a vector.
//
// A register tile is 6 rows by 2 vectors with 16 registers, and by 4 with 32. Each step along the
// depth loads one row of a panel and broadcasts one element from each row of the left operand.
// Those six rows stay in the level 1 cache while the panels stream past them from level 2. Where
// the panels come from memory, the first rows all pass over one panel before the next.
//
// One core draws only a few bytes a cycle from outside its own caches, so all that is cold is
// prefetched a tile or a panel ahead, a few lines at a time.
#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

#include "cpu/isa.hpp"
#include "cpu/linear/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/linear/product_kernels.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::linear::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr bool has_32_registers =
    (HWY_ARCH_X86 != 0 && HWY_TARGET <= HWY_AVX3) || HWY_ARCH_ARM_A64 != 0;
constexpr std::int64_t tile_vectors = has_32_registers ? 4 : 2;

template <class T>
constexpr auto lanes = static_cast<std::int64_t>(hn::MaxLanes(hn::ScalableTag<T>()));
template <class T>
constexpr std::int64_t panel_width = lanes<T>* tile_vectors;
template <class T>
constexpr std::int64_t line = 64 / sizeof(T);

/// The steps along the depth between two rounds of prefetches.
constexpr std::int64_t round_depth = 16;

HWY_INLINE void prefetch_to_level2(const void* address) { __builtin_prefetch(address, 0, 2); }

/// Also takes the line from the other cores, which a store would have to wait for.
HWY_INLINE void prefetch_to_write(const void* address) {
#if HWY_TARGET == HWY_AVX3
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
    rest_ = {next + pace_ * 256, rest_.bytes - pace_ * 256};
    for (; next < rest_.data; next += 256) {
      HWY_UNROLL(4)
      for (int i = 0; i < 256; i += 64) prefetch_to_level2(next + i);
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

  /// As in Product, and the panel is packed.
  bool has_runs;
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
  constexpr bool unrolls =
      std::is_same_v<T, float> && lanes < T >> 1 && Rows > tile_rows / 2 && Vectors > 1;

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
    if (unrolls && tile.has_runs) {
      const T* right = tile.right + product.right_depths[k];
      const std::int64_t* next = product.left_depths + k;
      k += (end - k) & -depth_run;
      for (const std::int64_t* const last = product.left_depths + k; next < last;
           next += depth_run) {
        const std::int64_t at = *next;
        HWY_UNROLL(8)
        for (std::int64_t i = 0; i < depth_run; ++i, right += panel_width<T>) {
          add_products(sums, left, at + i, right);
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

template <class T, int... Shapes>
constexpr auto tile_table(std::integer_sequence<int, Shapes...> /*shapes*/) {
  return std::array{&multiply_tile<T, Shapes / tile_vectors + 1, Shapes % tile_vectors + 1>...};
}

/// Finishes one row of a tile whose last vector is not whole, touching nothing past its end.
template <class T>
void finish_row(const Product& product, const Tile<T>& tile, std::int64_t row, const T* sums,
                std::int64_t columns) {
  const hn::ScalableTag<T> d;
  const T* const addend = tile.addend ? tile.addend + row * product.addend.row_step : nullptr;
  const T* const residual =
      tile.residual ? tile.residual + row * product.residual.row_step : nullptr;
  T* const out = tile.out + row * tile.out_row_step;
  const auto finished = [&](auto tag, std::int64_t i, const auto& load) {
    auto value = hn::Load(tag, sums + i);
    if (addend != nullptr) {
      const bool repeats = product.addend.column_step == 0;
      value = hn::Add(value, repeats ? hn::Set(tag, *addend) : load(addend + i));
    }
    if (residual != nullptr) value = hn::Add(value, load(residual + i));
    return tile.rectifies ? rectified(value) : value;
  };
  std::int64_t i = 0;
  for (; i + lanes<T> <= columns; i += lanes<T>) {
    hn::StoreU(finished(d, i, [&](const T* at) { return hn::LoadU(d, at); }), d, out + i);
  }
#if HWY_MEM_OPS_MIGHT_FAULT
  const hn::CappedTag<T, 1> one;
  for (; i < columns; ++i) {
    hn::StoreU(finished(one, i, [&](const T* at) { return hn::LoadU(one, at); }), one, out + i);
  }
#else
  const auto inside = hn::FirstN(d, static_cast<std::size_t>(columns - i));
  const auto load_inside = [&](const T* at) { return hn::MaskedLoad(inside, d, at); };
  hn::BlendedStore(finished(d, i, load_inside), inside, d, out + i);
#endif
}

template <class T>
const T* element_of(const Addend& matrix, std::int64_t row, std::int64_t column) {
  if (matrix.data == nullptr) return nullptr;
  return static_cast<const T*>(matrix.data) + row * matrix.row_step + column * matrix.column_step;
}

/// Where a register tile starts.
struct Corner {
  std::int64_t row;
  std::int64_t panel;
};

/// The last two tiles share their rows evenly, since a thin tile cannot hide the FMA's latency.
std::int64_t rows_of_tile(std::int64_t left_over) {
  return left_over <= tile_rows ? left_over : std::min(tile_rows, (left_over + 1) / 2);
}

template <class T>
class TileWalk {
 public:
  explicit TileWalk(const Product& product)
      : product_(product),
        panels_((product.columns + panel_width<T> - 1) / panel_width<T>),
        rounds_((product.depth + round_depth - 1) / round_depth),
        has_runs_(product.has_runs && product.depth >= depth_run &&
                  product.right_depths[1] - product.right_depths[0] == panel_width<T>) {
    if (product.is_left_cold && product.rows > 1) {
      left_step_ = product.left_rows[1] - product.left_rows[0];
    }
  }

  void run() {
    const std::int64_t tiles = (product_.rows + tile_rows - 1) / tile_rows;
    const std::int64_t early = product_.is_right_cold ? std::min<std::int64_t>(tiles, 8) : 0;
    for (std::int64_t row = 0; product_.is_out_cold && row < rows_at(0); ++row) {
      prefetch_out_row<T, tile_vectors>(product_, out_at({0, 0}), residual_at({0, 0}), row);
    }
    std::int64_t row = 0;
    for (std::int64_t panel = 0; early > 0 && panel < panels_; ++panel) {
      const bool is_last = panel + 1 == panels_;
      fetcher_ = is_last ? Fetcher() : Fetcher(memory_of(panel + 1), early * rounds_);
      row = 0;
      for (std::int64_t tile = 1; tile <= early; ++tile) {
        const std::int64_t below = row + rows_at(row);
        const Corner after = is_last ? Corner{below, 0} : Corner{0, panel + 1};
        multiply_at({row, panel}, tile < early ? Corner{below, panel} : after);
        row = below;
      }
    }
    fetcher_ = Fetcher(product_.upcoming, tiles * panels_ * rounds_);
    for (; row < product_.rows; row += rows_at(row)) {
      for (std::int64_t panel = 0; panel < panels_; ++panel) {
        multiply_at({row, panel},
                    panel + 1 < panels_ ? Corner{row, panel + 1} : Corner{row + rows_at(row), 0});
      }
    }
  }

 private:
  static constexpr auto item = static_cast<std::int64_t>(sizeof(T));

  std::int64_t rows_at(std::int64_t row) const { return rows_of_tile(product_.rows - row); }
  const T* right_of(std::int64_t panel) const {
    return static_cast<const T*>(product_.right) + panel * product_.right_panel_step;
  }
  T* out_at(Corner at) const {
    return static_cast<T*>(product_.out) + at.row * product_.out_row_step +
           at.panel * panel_width<T>;
  }
  const T* residual_at(Corner at) const {
    return element_of<T>(product_.residual, at.row, at.panel * panel_width<T>);
  }
  Upcoming memory_of(std::int64_t panel) const {
    return {reinterpret_cast<const std::byte*>(right_of(panel)),
            product_.depth * panel_width<T> * item};
  }

  HWY_INLINE void multiply_at(Corner at, Corner next) {
    static constexpr auto kernels =
        tile_table<T>(std::make_integer_sequence<int, tile_rows * tile_vectors>());
    const std::int64_t rows = rows_at(at.row);
    const std::int64_t column = at.panel * panel_width<T>;
    const std::int64_t columns = std::min(panel_width<T>, product_.columns - column);
    const auto kernel = kernels[(rows - 1) * tile_vectors + (columns - 1) / lanes<T>];
    const bool fetches_out = product_.is_out_cold && next.row < product_.rows;
    const Tile<T> tile{product_.left_rows + at.row,
                       right_of(at.panel),
                       element_of<T>(product_.addend, at.row, column),
                       residual_at(at),
                       product_.rectifies,
                       out_at(at),
                       product_.out_row_step,
                       has_runs_,
                       at.panel == 0 ? rows * left_step_ : 0,
                       fetches_out ? out_at(next) : nullptr,
                       residual_at(next)};
    if (columns % lanes<T> == 0) return kernel(product_, tile, fetcher_);
    HWY_ALIGN T sums[tile_rows * panel_width<T>];
    Tile<T> bare = tile;
    bare.addend = bare.residual = nullptr;
    bare.rectifies = false;
    bare.out = sums;
    bare.out_row_step = panel_width<T>;
    kernel(product_, bare, fetcher_);
    for (std::int64_t i = 0; i < rows; ++i) {
      finish_row(product_, tile, i, sums + i * panel_width<T>, columns);
    }
  }

  const Product& product_;
  std::int64_t panels_;
  /// In each tile.
  std::int64_t rounds_;
  bool has_runs_;
  std::int64_t left_step_ = 0;
  Fetcher fetcher_;
};

template <class T>
void multiply(const Product& product) {
  TileWalk<T>(product).run();
}

/// T is unsigned, so that it wraps.
template <class T>
void multiply_integers(const Product& product) {
  const Addend& addend = product.addend;
  for (std::int64_t row = 0; row < product.rows; ++row) {
    const T* const left = static_cast<const T*>(product.left) + product.left_rows[row];
    T* const out = static_cast<T*>(product.out) + row * product.out_row_step;
    for (std::int64_t column = 0; column < product.columns; column += lanes<T>) {
      const T* const right = static_cast<const T*>(product.right) +
                             column / panel_width<T> * product.right_panel_step +
                             column % panel_width<T>;
      T sums[lanes<T>] = {};
      for (std::int64_t k = 0; k < product.depth; ++k) {
        const T factor = left[product.left_depths[k]];
        const T* const columns = right + product.right_depths[k];
        for (std::int64_t i = 0; i < lanes<T>; ++i) sums[i] += factor * columns[i];
      }
      for (std::int64_t i = 0; i < std::min(lanes<T>, product.columns - column); ++i) {
        const std::int64_t at = row * addend.row_step + (column + i) * addend.column_step;
        out[column + i] = sums[i] + (addend.data ? static_cast<const T*>(addend.data)[at] : 0);
      }
    }
  }
}

/// Each row is summed in the same order, whichever rows it is taken with.
template <class T, int Rows>
void dot_rows(const Dots& dots, std::int64_t first) {
  const hn::ScalableTag<T> d;
  const T* const vector = static_cast<const T*>(dots.vector);
  const T* const matrix = static_cast<const T*>(dots.matrix) + first * dots.row_step;
  hn::Vec<decltype(d)> even[Rows];
  hn::Vec<decltype(d)> odd[Rows];
  HWY_UNROLL(4)
  for (int row = 0; row < Rows; ++row) even[row] = odd[row] = hn::Zero(d);

  std::int64_t k = 0;
  for (; k + 2 * lanes<T> <= dots.depth; k += 2 * lanes<T>) {
    const auto low = hn::LoadU(d, vector + k);
    const auto high = hn::LoadU(d, vector + k + lanes<T>);
    HWY_UNROLL(4)
    for (int row = 0; row < Rows; ++row) {
      const T* const values = matrix + row * dots.row_step + k;
      even[row] = hn::MulAdd(low, hn::LoadU(d, values), even[row]);
      odd[row] = hn::MulAdd(high, hn::LoadU(d, values + lanes<T>), odd[row]);
    }
  }
  T totals[Rows];
  HWY_UNROLL(4)
  for (int row = 0; row < Rows; ++row) {
    totals[row] = hn::GetLane(hn::SumOfLanes(d, hn::Add(even[row], odd[row])));
  }
  for (; k < dots.depth; ++k) {
    HWY_UNROLL(4)
    for (int row = 0; row < Rows; ++row) totals[row] += vector[k] * matrix[row * dots.row_step + k];
  }
  std::copy_n(totals, Rows, static_cast<T*>(dots.out) + first);
}

template <class T>
void dot_products(const Dots& dots) {
  std::int64_t row = 0;
  for (; row + 4 <= dots.rows; row += 4) dot_rows<T, 4>(dots, row);
  for (; row < dots.rows; ++row) dot_rows<T, 1>(dots, row);
}

template <class T>
ProductKernels kernels_of() {
  if constexpr (std::is_floating_point_v<T>) {
    return {lanes<T>, panel_width<T>, multiply<T>, dot_products<T>};
  } else {
    return {lanes<T>, panel_width<T>, multiply_integers<T>, nullptr};
  }
}

}  // namespace

ProductKernels choose_product_kernels(DType compute) {
  if (compute == float32) return kernels_of<float>();
  if (compute == float64) return kernels_of<double>();
  return compute == int32 ? kernels_of<std::uint32_t>() : kernels_of<std::uint64_t>();
}

}  // namespace treadle::detail::cpu::linear::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu::linear {

ProductKernels product_kernels(DType compute) {
  return TREADLE_FOR_ISA(choose_product_kernels)(compute);
}

}  // namespace treadle::detail::cpu::linear
#endif
