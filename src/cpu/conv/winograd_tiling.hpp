// How a convolution's outputs are cut into the square tiles of Winograd's method.
#pragma once

#include <cstdint>

#include "cpu/linear/grid.hpp"

namespace treadle::detail::cpu::linear {

/// Of a gapless block whose channels lie side by side.
constexpr PerAxis channels_last_steps(const PerAxis& sizes) {
  const std::int64_t row = sizes[channel_axis] * sizes[width_axis];
  const std::int64_t plane = row * sizes[height_axis];
  return {plane * sizes[depth_axis], 1, plane, row, sizes[channel_axis]};
}

/// A tile's outputs lie a dilation apart. A cell is the tiles that interleave to cover a rectangle.
struct Tiling {
  /// The points along each side of a tile.
  std::int64_t span() const { return side + 2; }
  std::int64_t points() const { return span() * span(); }

  std::int64_t cell_tiles() const { return dilation[height_axis] * dilation[width_axis]; }
  std::int64_t tile_count(const PerAxis& cells) const {
    return position_count(cells) * cell_tiles();
  }

  PerAxis in_cells(PerAxis outputs) const {
    for (const GridAxis axis : {height_axis, width_axis}) {
      outputs[axis] = ceil_div(outputs[axis], side * dilation[axis]);
    }
    return outputs;
  }

  PerAxis in_outputs(PerAxis cells) const {
    for (const GridAxis axis : {height_axis, width_axis}) cells[axis] *= side * dilation[axis];
    return cells;
  }

  /// The outputs along each side of a tile: 2 or 4.
  std::int64_t side;
  PerAxis dilation;
};

}  // namespace treadle::detail::cpu::linear
