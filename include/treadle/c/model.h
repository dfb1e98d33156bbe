// Models from ONNX files, in treadle.h. See docs/guide/models.md.
#ifndef TREADLE_C_MODEL_H
#define TREADLE_C_MODEL_H

#include "treadle/treadle.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The lists and texts that a model gives last as long as it does.
typedef struct treadle_model treadle_model;  // NOLINT(readability-identifier-naming)

TREADLE_API treadle_status treadle_load_model(const char* path, treadle_device* device,
                                              treadle_model** result);
TREADLE_API treadle_status treadle_model_inputs(const treadle_model* model,
                                                const char* const** names, int64_t* count);
TREADLE_API treadle_status treadle_model_outputs(const treadle_model* model,
                                                 const char* const** names, int64_t* count);
/// The type and shape of an input or output. A size that may change is -1, and may have a symbol
/// that is not empty. `dtype` and `ndim` are -1 where the file leaves them out.
TREADLE_API treadle_status treadle_model_tensor_info(const treadle_model* model, const char* name,
                                                     treadle_dtype* dtype, int32_t* ndim,
                                                     const int64_t** sizes,
                                                     const char* const** symbols);
/// A new handle, which `treadle_metadata_list` reads.
TREADLE_API treadle_status treadle_model_metadata(const treadle_model* model,
                                                  treadle_metadata** result);
TREADLE_API treadle_status treadle_model_plan(const treadle_model* model, const char** text);
TREADLE_API treadle_status treadle_model_call(const treadle_model* model, const char* const* names,
                                              treadle_tensor* const* tensors, int64_t count,
                                              treadle_named_tensors** result);
TREADLE_API void treadle_model_release(treadle_model* model);

#ifdef __cplusplus
}
#endif

#endif
