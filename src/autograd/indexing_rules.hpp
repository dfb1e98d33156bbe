// The rules of the primitives that move elements to other places, or accumulate them.
#pragma once

#include "autograd/primitive_rules.hpp"

namespace treadle::detail {

Slots needs_of(const Scatter& scatter, const Call& call, Slots wanted);
void differentiate(const Scatter& scatter, const Backward& in, const Rule::Give& give);

Slots needs_of(const Sort& sort, const Call& call, Slots wanted);
void differentiate(const Sort& sort, const Backward& in, const Rule::Give& give);

Slots needs_of(const Scan& scan, const Call& call, Slots wanted);
void differentiate(const Scan& scan, const Backward& in, const Rule::Give& give);

Slots needs_of(const Compress& compress, const Call& call, Slots wanted);
void differentiate(const Compress& compress, const Backward& in, const Rule::Give& give);

}  // namespace treadle::detail
