// Arithmetic, activations and reductions.
#include "c_api/boundary.hpp"
#include "treadle/activations.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/layout.hpp"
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

[[gnu::noinline]] treadle_status call_reduction(
    const char* function, Tensor (*operation)(const Tensor&, const ReduceOptions&),
    const treadle_tensor* x, const std::int64_t* axes, std::int32_t count, int keepdims,
    treadle_tensor** out) {
  return compute(function, out, [&](const Tensor& into) {
    return operation(tensor_of(x),
                     {.axis = axes_of(axes, count), .keepdims = keepdims != 0, .out = into});
  });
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
    return var(
        tensor_of(x),
        {.axis = axes_of(axes, count), .ddof = ddof, .keepdims = keepdims != 0, .out = into});
  });
}
