// The class, and making one from floats or from codes.
#include "treadle/quantized.hpp"

#include <bit>
#include <cmath>

#include "core/quantized_parts.hpp"
#include "ops/common.hpp"
#include "treadle/activations.hpp"
#include "treadle/detail/quantized_sources.hpp"
#include "treadle/layout.hpp"
#include "treadle/type_queries.hpp"

namespace treadle {
namespace detail {
namespace {

/// The matrix with `filler` after its rows and columns, or cut short, so that it has these sizes.
Tensor resized_matrix(const Tensor& matrix, std::int64_t rows, std::int64_t columns,
                      Scalar filler) {
  Tensor kept = slice_axis(matrix, 1, {0, std::min(columns, matrix.shape()[1])});
  if (kept.shape() == Shape{rows, columns}) return kept;
  return pad(kept, {{0, rows - kept.shape()[0]}, {0, columns - kept.shape()[1]}},
             {.constant_values = filler});
}

Tensor packed_codes(const QuantizedParts& parts, const Tensor& codes) {
  constexpr std::int64_t lanes = BlockFormat::tile_rows;
  const std::int64_t bits = parts.format.bits;
  const Tensor padded = resized_matrix(codes, parts.tiles() * lanes,
                                       parts.blocks() * BlockFormat::block_depth, 1 << (bits - 1));
  // The first axis counts the quads that share a word.
  const Tensor quads =
      transpose(reshape(padded, {parts.tiles(), lanes, parts.blocks(), bits, 8 / bits, 4}),
                {4, 0, 2, 3, 1, 5});
  Call call("quantize");
  Formula formula(call);
  const Term low = formula.input(quads(0));
  if (bits == 4) (formula.input(quads(1)) * 16 + low).finish();
  return dispatch(call, parts.codes_shape(), uint8,
                  allocate(parts.codes_shape(), uint8, codes.device()));
}

Tensor packed_terms(const QuantizedParts& parts, const Tensor& scales, const Tensor& zero_points) {
  const Shape shape = parts.scales_shape();
  const Tensor packed = allocate(shape, scales.dtype(), scales.device());
  for (std::int64_t term = 0; term < parts.format.terms(); ++term) {
    const Tensor values =
        resized_matrix(term == 0 ? scales : zero_points, shape[0] * shape[3], shape[1], 0);
    transpose(packed, {2, 0, 3, 1})(term).assign(reshape(values, {shape[0], shape[3], shape[1]}));
  }
  return packed;
}

/// A bfloat16 step whose levels reach `limit` on both sides, and with which no value up to that
/// is rounded to a level beyond it.
double step_within(double limit, double midpoint) {
  // The search starts one below the nearest, which may have been rounded up.
  const int nearest = bfloat16_bits(static_cast<float>(limit / (midpoint - 1)));
  for (int bits = nearest - 1;; ++bits) {
    const double step = from_bfloat16_bits(static_cast<std::uint16_t>(bits));
    const double level = std::round(limit / step);
    if (level < midpoint && level * step <= limit) return step;
  }
}

/// The smallest step whose levels reach both ends of a group. There is one more level below zero
/// than above it, so a negative step serves a group that reaches further up. It is rounded to
/// bfloat16, which has the range for any weights, before the codes are chosen. A group whose peak
/// would then be rounded past the largest finite weight takes `step_within` that instead.
Tensor steps_of(const Tensor& groups, double midpoint) {
  Call call("quantize");
  Formula formula(call);
  const Term up = formula.input(max(groups, {.axis = -1, .keepdims = true})).cast(float32);
  const Term down = -formula.input(min(groups, {.axis = -1, .keepdims = true})).cast(float32);
  const Term long_side = formula.param(1 / midpoint, float32);
  const Term short_side = formula.param(1 / (midpoint - 1), float32);
  const Term rising = larger(up * short_side, down * long_side);
  const Term falling = larger(up * long_side, down * short_side);
  const Term step = select(rising <= falling, rising, -falling).cast(bfloat16);
  const double limit = finfo(groups.dtype() == float64 ? float32 : groups.dtype()).max;
  const Term size = magnitude(step);
  const Term farthest = unary(Op::round, larger(up, down) / size) * size;
  const Term overflows = formula.param(limit, float32) < farthest;
  select(overflows, formula.param(step_within(limit, midpoint), float32), step).finish();
  return dispatch(call, call.inputs[0].shape(), bfloat16, {});
}

Tensor nearest_codes(const Tensor& groups, const Tensor& steps, double midpoint) {
  Call call("quantize");
  Formula formula(call);
  const Term values = formula.input(groups).cast(float32);
  const Term ratio = values / formula.input(steps);
  const Term middle = formula.param(midpoint, float32);
  const Term code = unary(Op::round, select(is_not_a_number(ratio), ratio.constant(0), ratio));
  smaller(larger(code + middle, 0), middle * 2 - 1).finish();
  call.out = allocate(groups.shape(), uint8, groups.device());
  dispatch(call);
  return call.out;
}

}  // namespace

Quantized quantized_from_codes(const Shape& shape, const QuantizeOptions& options,
                               const Tensor& codes, const Tensor& scales,
                               const Tensor& zero_points) {
  using enum BlockFormat::Offset;
  QuantizedParts parts{
      fmt::format("int{}_g{}", options.bits, options.group_size),
      shape,
      {.bits = static_cast<int>(options.bits),
       .group_shift = std::countr_zero(static_cast<std::uint64_t>(options.group_size)),
       .offset = zero_points.defined() ? zero_point : midpoint}};
  parts.codes = packed_codes(parts, codes);
  parts.scales = packed_terms(parts, scales, zero_points);
  return Quantized(std::move(parts));
}

}  // namespace detail

using namespace detail;

Quantized::Quantized(QuantizedParts parts)
    : parts_(std::make_shared<const QuantizedParts>(std::move(parts))) {}

const Shape& Quantized::shape() const { return parts_->shape; }
const std::string& Quantized::format() const { return parts_->name; }
Device Quantized::device() const { return parts_->codes.device(); }

std::int64_t Quantized::nbytes() const {
  return parts_->codes.size() + parts_->scales.size() * item_bytes(parts_->scales.dtype()) +
         (parts_->factors.defined() ? parts_->factors.size() : 0);
}

Quantized Quantized::to(Device device) const {
  if (device == this->device()) return *this;
  QuantizedParts moved = *parts_;
  for (Tensor* part : {&moved.codes, &moved.scales, &moved.factors}) {
    if (part->defined()) *part = part->to(device);
  }
  return Quantized(std::move(moved));
}

Quantized quantize(const Tensor& weight, const QuantizeOptions& options) {
  constexpr std::int64_t largest_group = 1 << 30;
  require_float("quantize", "weight", weight);
  if (weight.ndim() == 0) fail<ShapeError>("quantize: weight needs at least one axis, got none");
  if (options.bits != 4 && options.bits != 8) {
    fail<ArgumentError>("quantize: bits must be 4 or 8, got {}", options.bits);
  }
  if (options.group_size < 16 || options.group_size > largest_group ||
      !std::has_single_bit(static_cast<std::uint64_t>(options.group_size))) {
    fail<ArgumentError>("quantize: group_size must be a power of two from 16 to 2^30, got {}",
                        options.group_size);
  }
  const Shape& shape = weight.shape();
  const std::int64_t rows = element_count(slice_dims(shape, 0, shape.size() - 1));
  const std::int64_t count = ceil_div(shape.back(), options.group_size);
  // A lone group needs no padding, however large it may be.
  const std::int64_t size = count == 1 ? shape.back() : options.group_size;
  const Tensor matrix = reshape(weight.detach(), {rows, shape.back()});
  const Tensor groups = reshape(resized_matrix(matrix, rows, count * size, 0), {rows, count, size});
  const auto midpoint = static_cast<double>(1 << (options.bits - 1));
  const Tensor steps = steps_of(groups, midpoint);
  return quantized_from_codes(shape, options,
                              reshape(nearest_codes(groups, steps, midpoint), {rows, count * size}),
                              reshape(steps, {rows, count}), {});
}

}  // namespace treadle
