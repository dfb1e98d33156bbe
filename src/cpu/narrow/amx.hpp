// Products on Intel's AMX, whose eight tile registers each hold 16 rows of 16 words.
#pragma once

#include "cpu/narrow/kernels.hpp"

namespace treadle::detail::cpu::narrow {

/// Lets this thread use the tiles for a while. Releasing them spares the system from saving 8 KiB
/// at each switch of threads. Scopes do not nest.
class TileScope {
 public:
  explicit TileScope(bool is_needed);
  ~TileScope();
  TileScope(const TileScope&) = delete;
  TileScope& operator=(const TileScope&) = delete;

 private:
  bool is_needed_;
};

/// Makes kernels whose `word_depth` and `parts` are set multiply on the tiles.
void use_tiles(Kernels& kernels);

}  // namespace treadle::detail::cpu::narrow
