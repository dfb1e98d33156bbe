// Softmax and the norms in their most common form: float32 rows that are gapless and fit a cache.
#pragma once

#include <cstdint>

#include "core/call.hpp"

namespace treadle::detail::cpu {

struct PackedRows {
  Normalize::Kind kind = Normalize::Kind::softmax;
  std::int64_t rows = 0;
  std::int64_t length = 0;
  const float* in = nullptr;
  std::int64_t in_step = 0;
  float* out = nullptr;
  std::int64_t out_step = 0;
  /// Whether to write past the caches.
  bool streams = false;

  // For the norms. Layer norm has both rows or neither, and RMS norm has no bias.
  float eps = 0;
  const float* weight = nullptr;
  const float* bias = nullptr;
};

/// On this thread.
void normalize_packed_rows(const PackedRows& job);

}  // namespace treadle::detail::cpu
