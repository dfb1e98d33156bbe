#pragma once

#include "autograd/primitive_rules.hpp"

namespace treadle::detail {

void differentiate(const Attention& attention, const Backward& in, const Rule::Give& give);

}  // namespace treadle::detail
