// Tiles 0 to 3 hold 32 by 32 sums, 4 and 5 the left operand, and 6 and 7 the right one. The left
// rows stay in the level 1 cache while the panels stream past them. The instructions are written
// out, since GCC 12's intrinsics do not tell the compiler that they touch memory.
#include "cpu/narrow/amx.hpp"

#include <utility>

#include "core/shapes.hpp"
#include "core/unhandled.hpp"

namespace treadle::detail::cpu::narrow {

#if defined(__x86_64__)
namespace {

constexpr std::int64_t tile_side = 16;

struct alignas(64) TileShapes {
  std::uint8_t palette = 1;
  std::array<std::uint8_t, 15> reserved{};
  std::array<std::uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
  std::array<std::uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
};
constexpr TileShapes whole_tiles;

void configure_tiles() { asm volatile("ldtilecfg %0" : : "m"(whole_tiles)); }
void release_tiles() { asm volatile("tilerelease"); }

template <int Tile>
void clear_tile() {
  asm volatile("tilezero %%tmm%c0" : : "i"(Tile));
}

template <int Tile>
void load_tile(const std::byte* from, std::int64_t step) {
  asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(step), "i"(Tile) : "memory");
}

/// For lines that need not stay in the level 1 cache.
template <int Tile>
void stream_tile(const std::byte* from, std::int64_t step) {
  asm volatile("tileloaddt1 (%0,%1,1), %%tmm%c2" : : "r"(from), "r"(step), "i"(Tile) : "memory");
}

template <int Tile>
void store_tile(std::byte* to, std::int64_t step) {
  asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(to), "r"(step), "i"(Tile) : "memory");
}

template <bool IsInteger, int Sums, int Left, int Right>
void add_tile_product() {
  if constexpr (IsInteger) {
    asm volatile("tdpbssd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right));
  } else {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Left), "i"(Right));
  }
}

struct PartPair {
  int left;
  int right;
};

/// Each pair shares a part with the one before it, which saves that part's loads.
constexpr std::array<PartPair, 4> part_pairs{{{0, 0}, {0, 1}, {1, 1}, {1, 0}}};

/// `Rows` by `Columns` tiles of sums, through the whole depth.
template <bool IsInteger, int Parts, int Rows, int Columns>
class TileBlock {
 public:
  [[gnu::flatten]] static void multiply(const Product& product, std::int64_t row,
                                        std::int64_t column, std::array<RegionFetcher, 2>& ahead) {
    const std::int64_t step = product.sums_step;
    std::byte* const sums = product.sums + row * step + column * word_bytes;
    const auto place = [&](int tile) {
      return sums + tile / 2 * tile_side * step + tile % 2 * line_bytes;
    };
    for_each_sum([&](auto tile) {
      product.accumulates ? stream_tile<tile()>(place(tile), step) : clear_tile<tile()>();
    });

    Words left = product.left;
    Words right = product.right;
    left.data += row * left.step;
    right.data += column / panel_columns * right.step;
    const std::int64_t word_step = product.right_word_step;
    auto [first, second] = ahead;
    for (std::int64_t rest = product.depth; rest > 0; rest -= tile_side) {
      add_pairs(left, right, word_step, std::make_index_sequence<Parts * Parts>());
      left.data += line_bytes;
      right.data += tile_side * word_step;
      first.advance();
      second.advance();
    }
    ahead = {first, second};
    for_each_sum([&](auto tile) { store_tile<tile()>(place(tile), step); });
  }

 private:
  template <class Body>
  static void for_each_sum(const Body& body) {
    body(std::integral_constant<int, 0>());
    if constexpr (Columns > 1) body(std::integral_constant<int, 1>());
    if constexpr (Rows > 1) body(std::integral_constant<int, 2>());
    if constexpr (Rows > 1 && Columns > 1) body(std::integral_constant<int, 3>());
  }

  template <std::size_t... Numbers>
  static void add_pairs(const Words& left, const Words& right, std::int64_t word_step,
                        std::index_sequence<Numbers...> /*numbers*/) {
    (add_pair<Numbers>(left, right, word_step), ...);
  }

  /// Tiles are not renamed, so each is loaded as late as can be, when its last reader is done.
  template <std::size_t Number>
  static void add_pair(const Words& left, const Words& right, std::int64_t word_step) {
    constexpr PartPair pair = part_pairs[Number];
    constexpr PartPair last = Number == 0 ? PartPair{-1, -1} : part_pairs[Number - 1];
    constexpr bool loads_left = pair.left != last.left;
    constexpr bool loads_right = pair.right != last.right;
    const std::byte* const rows = left.data + pair.left * left.part_step;
    const std::byte* const panels = right.data + pair.right * right.part_step;
    if constexpr (loads_left) load_tile<4>(rows, left.step);
    if constexpr (loads_right) stream_tile<6>(panels, word_step);
    add_tile_product<IsInteger, 0, 4, 6>();
    if constexpr (Columns > 1) {
      if constexpr (loads_right) stream_tile<7>(panels + right.step, word_step);
      add_tile_product<IsInteger, 1, 4, 7>();
    }
    if constexpr (Rows > 1) {
      if constexpr (loads_left) load_tile<5>(rows + tile_side * left.step, left.step);
      add_tile_product<IsInteger, 2, 5, 6>();
      if constexpr (Columns > 1) add_tile_product<IsInteger, 3, 5, 7>();
    }
  }
};

template <bool IsInteger, int Parts>
void multiply_on_tiles(const Product& product) {
  constexpr std::array blocks{
      TileBlock<IsInteger, Parts, 1, 1>::multiply, TileBlock<IsInteger, Parts, 1, 2>::multiply,
      TileBlock<IsInteger, Parts, 2, 1>::multiply, TileBlock<IsInteger, Parts, 2, 2>::multiply};
  constexpr std::int64_t side = 2 * tile_side;
  const std::int64_t steps =
      ceil_div(product.rows, side) * ceil_div(product.columns, side) * (product.depth / tile_side);
  std::array<RegionFetcher, 2> ahead{{{product.upcoming[0], steps}, {product.upcoming[1], steps}}};
  for (std::int64_t row = 0; row < product.rows; row += side) {
    for (std::int64_t column = 0; column < product.columns; column += side) {
      const bool is_tall = product.rows - row > tile_side;
      const bool is_wide = product.columns - column > tile_side;
      blocks[(is_tall ? 2 : 0) + (is_wide ? 1 : 0)](product, row, column, ahead);
    }
  }
}

}  // namespace

void use_tiles(Kernels& kernels) {
  // The peak is 256, but tiles come from the level 2 cache too slowly for that.
  constexpr double words_per_cycle = 128;
  const auto for_floats =
      kernels.parts == 1 ? multiply_on_tiles<false, 1> : multiply_on_tiles<false, 2>;
  kernels.multiply = kernels.word_depth == 4 ? multiply_on_tiles<true, 1> : for_floats;
  kernels.row_unit = kernels.depth_unit = tile_side;
  kernels.tile_rows = kernels.tile_columns = 2 * tile_side;
  kernels.products_per_cycle = words_per_cycle * static_cast<double>(kernels.word_depth) /
                               static_cast<double>(kernels.parts * kernels.parts);
}

#else
namespace {

void configure_tiles() { unhandled(); }
void release_tiles() { unhandled(); }

}  // namespace
#endif

TileScope::TileScope(bool is_needed) : is_needed_(is_needed) {
  if (is_needed_) configure_tiles();
}

TileScope::~TileScope() {
  if (is_needed_) release_tiles();
}

}  // namespace treadle::detail::cpu::narrow
