// The indexing, sorting and running totals of treadle.h. See docs/guide/indexing.md. A null `axis`,
// `size`, `dtype` or `seed` is one that is left out. Arrays of results get new handles.
#ifndef TREADLE_C_INDEXING_H
#define TREADLE_C_INDEXING_H

#include "treadle/treadle.h"

#ifdef __cplusplus
extern "C" {
#endif

/// A copy of `x[indices[0], indices[1], ...]`. Each is a mask, a tensor of integers, or null for
/// `:`.
TREADLE_API treadle_status treadle_read_at(const treadle_tensor* x, treadle_tensor* const* indices,
                                           int32_t count, treadle_tensor** result);
/// Writes `source`, broadcast and converted, where `treadle_read_at` would read.
TREADLE_API treadle_status treadle_assign_at(treadle_tensor* x, treadle_tensor* const* indices,
                                             int32_t count, const treadle_operand* source);
TREADLE_API treadle_status treadle_put_along_axis(treadle_tensor* x, const treadle_tensor* indices,
                                                  const treadle_operand* values,
                                                  const int64_t* axis);
TREADLE_API treadle_status treadle_index_add(const treadle_tensor* x, int64_t axis,
                                             const treadle_tensor* indices,
                                             const treadle_operand* source, double alpha,
                                             treadle_tensor** out);
/// `results` has room for one tensor for each axis.
TREADLE_API treadle_status treadle_nonzero(const treadle_tensor* x, const int64_t* size,
                                           treadle_tensor** results);
TREADLE_API treadle_status treadle_repeat(const treadle_tensor* x, const treadle_operand* repeats,
                                          const int64_t* axis, const int64_t* size,
                                          treadle_tensor** out);
/// `weights` may be null.
TREADLE_API treadle_status treadle_bincount(const treadle_tensor* x, const treadle_tensor* weights,
                                            int64_t minlength, const int64_t* size,
                                            treadle_tensor** out);
TREADLE_API treadle_status treadle_one_hot(const treadle_tensor* indices, int64_t num_classes,
                                           const treadle_dtype* dtype, treadle_tensor** out);
TREADLE_API treadle_status treadle_multinomial(const treadle_tensor* weights, int64_t num_samples,
                                               int replacement, const uint64_t* seed,
                                               treadle_tensor** out);

TREADLE_API treadle_status treadle_sort(const treadle_tensor* x, int64_t axis, int descending,
                                        treadle_tensor** out);
TREADLE_API treadle_status treadle_argsort(const treadle_tensor* x, int64_t axis, int descending,
                                           treadle_tensor** out);
/// Two results: the values and their indices.
TREADLE_API treadle_status treadle_topk(const treadle_tensor* x, int64_t k, int64_t axis,
                                        int largest, treadle_tensor** results);
/// `side` is "left", "right" or null for "left". `sorter` may be null.
TREADLE_API treadle_status treadle_searchsorted(const treadle_tensor* sorted,
                                                const treadle_operand* values, const char* side,
                                                const treadle_tensor* sorter, treadle_tensor** out);
TREADLE_API treadle_status treadle_isin(const treadle_operand* elements,
                                        const treadle_operand* members, int invert,
                                        treadle_tensor** out);
TREADLE_API treadle_status treadle_unique_values(const treadle_tensor* x, const int64_t* size,
                                                 treadle_tensor** result);
/// Two results: the values and their counts.
TREADLE_API treadle_status treadle_unique_counts(const treadle_tensor* x, const int64_t* size,
                                                 treadle_tensor** results);
/// Two results: the values and the inverse indices.
TREADLE_API treadle_status treadle_unique_inverse(const treadle_tensor* x, const int64_t* size,
                                                  treadle_tensor** results);
/// Four results: the values, their first indices, the inverse indices and the counts.
TREADLE_API treadle_status treadle_unique_all(const treadle_tensor* x, const int64_t* size,
                                              treadle_tensor** results);
TREADLE_API treadle_status treadle_cumulative_sum(const treadle_tensor* x, const int64_t* axis,
                                                  const treadle_dtype* dtype, int include_initial,
                                                  treadle_tensor** out);
TREADLE_API treadle_status treadle_cumulative_prod(const treadle_tensor* x, const int64_t* axis,
                                                   const treadle_dtype* dtype, int include_initial,
                                                   treadle_tensor** out);

#ifdef __cplusplus
}
#endif

#endif
