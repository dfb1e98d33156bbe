// Sorting, running totals, masks and writes at indices, as plain loops. Axes count from the front.
#pragma once

#include "reference/array.hpp"

namespace treadle::reference {

/// The first `count` positions along `axis` in a stable order, where NaN is the largest.
Array argsort(const Array& x, int axis, bool descending, std::int64_t count);
/// How many of the elements of `x` come before each value, or with `is_right`, not after it.
Array count_before(const Array& x, const Array& values, bool is_right);
/// How many of the elements of `x` equal each value.
Array count_equal(const Array& x, const Array& values);
/// Where each distinct value first occurs in the flat `x`, in ascending order of the values.
Array first_occurrences(const Array& x);

/// The running sum or product. Integers give 64 bits.
Array accumulate(const Array& x, int axis, bool multiplies);

/// The flat positions of the elements that are not zero.
Array nonzero_positions(const Array& x);
/// Each position of `counts`, as often as its count says.
Array repeated_positions(const Array& counts);

/// `x`, with each of `values` in turn written or added at its index along `axis`. The indices
/// broadcast to the values.
Array scatter(Array x, const Array& indices, const Array& values, int axis, bool adds);

}  // namespace treadle::reference
