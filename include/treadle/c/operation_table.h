// The regular operations of treadle.h. Null `axes` are all of them.
// `make generate` writes this file from treadle/detail/operation_table.inc.
#ifndef TREADLE_C_OPERATION_TABLE_H
#define TREADLE_C_OPERATION_TABLE_H

#include "treadle/treadle.h"

#ifdef __cplusplus
extern "C" {
#endif
// clang-format off

/// `a + b`.
TREADLE_API treadle_status treadle_add(const treadle_operand* a, const treadle_operand* b,
                                       treadle_tensor** out);
/// `a - b`.
TREADLE_API treadle_status treadle_subtract(const treadle_operand* a, const treadle_operand* b,
                                            treadle_tensor** out);
/// `a * b`.
TREADLE_API treadle_status treadle_multiply(const treadle_operand* a, const treadle_operand* b,
                                            treadle_tensor** out);
/// `a / b`, as true division: integers give float32.
TREADLE_API treadle_status treadle_divide(const treadle_operand* a, const treadle_operand* b,
                                          treadle_tensor** out);
/// `a // b`, which rounds down. An integer divided by 0 gives 0.
TREADLE_API treadle_status treadle_floor_divide(const treadle_operand* a, const treadle_operand* b,
                                                treadle_tensor** out);
/// `a % b`, with the sign of `b`. An integer divided by 0 leaves 0.
TREADLE_API treadle_status treadle_remainder(const treadle_operand* a, const treadle_operand* b,
                                             treadle_tensor** out);
/// `a` to the power of `b`.
TREADLE_API treadle_status treadle_pow(const treadle_operand* a, const treadle_operand* b,
                                       treadle_tensor** out);
/// The larger of `a` and `b`, or NaN if either is NaN.
TREADLE_API treadle_status treadle_maximum(const treadle_operand* a, const treadle_operand* b,
                                           treadle_tensor** out);
/// The smaller of `a` and `b`, or NaN if either is NaN.
TREADLE_API treadle_status treadle_minimum(const treadle_operand* a, const treadle_operand* b,
                                           treadle_tensor** out);
/// `a == b`, as bool.
TREADLE_API treadle_status treadle_equal(const treadle_operand* a, const treadle_operand* b,
                                         treadle_tensor** out);
/// `a != b`, as bool.
TREADLE_API treadle_status treadle_not_equal(const treadle_operand* a, const treadle_operand* b,
                                             treadle_tensor** out);
/// `a < b`, as bool.
TREADLE_API treadle_status treadle_less(const treadle_operand* a, const treadle_operand* b,
                                        treadle_tensor** out);
/// `a <= b`, as bool.
TREADLE_API treadle_status treadle_less_equal(const treadle_operand* a, const treadle_operand* b,
                                              treadle_tensor** out);
/// `a > b`, as bool.
TREADLE_API treadle_status treadle_greater(const treadle_operand* a, const treadle_operand* b,
                                           treadle_tensor** out);
/// `a >= b`, as bool.
TREADLE_API treadle_status treadle_greater_equal(const treadle_operand* a, const treadle_operand* b,
                                                 treadle_tensor** out);
/// Whether both are true, as bool. Anything but 0 is true.
TREADLE_API treadle_status treadle_logical_and(const treadle_operand* a, const treadle_operand* b,
                                               treadle_tensor** out);
/// Whether either is true, as bool. Anything but 0 is true.
TREADLE_API treadle_status treadle_logical_or(const treadle_operand* a, const treadle_operand* b,
                                              treadle_tensor** out);
/// Whether just one is true, as bool. Anything but 0 is true.
TREADLE_API treadle_status treadle_logical_xor(const treadle_operand* a, const treadle_operand* b,
                                               treadle_tensor** out);
/// `a & b`, of integers or booleans.
TREADLE_API treadle_status treadle_bitwise_and(const treadle_operand* a, const treadle_operand* b,
                                               treadle_tensor** out);
/// `a | b`, of integers or booleans.
TREADLE_API treadle_status treadle_bitwise_or(const treadle_operand* a, const treadle_operand* b,
                                              treadle_tensor** out);
/// `a ^ b`, of integers or booleans.
TREADLE_API treadle_status treadle_bitwise_xor(const treadle_operand* a, const treadle_operand* b,
                                               treadle_tensor** out);
/// `a << b`, of integers. A count that is negative, or at least the width, gives 0.
TREADLE_API treadle_status treadle_bitwise_left_shift(const treadle_operand* a,
                                                      const treadle_operand* b,
                                                      treadle_tensor** out);
/// `a >> b`, of integers. A count that is negative, or at least the width, gives 0, or -1 if `a` is
/// negative.
TREADLE_API treadle_status treadle_bitwise_right_shift(const treadle_operand* a,
                                                       const treadle_operand* b,
                                                       treadle_tensor** out);
/// The angle in radians of the point whose y is `a` and whose x is `b`. Integers give float32.
TREADLE_API treadle_status treadle_atan2(const treadle_operand* a, const treadle_operand* b,
                                         treadle_tensor** out);
/// `sqrt(a * a + b * b)`, with no overflow on the way. Integers give float32.
TREADLE_API treadle_status treadle_hypot(const treadle_operand* a, const treadle_operand* b,
                                         treadle_tensor** out);
/// `log(exp(a) + exp(b))`, with no overflow on the way. Integers give float32.
TREADLE_API treadle_status treadle_logaddexp(const treadle_operand* a, const treadle_operand* b,
                                             treadle_tensor** out);
/// The size of `a` with the sign of `b`. Integers give float32.
TREADLE_API treadle_status treadle_copysign(const treadle_operand* a, const treadle_operand* b,
                                            treadle_tensor** out);
/// The next value of the type after `a`, towards `b`. Integers give float32.
TREADLE_API treadle_status treadle_nextafter(const treadle_operand* a, const treadle_operand* b,
                                             treadle_tensor** out);
/// Whether `x` is 0, as bool.
TREADLE_API treadle_status treadle_logical_not(const treadle_tensor* x, treadle_tensor** out);
/// `~x`, of integers or booleans.
TREADLE_API treadle_status treadle_bitwise_invert(const treadle_tensor* x, treadle_tensor** out);
/// `+x`: the same values in a new tensor.
TREADLE_API treadle_status treadle_positive(const treadle_tensor* x, treadle_tensor** out);
/// `-x`, in the same type.
TREADLE_API treadle_status treadle_negative(const treadle_tensor* x, treadle_tensor** out);
/// The absolute value, in the same type.
TREADLE_API treadle_status treadle_abs(const treadle_tensor* x, treadle_tensor** out);
/// `x * x`, in the same type.
TREADLE_API treadle_status treadle_square(const treadle_tensor* x, treadle_tensor** out);
/// -1, 0 or 1 in the same type, or NaN for NaN.
TREADLE_API treadle_status treadle_sign(const treadle_tensor* x, treadle_tensor** out);
/// The nearest whole number that is not above `x`, in the same type.
TREADLE_API treadle_status treadle_floor(const treadle_tensor* x, treadle_tensor** out);
/// The nearest whole number that is not below `x`, in the same type.
TREADLE_API treadle_status treadle_ceil(const treadle_tensor* x, treadle_tensor** out);
/// `x` without its fraction, in the same type.
TREADLE_API treadle_status treadle_trunc(const treadle_tensor* x, treadle_tensor** out);
/// Whether `x` is NaN, as bool.
TREADLE_API treadle_status treadle_isnan(const treadle_tensor* x, treadle_tensor** out);
/// Whether `x` is infinite, as bool.
TREADLE_API treadle_status treadle_isinf(const treadle_tensor* x, treadle_tensor** out);
/// Whether `x` is neither NaN nor infinite, as bool.
TREADLE_API treadle_status treadle_isfinite(const treadle_tensor* x, treadle_tensor** out);
/// Whether `x` has a minus sign, as -0.0 does, as bool.
TREADLE_API treadle_status treadle_signbit(const treadle_tensor* x, treadle_tensor** out);
/// `1 / x`. Integers give float32.
TREADLE_API treadle_status treadle_reciprocal(const treadle_tensor* x, treadle_tensor** out);
/// The square root. Integers give float32.
TREADLE_API treadle_status treadle_sqrt(const treadle_tensor* x, treadle_tensor** out);
/// `1 / sqrt(x)`. Integers give float32.
TREADLE_API treadle_status treadle_rsqrt(const treadle_tensor* x, treadle_tensor** out);
/// e to the power of `x`. Integers give float32.
TREADLE_API treadle_status treadle_exp(const treadle_tensor* x, treadle_tensor** out);
/// `exp(x) - 1`, accurate near 0. Integers give float32.
TREADLE_API treadle_status treadle_expm1(const treadle_tensor* x, treadle_tensor** out);
/// The natural logarithm. Integers give float32.
TREADLE_API treadle_status treadle_log(const treadle_tensor* x, treadle_tensor** out);
/// `log(1 + x)`, accurate near 0. Integers give float32.
TREADLE_API treadle_status treadle_log1p(const treadle_tensor* x, treadle_tensor** out);
/// The logarithm to base 2. Integers give float32.
TREADLE_API treadle_status treadle_log2(const treadle_tensor* x, treadle_tensor** out);
/// The logarithm to base 10. Integers give float32.
TREADLE_API treadle_status treadle_log10(const treadle_tensor* x, treadle_tensor** out);
/// The sine of `x` radians. Integers give float32.
TREADLE_API treadle_status treadle_sin(const treadle_tensor* x, treadle_tensor** out);
/// The cosine of `x` radians. Integers give float32.
TREADLE_API treadle_status treadle_cos(const treadle_tensor* x, treadle_tensor** out);
/// The tangent of `x` radians. Integers give float32.
TREADLE_API treadle_status treadle_tan(const treadle_tensor* x, treadle_tensor** out);
/// The inverse sine, in radians. Integers give float32.
TREADLE_API treadle_status treadle_asin(const treadle_tensor* x, treadle_tensor** out);
/// The inverse cosine, in radians. Integers give float32.
TREADLE_API treadle_status treadle_acos(const treadle_tensor* x, treadle_tensor** out);
/// The inverse tangent, in radians. Integers give float32.
TREADLE_API treadle_status treadle_atan(const treadle_tensor* x, treadle_tensor** out);
/// The hyperbolic sine. Integers give float32.
TREADLE_API treadle_status treadle_sinh(const treadle_tensor* x, treadle_tensor** out);
/// The hyperbolic cosine. Integers give float32.
TREADLE_API treadle_status treadle_cosh(const treadle_tensor* x, treadle_tensor** out);
/// The inverse hyperbolic sine. Integers give float32.
TREADLE_API treadle_status treadle_asinh(const treadle_tensor* x, treadle_tensor** out);
/// The inverse hyperbolic cosine. Integers give float32.
TREADLE_API treadle_status treadle_acosh(const treadle_tensor* x, treadle_tensor** out);
/// The inverse hyperbolic tangent. Integers give float32.
TREADLE_API treadle_status treadle_atanh(const treadle_tensor* x, treadle_tensor** out);
/// The error function. Integers give float32.
TREADLE_API treadle_status treadle_erf(const treadle_tensor* x, treadle_tensor** out);
/// The values of `x`, in the same type.
TREADLE_API treadle_status treadle_identity(const treadle_tensor* x, treadle_tensor** out);
/// `maximum(x, 0)`, in the same type.
TREADLE_API treadle_status treadle_relu(const treadle_tensor* x, treadle_tensor** out);
/// `x`, or below 0, `x * negative_slope`.
TREADLE_API treadle_status treadle_leaky_relu(const treadle_tensor* x, double negative_slope,
                                              treadle_tensor** out);
/// `x`, or below 0, `alpha * (exp(x) - 1)`.
TREADLE_API treadle_status treadle_elu(const treadle_tensor* x, double alpha, treadle_tensor** out);
/// 1.0507 times `elu` with an alpha of 1.6733.
TREADLE_API treadle_status treadle_selu(const treadle_tensor* x, treadle_tensor** out);
/// `1 / (1 + exp(-x))`.
TREADLE_API treadle_status treadle_sigmoid(const treadle_tensor* x, treadle_tensor** out);
/// The hyperbolic tangent.
TREADLE_API treadle_status treadle_tanh(const treadle_tensor* x, treadle_tensor** out);
/// `x * sigmoid(x)`.
TREADLE_API treadle_status treadle_silu(const treadle_tensor* x, treadle_tensor** out);
/// `log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` is over `threshold`.
TREADLE_API treadle_status treadle_softplus(const treadle_tensor* x, double beta, double threshold,
                                            treadle_tensor** out);
/// `x * tanh(softplus(x))`.
TREADLE_API treadle_status treadle_mish(const treadle_tensor* x, treadle_tensor** out);
/// `x * clip(x + 3, 0, 6) / 6`.
TREADLE_API treadle_status treadle_hardswish(const treadle_tensor* x, treadle_tensor** out);
/// `clip(x + 3, 0, 6) / 6`.
TREADLE_API treadle_status treadle_hardsigmoid(const treadle_tensor* x, treadle_tensor** out);
/// `clip(x, min_val, max_val)`.
TREADLE_API treadle_status treadle_hardtanh(const treadle_tensor* x, double min_val, double max_val,
                                            treadle_tensor** out);
/// `exp(x)` divided by its sum over the axes. A row that is all -inf gives NaN.
TREADLE_API treadle_status treadle_softmax(const treadle_tensor* x, const int64_t* axes,
                                           int32_t count, treadle_tensor** out);
/// The logarithm of `softmax`, which stays accurate where that would round to 0.
TREADLE_API treadle_status treadle_log_softmax(const treadle_tensor* x, const int64_t* axes,
                                               int32_t count, treadle_tensor** out);
/// The sum. Signed integers, uint8 and booleans give int64, and the other unsigned integers uint64.
TREADLE_API treadle_status treadle_sum(const treadle_tensor* x, const int64_t* axes, int32_t count,
                                       int keepdims, treadle_tensor** out);
/// The product. Signed integers and booleans give int64, and unsigned integers uint64.
TREADLE_API treadle_status treadle_prod(const treadle_tensor* x, const int64_t* axes, int32_t count,
                                        int keepdims, treadle_tensor** out);
/// The mean. Integers and booleans give float32.
TREADLE_API treadle_status treadle_mean(const treadle_tensor* x, const int64_t* axes, int32_t count,
                                        int keepdims, treadle_tensor** out);
/// `log(sum(exp(x)))`, with no overflow on the way. Integers give float32.
TREADLE_API treadle_status treadle_logsumexp(const treadle_tensor* x, const int64_t* axes,
                                             int32_t count, int keepdims, treadle_tensor** out);
/// Whether no element is 0, as bool.
TREADLE_API treadle_status treadle_all(const treadle_tensor* x, const int64_t* axes, int32_t count,
                                       int keepdims, treadle_tensor** out);
/// Whether some element is not 0, as bool.
TREADLE_API treadle_status treadle_any(const treadle_tensor* x, const int64_t* axes, int32_t count,
                                       int keepdims, treadle_tensor** out);
/// How many elements are not 0, as int64.
TREADLE_API treadle_status treadle_count_nonzero(const treadle_tensor* x, const int64_t* axes,
                                                 int32_t count, int keepdims, treadle_tensor** out);
/// The largest value. NaN wins, and an empty axis is an error.
TREADLE_API treadle_status treadle_max(const treadle_tensor* x, const int64_t* axes, int32_t count,
                                       int keepdims, treadle_tensor** out);
/// The smallest value. NaN wins, and an empty axis is an error.
TREADLE_API treadle_status treadle_min(const treadle_tensor* x, const int64_t* axes, int32_t count,
                                       int keepdims, treadle_tensor** out);
/// The first position of `max`, as int64. Over several axes, it counts in row-major order.
TREADLE_API treadle_status treadle_argmax(const treadle_tensor* x, const int64_t* axes,
                                          int32_t count, int keepdims, treadle_tensor** out);
/// The first position of `min`, as int64. Over several axes, it counts in row-major order.
TREADLE_API treadle_status treadle_argmin(const treadle_tensor* x, const int64_t* axes,
                                          int32_t count, int keepdims, treadle_tensor** out);

// clang-format on
#ifdef __cplusplus
}
#endif

#endif
