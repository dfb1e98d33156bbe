// Weights of 4 to 8 bits and GGUF files, in treadle.h. See docs/guide/quantized.md.
#ifndef TREADLE_C_QUANTIZED_H
#define TREADLE_C_QUANTIZED_H

#include "treadle/treadle.h"

#ifdef __cplusplus
extern "C" {
#endif

// The lists and texts that these give last as long as their handle does.
typedef struct treadle_quantized treadle_quantized;  // NOLINT(readability-identifier-naming)
typedef struct treadle_gguf treadle_gguf;            // NOLINT(readability-identifier-naming)

TREADLE_API treadle_status treadle_quantize(const treadle_tensor* weight, int64_t bits,
                                            int64_t group_size, treadle_quantized** result);
TREADLE_API treadle_status treadle_dequantize(const treadle_quantized* weight, treadle_dtype dtype,
                                              treadle_tensor** out);
TREADLE_API treadle_status treadle_quantized_linear(const treadle_tensor* x,
                                                    const treadle_quantized* weight,
                                                    const treadle_tensor* bias,
                                                    treadle_tensor** out);
TREADLE_API treadle_status treadle_quantized_embedding(const treadle_tensor* indices,
                                                       const treadle_quantized* weight,
                                                       treadle_tensor** out);
TREADLE_API treadle_status treadle_quantized_shape(const treadle_quantized* weight,
                                                   const int64_t** sizes, int32_t* ndim);
TREADLE_API treadle_status treadle_quantized_format(const treadle_quantized* weight,
                                                    const char** name);
TREADLE_API treadle_status treadle_quantized_nbytes(const treadle_quantized* weight,
                                                    int64_t* bytes);
TREADLE_API treadle_status treadle_quantized_device(const treadle_quantized* weight,
                                                    treadle_device** device);
TREADLE_API treadle_status treadle_quantized_to(const treadle_quantized* weight,
                                                treadle_device* device, treadle_quantized** result);
TREADLE_API void treadle_quantized_release(treadle_quantized* weight);

TREADLE_API treadle_status treadle_load_gguf(const char* path, treadle_device* device,
                                             treadle_gguf** result);
TREADLE_API treadle_status treadle_gguf_tensor_names(const treadle_gguf* file,
                                                     const char* const** names, int64_t* count);
/// Stores a new handle in one of the two, and null in the other.
TREADLE_API treadle_status treadle_gguf_tensor(const treadle_gguf* file, const char* name,
                                               treadle_tensor** tensor,
                                               treadle_quantized** quantized);
TREADLE_API treadle_status treadle_gguf_metadata_names(const treadle_gguf* file,
                                                       const char* const** names, int64_t* count);
/// How many values a name has, which is 1 unless it is an array, and whether they are text.
TREADLE_API treadle_status treadle_gguf_metadata_count(const treadle_gguf* file, const char* name,
                                                       int64_t* count, int* is_text);
/// Value number `index`. `integer` may be null. It gets an integer's exact bits, and 0 for a float.
TREADLE_API treadle_status treadle_gguf_metadata_number(const treadle_gguf* file, const char* name,
                                                        int64_t index, double* number,
                                                        int64_t* integer);
/// The text ends in a null character, and may hold others before `length`.
TREADLE_API treadle_status treadle_gguf_metadata_text(const treadle_gguf* file, const char* name,
                                                      int64_t index, const char** text,
                                                      int64_t* length);
TREADLE_API void treadle_gguf_release(treadle_gguf* file);

#ifdef __cplusplus
}
#endif

#endif
