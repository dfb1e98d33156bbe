// The operations whose arguments have a regular form. A row gives the Python function, its
// docstring and the C function. `make generate` then writes its stub, C prototype and reference.
//
// Define TREADLE_OPERATION(form, name, ...) before including this. The forms are:
//
//   BINARY          name(a, b, OutOptions)
//   UNARY           name(x, OutOptions)
//   ACTIVATION      the same, but in Python `out` is given only by name
//   ACTIVATION_1/2  name(x, options), with one or two numbers and `out`. The row names the numbers
//   SOFTMAX         name(x, SoftmaxOptions)
//   REDUCTION       name(x, ReduceOptions)
//   ACCUMULATION    the same, and Python also passes its `dtype`

TREADLE_OPERATION(BINARY, add, "`a + b`.")
TREADLE_OPERATION(BINARY, subtract, "`a - b`.")
TREADLE_OPERATION(BINARY, multiply, "`a * b`.")
TREADLE_OPERATION(BINARY, divide, "`a / b`, as true division: integers give float32.")
TREADLE_OPERATION(BINARY, floor_divide, "`a // b`, which rounds down. An integer divided by 0 gives 0.")
TREADLE_OPERATION(BINARY, remainder, "`a % b`, with the sign of `b`. An integer divided by 0 leaves 0.")
TREADLE_OPERATION(BINARY, pow, "`a` to the power of `b`.")
TREADLE_OPERATION(BINARY, maximum, "The larger of `a` and `b`, or NaN if either is NaN.")
TREADLE_OPERATION(BINARY, minimum, "The smaller of `a` and `b`, or NaN if either is NaN.")
TREADLE_OPERATION(BINARY, equal, "`a == b`, as bool.")
TREADLE_OPERATION(BINARY, not_equal, "`a != b`, as bool.")
TREADLE_OPERATION(BINARY, less, "`a < b`, as bool.")
TREADLE_OPERATION(BINARY, less_equal, "`a <= b`, as bool.")
TREADLE_OPERATION(BINARY, greater, "`a > b`, as bool.")
TREADLE_OPERATION(BINARY, greater_equal, "`a >= b`, as bool.")
TREADLE_OPERATION(BINARY, logical_and, "Whether both are true, as bool. Anything but 0 is true.")
TREADLE_OPERATION(BINARY, logical_or, "Whether either is true, as bool. Anything but 0 is true.")
TREADLE_OPERATION(BINARY, logical_xor, "Whether just one is true, as bool. Anything but 0 is true.")
TREADLE_OPERATION(BINARY, bitwise_and, "`a & b`, of integers or booleans.")
TREADLE_OPERATION(BINARY, bitwise_or, "`a | b`, of integers or booleans.")
TREADLE_OPERATION(BINARY, bitwise_xor, "`a ^ b`, of integers or booleans.")
TREADLE_OPERATION(BINARY, bitwise_left_shift, "`a << b`, of integers. A count that is negative, or at least the width, gives 0.")
TREADLE_OPERATION(BINARY, bitwise_right_shift, "`a >> b`, of integers. A count that is negative, or at least the width, gives 0, or -1 if `a` is negative.")
TREADLE_OPERATION(BINARY, atan2, "The angle in radians of the point whose y is `a` and whose x is `b`. Integers give float32.")
TREADLE_OPERATION(BINARY, hypot, "`sqrt(a * a + b * b)`, with no overflow on the way. Integers give float32.")
TREADLE_OPERATION(BINARY, logaddexp, "`log(exp(a) + exp(b))`, with no overflow on the way. Integers give float32.")
TREADLE_OPERATION(BINARY, copysign, "The size of `a` with the sign of `b`. Integers give float32.")
TREADLE_OPERATION(BINARY, nextafter, "The next value of the type after `a`, towards `b`. Integers give float32.")

TREADLE_OPERATION(UNARY, logical_not, "Whether `x` is 0, as bool.")
TREADLE_OPERATION(UNARY, bitwise_invert, "`~x`, of integers or booleans.")
TREADLE_OPERATION(UNARY, positive, "`+x`: the same values in a new tensor.")
TREADLE_OPERATION(UNARY, negative, "`-x`, in the same type.")
TREADLE_OPERATION(UNARY, abs, "The absolute value, in the same type.")
TREADLE_OPERATION(UNARY, square, "`x * x`, in the same type.")
TREADLE_OPERATION(UNARY, sign, "-1, 0 or 1 in the same type, or NaN for NaN.")
TREADLE_OPERATION(UNARY, floor, "The nearest whole number that is not above `x`, in the same type.")
TREADLE_OPERATION(UNARY, ceil, "The nearest whole number that is not below `x`, in the same type.")
TREADLE_OPERATION(UNARY, trunc, "`x` without its fraction, in the same type.")
TREADLE_OPERATION(UNARY, isnan, "Whether `x` is NaN, as bool.")
TREADLE_OPERATION(UNARY, isinf, "Whether `x` is infinite, as bool.")
TREADLE_OPERATION(UNARY, isfinite, "Whether `x` is neither NaN nor infinite, as bool.")
TREADLE_OPERATION(UNARY, signbit, "Whether `x` has a minus sign, as -0.0 does, as bool.")
TREADLE_OPERATION(UNARY, reciprocal, "`1 / x`. Integers give float32.")
TREADLE_OPERATION(UNARY, sqrt, "The square root. Integers give float32.")
TREADLE_OPERATION(UNARY, rsqrt, "`1 / sqrt(x)`. Integers give float32.")
TREADLE_OPERATION(UNARY, exp, "e to the power of `x`. Integers give float32.")
TREADLE_OPERATION(UNARY, expm1, "`exp(x) - 1`, accurate near 0. Integers give float32.")
TREADLE_OPERATION(UNARY, log, "The natural logarithm. Integers give float32.")
TREADLE_OPERATION(UNARY, log1p, "`log(1 + x)`, accurate near 0. Integers give float32.")
TREADLE_OPERATION(UNARY, log2, "The logarithm to base 2. Integers give float32.")
TREADLE_OPERATION(UNARY, log10, "The logarithm to base 10. Integers give float32.")
TREADLE_OPERATION(UNARY, sin, "The sine of `x` radians. Integers give float32.")
TREADLE_OPERATION(UNARY, cos, "The cosine of `x` radians. Integers give float32.")
TREADLE_OPERATION(UNARY, tan, "The tangent of `x` radians. Integers give float32.")
TREADLE_OPERATION(UNARY, asin, "The inverse sine, in radians. Integers give float32.")
TREADLE_OPERATION(UNARY, acos, "The inverse cosine, in radians. Integers give float32.")
TREADLE_OPERATION(UNARY, atan, "The inverse tangent, in radians. Integers give float32.")
TREADLE_OPERATION(UNARY, sinh, "The hyperbolic sine. Integers give float32.")
TREADLE_OPERATION(UNARY, cosh, "The hyperbolic cosine. Integers give float32.")
TREADLE_OPERATION(UNARY, asinh, "The inverse hyperbolic sine. Integers give float32.")
TREADLE_OPERATION(UNARY, acosh, "The inverse hyperbolic cosine. Integers give float32.")
TREADLE_OPERATION(UNARY, atanh, "The inverse hyperbolic tangent. Integers give float32.")
TREADLE_OPERATION(UNARY, erf, "The error function. Integers give float32.")

TREADLE_OPERATION(ACTIVATION, identity, "The values of `x`, in the same type.")
TREADLE_OPERATION(ACTIVATION, relu, "`maximum(x, 0)`, in the same type.")
TREADLE_OPERATION(ACTIVATION_1, leaky_relu, negative_slope,
                  "`x`, or below 0, `x * negative_slope`.")
TREADLE_OPERATION(ACTIVATION_1, elu, alpha, "`x`, or below 0, `alpha * (exp(x) - 1)`.")
TREADLE_OPERATION(ACTIVATION, selu, "1.0507 times `elu` with an alpha of 1.6733.")
TREADLE_OPERATION(ACTIVATION, sigmoid, "`1 / (1 + exp(-x))`.")
TREADLE_OPERATION(ACTIVATION, tanh, "The hyperbolic tangent.")
TREADLE_OPERATION(ACTIVATION, silu, "`x * sigmoid(x)`.")
TREADLE_OPERATION(ACTIVATION_2, softplus, beta, threshold,
                  "`log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` is over `threshold`.")
TREADLE_OPERATION(ACTIVATION, mish, "`x * tanh(softplus(x))`.")
TREADLE_OPERATION(ACTIVATION, hardswish, "`x * clip(x + 3, 0, 6) / 6`.")
TREADLE_OPERATION(ACTIVATION, hardsigmoid, "`clip(x + 3, 0, 6) / 6`.")
TREADLE_OPERATION(ACTIVATION_2, hardtanh, min_val, max_val, "`clip(x, min_val, max_val)`.")
TREADLE_OPERATION(SOFTMAX, softmax,
                  "`exp(x)` divided by its sum over the axes. A row that is all -inf gives NaN.")
TREADLE_OPERATION(SOFTMAX, log_softmax,
                  "The logarithm of `softmax`, which stays accurate where that would round to 0.")

TREADLE_OPERATION(ACCUMULATION, sum,
                  "The sum. Signed integers, uint8 and booleans give int64, and the other unsigned "
                  "integers uint64.")
TREADLE_OPERATION(ACCUMULATION, prod,
                  "The product. Signed integers and booleans give int64, and unsigned integers "
                  "uint64.")
TREADLE_OPERATION(ACCUMULATION, mean, "The mean. Integers and booleans give float32.")
TREADLE_OPERATION(REDUCTION, logsumexp,
                  "`log(sum(exp(x)))`, with no overflow on the way. Integers give float32.")
TREADLE_OPERATION(REDUCTION, all, "Whether no element is 0, as bool.")
TREADLE_OPERATION(REDUCTION, any, "Whether some element is not 0, as bool.")
TREADLE_OPERATION(REDUCTION, count_nonzero, "How many elements are not 0, as int64.")
TREADLE_OPERATION(REDUCTION, max, "The largest value. NaN wins, and an empty axis is an error.")
TREADLE_OPERATION(REDUCTION, min, "The smallest value. NaN wins, and an empty axis is an error.")
TREADLE_OPERATION(REDUCTION, argmax,
                  "The first position of `max`, as int64. Over several axes, it counts in "
                  "row-major order.")
TREADLE_OPERATION(REDUCTION, argmin,
                  "The first position of `min`, as int64. Over several axes, it counts in "
                  "row-major order.")
