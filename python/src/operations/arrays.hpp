// The bindings of the Array API's functions that create, rearrange and contract, or ask about
// types.
#pragma once

#include <vector>

#include "arguments.hpp"

namespace treadle::python {

void bind_conversions(nb::module_& module);
void bind_patterns(nb::module_& module);
void bind_rearranging(nb::module_& module);
void bind_statistics(nb::module_& module);
void bind_contractions(nb::module_& module);
void bind_type_queries(nb::module_& module);

using TensorTuple = nb::typed<nb::tuple, Tensor, nb::ellipsis>;

/// The items of an iterable, which must all be tensors.
std::vector<Tensor> tensors_in(const char* op, nb::handle items);
TensorTuple to_tensor_tuple(std::vector<Tensor> tensors);

}  // namespace treadle::python
