#include "ops/common.hpp"

#include <cmath>
#include <limits>

namespace treadle::detail {

DType result_type(Operands operands) {
  // By standing: tensors with axes, tensors without, scalars.
  std::array<std::optional<DType>, 3> types;
  for (const Operand* operand : operands) {
    const bool is_scalar = operand->is_scalar();
    const DType dtype = is_scalar ? natural_type(operand->scalar()) : operand->tensor().dtype();
    const std::size_t rank_standing = !is_scalar && operand->tensor().ndim() == 0 ? 1 : 0;
    std::optional<DType>& type = types[is_scalar ? 2 : rank_standing];
    type = promote(type.value_or(dtype), dtype);
  }
  std::optional<DType> result;
  for (const std::optional<DType> type : types) {
    if (type && (!result || has_higher_kind(*type, *result))) result = type;
  }
  return result.value_or(float32);
}

Shape result_shape(std::string_view op, Operands operands) {
  Shape shape;
  for (const Operand* operand : operands) {
    if (operand->is_scalar()) continue;
    const Shape& next = operand->tensor().shape();
    shape = shape.empty() ? next : broadcast(op, shape, next);
  }
  return shape;
}

DType natural_type(Scalar value) { return value.dtype() == float64 ? float32 : value.dtype(); }

bool fits(Scalar value, DType dtype) {
  if (!is_integer(dtype)) return true;
  const TypeInfo& info = info_of(dtype);
  if (value.dtype() != float64) return info.holds(value.as<std::int64_t>());
  const double whole = std::trunc(value.as<double>());
  return whole >= static_cast<double>(info.lowest()) && whole < power_of_two(info.digits);
}

Scalar fitted(std::string_view op, Scalar value, DType dtype) {
  if (!fits(value, dtype)) {
    fail<ArgumentError>("{}: the value must fit in {}, got {}", op, dtype, value.as<double>());
  }
  if (dtype == bool_) return value.as<bool>();
  if (needs_odd_rounding(value.dtype(), dtype)) {
    return value.dtype() == float64 ? odd_float(value.as<double>())
                                    : odd_float(value.as<std::int64_t>());
  }
  return is_float(dtype) ? value : Scalar(value.as<std::int64_t>());
}

Tensor as_type(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : x.astype(dtype); }

void require_float(std::string_view op, std::string_view what, const Tensor& x) {
  if (!is_float(x.dtype())) {
    fail<DTypeError>("{}: {} must have a float type, got {}", op, what, x.dtype());
  }
}

Tensor deliver(std::string_view op, const Tensor& result, DType dtype, const Tensor& out) {
  if (!out.defined() && result.dtype() == dtype) return result;
  Call call(op);
  Formula(call).input(result);
  return dispatch(call, result.shape(), dtype, out);
}

Operand per_channel(std::string_view op, std::string_view what, const Operand& values,
                    const Tensor& x) {
  if (!values.defined() || values.is_scalar()) return values;
  const Tensor& tensor = values.tensor();
  if (tensor.size() == 1) return view_of(tensor, {}, {});
  const std::int64_t channels = x.ndim() < 2 ? 1 : x.shape()[1];
  if (tensor.shape() != Shape(channels)) {
    fail<ShapeError>("{}: {} must have one value, or one for each channel of {}, got shape {}", op,
                     what, x.shape(), tensor.shape());
  }
  Shape shape = filled_dims(x.shape().size() - 1, 1);
  shape[0] = channels;
  return view_of(tensor, shape, filled_dims(shape.size(), tensor.strides()[0]));
}

}  // namespace treadle::detail
