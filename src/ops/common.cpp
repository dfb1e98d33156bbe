#include "ops/common.hpp"

#include <cmath>
#include <limits>

namespace treadle::detail {

DType result_type(Operands operands, std::string_view op) {
  // By standing: tensors with axes, tensors without, scalars.
  std::array<std::optional<DType>, 3> types;
  for (const Operand* operand : operands) {
    const bool is_scalar = operand->is_scalar();
    const DType dtype = is_scalar ? natural_type(operand->scalar()) : operand->tensor().dtype();
    const std::size_t rank_standing = !is_scalar && operand->tensor().ndim() == 0 ? 1 : 0;
    std::optional<DType>& type = types[is_scalar ? 2 : rank_standing];
    // Numbers have no width, so the largest decides.
    const bool is_huge = is_scalar && type && !common_type(*type, dtype);
    type = is_huge ? uint64 : promote(type.value_or(dtype), dtype, op);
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
  if (value.dtype() == uint64) return info.holds(value.as<std::uint64_t>());
  if (value.dtype() != float64) return info.holds(value.as<std::int64_t>());
  const double whole = std::trunc(value.as<double>());
  return whole >= static_cast<double>(info.lowest()) && whole < power_of_two(info.digits);
}

std::string number_text(Scalar value) {
  if (value.dtype() == uint64) return fmt::format("{}", value.as<std::uint64_t>());
  return value.dtype() == float64 ? fmt::format("{}", value.as<double>())
                                  : fmt::format("{}", value.as<std::int64_t>());
}

Scalar fitted(std::string_view op, Scalar value, DType dtype) {
  if (!fits(value, dtype)) {
    fail<ArgumentError>("{}: the value must fit in {}, got {}", op, dtype, number_text(value));
  }
  if (dtype == bool_) return value.as<bool>();
  if (needs_odd_rounding(value.dtype(), dtype)) {
    if (value.dtype() == uint64) return odd_float(value.as<std::uint64_t>());
    return value.dtype() == float64 ? odd_float(value.as<double>())
                                    : odd_float(value.as<std::int64_t>());
  }
  if (is_float(dtype)) return value;
  return dtype == uint64 ? Scalar(value.as<std::uint64_t>()) : Scalar(value.as<std::int64_t>());
}

Tensor as_type(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : x.astype(dtype); }

Tensor as_indices(const Tensor& integers) {
  const DType dtype = integers.dtype();
  if (dtype != uint64) return as_type(integers, dtype == uint32 ? int64 : compute_type(dtype));
  Call call("index");
  Formula formula(call);
  const Term value = formula.input(integers);
  smaller(value, formula.param(INT64_MAX, uint64)).cast(int64);
  return dispatch(call, integers.shape(), int64, {});
}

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
