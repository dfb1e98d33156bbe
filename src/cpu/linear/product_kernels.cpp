// The GEMM micro-kernel, and dot products for a matrix times a vector.
//
// A register tile is 6 rows by 2 vectors with 16 registers, and by 4 with 32. Each step along the
// depth loads one row of a panel and broadcasts one element from each row of the left operand.
// Those six rows stay in the level 1 cache while the panels stream past them from level 2. Where
// the panels come from memory, the first rows all pass over one panel while they prefetch the next.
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
  /// Prefetched, moving on by so many bytes for each step along the depth.
  const std::byte* ahead;
  std::int64_t ahead_step;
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

template <class T, int Rows, int Vectors>
void multiply_tile(const Product& product, const Tile<T>& tile) {
  const hn::ScalableTag<T> d;
  using V = hn::Vec<decltype(d)>;
  constexpr std::int64_t width = Vectors * lanes<T>;

  const T* left[Rows];
  V sums[Rows][Vectors];
  HWY_UNROLL(8)
  for (int row = 0; row < Rows; ++row) {
    left[row] = static_cast<const T*>(product.left) + tile.left_rows[row];
    // Otherwise GCC rebuilds some of these addresses at every step.
    asm("" : "+r"(left[row]));
    HWY_UNROLL(4)
    for (int v = 0; v < Vectors; ++v) {
      sums[row][v] = hn::Zero(d);
      if (v * lanes<T> % line<T> == 0) {
        hwy::Prefetch(tile.out + row * tile.out_row_step + v * lanes<T>);
        if (tile.residual != nullptr) {
          hwy::Prefetch(tile.residual + row * product.residual.row_step + v * lanes<T>);
        }
      }
    }
  }

  // Counting up to zero leaves just enough registers on x86.
  const std::int64_t* const left_depths = product.left_depths + product.depth;
  const std::int64_t* const right_depths = product.right_depths + product.depth;
  const std::byte* ahead = tile.ahead;
  const std::int64_t ahead_step = tile.ahead_step;
  for (std::int64_t k = -product.depth; k < 0; ++k) {
    __builtin_prefetch(ahead, 0, 2);
    ahead += ahead_step;
    const T* const right = tile.right + right_depths[k];
    const std::int64_t at = left_depths[k];
    V columns[Vectors];
    HWY_UNROLL(4)
    for (int v = 0; v < Vectors; ++v) {
      columns[v] = hn::LoadU(d, right + v * lanes<T>);
      // With one line a step the hardware keeps up by itself.
      if (width > line<T> && v * lanes<T> % line<T> == 0) {
        hwy::Prefetch(right + v * lanes<T> + 6 * panel_width<T>);
      }
    }
    HWY_UNROLL(8)
    for (int row = 0; row < Rows; ++row) {
      const V factor = hn::Set(d, left[row][at]);
      HWY_UNROLL(4)
      for (int v = 0; v < Vectors; ++v) {
        sums[row][v] = hn::MulAdd(factor, columns[v], sums[row][v]);
      }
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

template <class T>
HWY_INLINE void multiply_at(const Product& product, std::int64_t row, std::int64_t rows,
                            std::int64_t panel, std::int64_t ahead, std::int64_t ahead_step) {
  static constexpr auto kernels =
      tile_table<T>(std::make_integer_sequence<int, tile_rows * tile_vectors>());
  const std::int64_t column = panel * panel_width<T>;
  const std::int64_t columns = std::min(panel_width<T>, product.columns - column);
  const auto kernel = kernels[(rows - 1) * tile_vectors + (columns - 1) / lanes<T>];
  const T* const right = static_cast<const T*>(product.right) + panel * product.right_panel_step;
  const Tile<T> tile{product.left_rows + row,
                     right,
                     element_of<T>(product.addend, row, column),
                     element_of<T>(product.residual, row, column),
                     product.rectifies,
                     static_cast<T*>(product.out) + row * product.out_row_step + column,
                     product.out_row_step,
                     reinterpret_cast<const std::byte*>(right) + ahead,
                     ahead_step};
  if (columns % lanes<T> == 0) return kernel(product, tile);
  HWY_ALIGN T sums[tile_rows * panel_width<T>];
  kernel(product, {tile.left_rows, right, nullptr, nullptr, false, sums, panel_width<T>, tile.ahead,
                   ahead_step});
  for (std::int64_t i = 0; i < rows; ++i) {
    finish_row(product, tile, i, sums + i * panel_width<T>, columns);
  }
}

/// The last two tiles share their rows evenly, since a thin tile cannot hide the FMA's latency.
std::int64_t rows_of_tile(std::int64_t left_over) {
  return left_over <= tile_rows ? left_over : std::min(tile_rows, (left_over + 1) / 2);
}

template <class T>
void multiply(const Product& product) {
  constexpr auto item = static_cast<std::int64_t>(sizeof(T));
  const std::int64_t panels = (product.columns + panel_width<T> - 1) / panel_width<T>;
  std::int64_t row = 0;
  if (product.is_right_cold) {
    const std::int64_t tiles =
        std::min<std::int64_t>((product.rows + tile_rows - 1) / tile_rows, 8);
    const std::int64_t step = (panel_width<T> * item + tiles - 1) / tiles;
    for (std::int64_t panel = 0; panel < panels; ++panel) {
      row = 0;
      for (std::int64_t tile = 0; tile < tiles; ++tile) {
        const std::int64_t rows = rows_of_tile(product.rows - row);
        multiply_at<T>(product, row, rows, panel,
                       product.right_panel_step * item + tile * step * product.depth, step);
        row += rows;
      }
    }
  }
  for (std::int64_t rows = 0; row < product.rows; row += rows) {
    rows = rows_of_tile(product.rows - row);
    for (std::int64_t panel = 0; panel < panels; ++panel) {
      multiply_at<T>(product, row, rows, panel, 0, 0);
    }
  }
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
