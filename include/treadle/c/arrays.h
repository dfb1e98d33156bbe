// The operations of treadle.h that create, rearrange and contract tensors, and questions about
// types. Null `axes` are all of them, and null text is the C++ default.
#ifndef TREADLE_C_ARRAYS_H
#define TREADLE_C_ARRAYS_H

#include "treadle/treadle.h"

#ifdef __cplusplus
extern "C" {
#endif

// Creation

// These have the shape, type and device of `x`.
TREADLE_API treadle_status treadle_empty_like(const treadle_tensor* x, treadle_tensor** result);
TREADLE_API treadle_status treadle_zeros_like(const treadle_tensor* x, treadle_tensor** result);
TREADLE_API treadle_status treadle_ones_like(const treadle_tensor* x, treadle_tensor** result);
TREADLE_API treadle_status treadle_full_like(const treadle_tensor* x, double value,
                                             treadle_tensor** result);

TREADLE_API treadle_status treadle_eye(int64_t n_rows, int64_t n_cols, int64_t k,
                                       treadle_dtype dtype, treadle_device* device,
                                       treadle_tensor** result);
TREADLE_API treadle_status treadle_linspace(double start, double stop, int64_t num, int endpoint,
                                            treadle_dtype dtype, treadle_device* device,
                                            treadle_tensor** result);
TREADLE_API treadle_status treadle_tril(const treadle_tensor* x, int64_t k, treadle_tensor** out);
TREADLE_API treadle_status treadle_triu(const treadle_tensor* x, int64_t k, treadle_tensor** out);
/// Into `count` results. `indexing` is "xy" or "ij".
TREADLE_API treadle_status treadle_meshgrid(treadle_tensor* const* vectors, int64_t count,
                                            const char* indexing, treadle_tensor** results);
/// With a null seed, each call differs.
TREADLE_API treadle_status treadle_randint(int64_t low, int64_t high, const int64_t* shape,
                                           int32_t ndim, const uint64_t* seed, treadle_dtype dtype,
                                           treadle_device* device, treadle_tensor** result);
/// Restarts the sequence from which calls with a null seed draw.
TREADLE_API treadle_status treadle_manual_seed(uint64_t seed);

// Layout

TREADLE_API treadle_status treadle_moveaxis(const treadle_tensor* x, const int64_t* source,
                                            const int64_t* destination, int32_t count,
                                            treadle_tensor** result);
TREADLE_API treadle_status treadle_flip(const treadle_tensor* x, const int64_t* axes, int32_t count,
                                        treadle_tensor** result);
/// Into `count` results.
TREADLE_API treadle_status treadle_broadcast_arrays(treadle_tensor* const* tensors, int64_t count,
                                                    treadle_tensor** results);
/// Into `count` results, which must be the size of the axis.
TREADLE_API treadle_status treadle_unstack(const treadle_tensor* x, int64_t axis, int64_t count,
                                           treadle_tensor** results);
/// There are `count` shifts and axes. With null axes, `x` is rolled as if it were flat.
TREADLE_API treadle_status treadle_roll(const treadle_tensor* x, const int64_t* shifts,
                                        const int64_t* axes, int32_t count, treadle_tensor** out);
TREADLE_API treadle_status treadle_tile(const treadle_tensor* x, const int64_t* repetitions,
                                        int32_t count, treadle_tensor** out);

// Reductions and products

TREADLE_API treadle_status treadle_std(const treadle_tensor* x, const int64_t* axes, int32_t count,
                                       double ddof, int keepdims, treadle_tensor** out);
/// `prepend` and `append` may be null.
TREADLE_API treadle_status treadle_diff(const treadle_tensor* x, int64_t n, int64_t axis,
                                        const treadle_operand* prepend,
                                        const treadle_operand* append, treadle_tensor** out);
TREADLE_API treadle_status treadle_vecdot(const treadle_tensor* a, const treadle_tensor* b,
                                          int64_t axis, treadle_tensor** out);
/// Sums over `count` axes of each operand, which are paired in order.
TREADLE_API treadle_status treadle_tensordot(const treadle_tensor* a, const treadle_tensor* b,
                                             const int64_t* a_axes, const int64_t* b_axes,
                                             int32_t count, treadle_tensor** out);
TREADLE_API treadle_status treadle_einsum(const char* subscripts, treadle_tensor* const* operands,
                                          int64_t count, treadle_tensor** out);

// Types

/// Any answer may be null. The most negative finite value is `-max`.
TREADLE_API treadle_status treadle_finfo(treadle_dtype dtype, double* eps, double* max,
                                         double* smallest_normal);
/// Either answer may be null.
TREADLE_API treadle_status treadle_iinfo(treadle_dtype dtype, int64_t* min, uint64_t* max);
TREADLE_API treadle_status treadle_can_cast(treadle_dtype from, treadle_dtype to, int* answer);
TREADLE_API treadle_status treadle_isdtype(treadle_dtype dtype, const char* kind, int* answer);
TREADLE_API treadle_status treadle_result_type(treadle_dtype a, treadle_dtype b,
                                               treadle_dtype* answer);

#ifdef __cplusplus
}
#endif

#endif
