// The flat launchers: each borrows its arrays as tensors, and calls the operation.
#include "c_api/boundary.hpp"
#include "treadle/activations.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/creation.hpp"
#include "treadle/layout.hpp"

using namespace treadle;
using namespace treadle::detail::c_api;

namespace {

/// The caller's arrays, with the stream current for as long as it lives.
class Arrays {
 public:
  Arrays(void* out, treadle_dtype dtype, const Shape& shape, const treadle_stream* stream)
      : device_(stream != nullptr ? stream->value.device() : Device("cpu")),
        out_pointer_(out),
        out_(from_blob(out, shape, {.dtype = dtype_of(dtype), .device = device_})) {
    if (stream != nullptr) scope_.emplace(stream->value);
  }

  const Tensor& out() const { return out_; }

  Tensor input(const void* pointer, DType dtype, const Shape& shape) const {
    // Known as one tensor, it is updated in place with no temporary.
    if (pointer == out_pointer_ && dtype == out_.dtype() && shape == out_.shape()) return out_;
    return from_blob(const_cast<void*>(pointer), shape,
                     {.dtype = dtype, .device = device_, .read_only = true});
  }
  Tensor input(const void* pointer) const { return input(pointer, out_.dtype(), out_.shape()); }

 private:
  Device device_;
  void* out_pointer_;
  Tensor out_;
  std::optional<StreamScope> scope_;
};

treadle_status launch_binary(const char* function, BinaryOp op, treadle_dtype dtype, const void* a,
                             const void* b, void* out, std::int64_t count,
                             const treadle_stream* stream) {
  return guard(function, [&] {
    const Arrays arrays(out, dtype, count, stream);
    binary(op, arrays.input(a), arrays.input(b), {arrays.out()});
  });
}

treadle_status launch_activation(const char* function, ActivationKind kind, treadle_dtype dtype,
                                 const void* x, void* out, std::int64_t count,
                                 const treadle_stream* stream) {
  return guard(function, [&] {
    const Arrays arrays(out, dtype, count, stream);
    activation(arrays.input(x), {kind}, {arrays.out()});
  });
}

treadle_status launch_cast(const char* function, treadle_dtype from, treadle_dtype to,
                           const void* x, void* out, std::int64_t count,
                           const treadle_stream* stream) {
  return guard(function, [&] {
    const Arrays arrays(out, to, count, stream);
    arrays.out().assign(arrays.input(x, dtype_of(from), count));
  });
}

}  // namespace

treadle_status treadle_flat_add(treadle_dtype dtype, const void* a, const void* b, void* out,
                                int64_t count, const treadle_stream* stream) {
  return launch_binary(__func__, BinaryOp::add, dtype, a, b, out, count, stream);
}

treadle_status treadle_flat_subtract(treadle_dtype dtype, const void* a, const void* b, void* out,
                                     int64_t count, const treadle_stream* stream) {
  return launch_binary(__func__, BinaryOp::subtract, dtype, a, b, out, count, stream);
}

treadle_status treadle_flat_multiply(treadle_dtype dtype, const void* a, const void* b, void* out,
                                     int64_t count, const treadle_stream* stream) {
  return launch_binary(__func__, BinaryOp::multiply, dtype, a, b, out, count, stream);
}

treadle_status treadle_flat_divide(treadle_dtype dtype, const void* a, const void* b, void* out,
                                   int64_t count, const treadle_stream* stream) {
  return launch_binary(__func__, BinaryOp::divide, dtype, a, b, out, count, stream);
}

treadle_status treadle_flat_relu(treadle_dtype dtype, const void* x, void* out, int64_t count,
                                 const treadle_stream* stream) {
  return launch_activation(__func__, ActivationKind::relu, dtype, x, out, count, stream);
}

treadle_status treadle_flat_sigmoid(treadle_dtype dtype, const void* x, void* out, int64_t count,
                                    const treadle_stream* stream) {
  return launch_activation(__func__, ActivationKind::sigmoid, dtype, x, out, count, stream);
}

treadle_status treadle_flat_tanh(treadle_dtype dtype, const void* x, void* out, int64_t count,
                                 const treadle_stream* stream) {
  return launch_activation(__func__, ActivationKind::tanh, dtype, x, out, count, stream);
}

treadle_status treadle_flat_gelu(treadle_dtype dtype, const void* x, void* out, int64_t count,
                                 const treadle_stream* stream) {
  return launch_activation(__func__, ActivationKind::gelu, dtype, x, out, count, stream);
}

treadle_status treadle_flat_multiply_scalar(treadle_dtype dtype, const void* x, double scalar,
                                            void* out, int64_t count,
                                            const treadle_stream* stream) {
  return guard(__func__, [&] {
    const Arrays arrays(out, dtype, count, stream);
    multiply(arrays.input(x), scalar_for(dtype_of(dtype), scalar), {arrays.out()});
  });
}

treadle_status treadle_flat_transpose(treadle_dtype dtype, const void* x, void* out, int64_t rows,
                                      int64_t columns, const treadle_stream* stream) {
  return guard(__func__, [&] {
    const Arrays arrays(out, dtype, {columns, rows}, stream);
    arrays.out().assign(transpose(arrays.input(x, dtype_of(dtype), {rows, columns})));
  });
}

treadle_status treadle_flat_f32_to_f16(const void* x, void* out, int64_t count,
                                       const treadle_stream* stream) {
  return launch_cast(__func__, TREADLE_FLOAT32, TREADLE_FLOAT16, x, out, count, stream);
}

treadle_status treadle_flat_f16_to_f32(const void* x, void* out, int64_t count,
                                       const treadle_stream* stream) {
  return launch_cast(__func__, TREADLE_FLOAT16, TREADLE_FLOAT32, x, out, count, stream);
}
