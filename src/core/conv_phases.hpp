// A transposed convolution as ordinary ones. The output positions that lie a stride apart form a
// phase, and all meet the same taps. So a phase is a convolution of stride 1 with those taps in
// reverse, and no work goes into zeros between the inputs.
#pragma once

#include <functional>

#include "core/call.hpp"

namespace treadle::detail {

inline bool is_convolution(const Call& call) { return call.is<Conv>() || call.is<ConvTranspose>(); }

/// `count` positions along an axis, from `first` on and `step` apart.
struct Progression {
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
};

Tensor view_along(const Tensor& tensor, std::size_t axis, const Progression& positions);
/// Keeps only those positions of the output, and of the epilogue's inputs.
void restrict_output(Call& call, std::size_t axis, const Progression& positions);

/// Visits the calls that, run in turn, do a ConvTranspose: a Conv for each phase, after a Map if
/// some outputs meet no tap.
void for_each_phase(const Call& call, const std::function<void(const Call&)>& visit);

}  // namespace treadle::detail
