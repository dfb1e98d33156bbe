// Views, and the operations that move elements.
#include "treadle/layout.hpp"

#include "c_api/boundary.hpp"
#include "treadle/error.hpp"

using namespace treadle;
using namespace treadle::detail::c_api;

namespace {

Tensor indexed(const Tensor& x, std::int64_t axis, const Index& item) {
  if (axis < -x.ndim() || axis >= x.ndim()) {
    throw ShapeError("index: axis " + std::to_string(axis) + " is out of range for shape " +
                     to_string(x.shape()));
  }
  std::vector<Index> items(axis < 0 ? axis + x.ndim() : axis, Slice{});
  items.push_back(item);
  return x(items);
}

}  // namespace

treadle_status treadle_index(const treadle_tensor* x, int64_t axis, int64_t index,
                             treadle_tensor** result) {
  return make(__func__, result, [&] { return indexed(tensor_of(x), axis, index); });
}

treadle_status treadle_slice(const treadle_tensor* x, int64_t axis, int64_t start, int64_t stop,
                             int64_t step, treadle_tensor** result) {
  return make(__func__, result, [&] {
    return indexed(tensor_of(x), axis, Slice{start, stop, step});
  });
}

treadle_status treadle_reshape(const treadle_tensor* x, const int64_t* shape, int32_t ndim,
                               treadle_tensor** result) {
  return make(__func__, result, [&] { return reshape(tensor_of(x), dims_of(shape, ndim)); });
}

treadle_status treadle_broadcast_to(const treadle_tensor* x, const int64_t* shape, int32_t ndim,
                                    treadle_tensor** result) {
  return make(__func__, result, [&] { return broadcast_to(tensor_of(x), dims_of(shape, ndim)); });
}

treadle_status treadle_flatten(const treadle_tensor* x, int64_t start_axis, int64_t end_axis,
                               treadle_tensor** result) {
  return make(__func__, result, [&] { return flatten(tensor_of(x), {start_axis, end_axis}); });
}

treadle_status treadle_transpose(const treadle_tensor* x, const int64_t* axes, int32_t count,
                                 treadle_tensor** result) {
  return make(__func__, result, [&] { return transpose(tensor_of(x), axes_of(axes, count)); });
}

treadle_status treadle_squeeze(const treadle_tensor* x, const int64_t* axes, int32_t count,
                               treadle_tensor** result) {
  return make(__func__, result, [&] { return squeeze(tensor_of(x), axes_of(axes, count)); });
}

treadle_status treadle_expand_dims(const treadle_tensor* x, const int64_t* axes, int32_t count,
                                   treadle_tensor** result) {
  return make(__func__, result, [&] { return expand_dims(tensor_of(x), dims_of(axes, count)); });
}

treadle_status treadle_matrix_transpose(const treadle_tensor* x, treadle_tensor** result) {
  return make(__func__, result, [&] { return matrix_transpose(tensor_of(x)); });
}

treadle_status treadle_swapaxes(const treadle_tensor* x, int64_t axis1, int64_t axis2,
                                treadle_tensor** result) {
  return make(__func__, result, [&] { return swapaxes(tensor_of(x), axis1, axis2); });
}

treadle_status treadle_split(const treadle_tensor* x, int64_t axis, const int64_t* indices,
                             int64_t count, treadle_tensor** results) {
  return guard(__func__, [&] {
    if (count < 1) refuse("count must be positive, got " + std::to_string(count));
    hand_out(
        indices == nullptr
            ? split(tensor_of(x), count, {axis})
            : split(tensor_of(x), std::vector<std::int64_t>(indices, indices + count - 1), {axis}),
        results);
  });
}

treadle_status treadle_broadcast_shapes(const int64_t* a, int32_t a_ndim, const int64_t* b,
                                        int32_t b_ndim, int64_t* shape) {
  return guard(__func__, [&] {
    const Shape joint = broadcast_shapes(dims_of(a, a_ndim), dims_of(b, b_ndim));
    if (!joint.empty()) std::copy(joint.begin(), joint.end(), &required(shape, "shape"));
  });
}

treadle_status treadle_is_broadcastable(const int64_t* a, int32_t a_ndim, const int64_t* b,
                                        int32_t b_ndim, int* answer) {
  return give(__func__, answer,
              [&] { return is_broadcastable(dims_of(a, a_ndim), dims_of(b, b_ndim)); });
}

treadle_status treadle_concatenate(treadle_tensor* const* tensors, int64_t count, int64_t axis,
                                   treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return concatenate(tensors_of(tensors, count), {axis, into});
  });
}

treadle_status treadle_stack(treadle_tensor* const* tensors, int64_t count, int64_t axis,
                             treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return stack(tensors_of(tensors, count), {axis, into});
  });
}

treadle_status treadle_pad(const treadle_tensor* x, const int64_t* before, const int64_t* after,
                           const char* mode, double constant_value, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    const Tensor& self = tensor_of(x);
    const Dims first = dims_of(before, self.ndim());
    const Dims last = dims_of(after, self.ndim());
    std::vector<std::pair<std::int64_t, std::int64_t>> widths(first.size());
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = {first[i], last[i]};
    return pad(self, widths,
               {text_or(mode, "constant"), scalar_for(self.dtype(), constant_value), into});
  });
}

treadle_status treadle_take(const treadle_tensor* x, const treadle_tensor* indices,
                            const int64_t* axis, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return take(tensor_of(x), tensor_of(indices), {optional_of(axis), into});
  });
}

treadle_status treadle_take_along_axis(const treadle_tensor* x, const treadle_tensor* indices,
                                       const int64_t* axis, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return take_along_axis(tensor_of(x), tensor_of(indices), {optional_of(axis), into});
  });
}
