// The flat launchers of treadle.h: one operation on packed arrays, with no tensor to make.
//
// The arrays are on the stream's device, as addresses or on OpenCL as `cl_mem` handles. With a null
// stream they are on the CPU. A GPU call returns once it is queued. `out` may overlap the inputs.
#ifndef TREADLE_C_FLAT_H
#define TREADLE_C_FLAT_H

#include "treadle/treadle.h"

#ifdef __cplusplus
extern "C" {
#endif

TREADLE_API treadle_status treadle_flat_add(treadle_dtype dtype, const void* a, const void* b,
                                            void* out, int64_t count, const treadle_stream* stream);
TREADLE_API treadle_status treadle_flat_subtract(treadle_dtype dtype, const void* a, const void* b,
                                                 void* out, int64_t count,
                                                 const treadle_stream* stream);
TREADLE_API treadle_status treadle_flat_multiply(treadle_dtype dtype, const void* a, const void* b,
                                                 void* out, int64_t count,
                                                 const treadle_stream* stream);
TREADLE_API treadle_status treadle_flat_divide(treadle_dtype dtype, const void* a, const void* b,
                                               void* out, int64_t count,
                                               const treadle_stream* stream);
TREADLE_API treadle_status treadle_flat_multiply_scalar(treadle_dtype dtype, const void* x,
                                                        double scalar, void* out, int64_t count,
                                                        const treadle_stream* stream);
TREADLE_API treadle_status treadle_flat_relu(treadle_dtype dtype, const void* x, void* out,
                                             int64_t count, const treadle_stream* stream);
TREADLE_API treadle_status treadle_flat_sigmoid(treadle_dtype dtype, const void* x, void* out,
                                                int64_t count, const treadle_stream* stream);
TREADLE_API treadle_status treadle_flat_tanh(treadle_dtype dtype, const void* x, void* out,
                                             int64_t count, const treadle_stream* stream);
/// The exact form.
TREADLE_API treadle_status treadle_flat_gelu(treadle_dtype dtype, const void* x, void* out,
                                             int64_t count, const treadle_stream* stream);
/// `x` is row-major with that many rows and columns, and `out` has them swapped.
TREADLE_API treadle_status treadle_flat_transpose(treadle_dtype dtype, const void* x, void* out,
                                                  int64_t rows, int64_t columns,
                                                  const treadle_stream* stream);
TREADLE_API treadle_status treadle_flat_f32_to_f16(const void* x, void* out, int64_t count,
                                                   const treadle_stream* stream);
TREADLE_API treadle_status treadle_flat_f16_to_f32(const void* x, void* out, int64_t count,
                                                   const treadle_stream* stream);

#ifdef __cplusplus
}
#endif

#endif
