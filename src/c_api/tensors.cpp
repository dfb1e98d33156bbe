// Making, describing and reading tensors.
#include "c_api/boundary.hpp"
#include "ops/common.hpp"
#include "treadle/creation.hpp"
#include "treadle/interop.hpp"

using namespace treadle;
using namespace treadle::detail::c_api;

namespace {

CreateOptions placed(treadle_dtype dtype, treadle_device* device) {
  return {dtype_of(dtype), device_of(device)};
}

}  // namespace

void treadle_tensor_release(treadle_tensor* x) { delete x; }

treadle_status treadle_tensor_share(const treadle_tensor* x, treadle_tensor** result) {
  return make(__func__, result, [&] { return required(x, "x").value; });
}

treadle_status treadle_real(double value, treadle_operand** result) {
  return make(__func__, result, [&] { return value; });
}

treadle_status treadle_integer(int64_t value, treadle_operand** result) {
  return make(__func__, result, [&] { return value; });
}

treadle_status treadle_layout(const treadle_tensor* x, int32_t* ndim, const int64_t** shape,
                              const int64_t** strides) {
  return guard(__func__, [&] {
    const Tensor& self = tensor_of(x);
    if (ndim != nullptr) *ndim = self.ndim();
    if (shape != nullptr) *shape = self.shape().data();
    if (strides != nullptr) *strides = self.strides().data();
  });
}

treadle_status treadle_size(const treadle_tensor* x, int64_t* size) {
  return give(__func__, size, [&] { return tensor_of(x).size(); });
}

treadle_status treadle_dtype_of(const treadle_tensor* x, treadle_dtype* dtype) {
  return give(__func__, dtype, [&] { return number_of(tensor_of(x).dtype()); });
}

treadle_status treadle_device_of(const treadle_tensor* x, treadle_device** device) {
  return give(__func__, device, [&] { return handle_of(tensor_of(x).device()); });
}

treadle_status treadle_native_memory(const treadle_tensor* x, void** pointer, int64_t* offset) {
  return give(__func__, pointer, [&] {
    const NativeMemory memory = native_memory(tensor_of(x));
    required(offset, "offset") = memory.offset;
    return memory.pointer;
  });
}

treadle_status treadle_read(const treadle_tensor* x, treadle_dtype dtype, void* values,
                            int64_t count) {
  return guard(__func__, [&] {
    const Tensor& self = tensor_of(x);
    if (count != self.size()) {
      refuse("count must be the tensor's size " + std::to_string(self.size()) + ", got " +
             std::to_string(count));
    }
    if (count > 0 && values == nullptr) refuse_null("values");
    detail::read_as(self, dtype_of(dtype), values);
  });
}

treadle_status treadle_from_host(const void* values, const int64_t* shape, int32_t ndim,
                                 treadle_dtype dtype, treadle_device* device,
                                 treadle_tensor** result) {
  return make(__func__, result, [&] {
    return detail::copy_from_host(values, dims_of(shape, ndim), dtype_of(dtype),
                                  placed(dtype, device));
  });
}

treadle_status treadle_from_blob(void* pointer, const int64_t* shape, const int64_t* strides,
                                 int32_t ndim, int64_t offset, treadle_dtype dtype,
                                 treadle_device* device, int read_only,
                                 void (*deleter)(void* context), void* context,
                                 treadle_tensor** result) {
  return give(__func__, result, [&] {
    BlobOptions options{.dtype = dtype_of(dtype), .read_only = read_only != 0, .offset = offset};
    if (strides != nullptr) options.strides = dims_of(strides, ndim);
    if (device != nullptr) options.device = device_of(device);
    if (deleter != nullptr) options.deleter = [=](void* /*pointer*/) { deleter(context); };
    // The handle is allocated first, so that a failure never calls the deleter.
    return new treadle_tensor{from_blob(pointer, dims_of(shape, ndim), options)};
  });
}

treadle_status treadle_empty(const int64_t* shape, int32_t ndim, treadle_dtype dtype,
                             treadle_device* device, treadle_tensor** result) {
  return make(__func__, result, [&] { return empty(dims_of(shape, ndim), placed(dtype, device)); });
}

treadle_status treadle_zeros(const int64_t* shape, int32_t ndim, treadle_dtype dtype,
                             treadle_device* device, treadle_tensor** result) {
  return make(__func__, result, [&] { return zeros(dims_of(shape, ndim), placed(dtype, device)); });
}

treadle_status treadle_ones(const int64_t* shape, int32_t ndim, treadle_dtype dtype,
                            treadle_device* device, treadle_tensor** result) {
  return make(__func__, result, [&] { return ones(dims_of(shape, ndim), placed(dtype, device)); });
}

treadle_status treadle_full(const int64_t* shape, int32_t ndim, double value, treadle_dtype dtype,
                            treadle_device* device, treadle_tensor** result) {
  return make(__func__, result, [&] {
    return full(dims_of(shape, ndim), scalar_for(dtype_of(dtype), value), placed(dtype, device));
  });
}

treadle_status treadle_arange(double start, double stop, double step, treadle_dtype dtype,
                              treadle_device* device, treadle_tensor** result) {
  return make(__func__, result, [&] {
    const DType type = dtype_of(dtype);
    return arange(scalar_for(type, start), scalar_for(type, stop), scalar_for(type, step),
                  placed(dtype, device));
  });
}

treadle_status treadle_rand(const int64_t* shape, int32_t ndim, const uint64_t* seed,
                            treadle_dtype dtype, treadle_device* device, treadle_tensor** result) {
  return make(__func__, result, [&] {
    return rand(dims_of(shape, ndim),
                {.dtype = dtype_of(dtype), .device = device_of(device), .seed = optional_of(seed)});
  });
}

treadle_status treadle_randn(const int64_t* shape, int32_t ndim, const uint64_t* seed,
                             treadle_dtype dtype, treadle_device* device, treadle_tensor** result) {
  return make(__func__, result, [&] {
    return randn(
        dims_of(shape, ndim),
        {.dtype = dtype_of(dtype), .device = device_of(device), .seed = optional_of(seed)});
  });
}

treadle_status treadle_to(const treadle_tensor* x, treadle_device* device,
                          treadle_tensor** result) {
  return make(__func__, result, [&] { return tensor_of(x).to(device_of(device)); });
}

treadle_status treadle_astype(const treadle_tensor* x, treadle_dtype dtype,
                              treadle_tensor** result) {
  return make(__func__, result, [&] { return tensor_of(x).astype(dtype_of(dtype)); });
}

treadle_status treadle_copy(const treadle_tensor* x, treadle_tensor** result) {
  return make(__func__, result, [&] { return tensor_of(x).copy(); });
}

treadle_status treadle_assign(treadle_tensor* x, const treadle_operand* source) {
  return guard(__func__, [&] { tensor_of(x).assign(required(source, "source").value); });
}
