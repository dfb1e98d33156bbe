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

TREADLE_OPERATION(UNARY, logical_not, "Whether `x` is 0, as bool.")
TREADLE_OPERATION(UNARY, negative, "`-x`, in the same type.")
TREADLE_OPERATION(UNARY, abs, "The absolute value, in the same type.")
TREADLE_OPERATION(UNARY, sqrt, "The square root. Integers give float32.")
TREADLE_OPERATION(UNARY, rsqrt, "`1 / sqrt(x)`. Integers give float32.")
TREADLE_OPERATION(UNARY, exp, "e to the power of `x`. Integers give float32.")
TREADLE_OPERATION(UNARY, log, "The natural logarithm. Integers give float32.")
TREADLE_OPERATION(UNARY, sin, "The sine of `x` radians. Integers give float32.")
TREADLE_OPERATION(UNARY, cos, "The cosine of `x` radians. Integers give float32.")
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
