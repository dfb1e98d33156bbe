#pragma once

#include "arguments.hpp"
#include "treadle/quantized.hpp"

namespace treadle::python {

using WeightObject = Annotated<"treadle.Tensor | treadle.Quantized">;

/// `compute` of `operation(weight)`, with a Tensor or a Quantized.
template <class Operation>
TensorObject compute_with_weight(const std::string& op, nb::handle weight, OptionalTensor out,
                                 Operation operation) {
  if (is_tensor(weight)) return compute(out, [&] { return operation(tensor_in(weight)); });
  if (!nb::isinstance<Quantized>(weight)) {
    throw DTypeError(op + ": weight must be a Tensor or a Quantized, got " + class_of(weight));
  }
  const auto& quantized = nb::cast<const Quantized&>(weight);
  return compute(out, [&] { return operation(quantized); });
}

}  // namespace treadle::python
