#include "treadle/creation.hpp"

#include <cmath>

#include "ops/common.hpp"
#include "treadle/detail/host_view.hpp"

namespace treadle {
namespace detail {
namespace {

Tensor create(std::string_view op, const Shape& shape, DType dtype, const CreateOptions& options) {
  check_shape(op, shape);
  return allocate(shape, options.dtype.value_or(dtype),
                  options.device ? *options.device : default_device());
}

Tensor create_filled(std::string_view op, const Shape& shape, Scalar value,
                     const CreateOptions& options) {
  Tensor result = create(op, shape, natural_type(value), options);
  return result.assign(fitted(op, value, result.dtype())).requires_grad(options.requires_grad);
}

bool is_whole(Scalar value) {
  const bool is_in_range = fits(value, int64) || fits(value, uint64);
  return is_in_range && std::trunc(value.as<double>()) == value.as<double>();
}

/// The type that a range of integers is counted in.
DType counting_type(Scalar start, Scalar stop) {
  if (start.dtype() != uint64 && stop.dtype() != uint64) return int64;
  if (start.as<double>() < 0 || stop.as<double>() < -1) {
    fail<ArgumentError>("arange: the range must fit in int64 or uint64, got {} and {}",
                        number_text(start), number_text(stop));
  }
  return uint64;
}

std::int64_t range_length(Scalar start, Scalar stop, Scalar step, bool is_real) {
  double length = std::ceil((stop.as<double>() - start.as<double>()) / step.as<double>());
  if (!is_real && step.as<bool>()) {
    // Doubles cannot tell large integers apart.
    const bool rises = step.as<double>() > 0;
    const auto [low, high] = rises ? std::pair(start, stop) : std::pair(stop, start);
    const auto order = [](Scalar end) {
      return std::pair(end.dtype() == uint64, end.as<std::int64_t>());
    };
    if (order(low) >= order(high)) return 0;
    const std::uint64_t stride = rises ? step.as<std::uint64_t>() : -step.as<std::uint64_t>();
    const std::uint64_t last = (high.as<std::uint64_t>() - low.as<std::uint64_t>() - 1) / stride;
    length = static_cast<double>(last) + 1;
  }
  const bool has_finite_ends =
      std::isfinite(start.as<double>()) && std::isfinite(stop.as<double>());
  if (!has_finite_ends || !step.as<bool>() || std::isnan(length)) {
    fail<ArgumentError>("arange: the range must be finite and the step not 0, got {}, {} and {}",
                        start.as<double>(), stop.as<double>(), step.as<double>());
  }
  if (length > 0x1p53) fail<ShapeError>("arange: a range has at most 2^53 values, got {}", length);
  return static_cast<std::int64_t>(std::max(length, 0.0));
}

}  // namespace

Tensor copy_from_host(const Tensor& view, const CreateOptions& options) {
  if (Tracer* tracer = active_tracer()) {
    // The caller's memory will be gone by the first replay, and the function may write the result.
    const TracerScope paused(nullptr);
    const Tensor constant = copy_from_host(view, {options.dtype, options.device});
    const TracerScope resumed(tracer);
    return constant.copy().requires_grad(options.requires_grad);
  }
  return tensor(view, {options.dtype, options.device ? *options.device : default_device(),
                       options.requires_grad});
}

Tensor copy_from_host(const void* data, const Shape& shape, DType dtype,
                      const CreateOptions& options) {
  return copy_from_host(
      from_blob(const_cast<void*>(data), shape, {.dtype = dtype, .read_only = true}), options);
}

}  // namespace detail

using namespace detail;

Tensor empty(const Shape& shape, const CreateOptions& options) {
  return create("empty", shape, float32, options).requires_grad(options.requires_grad);
}

Tensor zeros(const Shape& shape, const CreateOptions& options) {
  return create_filled("zeros", shape, 0.0, options);
}

Tensor ones(const Shape& shape, const CreateOptions& options) {
  return create_filled("ones", shape, 1.0, options);
}

Tensor full(const Shape& shape, Scalar value, const CreateOptions& options) {
  return create_filled("full", shape, value, options);
}

Tensor tensor(Scalar value, const CreateOptions& options) {
  return create_filled("tensor", {}, value, options);
}

Tensor tensor(const Tensor& data, const CreateOptions& options) {
  const Device device = options.device.value_or(data.device());
  const DType dtype = options.dtype.value_or(data.dtype());
  const auto packed = [&](const Tensor& source, bool may_share) {
    if (may_share && source.dtype() == dtype && is_row_major(source.shape(), source.strides())) {
      return source;
    }
    return allocate(source.shape(), dtype, source.device()).assign(source);
  };
  const Tensor values = data.requires_grad() ? data.detach() : data;
  if (data.device() == device) return packed(values, false).requires_grad(options.requires_grad);
  // Converting on the host, where there is one, needs no kernel and no type that a GPU lacks.
  return packed(values.to(cpu_device()), true).to(device).requires_grad(options.requires_grad);
}

Tensor arange(Scalar stop, const CreateOptions& options) { return arange(0, stop, 1, options); }

Tensor arange(Scalar start, Scalar stop, const CreateOptions& options) {
  return arange(start, stop, 1, options);
}

Tensor arange(Scalar start, Scalar stop, Scalar step, const CreateOptions& options) {
  if (options.dtype && !is_float(*options.dtype) && is_whole(start) && is_whole(stop) &&
      is_whole(step)) {
    // A bound such as 1e8 must not make it count in float32.
    for (Scalar* value : {&start, &stop, &step}) {
      *value = fitted("arange", *value, fits(*value, int64) ? int64 : uint64);
    }
  }
  const bool is_real =
      start.dtype() == float64 || stop.dtype() == float64 || step.dtype() == float64;
  const DType natural = is_real ? float32 : counting_type(start, stop);
  Call call("arange");
  call.out = create("arange", range_length(start, stop, step, is_real), natural, options);
  const DType dtype = is_real ? float_type(call.out.dtype()) : natural;
  Formula formula(call);
  const Term position = formula.index().cast(compute_type(dtype));
  const Term distance = position * formula.param(step, dtype);
  (distance + formula.param(start, dtype)).finish();
  dispatch(call);
  return call.out.requires_grad(options.requires_grad);
}

}  // namespace treadle
