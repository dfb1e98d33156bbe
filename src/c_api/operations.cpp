// The rows of the operation table, and the other operations of their families.
#include "c_api/boundary.hpp"
#include "treadle/activations.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/layout.hpp"
#include "treadle/reductions.hpp"

using namespace treadle;
using namespace treadle::detail::c_api;

namespace {

// Functions with one signature share one body, which keeps the library small.

[[gnu::noinline]] treadle_status call_binary(
    const char* function, Tensor (*operation)(const Operand&, const Operand&, const OutOptions&),
    const treadle_operand* a, const treadle_operand* b, treadle_tensor** out) {
  return compute(function, out, [&](const Tensor& into) {
    return operation(required(a, "a").value, required(b, "b").value, {into});
  });
}

/// `values` are those of the options that come before `out`.
template <class Options, class... Values>
[[gnu::noinline]] treadle_status call_unary(const char* function,
                                            Tensor (*operation)(const Tensor&, const Options&),
                                            const treadle_tensor* x, treadle_tensor** out,
                                            Values... values) {
  return compute(function, out, [&](const Tensor& into) {
    return operation(tensor_of(x), {values..., into});
  });
}

[[gnu::noinline]] treadle_status call_softmax(
    const char* function, Tensor (*operation)(const Tensor&, const SoftmaxOptions&),
    const treadle_tensor* x, const std::int64_t* axes, std::int32_t count, treadle_tensor** out) {
  return compute(function, out, [&](const Tensor& into) {
    return operation(tensor_of(x), {axes_of(axes, count), into});
  });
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

// Each is exported here too, since a new row is built before its prototype is generated.
#define TREADLE_DEFINE(name, ...) \
  extern "C" TREADLE_API treadle_status treadle_##name(__VA_ARGS__, treadle_tensor** out)
#define TREADLE_DEFINE_BINARY(name, summary)                                 \
  TREADLE_DEFINE(name, const treadle_operand* a, const treadle_operand* b) { \
    return call_binary(__func__, treadle::name, a, b, out);                  \
  }
#define TREADLE_DEFINE_UNARY(name, summary)             \
  TREADLE_DEFINE(name, const treadle_tensor* x) {       \
    return call_unary(__func__, treadle::name, x, out); \
  }
#define TREADLE_DEFINE_ACTIVATION TREADLE_DEFINE_UNARY
// NOLINTBEGIN(bugprone-macro-parentheses): these arguments name parameters
#define TREADLE_DEFINE_ACTIVATION_1(name, option, summary)       \
  TREADLE_DEFINE(name, const treadle_tensor* x, double option) { \
    return call_unary(__func__, treadle::name, x, out, option);  \
  }
#define TREADLE_DEFINE_ACTIVATION_2(name, first, second, summary)              \
  TREADLE_DEFINE(name, const treadle_tensor* x, double first, double second) { \
    return call_unary(__func__, treadle::name, x, out, first, second);         \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define TREADLE_DEFINE_SOFTMAX(name, summary)                                         \
  TREADLE_DEFINE(name, const treadle_tensor* x, const int64_t* axes, int32_t count) { \
    return call_softmax(__func__, treadle::name, x, axes, count, out);                \
  }
#define TREADLE_DEFINE_REDUCTION(name, summary)                                     \
  TREADLE_DEFINE(name, const treadle_tensor* x, const int64_t* axes, int32_t count, \
                 int keepdims) {                                                    \
    return call_reduction(__func__, treadle::name, x, axes, count, keepdims, out);  \
  }
#define TREADLE_DEFINE_ACCUMULATION TREADLE_DEFINE_REDUCTION
#define TREADLE_OPERATION(form, ...) TREADLE_DEFINE_##form(__VA_ARGS__)
#include "treadle/detail/operation_table.inc"
#undef TREADLE_OPERATION

treadle_status treadle_contiguous(const treadle_tensor* x, treadle_tensor** out) {
  return call_unary(__func__, contiguous, x, out);
}

treadle_status treadle_binary(int32_t op, const treadle_operand* a, const treadle_operand* b,
                              treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return binary(static_cast<BinaryOp>(checked("op", op, TREADLE_LOGICAL_OR)),
                  required(a, "a").value, required(b, "b").value, {into});
  });
}

treadle_status treadle_clip(const treadle_tensor* x, const treadle_operand* min,
                            const treadle_operand* max, treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return clip(tensor_of(x), operand_of(min), operand_of(max), {into});
  });
}

treadle_status treadle_round(const treadle_tensor* x, int64_t decimals, treadle_tensor** out) {
  return call_unary(__func__, treadle::round, x, out, decimals);
}

treadle_status treadle_glu(const treadle_tensor* x, int64_t axis, treadle_tensor** out) {
  return call_unary(__func__, glu, x, out, axis);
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

treadle_status treadle_prelu(const treadle_tensor* x, const treadle_operand* weight,
                             treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return prelu(tensor_of(x), required(weight, "weight").value, {into});
  });
}

treadle_status treadle_gelu(const treadle_tensor* x, const char* approximate,
                            treadle_tensor** out) {
  return compute(__func__, out, [&](const Tensor& into) {
    return gelu(tensor_of(x), {text_or(approximate, "none"), into});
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
