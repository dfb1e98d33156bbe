// The operations on tensors.
#include "c_api/boundary.hpp"
#include "treadle/activations.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/error.hpp"
#include "treadle/layout.hpp"
#include "treadle/network.hpp"
#include "treadle/reductions.hpp"

using namespace treadle;
using namespace treadle::detail::c_api;

namespace {

// Functions with one signature share one body, which keeps the library small.

[[gnu::noinline]] treadle_status call_binary(const char* function, std::int32_t op,
                                             const treadle_operand* a, const treadle_operand* b,
                                             treadle_tensor** out) {
  return compute(function, out, [&](const Tensor& into) {
    return binary(static_cast<BinaryOp>(checked("op", op, TREADLE_LOGICAL_OR)),
                  required(a, "a").value, required(b, "b").value, {into});
  });
}

[[gnu::noinline]] treadle_status call_unary(const char* function,
                                            Tensor (*operation)(const Tensor&, const OutOptions&),
                                            const treadle_tensor* x, treadle_tensor** out) {
  return compute(function, out,
                 [&](const Tensor& into) { return operation(tensor_of(x), {into}); });
}

Axes axes_of(const std::int64_t* axes, std::int32_t count) {
  return axes != nullptr ? Axes(dims_of(axes, count)) : Axes();
}

[[gnu::noinline]] treadle_status call_reduction(
    const char* function, Tensor (*operation)(const Tensor&, const ReduceOptions&),
    const treadle_tensor* x, const std::int64_t* axes, std::int32_t count, int keepdims,
    treadle_tensor** out) {
  return compute(function, out, [&](const Tensor& into) {
    return operation(tensor_of(x), {axes_of(axes, count), keepdims != 0, into});
  });
}

Dims sizes_or(const std::int64_t* sizes, std::int32_t count, const Dims& otherwise) {
  return sizes != nullptr ? dims_of(sizes, count) : otherwise;
}

[[gnu::noinline]] treadle_status call_conv(
    const char* function,
    Tensor (*operation)(const Tensor&, const Tensor&, const Tensor&, const ConvOptions&),
    std::int32_t axes, const treadle_tensor* x, const treadle_tensor* weight,
    const treadle_tensor* bias, const std::int64_t* stride, const std::int64_t* padding,
    const std::int64_t* dilation, std::int64_t groups, treadle_tensor** out) {
  return compute(function, out, [&](const Tensor& into) {
    const bool is_same = padding != nullptr && padding[0] == TREADLE_PADDING_SAME;
    return operation(
        tensor_of(x), tensor_of(weight), optional_tensor(bias),
        {sizes_or(stride, axes, 1), is_same ? Padding("same") : Padding(sizes_or(padding, axes, 0)),
         sizes_or(dilation, axes, 1), groups, into});
  });
}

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

#define TREADLE_BINARY(name, op)                                                    \
  treadle_status treadle_##name(const treadle_operand* a, const treadle_operand* b, \
                                treadle_tensor** out) {                             \
    return call_binary(__func__, op, a, b, out);                                    \
  }
#define TREADLE_UNARY(name)                                                      \
  treadle_status treadle_##name(const treadle_tensor* x, treadle_tensor** out) { \
    return call_unary(__func__, treadle::name, x, out);                          \
  }
#define TREADLE_REDUCTION(name)                                                              \
  treadle_status treadle_##name(const treadle_tensor* x, const int64_t* axes, int32_t count, \
                                int keepdims, treadle_tensor** out) {                        \
    return call_reduction(__func__, treadle::name, x, axes, count, keepdims, out);           \
  }
#define TREADLE_CONV(axes)                                                                      \
  treadle_status treadle_conv##axes##d(const treadle_tensor* x, const treadle_tensor* weight,   \
                                       const treadle_tensor* bias, const int64_t* stride,       \
                                       const int64_t* padding, const int64_t* dilation,         \
                                       int64_t groups, treadle_tensor** out) {                  \
    return call_conv(__func__, conv##axes##d, axes, x, weight, bias, stride, padding, dilation, \
                     groups, out);                                                              \
  }

TREADLE_BINARY(add, TREADLE_ADD)
TREADLE_BINARY(subtract, TREADLE_SUBTRACT)
TREADLE_BINARY(multiply, TREADLE_MULTIPLY)
TREADLE_BINARY(divide, TREADLE_DIVIDE)
TREADLE_BINARY(pow, TREADLE_POW)
TREADLE_BINARY(maximum, TREADLE_MAXIMUM)
TREADLE_BINARY(minimum, TREADLE_MINIMUM)
TREADLE_BINARY(equal, TREADLE_EQUAL)
TREADLE_BINARY(not_equal, TREADLE_NOT_EQUAL)
TREADLE_BINARY(less, TREADLE_LESS)
TREADLE_BINARY(less_equal, TREADLE_LESS_EQUAL)
TREADLE_BINARY(greater, TREADLE_GREATER)
TREADLE_BINARY(greater_equal, TREADLE_GREATER_EQUAL)
TREADLE_BINARY(logical_and, TREADLE_LOGICAL_AND)
TREADLE_BINARY(logical_or, TREADLE_LOGICAL_OR)

TREADLE_UNARY(logical_not)
TREADLE_UNARY(negative)
TREADLE_UNARY(abs)
TREADLE_UNARY(sqrt)
TREADLE_UNARY(rsqrt)
TREADLE_UNARY(exp)
TREADLE_UNARY(log)
TREADLE_UNARY(sin)
TREADLE_UNARY(cos)
TREADLE_UNARY(erf)
TREADLE_UNARY(identity)
TREADLE_UNARY(relu)
TREADLE_UNARY(selu)
TREADLE_UNARY(sigmoid)
TREADLE_UNARY(tanh)
TREADLE_UNARY(silu)
TREADLE_UNARY(mish)
TREADLE_UNARY(contiguous)

TREADLE_REDUCTION(sum)
TREADLE_REDUCTION(mean)
TREADLE_REDUCTION(max)
TREADLE_REDUCTION(min)
TREADLE_REDUCTION(argmax)
TREADLE_REDUCTION(argmin)

TREADLE_CONV(1)
TREADLE_CONV(2)
TREADLE_CONV(3)

treadle_status treadle_binary(int32_t op, const treadle_operand* a, const treadle_operand* b,
                              treadle_tensor** out) {
  return call_binary(__func__, op, a, b, out);
}

treadle_status treadle_clip(const treadle_tensor* x, const treadle_operand* min,
                            const treadle_operand* max, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return clip(tensor_of(x), operand_of(min), operand_of(max), {into});
  });
}

treadle_status treadle_where(const treadle_tensor* condition, const treadle_operand* x,
                             const treadle_operand* y, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return where(tensor_of(condition), required(x, "x").value, required(y, "y").value, {into});
  });
}

treadle_status treadle_activation(const treadle_tensor* x, int32_t kind, const double* alpha,
                                  treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    const auto which = static_cast<ActivationKind>(checked("kind", kind, TREADLE_LOG_SOFTMAX));
    return activation(tensor_of(x), {which, optional_of(alpha)}, {into});
  });
}

treadle_status treadle_leaky_relu(const treadle_tensor* x, double negative_slope,
                                  treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return leaky_relu(tensor_of(x), {negative_slope, into});
  });
}

treadle_status treadle_prelu(const treadle_tensor* x, const treadle_operand* weight,
                             treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return prelu(tensor_of(x), required(weight, "weight").value, {into});
  });
}

treadle_status treadle_elu(const treadle_tensor* x, double alpha, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return elu(tensor_of(x), {alpha, into});
  });
}

treadle_status treadle_softplus(const treadle_tensor* x, double beta, double threshold,
                                treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return softplus(tensor_of(x), {beta, threshold, into});
  });
}

treadle_status treadle_gelu(const treadle_tensor* x, const char* approximate,
                            treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return gelu(tensor_of(x), {text_or(approximate, "none"), into});
  });
}

treadle_status treadle_softmax(const treadle_tensor* x, const int64_t* axes, int32_t count,
                               treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return softmax(tensor_of(x), {axes_of(axes, count), into});
  });
}

treadle_status treadle_log_softmax(const treadle_tensor* x, const int64_t* axes, int32_t count,
                                   treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return log_softmax(tensor_of(x), {axes_of(axes, count), into});
  });
}

treadle_status treadle_var(const treadle_tensor* x, const int64_t* axes, int32_t count, double ddof,
                           int keepdims, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return var(tensor_of(x), {axes_of(axes, count), ddof, keepdims != 0, into});
  });
}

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

treadle_status treadle_matmul(const treadle_tensor* a, const treadle_tensor* b,
                              treadle_tensor** out) {
  return compute(__func__, out,
                 [&](const Tensor& into) { return matmul(tensor_of(a), tensor_of(b), {into}); });
}

treadle_status treadle_linear(const treadle_tensor* x, const treadle_tensor* weight,
                              const treadle_tensor* bias, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return linear(tensor_of(x), tensor_of(weight), optional_tensor(bias), {into});
  });
}

treadle_status treadle_max_pool2d(const treadle_tensor* x, const int64_t* kernel_size,
                                  const int64_t* stride, const int64_t* padding,
                                  const int64_t* dilation, int ceil_mode, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return max_pool2d(tensor_of(x), dims_of(kernel_size, 2),
                      {sizes_or(stride, 2, {}), sizes_or(padding, 2, 0), sizes_or(dilation, 2, 1),
                       ceil_mode != 0, into});
  });
}

treadle_status treadle_avg_pool2d(const treadle_tensor* x, const int64_t* kernel_size,
                                  const int64_t* stride, const int64_t* padding, int ceil_mode,
                                  int count_include_pad, const int64_t* divisor_override,
                                  treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return avg_pool2d(tensor_of(x), dims_of(kernel_size, 2),
                      {sizes_or(stride, 2, {}), sizes_or(padding, 2, 0), ceil_mode != 0,
                       count_include_pad != 0, optional_of(divisor_override), into});
  });
}

treadle_status treadle_adaptive_avg_pool2d(const treadle_tensor* x, const int64_t* output_size,
                                           treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return adaptive_avg_pool2d(tensor_of(x), dims_of(output_size, 2), {into});
  });
}

treadle_status treadle_batch_norm(const treadle_tensor* x, const treadle_operand* running_mean,
                                  const treadle_operand* running_var, const treadle_operand* weight,
                                  const treadle_operand* bias, int training, double momentum,
                                  double eps, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return batch_norm(tensor_of(x), operand_of(running_mean), operand_of(running_var),
                      operand_of(weight), operand_of(bias), {training != 0, momentum, eps, into});
  });
}

treadle_status treadle_layer_norm(const treadle_tensor* x, const int64_t* normalized_shape,
                                  int32_t ndim, const treadle_tensor* weight,
                                  const treadle_tensor* bias, double eps, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return layer_norm(tensor_of(x), dims_of(normalized_shape, ndim), optional_tensor(weight),
                      optional_tensor(bias), {eps, into});
  });
}

treadle_status treadle_embedding(const treadle_tensor* indices, const treadle_tensor* weight,
                                 treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return embedding(tensor_of(indices), tensor_of(weight), {into});
  });
}

treadle_status treadle_scaled_dot_product_attention(
    const treadle_tensor* query, const treadle_tensor* key, const treadle_tensor* value,
    const treadle_tensor* attn_mask, double dropout_p, int is_causal, const double* scale,
    int enable_gqa, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return scaled_dot_product_attention(
        tensor_of(query), tensor_of(key), tensor_of(value), optional_tensor(attn_mask),
        {dropout_p, is_causal != 0, optional_of(scale), enable_gqa != 0, into});
  });
}

treadle_status treadle_cross_entropy(const treadle_tensor* logits, const treadle_tensor* target,
                                     const treadle_tensor* weight, int64_t ignore_index,
                                     const char* reduction, double label_smoothing,
                                     treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return cross_entropy(tensor_of(logits), tensor_of(target), optional_tensor(weight),
                         {ignore_index, text_or(reduction, "mean"), label_smoothing, into});
  });
}

treadle_status treadle_dropout(const treadle_tensor* x, double p, int training,
                               const uint64_t* seed, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return dropout(tensor_of(x), {p, training != 0, optional_of(seed), into});
  });
}
