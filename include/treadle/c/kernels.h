// Your own kernels, in treadle.h. See docs/guide/kernels.md.
#ifndef TREADLE_C_KERNELS_H
#define TREADLE_C_KERNELS_H

#include "treadle/treadle.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct treadle_kernel treadle_kernel;  // NOLINT(readability-identifier-naming)

/// `shared` and `helpers` may be null.
TREADLE_API treadle_status treadle_kernel_create(const char* name, const char* params,
                                                 const char* body, const char* shared,
                                                 const char* helpers, treadle_kernel** result);
/// From a whole program in the language of one kind of device, such as TREADLE_CUDA.
TREADLE_API treadle_status treadle_kernel_create_native(const char* name, const char* params,
                                                        int32_t kind, const char* source,
                                                        treadle_kernel** result);
/// A null value drops it.
TREADLE_API treadle_status treadle_kernel_set_argument(treadle_kernel* kernel, int64_t index,
                                                       const treadle_operand* value);
/// With at least one thread for each position in `size`, which has one to three axes.
TREADLE_API treadle_status treadle_kernel_run(const treadle_kernel* kernel,
                                              treadle_operand* const* arguments, int64_t count,
                                              const int64_t* size, int32_t ndim);
/// `grid` and `block` have three sizes each. A null stream is the current one.
TREADLE_API treadle_status treadle_kernel_launch(const treadle_kernel* kernel,
                                                 treadle_operand* const* arguments, int64_t count,
                                                 const int64_t* grid, const int64_t* block,
                                                 int64_t shared_bytes,
                                                 const treadle_stream* stream);
TREADLE_API void treadle_kernel_release(treadle_kernel* kernel);

#ifdef __cplusplus
}
#endif

#endif
