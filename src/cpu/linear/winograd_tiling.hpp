// How a convolution's outputs are cut into the square tiles of Winograd's method.
#pragma once

#include <cstdint>

#include "cpu/linear/grid.hpp"

namespace treadle::detail::cpu::linear {

struct Tiling {
  /// The points along each side of a tile.
  std::int64_t span() const { return side + 2; }
  std::int64_t points() const { return span() * span(); }

  PerAxis in_tiles(PerAxis outputs) const {
    for (const GridAxis axis : {height_axis, width_axis}) {
      outputs[axis] = ceil_div(outputs[axis], side);
    }
    return outputs;
  }

  PerAxis in_outputs(PerAxis tiles) const {
    for (const GridAxis axis : {height_axis, width_axis}) tiles[axis] *= side;
    return tiles;
  }

  /// The outputs along each side: 2 or 4.
  std::int64_t side;
};

}  // namespace treadle::detail::cpu::linear
