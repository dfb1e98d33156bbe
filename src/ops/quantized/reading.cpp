// The operations that read a quantised weight. Their calls are matrices, and the caller gets views.
#include "core/precision.hpp"
#include "core/quantized_parts.hpp"
#include "ops/indexing/steps.hpp"
#include "treadle/creation.hpp"
#include "treadle/layout.hpp"
#include "treadle/quantized.hpp"

namespace treadle {
namespace detail {
namespace {

void set_own_inputs(Call& call, const Tensor& first, const QuantizedParts& weight) {
  call.inputs = {first, weight.codes, weight.scales};
  if (weight.format.has_factors) call.inputs.push_back(weight.factors);
}

/// Runs a call whose result is the matrix of `shape`'s last axis and all its others.
Tensor dispatch_as_matrix(Call& call, const Shape& shape, DType dtype, const Tensor& out) {
  check_shape(call.name, shape);
  const Shape matrix{call.inputs[0].shape()[0], shape.back()};
  if (!out.defined()) return reshape(dispatch(call, matrix, dtype, {}), shape);
  check_out(call.name, out, shape, dtype);
  if (!reshaped_strides(shape, out.strides(), matrix)) {
    return deliver(call.name, reshape(dispatch(call, matrix, dtype, {}), shape), dtype, out);
  }
  dispatch(call, matrix, dtype, reshape(out, matrix));
  return out;
}

Tensor dequantize_rows(std::string_view op, const QuantizedParts& weight, const Tensor& positions,
                       const Shape& shape, DType dtype, const Tensor& out) {
  Call call(op, Dequantize{weight.format});
  call.is_transient = true;
  set_own_inputs(call, positions, weight);
  Formula(call).result(float32);
  return dispatch_as_matrix(call, shape, dtype, out);
}

}  // namespace
}  // namespace detail

using namespace detail;

Tensor dequantize(const Quantized& weight, const DequantizeOptions& options) {
  if (!is_float(options.dtype)) {
    fail<DTypeError>("dequantize: dtype must be a float type, got {}", options.dtype);
  }
  const QuantizedParts& parts = weight.parts();
  const Device device = options.out.defined() ? options.out.device() : weight.device();
  // An empty matrix may have any number of rows, so none is counted out.
  const Tensor positions = parts.depth() > 0
                               ? arange(parts.rows(), {int64, device})
                               : broadcast_to(zeros({}, {int64, device}), parts.rows());
  return dequantize_rows("dequantize", parts, positions, parts.shape, options.dtype, options.out);
}

Tensor embedding(const Tensor& indices, const Quantized& weight, const OutOptions& options) {
  const QuantizedParts& parts = weight.parts();
  if (parts.shape.size() != 2) {
    fail<ShapeError>("embedding: weight must have 2 axes, got shape {}", parts.shape);
  }
  if (indices.shape().size() == max_rank) {
    fail<ShapeError>("embedding: the result has at most {} axes, got indices of shape {}", max_rank,
                     indices.shape());
  }
  const Device device = choose_device(options.out, {{indices, parts.codes}});
  const Tensor picks = reshape(indices_on("embedding", indices, device), {indices.size(), 1});
  // Each index picks from copies of itself. That checks it, and a GPU gives 0 for a bad one.
  const Tensor positions =
      gather_along("embedding", broadcast_to(picks, {indices.size(), parts.rows()}), picks, 1,
                   {.wraps_negative = false}, {});
  Shape shape = indices.shape();
  shape.push_back(parts.depth());
  return dequantize_rows("embedding", parts, flatten(positions), shape, float32, options.out);
}

Tensor linear(const Tensor& x, const Quantized& weight, const Tensor& bias,
              const MatmulOptions& options) {
  const QuantizedParts& parts = weight.parts();
  if (x.ndim() == 0 || parts.shape.size() != 2 || x.shape().back() != parts.depth()) {
    fail<ShapeError>("linear: the input must be (..., in) and weight (out, in), got {} and {}",
                     x.shape(), parts.shape);
  }
  if (compute_type(x.dtype()) != float32) {
    fail<DTypeError>(
        "linear: with a Quantized weight, the input must be float32, float16 or bfloat16, got {}",
        x.dtype());
  }
  Shape shape = slice_dims(x.shape(), 0, x.shape().size() - 1);
  const std::int64_t rows = element_count(shape);
  shape.push_back(parts.rows());

  Call call("linear",
            QuantizedMatmul{parts.format, options.precision.value_or(scoped_precision())});
  set_own_inputs(call, reshape(x, {rows, parts.depth()}), parts);
  Formula formula(call);
  const Term product = formula.result(float32);
  DType dtype = x.dtype();
  if (bias.defined()) {
    if (!broadcasts_to(bias.shape(), shape)) {
      fail<ShapeError>("linear: bias must broadcast to the result {}, got {}", shape, bias.shape());
    }
    dtype = promote(dtype, bias.dtype(), "linear");
    const Tensor addend =
        bias.ndim() <= 1 ? bias : reshape(broadcast_to(bias, shape), {rows, parts.rows()});
    const Term value = product.cast(number_type(dtype));
    (value + formula.input(addend).cast(value.type())).finish();
  }
  return dispatch_as_matrix(call, shape, dtype, options.out);
}

}  // namespace treadle
