// The products in vector registers, and the conversions that these and the tiles need.
//
// A register tile is 6 rows by 2 vectors with 16 registers, and by 4 with 32. Each step along the
// depth loads a line of each panel, and broadcasts one word from each row of the left operand.
#include "cpu/narrow/kernels.hpp"

#include <cstring>
#include <utility>

#include "core/shapes.hpp"
#include "cpu/extensions.hpp"
#include "cpu/isa.hpp"
#include "cpu/narrow/amx.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/narrow/kernels.cpp"
#include <hwy/foreach_target.h>

#include "cpu/narrow/instructions-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace treadle::detail::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_NEON

using narrow::line_bytes;
using narrow::panel_columns;
using narrow::Product;
using narrow::RegionFetcher;
using narrow::word_bytes;

constexpr hn::ScalableTag<std::int32_t> words;
using Words = hn::Vec<decltype(words)>;
constexpr int lanes = lanes_of<decltype(words)>;
constexpr int panel_vectors = panel_columns / lanes;
constexpr int tile_rows = 6;
constexpr int tile_panels = vector_registers / 8 / panel_vectors;
/// The words of the depth between two rounds of prefetches.
constexpr std::int64_t round_depth = 16;

/// What the words hold.
enum class Dot : std::uint8_t { int16_pairs, int8_quads, bfloat16_pairs };

/// VNNI takes one operand as unsigned, so the right one is raised by 128.
template <Dot Kind>
constexpr bool is_right_raised = (Kind == Dot::int8_quads) && is_avx;

template <class T>
HWY_INLINE T* as(std::byte* bytes) {
  return reinterpret_cast<T*>(bytes);
}
template <class T>
HWY_INLINE const T* as(const std::byte* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

template <Dot Kind, int Rows, int Panels>
void multiply_tile(const Product& product, std::int64_t first_row, std::int64_t first_column,
                   const std::int32_t* starts, std::array<RegionFetcher, 2>& ahead) {
  using Sum = std::conditional_t<Kind == Dot::bfloat16_pairs, float, std::int32_t>;
  constexpr int vectors = Panels * panel_vectors;
  const hn::ScalableTag<Sum> d;
  hn::Vec<decltype(d)> sums[Rows][vectors];
  const std::byte* left[Rows];
  HWY_UNROLL(8)
  for (int row = 0; row < Rows; ++row) {
    left[row] = product.left.data + (first_row + row) * product.left.step;
    HWY_UNROLL(4)
    for (auto& sum : sums[row]) sum = hn::BitCast(d, hn::Set(words, starts[row]));
  }
  const std::int64_t panel_step = product.right.step;
  const std::int64_t word_step = product.right_word_step;
  const std::byte* right = product.right.data + first_column / panel_columns * panel_step;

  for (std::int64_t k = 0; k < product.depth;) {
    for (RegionFetcher& fetcher : ahead) fetcher.advance();
    for (const std::int64_t end = std::min(k + round_depth, product.depth); k < end; ++k) {
      Words columns[vectors];
      HWY_UNROLL(4)
      for (int v = 0; v < vectors; ++v) {
        const std::byte* const line = right + v / panel_vectors * panel_step;
        columns[v] = hn::Load(words, as<std::int32_t>(line) + v % panel_vectors * lanes);
      }
      right += word_step;
      HWY_UNROLL(8)
      for (int row = 0; row < Rows; ++row) {
        std::int32_t word = 0;
        std::memcpy(&word, left[row] + k * word_bytes, word_bytes);
        const Words shared = hn::Set(words, word);
        HWY_UNROLL(4)
        for (int v = 0; v < vectors; ++v) {
          if constexpr (Kind == Dot::int16_pairs) {
            add_pair_products<false>(sums[row][v], columns[v], shared);
          } else if constexpr (Kind == Dot::int8_quads) {
            add_quad_products(sums[row][v], columns[v], shared);
          } else {
            add_bfloat16_products(sums[row][v], columns[v], shared);
          }
        }
      }
    }
  }

  const bool accumulates = product.accumulates;
  const std::int64_t step = product.sums_step;
  std::byte* const corner = product.sums + first_row * step + first_column * word_bytes;
  HWY_UNROLL(8)
  for (int row = 0; row < Rows; ++row) {
    HWY_UNROLL(4)
    for (int v = 0; v < vectors; ++v) {
      Sum* const place = as<Sum>(corner + row * step) + v * lanes;
      hn::StoreU(accumulates ? hn::Add(hn::LoadU(d, place), sums[row][v]) : sums[row][v], d, place);
    }
  }
}

template <Dot Kind, int... Shapes>
constexpr auto tile_table(std::integer_sequence<int, Shapes...> /*shapes*/) {
  return std::array{&multiply_tile<Kind, Shapes / tile_panels + 1, Shapes % tile_panels + 1>...};
}

/// What makes up for a raised right operand: -128 times the sum of a left row.
HWY_INLINE std::int32_t start_of_row(const std::byte* row, std::int64_t depth) {
  const hn::Repartition<std::uint8_t, decltype(words)> bytes;
  const Words raises = hn::BitCast(words, hn::Set(bytes, 128));
  Words sums = hn::Zero(words);
  for_each_vector(bytes, 0, depth * word_bytes, [&](std::int64_t i, auto part) HWY_ATTR {
    add_quad_products(sums, raises,
                      hn::BitCast(words, load(bytes, as<std::uint8_t>(row) + i, part)));
  });
  return -hn::GetLane(hn::SumOfLanes(words, sums));
}

template <Dot Kind>
void multiply(const Product& product) {
  static constexpr auto tiles =
      tile_table<Kind>(std::make_integer_sequence<int, tile_rows * tile_panels>());
  const std::int64_t panels = ceil_div(product.columns, panel_columns);
  const std::int64_t rounds = ceil_div(product.rows, tile_rows) * ceil_div(panels, tile_panels) *
                              ceil_div(product.depth, round_depth);
  std::array<RegionFetcher, 2> ahead{
      {{product.upcoming[0], rounds}, {product.upcoming[1], rounds}}};
  for (std::int64_t row = 0, rows = 0; row < product.rows; row += rows) {
    // The last two tiles share their rows evenly, since a thin tile cannot hide the latency.
    const std::int64_t rest = product.rows - row;
    rows = rest <= tile_rows ? rest : std::min<std::int64_t>(tile_rows, (rest + 1) / 2);
    std::array<std::int32_t, tile_rows> starts{};
    for (std::int64_t i = 0; is_right_raised<Kind> && i < rows; ++i) {
      starts[i] = start_of_row(product.left.data + (row + i) * product.left.step, product.depth);
    }
    for (std::int64_t panel = 0; panel < panels; panel += tile_panels) {
      const std::int64_t width = std::min<std::int64_t>(tile_panels, panels - panel);
      tiles[(rows - 1) * tile_panels + width - 1](product, row, panel * panel_columns,
                                                  starts.data(), ahead);
    }
  }
}

template <class Element>
void interleave(const narrow::Interleaving& block) {
  constexpr int depth = word_bytes / sizeof(Element);
  const hn::Rebind<Element, decltype(words)> d;
  const narrow::Interleaving rows = block;
  for (std::int64_t word = 0; word < rows.words; ++word) {
    const std::byte* const first = rows.from + word * depth * rows.from_step;
    for (std::int64_t column = 0; column < rows.panels * panel_columns; column += lanes) {
      Words joined = hn::Zero(words);
      HWY_UNROLL(4)
      for (int i = depth - 1; i >= 0; --i) {
        const auto elements = hn::LoadU(d, as<Element>(first + i * rows.from_step) + column);
        joined = hn::Or(hn::ShiftLeft<32 / depth>(joined), hn::PromoteTo(words, elements));
      }
      std::byte* const line =
          rows.to + column / panel_columns * rows.panel_step + word * line_bytes;
      hn::Store(joined, words, as<std::int32_t>(line) + column % panel_columns);
    }
  }
}

bool widen_bytes(const std::byte* from, std::int64_t count, std::byte* to,
                 std::int64_t /*part_step*/) {
  const hn::ScalableTag<std::int16_t> d;
  const hn::Rebind<std::int8_t, decltype(d)> bytes;
  for_each_vector(d, 0, count, [&](std::int64_t i, auto part) HWY_ATTR {
    store(hn::PromoteTo(d, load(bytes, as<std::int8_t>(from) + i, part)), d,
          as<std::int16_t>(to) + i, part);
  });
  return true;
}

bool raise_bytes(const std::byte* from, std::int64_t count, std::byte* to,
                 std::int64_t /*part_step*/) {
  const hn::ScalableTag<std::uint8_t> d;
  for_each_vector(d, 0, count, [&](std::int64_t i, auto part) HWY_ATTR {
    store(hn::Xor(load(d, as<std::uint8_t>(from) + i, part), hn::Set(d, 128)), d,
          as<std::uint8_t>(to) + i, part);
  });
  return true;
}

#if HWY_TARGET == HWY_AVX3
/// The two parts add up exactly, unless the value is infinite or NaN.
HWY_FLATTEN bool split_float16(const std::byte* from, std::int64_t count, std::byte* to,
                               std::int64_t part_step) {
  const hn::ScalableTag<float> d;
  const hn::ScalableTag<std::uint16_t> halves;
  const auto exponents = hn::Set(halves, 0x7c00);
  auto highest = hn::Zero(halves);
  for_each_vector(halves, 0, count, [&](std::int64_t i, auto part) HWY_ATTR {
    const hn::Half<decltype(halves)> half;
    const hn::Rebind<hwy::float16_t, decltype(d)> stored;
    const auto bits = load(halves, as<std::uint16_t>(from) + i, part);
    highest = hn::Max(highest, hn::And(bits, exponents));
    const auto low = hn::PromoteTo(d, hn::BitCast(stored, hn::LowerHalf(half, bits)));
    const auto high = hn::PromoteTo(d, hn::BitCast(stored, hn::UpperHalf(half, bits)));
    const auto write = [&](auto first, auto second, std::byte* place) HWY_ATTR {
      store(hn::ConcatOdd(halves, hn::BitCast(halves, second), hn::BitCast(halves, first)), halves,
            as<std::uint16_t>(place) + i, part);
    };
    write(leading_part(low), leading_part(high), to);
    write(hn::Sub(low, leading_part(low)), hn::Sub(high, leading_part(high)), to + part_step);
  });
  return hn::AllFalse(halves, hn::Eq(highest, exponents));
}

narrow::Kernels tile_kernels(DType dtype) {
  narrow::Kernels kernels{.interleave = interleave<std::uint16_t>};
  if (dtype == int8) kernels = {.interleave = interleave<std::uint8_t>, .word_depth = 4};
  if (dtype == float16) {
    kernels.convert_left = kernels.convert_right = split_float16;
    kernels.parts = 2;
  }
  narrow::use_tiles(kernels);
  return kernels;
}
#endif

template <Dot Kind>
narrow::Kernels vector_kernels(narrow::Convert convert_left, narrow::Convert convert_right) {
  using Element = std::conditional_t<Kind == Dot::int8_quads, std::uint8_t, std::uint16_t>;
  constexpr std::int64_t word_depth = word_bytes / sizeof(Element);
  return {.multiply = multiply<Kind>,
          .interleave = interleave<Element>,
          .convert_left = convert_left,
          .convert_right = convert_right,
          .word_depth = word_depth,
          .tile_rows = tile_rows,
          .tile_columns = tile_panels * panel_columns,
          .products_per_cycle = (Kind == Dot::int16_pairs ? 1 : 2) * word_depth * lanes};
}

std::optional<narrow::Kernels> narrow_kernels(DType dtype) {
#if HWY_TARGET == HWY_AVX3
  if (extension() == Extension::amx && (dtype == int8 || dtype == float16 || dtype == bfloat16)) {
    return tile_kernels(dtype);
  }
  if (extension() == Extension::bfloat16_dots && dtype == bfloat16) {
    return vector_kernels<Dot::bfloat16_pairs>(nullptr, nullptr);
  }
#endif
  if (dtype != int8) return std::nullopt;
  if (extension() == Extension::none) {
    return vector_kernels<Dot::int16_pairs>(widen_bytes, widen_bytes);
  }
  return vector_kernels<Dot::int8_quads>(nullptr,
                                         is_right_raised<Dot::int8_quads> ? raise_bytes : nullptr);
}

#else

std::optional<narrow::Kernels> narrow_kernels(DType /*dtype*/) { return std::nullopt; }

#endif

}  // namespace
}  // namespace treadle::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace treadle::detail::cpu {

std::optional<narrow::Kernels> narrow::kernels_for(DType dtype) {
  return TREADLE_FOR_ISA(narrow_kernels)(dtype);
}

}  // namespace treadle::detail::cpu
#endif
