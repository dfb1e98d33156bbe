// Treadle in C99. docs/guide/embedding.md is the guide, and each function does what the C++
// function of the same name does.
//
// - A function that can fail returns a status, and then leaves its results as they were.
// - `result` receives a new handle, which the caller releases. Releasing null does nothing.
// - `out` does the same if `*out` is null. Otherwise the values are written into `*out`.
// - A null device is the default one. Text is UTF-8, and an `int` flag is 0 or not.
//
// This header keeps binary compatibility: no structure is visible, and no function or constant ever
// changes. Later versions add functions and constants, statuses among them.
#ifndef TREADLE_TREADLE_H
#define TREADLE_TREADLE_H

#include <stdint.h>

#include "treadle/detail/export.hpp"

#ifdef __cplusplus
extern "C" {
#endif
// NOLINTBEGIN(readability-identifier-naming): C has no namespaces

// Versions and errors

/// Rises whenever something is added here.
#define TREADLE_C_VERSION 6
/// The TREADLE_C_VERSION of the library that is loaded.
TREADLE_API int32_t treadle_c_version(void);
/// Its release, as "major.minor.patch".
TREADLE_API const char* treadle_version(void);

typedef int32_t treadle_status;
enum {
  TREADLE_OK = 0,
  /// One that has no status of its own.
  TREADLE_ERROR = 1,
  TREADLE_ARGUMENT_ERROR = 2,
  TREADLE_SHAPE_ERROR = 3,
  TREADLE_DTYPE_ERROR = 4,
  TREADLE_DEVICE_ERROR = 5,
  TREADLE_OUT_OF_MEMORY = 6,
  TREADLE_COMPILE_ERROR = 7,
  TREADLE_FORMAT_ERROR = 8,
  TREADLE_FILE_ERROR = 9
};

/// The message of this thread's last failure, valid until its next. Never null.
TREADLE_API const char* treadle_last_error(void);

// Devices. Their handles and texts last as long as the process, and are not released.

typedef struct treadle_device treadle_device;

typedef int32_t treadle_dtype;
enum {
  TREADLE_FLOAT32 = 0,
  TREADLE_FLOAT64 = 1,
  TREADLE_FLOAT16 = 2,
  TREADLE_BFLOAT16 = 3,
  TREADLE_INT32 = 4,
  TREADLE_INT64 = 5,
  TREADLE_UINT8 = 6,
  TREADLE_BOOL = 7,
  TREADLE_INT8 = 8,
  TREADLE_INT16 = 9,
  TREADLE_UINT16 = 10,
  TREADLE_UINT32 = 11,
  TREADLE_UINT64 = 12
};

enum {
  TREADLE_CPU = 0,
  TREADLE_CUDA = 1,
  TREADLE_OPENCL = 2,
  TREADLE_VULKAN = 3,
  TREADLE_METAL = 4
};

/// For `treadle_device_property`.
enum {
  TREADLE_PROPERTY_KIND = 0,
  TREADLE_PROPERTY_INDEX = 1,
  TREADLE_PROPERTY_IS_SOFTWARE = 2,
  TREADLE_PROPERTY_MEMORY = 3,
  TREADLE_PROPERTY_MAX_ALLOCATION_BYTES = 4,
  TREADLE_PROPERTY_MAX_GROUP_SIZE = 5,
  TREADLE_PROPERTY_SHARED_BYTES = 6,
  TREADLE_PROPERTY_SUBGROUP_SIZE = 7
};

/// For `treadle_stat`.
enum {
  TREADLE_STAT_LAUNCHES = 0,
  TREADLE_STAT_COMPILES = 1,
  TREADLE_STAT_IMPLICIT_TRANSFERS = 2,
  TREADLE_STAT_BYTES_IN_USE = 3,
  TREADLE_STAT_BYTES_CACHED = 4,
  TREADLE_STAT_PEAK_BYTES = 5,
  TREADLE_STAT_ACTIVE_BUFFERS = 6,
  TREADLE_STAT_POOLED_BUFFERS = 7,
  TREADLE_STAT_TRACES = 8,
  TREADLE_STAT_EAGER_CALLS = 9
};

/// "cpu", "cuda:1", "auto" and so on.
TREADLE_API treadle_status treadle_device_find(const char* text, treadle_device** device);
TREADLE_API treadle_status treadle_device_count(int64_t* count);
TREADLE_API treadle_status treadle_device_at(int64_t position, treadle_device** device);
/// The device of a `cl_command_queue`, in that queue's context.
TREADLE_API treadle_status treadle_opencl_device(void* queue, treadle_device** device);
TREADLE_API treadle_status treadle_default_device(treadle_device** device);
TREADLE_API treadle_status treadle_set_default_device(treadle_device* device);
TREADLE_API treadle_status treadle_device_name(treadle_device* device, const char** name);
TREADLE_API treadle_status treadle_device_property(treadle_device* device, int32_t which,
                                                   int64_t* value);
TREADLE_API treadle_status treadle_device_supports(treadle_device* device, treadle_dtype dtype,
                                                   int* answer);
TREADLE_API treadle_status treadle_synchronize(treadle_device* device);
TREADLE_API treadle_status treadle_stat(treadle_device* device, int32_t which, int64_t* value);
TREADLE_API treadle_status treadle_trim(treadle_device* device);
TREADLE_API treadle_status treadle_set_memory_limit(treadle_device* device, int64_t bytes);
TREADLE_API treadle_status treadle_set_num_threads(int32_t count);

// Tensors

typedef struct treadle_tensor treadle_tensor;
/// A tensor, or a plain number from `treadle_real` or `treadle_integer`.
typedef treadle_tensor treadle_operand;

TREADLE_API void treadle_tensor_release(treadle_tensor* x);
/// Another handle to the same view.
TREADLE_API treadle_status treadle_tensor_share(const treadle_tensor* x, treadle_tensor** result);
TREADLE_API treadle_status treadle_real(double value, treadle_operand** result);
TREADLE_API treadle_status treadle_integer(int64_t value, treadle_operand** result);

/// Any answer may be null. The arrays last as long as the handle, and strides are in elements.
TREADLE_API treadle_status treadle_layout(const treadle_tensor* x, int32_t* ndim,
                                          const int64_t** shape, const int64_t** strides);
TREADLE_API treadle_status treadle_size(const treadle_tensor* x, int64_t* size);
TREADLE_API treadle_status treadle_dtype_of(const treadle_tensor* x, treadle_dtype* dtype);
TREADLE_API treadle_status treadle_device_of(const treadle_tensor* x, treadle_device** device);
/// An address with offset 0, or on OpenCL a `cl_mem` and an offset in elements.
TREADLE_API treadle_status treadle_native_memory(const treadle_tensor* x, void** pointer,
                                                 int64_t* offset);
/// Waits, and gives all `count` elements in row-major order, converted to `dtype`.
TREADLE_API treadle_status treadle_read(const treadle_tensor* x, treadle_dtype dtype, void* values,
                                        int64_t count);

/// A copy of row-major host memory.
TREADLE_API treadle_status treadle_from_host(const void* values, const int64_t* shape, int32_t ndim,
                                             treadle_dtype dtype, treadle_device* device,
                                             treadle_tensor** result);
/// A view of an address or a `cl_mem`. Null strides are row-major, and a null device is the CPU.
/// `deleter`, if any, is called once with `context` when nothing uses the memory any more.
TREADLE_API treadle_status treadle_from_blob(void* pointer, const int64_t* shape,
                                             const int64_t* strides, int32_t ndim, int64_t offset,
                                             treadle_dtype dtype, treadle_device* device,
                                             int read_only, void (*deleter)(void* context),
                                             void* context, treadle_tensor** result);
TREADLE_API treadle_status treadle_empty(const int64_t* shape, int32_t ndim, treadle_dtype dtype,
                                         treadle_device* device, treadle_tensor** result);
TREADLE_API treadle_status treadle_zeros(const int64_t* shape, int32_t ndim, treadle_dtype dtype,
                                         treadle_device* device, treadle_tensor** result);
TREADLE_API treadle_status treadle_ones(const int64_t* shape, int32_t ndim, treadle_dtype dtype,
                                        treadle_device* device, treadle_tensor** result);
TREADLE_API treadle_status treadle_full(const int64_t* shape, int32_t ndim, double value,
                                        treadle_dtype dtype, treadle_device* device,
                                        treadle_tensor** result);
TREADLE_API treadle_status treadle_arange(double start, double stop, double step,
                                          treadle_dtype dtype, treadle_device* device,
                                          treadle_tensor** result);
/// With a null seed, each call differs.
TREADLE_API treadle_status treadle_rand(const int64_t* shape, int32_t ndim, const uint64_t* seed,
                                        treadle_dtype dtype, treadle_device* device,
                                        treadle_tensor** result);
TREADLE_API treadle_status treadle_randn(const int64_t* shape, int32_t ndim, const uint64_t* seed,
                                         treadle_dtype dtype, treadle_device* device,
                                         treadle_tensor** result);

TREADLE_API treadle_status treadle_to(const treadle_tensor* x, treadle_device* device,
                                      treadle_tensor** result);
TREADLE_API treadle_status treadle_astype(const treadle_tensor* x, treadle_dtype dtype,
                                          treadle_tensor** result);
TREADLE_API treadle_status treadle_copy(const treadle_tensor* x, treadle_tensor** result);
TREADLE_API treadle_status treadle_assign(treadle_tensor* x, const treadle_operand* source);

// Files

typedef struct treadle_named_tensors treadle_named_tensors;
typedef struct treadle_metadata treadle_metadata;

TREADLE_API treadle_status treadle_load(const char* path, treadle_device* device,
                                        treadle_tensor** result);
TREADLE_API treadle_status treadle_save(const char* path, const treadle_tensor* x);
TREADLE_API treadle_status treadle_load_all(const char* path, treadle_device* device,
                                            treadle_named_tensors** result);
/// `load_all` with its options. Null `names` stand for all, and a null `dtype` converts nothing.
TREADLE_API treadle_status treadle_load_all_with(const char* path, treadle_device* device,
                                                 const char* const* names, int64_t count,
                                                 const treadle_dtype* dtype,
                                                 treadle_named_tensors** result);
TREADLE_API treadle_status treadle_save_all(const char* path, const char* const* names,
                                            treadle_tensor* const* tensors, int64_t count);
/// `save_all` with metadata.
TREADLE_API treadle_status treadle_save_all_with(const char* path, const char* const* names,
                                                 treadle_tensor* const* tensors, int64_t count,
                                                 const char* const* metadata_names,
                                                 const char* const* metadata_values,
                                                 int64_t metadata_count);
/// The names, in the order that `load_all` gives. They last as long as `all`.
TREADLE_API treadle_status treadle_named_tensors_list(const treadle_named_tensors* all,
                                                      const char* const** names, int64_t* count);
TREADLE_API treadle_status treadle_named_tensors_get(const treadle_named_tensors* all,
                                                     const char* name, treadle_tensor** result);
TREADLE_API void treadle_named_tensors_release(treadle_named_tensors* all);

TREADLE_API treadle_status treadle_load_metadata(const char* path, treadle_metadata** result);
/// The names and values, in the file's order. They last as long as `metadata`.
TREADLE_API treadle_status treadle_metadata_list(const treadle_metadata* metadata,
                                                 const char* const** names,
                                                 const char* const** values, int64_t* count);
TREADLE_API void treadle_metadata_release(treadle_metadata* metadata);

// Streams and events

typedef struct treadle_stream treadle_stream;
typedef struct treadle_event treadle_event;

TREADLE_API treadle_status treadle_stream_create(treadle_device* device, treadle_stream** result);
/// A `cudaStream_t`, which must outlive the handle and its scopes, or a `cl_command_queue`.
TREADLE_API treadle_status treadle_stream_wrap(treadle_device* device, void* native,
                                               treadle_stream** result);
TREADLE_API treadle_status treadle_current_stream(treadle_device* device, treadle_stream** result);
TREADLE_API treadle_status treadle_stream_native(const treadle_stream* stream, void** native);
TREADLE_API treadle_status treadle_stream_synchronize(const treadle_stream* stream);
TREADLE_API treadle_status treadle_stream_wait(const treadle_stream* stream,
                                               const treadle_event* event);
/// Call one of these two before queueing your own work on a tensor's memory.
TREADLE_API treadle_status treadle_stream_prepare_read(const treadle_stream* stream,
                                                       const treadle_tensor* x);
TREADLE_API treadle_status treadle_stream_prepare_write(const treadle_stream* stream,
                                                        treadle_tensor* x);
TREADLE_API void treadle_stream_release(treadle_stream* stream);

TREADLE_API treadle_status treadle_event_create(const treadle_stream* stream,
                                                treadle_event** result);
TREADLE_API treadle_status treadle_event_is_done(const treadle_event* event, int* answer);
TREADLE_API treadle_status treadle_event_synchronize(const treadle_event* event);
TREADLE_API treadle_status treadle_event_seconds_since(const treadle_event* event,
                                                       const treadle_event* earlier,
                                                       double* seconds);
TREADLE_API void treadle_event_release(treadle_event* event);

// Scopes. Each holds for the thread that made it, until that thread releases it, innermost first.

typedef struct treadle_scope treadle_scope;

enum { TREADLE_PRECISION_FULL = 0, TREADLE_PRECISION_TF32 = 1 };

TREADLE_API treadle_status treadle_stream_scope(const treadle_stream* stream,
                                                treadle_scope** result);
TREADLE_API treadle_status treadle_precision_scope(int32_t precision, treadle_scope** result);
TREADLE_API void treadle_scope_release(treadle_scope* scope);

// Compiled functions

typedef struct treadle_compiled treadle_compiled;

/// It stores a new handle in each of `results`, which start as null. The library releases those,
/// and the arguments.
typedef treadle_status (*treadle_function)(void* context, treadle_tensor* const* arguments,
                                           treadle_tensor** results);

TREADLE_API treadle_status treadle_compile(treadle_function function, void* context,
                                           int32_t argument_count, int32_t result_count,
                                           treadle_compiled** result);
TREADLE_API treadle_status treadle_compiled_call(const treadle_compiled* compiled,
                                                 treadle_tensor* const* arguments,
                                                 treadle_tensor** results);
TREADLE_API void treadle_compiled_release(treadle_compiled* compiled);

// NOLINTEND(readability-identifier-naming)
#ifdef __cplusplus
}
#endif

#include "treadle/c/arrays.h"
#include "treadle/c/flat.h"
#include "treadle/c/indexing.h"
#include "treadle/c/kernels.h"
#include "treadle/c/layers.h"
#include "treadle/c/model.h"
#include "treadle/c/operation_table.h"
#include "treadle/c/operations.h"
#include "treadle/c/quantized.h"
#include "treadle/c/training.h"

#endif
