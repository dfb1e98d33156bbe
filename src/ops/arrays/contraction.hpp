// A sum of products over labelled axes, which `einsum`, `tensordot` and `vecdot` all come down to.
#pragma once

#include <bitset>
#include <string_view>
#include <vector>

#include "treadle/network.hpp"

namespace treadle::detail {

inline constexpr std::size_t label_count = 128;
using LabelSet = std::bitset<label_count>;

/// A tensor with a label, below `label_count`, for each axis. Axes with one label run together, so
/// they have one size, or else size 1 and are broadcast.
struct Labelled {
  Tensor tensor;
  Dims labels;
};

/// The product of the operands, summed over each label that `output` lacks, with the axes that it
/// lists. It lists none twice, and none that no operand has.
Tensor contract(std::string_view op, std::vector<Labelled> operands, const Dims& output,
                const MatmulOptions& options);

}  // namespace treadle::detail
