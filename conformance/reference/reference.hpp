// Every operation as a plain loop in float64, or in int64 for integers. Arguments must be valid.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "reference/array.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/network.hpp"

namespace treadle::reference {

using OptionalArray = std::optional<Array>;

// Elementwise.

/// PyTorch's rule: tensors with axes outrank those without, which outrank plain numbers, unless the
/// lesser is of a higher kind (boolean, integer, float).
DType result_type(const std::vector<const Array*>& operands);
/// `function` of each element, as a float.
Array map(const Array& x, const std::function<double(double)>& function);
enum class BinaryFamily : std::uint8_t { arithmetic, extreme, comparison, logical };
BinaryFamily family_of(BinaryOp op);
bool gives_bool(BinaryOp op);
Array binary(BinaryOp op, const Array& a, const Array& b);
Array negative(const Array& x);
Array abs(const Array& x);
Array relu(const Array& x);
Array logical_not(const Array& x);
Array prelu(const Array& x, const Array& slope);
Array clip(const Array& x, const OptionalArray& min, const OptionalArray& max);
Array where(const Array& condition, const Array& x, const Array& y);
Array arange(Scalar start, Scalar stop, Scalar step, DType dtype);

double sigmoid(double x);
double silu(double x);
double softplus(double x, double beta = 1, double threshold = 20);
double mish(double x);
double elu(double x, double alpha = 1);
double selu(double x);
double gelu(double x);
double gelu_tanh(double x);

// Along axes.

enum class Reduction : std::uint8_t { sum, prod, mean, var, max, min, argmax, argmin };

Array reduce(Reduction kind, const Array& x, const Axes& axes, bool keepdims, double ddof = 0);
Array softmax(const Array& x, const Axes& axes);
Array log_softmax(const Array& x, const Axes& axes);

Shape broadcast_shapes(const Shape& a, const Shape& b);
Array broadcast_to(const Array& x, const Shape& shape);
Array reshape(Array x, const Shape& shape);
Array transpose(const Array& x, const Dims& order);
/// `count` elements along `axis`, from `first` in steps of `step`.
Array slice(const Array& x, int axis, std::int64_t first, std::int64_t count,
            std::int64_t step = 1);
Array concatenate(const std::vector<Array>& parts, std::int64_t axis);
Array stack(std::vector<Array> parts, std::int64_t axis);
Array pad(const Array& x, const std::vector<std::pair<std::int64_t, std::int64_t>>& widths,
          const std::string& mode, Scalar constant);
Array take(const Array& x, const Array& indices, std::optional<std::int64_t> axis);
Array take_along_axis(const Array& x, const Array& indices, std::optional<std::int64_t> axis);

// Networks.

/// Adds one term of a sum.
void accumulate(Value& total, double term);
/// Entry `axis` of an option that may be one number for all axes.
std::int64_t along(const Dims& option, int axis);
/// One number, or one for each channel of `x`, shaped to broadcast against it.
Array per_channel(const Array& values, const Array& x);
Array matmul(const Array& a, const Array& b);
/// The same product with each step rounded to float32: the yardstick for matmul's error.
Array matmul_in_float32(const Array& a, const Array& b);
Array linear(const Array& x, const Array& weight, const OptionalArray& bias);
Array conv(const Array& x, const Array& weight, const OptionalArray& bias,
           const ConvOptions& options);
// The pools take the last `space` axes.
Array max_pool(const Array& x, const Dims& kernel, const MaxPoolOptions& options, int space = 2);
Array avg_pool(const Array& x, const Dims& kernel, const AvgPoolOptions& options, int space = 2);
Array adaptive_avg_pool(const Array& x, const Dims& size, int space = 2);
/// With no statistics it takes the batch's own.
Array batch_norm(const Array& x, const OptionalArray& mean, const OptionalArray& variance,
                 const OptionalArray& weight, const OptionalArray& bias, double eps);
Array layer_norm(const Array& x, int trailing_axes, const OptionalArray& weight,
                 const OptionalArray& bias, double eps);
Array attention(const Array& query, const Array& key, const Array& value, const OptionalArray& mask,
                const AttentionOptions& options);
Array cross_entropy(const Array& logits, const Array& target, const OptionalArray& weight,
                    const CrossEntropyOptions& options);

}  // namespace treadle::reference
