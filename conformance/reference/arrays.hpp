// The Array API's patterns, rearrangements, further reductions and contractions, as plain loops.
#pragma once

#include "reference/reference.hpp"

namespace treadle::reference {

Array deviation(const Array& x, const Axes& axes, bool keepdims);
Array logsumexp(const Array& x, const Axes& axes, bool keepdims);
Array count_nonzero(const Array& x, const Axes& axes, bool keepdims);
Array all(const Array& x, const Axes& axes, bool keepdims);
Array any(const Array& x, const Axes& axes, bool keepdims);

Array eye(std::int64_t rows, std::int64_t columns, std::int64_t k, DType dtype);
Array linspace(double start, double stop, std::int64_t count, DType dtype);
/// `x` with zeros outside the diagonals from `lowest` to `highest`.
Array band(const Array& x, std::int64_t lowest, std::int64_t highest);
/// `x` repeated without end along each axis and moved on by `shifts`, cut to `shape`.
Array periodic(const Array& x, const Shape& shape, const Dims& shifts);

/// The operands have one type, and the subscripts have "->" and no "...".
Array einsum(const std::string& subscripts, const std::vector<Array>& operands);

}  // namespace treadle::reference
