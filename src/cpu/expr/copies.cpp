// Copies between layouts. Elements are only bits here, so there is one form per size.
#include <algorithm>
#include <cstdlib>
#include <utility>

#include "cpu/expr/convert.hpp"
#include "cpu/isa.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/expr/copies.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>

#include "cpu/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

/// Copies rows, or with `Repeats` fills each from one element. A row's last vector overlaps the one
/// before it, and rows too short for `D` go to narrower vectors.
template <bool Repeats, class D, class T>
void copy_rows(D d, const T* from, std::int64_t from_step, T* to, std::int64_t to_step,
               std::int64_t rows, std::int64_t columns) {
  if constexpr (2 < lanes_of<D>) {
    if (columns < lanes_of<D>) {
      return copy_rows<Repeats>(hn::Half<D>(), from, from_step, to, to_step, rows, columns);
    }
  }
  const std::int64_t last = columns - lanes_of<D>;
  for (; rows > 0; --rows, from += from_step, to += to_step) {
    const auto ending = Repeats ? hn::Set(d, *from) : hn::LoadU(d, from + last);
    for (std::int64_t i = 0; i < last; i += lanes_of<D>) {
      hn::StoreU(Repeats ? ending : hn::LoadU(d, from + i), d, to + i);
    }
    hn::StoreU(ending, d, to + last);
  }
}

#if HWY_TARGET != HWY_SCALAR
/// `Count` blocks of 16 bytes, which lie `step` elements apart.
template <std::int64_t Count, class T>
HWY_INLINE auto load_blocks(const T* from, std::int64_t step) {
  const hn::FixedTag<T, Count * 16 / sizeof(T)> d;
  if constexpr (Count == 1) {
    return hn::LoadU(d, from);
  } else {
    return hn::Combine(d, load_blocks<Count / 2>(from + Count / 2 * step, step),
                       load_blocks<Count / 2>(from, step));
  }
}

/// Transposes as many source rows as `D` has lanes, 16 bytes of each. The loads put every block in
/// its place, so the shuffles are all of the cheap kind that stays within blocks.
template <class D, class T>
HWY_INLINE void transpose_strip(D d, const T* from, std::int64_t from_step, T* to,
                                std::int64_t to_step) {
  constexpr std::int64_t side = 16 / sizeof(T);
  hn::Vec<D> lines[side];
  HWY_UNROLL(16)
  for (std::int64_t i = 0; i < side; ++i) {
    lines[i] = load_blocks<lanes_of<D> / side>(from + i * from_step, side * from_step);
  }
  HWY_UNROLL(4)
  for (std::int64_t round = 1; round < side; round *= 2) {
    hn::Vec<D> mixed[side];
    HWY_UNROLL(8)
    for (std::int64_t i = 0; i < side / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(d, lines[i], lines[i + side / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(d, lines[i], lines[i + side / 2]);
    }
    HWY_UNROLL(16)
    for (std::int64_t i = 0; i < side; ++i) lines[i] = mixed[i];
  }
  HWY_UNROLL(16)
  for (std::int64_t i = 0; i < side; ++i) hn::StoreU(lines[i], d, to + i * to_step);
}

/// to[row * to_step + column] = from[column * from_step + row]. False if the tile is too small.
template <class T>
bool transpose(const T* from, std::int64_t from_step, T* to, std::int64_t to_step,
               std::int64_t rows, std::int64_t columns) {
  // No more source rows at once than a cache set has ways, if the type allows.
  using D = hn::CappedTag<T, sizeof(T) == 1 ? 16 : 8>;
  constexpr std::int64_t side = 16 / sizeof(T);
  if (rows < side || columns < lanes_of<D>) return false;
  for (std::int64_t c = 0; c < columns; c += lanes_of<D>) {
    const std::int64_t column = std::min(c, columns - lanes_of<D>);
    for (std::int64_t r = 0; r < rows; r += side) {
      const std::int64_t row = std::min(r, rows - side);
      transpose_strip(D(), from + column * from_step + row, from_step, to + row * to_step + column,
                      to_step);
    }
  }
  return true;
}
#endif

template <class T>
void copy_tile_of(const void* source, TileSteps from_steps, void* target, TileSteps to_steps,
                  std::int64_t rows, std::int64_t columns) {
  const auto* from = static_cast<const T*>(source);
  auto* to = static_cast<T*>(target);
  const auto swap_axes = [&]() HWY_ATTR {
    std::swap(rows, columns);
    std::swap(from_steps.row, from_steps.column);
    std::swap(to_steps.row, to_steps.column);
  };
  if (columns == 1 || (rows > 1 && to_steps.row == 1)) swap_axes();
  if (to_steps.column == 1 && columns > 1) {
    const hn::ScalableTag<T> d;
    if (from_steps.column == 1) {
      return copy_rows<false>(d, from, from_steps.row, to, to_steps.row, rows, columns);
    }
    if (from_steps.column == 0) {
      return copy_rows<true>(d, from, from_steps.row, to, to_steps.row, rows, columns);
    }
#if HWY_TARGET != HWY_SCALAR
    if (from_steps.row == 1 &&
        transpose(from, from_steps.column, to, to_steps.row, rows, columns)) {
      return;
    }
#endif
  }
  if (columns < 8 && rows > columns) swap_axes();
  for (; rows > 0; --rows, from += from_steps.row, to += to_steps.row) {
    HWY_UNROLL(4)
    for (std::int64_t i = 0; i < columns; ++i) {
      to[i * to_steps.column] = from[i * from_steps.column];
    }
  }
}

void copy_any_tile(std::int64_t item_bytes, const void* from, TileSteps from_steps, void* to,
                   TileSteps to_steps, std::int64_t rows, std::int64_t columns) {
  auto* copy = copy_tile_of<std::uint32_t>;
  if (item_bytes == 1) copy = copy_tile_of<std::uint8_t>;
  if (item_bytes == 2) copy = copy_tile_of<std::uint16_t>;
  if (item_bytes == 8) copy = copy_tile_of<std::uint64_t>;
  copy(from, from_steps, to, to_steps, rows, columns);
}

void stream_bytes(const std::byte* from, std::byte* to, std::int64_t bytes) {
  // Only whole cache lines gain by it.
  constexpr std::int64_t line = 64;
  const auto to_next_line = static_cast<std::int64_t>(-reinterpret_cast<std::uintptr_t>(to) % line);
  std::int64_t done = std::min(bytes, to_next_line);
  if (done > 0) std::memcpy(to, from, done);
  const hn::ScalableTag<std::uint8_t> d;
  for (; HWY_TARGET != HWY_SCALAR && done + line <= bytes; done += line) {
    for (std::int64_t i = done; i < done + line; i += lanes_of<decltype(d)>) {
      hn::Stream(hn::LoadU(d, reinterpret_cast<const std::uint8_t*>(from + i)), d,
                 reinterpret_cast<std::uint8_t*>(to + i));
    }
  }
  if (done < bytes) std::memcpy(to + done, from + done, bytes - done);
}

}  // namespace
}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu {

void copy_tile(std::int64_t item_bytes, const void* from, TileSteps from_steps, void* to,
               TileSteps to_steps, std::int64_t rows, std::int64_t columns) {
  TREADLE_FOR_ISA(copy_any_tile)(item_bytes, from, from_steps, to, to_steps, rows, columns);
}

void stream(const void* from, void* to, std::int64_t bytes) {
  const auto copy = TREADLE_FOR_ISA(stream_bytes);
  copy(static_cast<const std::byte*>(from), static_cast<std::byte*>(to), bytes);
}

void finish_streaming() { hwy::FlushStream(); }

}  // namespace treadle::detail::cpu
#endif
