// The functions of treadle/c/arrays.h.
#include "c_api/boundary.hpp"
#include "treadle/creation.hpp"
#include "treadle/layout.hpp"
#include "treadle/products.hpp"
#include "treadle/reductions.hpp"
#include "treadle/type_queries.hpp"

using namespace treadle;
using namespace treadle::detail::c_api;

treadle_status treadle_empty_like(const treadle_tensor* x, treadle_tensor** result) {
  return make(__func__, result, [&] { return empty_like(tensor_of(x)); });
}

treadle_status treadle_zeros_like(const treadle_tensor* x, treadle_tensor** result) {
  return make(__func__, result, [&] { return zeros_like(tensor_of(x)); });
}

treadle_status treadle_ones_like(const treadle_tensor* x, treadle_tensor** result) {
  return make(__func__, result, [&] { return ones_like(tensor_of(x)); });
}

treadle_status treadle_full_like(const treadle_tensor* x, double value, treadle_tensor** result) {
  return make(__func__, result,
              [&] { return full_like(tensor_of(x), scalar_for(tensor_of(x).dtype(), value)); });
}

treadle_status treadle_eye(int64_t n_rows, int64_t n_cols, int64_t k, treadle_dtype dtype,
                           treadle_device* device, treadle_tensor** result) {
  return make(__func__, result, [&] {
    return eye(n_rows,
               {.n_cols = n_cols, .k = k, .dtype = dtype_of(dtype), .device = device_of(device)});
  });
}

treadle_status treadle_linspace(double start, double stop, int64_t num, int endpoint,
                                treadle_dtype dtype, treadle_device* device,
                                treadle_tensor** result) {
  return make(__func__, result, [&] {
    return linspace(
        start, stop, num,
        {.dtype = dtype_of(dtype), .device = device_of(device), .endpoint = endpoint != 0});
  });
}

treadle_status treadle_tril(const treadle_tensor* x, int64_t k, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) { return tril(tensor_of(x), {k, into}); });
}

treadle_status treadle_triu(const treadle_tensor* x, int64_t k, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) { return triu(tensor_of(x), {k, into}); });
}

treadle_status treadle_meshgrid(treadle_tensor* const* vectors, int64_t count, const char* indexing,
                                treadle_tensor** results) {
  return guard(__func__, [&] {
    hand_out(meshgrid(tensors_of(vectors, count), {text_or(indexing, "xy")}), results);
  });
}

treadle_status treadle_randint(int64_t low, int64_t high, const int64_t* shape, int32_t ndim,
                               const uint64_t* seed, treadle_dtype dtype, treadle_device* device,
                               treadle_tensor** result) {
  return make(__func__, result, [&] {
    return randint(
        low, high, dims_of(shape, ndim),
        {.dtype = dtype_of(dtype), .device = device_of(device), .seed = optional_of(seed)});
  });
}

treadle_status treadle_manual_seed(uint64_t seed) {
  return guard(__func__, [&] { manual_seed(seed); });
}

treadle_status treadle_moveaxis(const treadle_tensor* x, const int64_t* source,
                                const int64_t* destination, int32_t count,
                                treadle_tensor** result) {
  return make(__func__, result, [&] {
    return moveaxis(tensor_of(x), dims_of(source, count), dims_of(destination, count));
  });
}

treadle_status treadle_flip(const treadle_tensor* x, const int64_t* axes, int32_t count,
                            treadle_tensor** result) {
  return make(__func__, result, [&] { return flip(tensor_of(x), axes_of(axes, count)); });
}

treadle_status treadle_broadcast_arrays(treadle_tensor* const* tensors, int64_t count,
                                        treadle_tensor** results) {
  return guard(__func__, [&] { hand_out(broadcast_arrays(tensors_of(tensors, count)), results); });
}

treadle_status treadle_unstack(const treadle_tensor* x, int64_t axis, int64_t count,
                               treadle_tensor** results) {
  return guard(__func__, [&] {
    const std::vector<Tensor> slices = unstack(tensor_of(x), {axis});
    if (count != std::ssize(slices)) {
      refuse("count must be the axis's size " + std::to_string(slices.size()) + ", got " +
             std::to_string(count));
    }
    hand_out(slices, results);
  });
}

treadle_status treadle_roll(const treadle_tensor* x, const int64_t* shifts, const int64_t* axes,
                            int32_t count, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return roll(tensor_of(x), dims_of(shifts, count), {axes_of(axes, count), into});
  });
}

treadle_status treadle_tile(const treadle_tensor* x, const int64_t* repetitions, int32_t count,
                            treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return tile(tensor_of(x), dims_of(repetitions, count), {into});
  });
}

treadle_status treadle_std(const treadle_tensor* x, const int64_t* axes, int32_t count, double ddof,
                           int keepdims, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return treadle::std(
        tensor_of(x),
        {.axis = axes_of(axes, count), .ddof = ddof, .keepdims = keepdims != 0, .out = into});
  });
}

treadle_status treadle_diff(const treadle_tensor* x, int64_t n, int64_t axis,
                            const treadle_operand* prepend, const treadle_operand* append,
                            treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return diff(tensor_of(x), {.axis = axis,
                               .n = n,
                               .prepend = operand_of(prepend),
                               .append = operand_of(append),
                               .out = into});
  });
}

treadle_status treadle_vecdot(const treadle_tensor* a, const treadle_tensor* b, int64_t axis,
                              treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return vecdot(tensor_of(a), tensor_of(b), {axis, into});
  });
}

treadle_status treadle_tensordot(const treadle_tensor* a, const treadle_tensor* b,
                                 const int64_t* a_axes, const int64_t* b_axes, int32_t count,
                                 treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return tensordot(tensor_of(a), tensor_of(b), dims_of(a_axes, count), dims_of(b_axes, count),
                     {into});
  });
}

treadle_status treadle_einsum(const char* subscripts, treadle_tensor* const* operands,
                              int64_t count, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return einsum(&required(subscripts, "subscripts"), tensors_of(operands, count), {into});
  });
}

treadle_status treadle_finfo(treadle_dtype dtype, double* eps, double* max,
                             double* smallest_normal) {
  return guard(__func__, [&] {
    const FloatInfo info = finfo(dtype_of(dtype));
    if (eps != nullptr) *eps = info.eps;
    if (max != nullptr) *max = info.max;
    if (smallest_normal != nullptr) *smallest_normal = info.smallest_normal;
  });
}

treadle_status treadle_iinfo(treadle_dtype dtype, int64_t* min, uint64_t* max) {
  return guard(__func__, [&] {
    const IntegerInfo info = iinfo(dtype_of(dtype));
    if (min != nullptr) *min = info.min;
    if (max != nullptr) *max = info.max;
  });
}

treadle_status treadle_can_cast(treadle_dtype from, treadle_dtype to, int* answer) {
  return give(__func__, answer, [&] { return can_cast(dtype_of(from), dtype_of(to)); });
}

treadle_status treadle_isdtype(treadle_dtype dtype, const char* kind, int* answer) {
  return give(__func__, answer, [&] { return isdtype(dtype_of(dtype), &required(kind, "kind")); });
}

treadle_status treadle_result_type(treadle_dtype a, treadle_dtype b, treadle_dtype* answer) {
  return give(__func__, answer, [&] { return number_of(result_type(dtype_of(a), dtype_of(b))); });
}
