// Takes the micro-kernel over a product's tiles.
//
// A tile's six rows stay in the level 1 cache while the panels stream past them from level 2. Where
// the panels come from memory, the first rows all pass over one panel while they prefetch the next.
#include <algorithm>
#include <array>
#include <type_traits>
#include <utility>

#include "core/types.hpp"
#include "cpu/isa.hpp"
#include "cpu/linear/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/linear/product_kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/linear/product_tile-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::linear::HWY_NAMESPACE {
namespace {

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
        is_packed_(product.has_even_panels && product.depth >= depth_run &&
                   product.right_depths[1] - product.right_depths[0] == panel_width<T>) {
    if (product.is_left_cold && product.rows > 1) {
      left_step_ = product.left_rows[1] - product.left_rows[0];
    }
  }

  void run() {
    const std::int64_t tiles = (product_.rows + tile_rows - 1) / tile_rows;
    const std::int64_t early = product_.is_right_cold ? std::min<std::int64_t>(tiles, 8) : 0;
    const std::int64_t later = (tiles - early) * panels_;
    for (std::int64_t row = 0; product_.is_out_cold && row < rows_at(0); ++row) {
      prefetch_out_row<T, tile_vectors>(product_, out_at({0, 0}), residual_at({0, 0}), row);
    }
    std::int64_t row = 0;
    for (std::int64_t panel = 0; early > 0 && panel < panels_; ++panel) {
      const bool is_last = panel + 1 == panels_;
      fetcher_ = is_last ? Fetcher(product_.upcoming, (early + later) * rounds_)
                         : Fetcher(memory_of(panel + 1), early * rounds_);
      row = 0;
      for (std::int64_t tile = 1; tile <= early; ++tile) {
        const std::int64_t below = row + rows_at(row);
        const Corner after = is_last ? Corner{below, 0} : Corner{0, panel + 1};
        multiply_at({row, panel}, tile < early ? Corner{below, panel} : after);
        row = below;
      }
    }
    if (early == 0) fetcher_ = Fetcher(product_.upcoming, later * rounds_);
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
                       is_packed_,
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
  bool is_packed_;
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

template <class T>
ProductKernels kernels_of() {
  if constexpr (std::is_floating_point_v<T>) {
    return {lanes<T>, panel_width<T>, multiply<T>};
  } else {
    return {lanes<T>, panel_width<T>, multiply_integers<T>};
  }
}

}  // namespace

ProductKernels choose_product_kernels(DType compute) {
  switch (computed_as(compute)) {
    case ComputeType::float32: return kernels_of<float>();
    case ComputeType::float64: return kernels_of<double>();
    case ComputeType::int32:
    case ComputeType::uint32: return kernels_of<std::uint32_t>();
    case ComputeType::int64:
    case ComputeType::uint64: return kernels_of<std::uint64_t>();
    case ComputeType::bool_: break;
  }
  unhandled();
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
