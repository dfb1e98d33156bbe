// Layer norm over groups of a float32 image's channels, as group norm and instance norm take it.
#pragma once

#include <cstdint>

#include "core/call.hpp"

namespace treadle::detail::cpu {

/// False, with nothing done, if the call has another form.
bool normalize_channel_groups(const Call& call, const Normalize& normalize);

/// The sums of some values' distances from a shift that is near their mean, and of their squares.
/// Each is one number, or one for each column.
struct ShiftedSums {
  float* shift;
  float* sum;
  float* squares;
};

/// out = (in - centre) * scale + offset. Each is one number, or one for each column.
struct Rescaling {
  const float* centre;
  const float* scale;
  const float* offset;
};

/// Each takes a gapless run of `length` values, or as many gapless rows of `columns`.
struct ChannelGroupKernels {
  void (*sum_run)(const float* in, std::int64_t length, const ShiftedSums& sums);
  void (*sum_columns)(const float* in, std::int64_t length, std::int64_t columns,
                      const ShiftedSums& sums);
  /// It prefetches as many values from `upcoming` on.
  void (*rescale_run)(const float* in, std::int64_t length, const Rescaling& by, float* out,
                      const float* upcoming);
  void (*rescale_columns)(const float* in, std::int64_t length, std::int64_t columns,
                          const Rescaling& by, float* out);
};

ChannelGroupKernels channel_group_kernels();

}  // namespace treadle::detail::cpu
