#pragma once

#include "core/loops.hpp"

namespace treadle::detail::cpu {

/// Attention as in decoding. False, with nothing done, unless the call suits it.
bool attend_few_queries(const Call& call, const Attention& attention, const AttentionLoops& loops);

}  // namespace treadle::detail::cpu
