#include <algorithm>
#include <array>
#include <cmath>

#include "reference/reference.hpp"

namespace treadle::reference {
namespace {

using std::int64_t;

Shape without_last(Shape shape, int count) {
  shape.resize(shape.size() - count);
  return shape;
}

Array swap_last_two(const Array& x) {
  Dims order;
  for (int axis = 0; axis < x.rank(); ++axis) order.push_back(axis);
  std::swap(order[x.rank() - 1], order[x.rank() - 2]);
  return transpose(x, order);
}

using Dot = std::function<Value(const Value* row, const Value* column, int64_t length)>;

Array product(Array a, Array b, const Dot& dot) {
  const bool a_is_vector = a.rank() == 1;
  const bool b_is_vector = b.rank() == 1;
  if (a_is_vector) a.shape.insert(0, 1);
  if (b_is_vector) b.shape.push_back(1);
  Shape shape = broadcast_shapes(without_last(a.shape, 2), without_last(b.shape, 2));
  const std::size_t row_axis = shape.size();
  shape.append(Dims{a.length(-2), b.length(-1)});
  const Array columns = swap_last_two(b);
  Array result = generate(shape, a.dtype, [&](Position p) {
    if (a.length(-1) == 0) return Value();
    const int64_t column = std::exchange(p.back(), 0);
    const Value* row = &a.at(p);
    p[row_axis] = column;
    return dot(row, &columns.at(p), a.length(-1));
  });
  if (b_is_vector) result.shape.pop_back();
  if (a_is_vector) result.shape.erase(row_axis);
  return result;
}

struct PoolAxis {
  int64_t length, kernel, stride, padding, dilation;

  int64_t start(int64_t position) const { return position * stride - padding; }
  int64_t output_length(bool ceil_mode) const {
    const int64_t room = length + 2 * padding - dilation * (kernel - 1) - 1;
    const int64_t count = (room + (ceil_mode ? stride - 1 : 0)) / stride + 1;
    return ceil_mode && start(count - 1) >= length ? count - 1 : count;
  }
  std::vector<int64_t> taps(int64_t position) const {
    std::vector<int64_t> inside;
    for (int64_t tap = 0; tap < kernel; ++tap) {
      const int64_t i = start(position) + tap * dilation;
      if (i >= 0 && i < length) inside.push_back(i);
    }
    return inside;
  }
  int64_t padded_taps(int64_t position) const {
    return std::min(kernel, length + padding - start(position));
  }
};

std::vector<PoolAxis> pool_axes(const Array& x, int space, const Dims& kernel, const Dims& stride,
                                const Dims& padding, const Dims& dilation) {
  std::vector<PoolAxis> axes;
  for (int axis = 0; axis < space; ++axis) {
    axes.push_back({x.length(axis - space), along(kernel, axis),
                    along(stride.empty() ? kernel : stride, axis), along(padding, axis),
                    along(dilation, axis)});
  }
  return axes;
}

/// The positions that one output reads along a spatial axis.
using TapsAlong = std::function<std::vector<int64_t>(int axis, int64_t output)>;
using CombineTaps = std::function<Value(const Position& output, const Array& taps)>;

Array pool(const Array& x, const Dims& sizes, const TapsAlong& taps_along,
           const CombineTaps& combine) {
  const auto space = static_cast<int>(sizes.size());
  Shape shape = without_last(x.shape, space);
  shape.append(sizes);
  return generate(shape, x.dtype, [&](const Position& output) {
    std::vector<std::vector<int64_t>> places;
    Shape counts;
    for (int axis = 0; axis < space; ++axis) {
      counts.push_back(std::ssize(places.emplace_back(taps_along(axis, output[axis - space]))));
    }
    Position input = output;
    return combine(output, generate(counts, x.dtype, [&](const Position& tap) {
                     for (int axis = 0; axis < space; ++axis)
                       input[axis - space] = places[axis][tap[axis]];
                     return x.at(input);
                   }));
  });
}

Array pool_windows(const Array& x, const std::vector<PoolAxis>& axes, bool ceil_mode,
                   const CombineTaps& combine) {
  Dims sizes;
  for (const PoolAxis& axis : axes) sizes.push_back(axis.output_length(ceil_mode));
  return pool(
      x, sizes, [&](int axis, int64_t output) { return axes[axis].taps(output); }, combine);
}

Value sum_divided(const Array& taps, int64_t divisor) {
  Value total;
  for (const Value& tap : taps.values) accumulate(total, tap.real / static_cast<double>(divisor));
  return total;
}

Array standardise(const Array& x, const Array& mean, const Array& variance,
                  const OptionalArray& weight, const OptionalArray& bias, double eps) {
  return generate(x.shape, float_type(x.dtype), [&](const Position& p) {
    const double gain = (weight ? weight->at(p).real : 1) / std::sqrt(variance.at(p).real + eps);
    const double shift = bias ? bias->at(p).real : 0;
    const double spread = std::max(std::abs(mean.at(p).real), mean.at(p).scale);
    return real((x.at(p).real - mean.at(p).real) * gain + shift,
                (std::abs(x.at(p).real) + spread) * std::abs(gain) + std::abs(shift));
  });
}

/// Each head (axis -3) repeated in place, to give `heads` in all.
Array repeat_heads(const Array& x, int64_t heads) {
  const Array sources = generate(
      heads, int64, [&](const Position& p) { return whole(p[0] / (heads / x.length(-3))); });
  return take(x, sources, -3);
}

}  // namespace

void accumulate(Value& total, double term) {
  total.real += term;
  total.scale += std::abs(term);
}

int64_t along(const Dims& option, int axis) { return option[option.size() == 1 ? 0 : axis]; }

Array per_channel(const Array& values, const Array& x) {
  if (values.size() == 1) return reshape(values, {});
  Shape shape = values.size();
  shape.resize(x.rank() - 1, 1);
  return reshape(values, shape);
}

Array matmul(const Array& a, const Array& b) {
  const DType dtype = result_type({&a, &b});
  const Dot dot = [&](const Value* row, const Value* column, int64_t length) {
    if (is_float(dtype)) {
      Value total;
      for (int64_t i = 0; i < length; ++i) accumulate(total, row[i].real * column[i].real);
      return total;
    }
    std::uint64_t total = 0;
    for (int64_t i = 0; i < length; ++i) {
      total += static_cast<std::uint64_t>(row[i].whole) * column[i].whole;
    }
    return convert(whole(static_cast<int64_t>(total)), int64, dtype);
  };
  return product(astype(a, dtype), astype(b, dtype), dot);
}

Array matmul_in_float32(const Array& a, const Array& b) {
  return product(a, b, [](const Value* row, const Value* column, int64_t length) {
    float total = 0;
    for (int64_t i = 0; i < length; ++i) {
      total += static_cast<float>(row[i].real) * static_cast<float>(column[i].real);
    }
    return real(total);
  });
}

Array linear(const Array& x, const Array& weight, const OptionalArray& bias) {
  Array result = matmul(x, swap_last_two(weight));
  for (int64_t i = 0; bias && i < result.size(); ++i) {
    accumulate(result.values[i], bias->values[i % bias->size()].real);
  }
  return result;
}

Array conv(const Array& x, const Array& weight, const OptionalArray& bias,
           const ConvOptions& options) {
  const int space = weight.rank() - 2;
  const bool is_batched = x.rank() == weight.rank();
  // Missing spatial axes are taken as leading ones of length 1.
  std::array<int64_t, 3> in{1, 1, 1}, kernel = in, stride = in, dilation = in, out = in, before{};
  Shape shape{is_batched ? x.shape[0] : 1, weight.shape[0]};
  for (int axis = 0; axis < space; ++axis) {
    const int i = 3 - space + axis;
    in[i] = x.length(axis - space);
    kernel[i] = weight.shape[2 + axis];
    stride[i] = along(options.stride, axis);
    dilation[i] = along(options.dilation, axis);
    const int64_t reach = dilation[i] * (kernel[i] - 1);
    const int64_t padding =
        options.padding.sizes() ? 2 * along(*options.padding.sizes(), axis) : reach;
    before[i] = padding / 2;
    out[i] = (in[i] + padding - reach - 1) / stride[i] + 1;
    shape.push_back(out[i]);
  }
  const int64_t group_channels = weight.shape[1];
  const int64_t image_size = in[0] * in[1] * in[2];
  const int64_t taps = kernel[0] * kernel[1] * kernel[2];
  const auto element = [&](const Position& p) {
    const int64_t group = p[1] / (weight.shape[0] / options.groups);
    const int64_t first_image = (p[0] * options.groups + group) * group_channels;
    Value total;
    if (bias) accumulate(total, bias->values[p[1]].real);
    int64_t tap = 0;
    for (int64_t i = 0; i < kernel[0]; ++i) {
      for (int64_t j = 0; j < kernel[1]; ++j) {
        for (int64_t k = 0; k < kernel[2]; ++k, ++tap) {
          const int64_t d = p[2] * stride[0] - before[0] + i * dilation[0];
          const int64_t h = p[3] * stride[1] - before[1] + j * dilation[1];
          const int64_t w = p[4] * stride[2] - before[2] + k * dilation[2];
          if (d < 0 || d >= in[0] || h < 0 || h >= in[1] || w < 0 || w >= in[2]) continue;
          const int64_t pixel = (d * in[1] + h) * in[2] + w;
          for (int64_t c = 0; c < group_channels; ++c) {
            accumulate(total, x.values[(first_image + c) * image_size + pixel].real *
                                  weight.values[(p[1] * group_channels + c) * taps + tap].real);
          }
        }
      }
    }
    return total;
  };
  const Array result = generate({shape[0], shape[1], out[0], out[1], out[2]}, x.dtype, element);
  if (!is_batched) shape.erase(0);
  return reshape(result, shape);
}

Array max_pool(const Array& x, const Dims& kernel, const MaxPoolOptions& options, int space) {
  return pool_windows(
      x, pool_axes(x, space, kernel, options.stride, options.padding, options.dilation),
      options.ceil_mode, [&](const Position& /*output*/, const Array& taps) {
        return reduce(Reduction::max, taps, {}, false).values[0];
      });
}

Array avg_pool(const Array& x, const Dims& kernel, const AvgPoolOptions& options, int space) {
  const std::vector<PoolAxis> axes =
      pool_axes(x, space, kernel, options.stride, options.padding, 1);
  return pool_windows(x, axes, options.ceil_mode, [&](const Position& output, const Array& taps) {
    int64_t padded = 1;
    for (int axis = 0; axis < space; ++axis) padded *= axes[axis].padded_taps(output[axis - space]);
    const int64_t count = options.count_include_pad ? padded : taps.size();
    return sum_divided(taps, options.divisor_override.value_or(count));
  });
}

Array adaptive_avg_pool(const Array& x, const Dims& size, int space) {
  Dims sizes;
  for (int axis = 0; axis < space; ++axis) sizes.push_back(along(size, axis));
  const auto overlapping = [&](int axis, int64_t position) {
    const int64_t in = x.length(axis - space);
    const int64_t out = sizes[axis];
    std::vector<int64_t> taps;
    for (int64_t i = position * in / out; i * out < (position + 1) * in; ++i) taps.push_back(i);
    return taps;
  };
  return pool(x, sizes, overlapping, [](const Position& /*output*/, const Array& taps) {
    return sum_divided(taps, taps.size());
  });
}

Array batch_norm(const Array& x, const OptionalArray& mean, const OptionalArray& variance,
                 const OptionalArray& weight, const OptionalArray& bias, double eps) {
  Dims others = 0;
  for (int axis = 2; axis < x.rank(); ++axis) others.push_back(axis);
  const auto shaped = [&](const OptionalArray& values) {
    return values ? OptionalArray(per_channel(*values, x)) : std::nullopt;
  };
  return standardise(x, shaped(mean).value_or(reduce(Reduction::mean, x, others, true)),
                     shaped(variance).value_or(reduce(Reduction::var, x, others, true)),
                     shaped(weight), shaped(bias), eps);
}

Array layer_norm(const Array& x, int trailing_axes, const OptionalArray& weight,
                 const OptionalArray& bias, double eps) {
  Dims axes;
  for (int axis = -trailing_axes; axis < 0; ++axis) axes.push_back(axis);
  return standardise(x, reduce(Reduction::mean, x, axes, true),
                     reduce(Reduction::var, x, axes, true), weight, bias, eps);
}

Array attention(const Array& query, const Array& key, const Array& value, const OptionalArray& mask,
                const AttentionOptions& options) {
  const auto widened = [&](const Array& x) {
    return astype(options.enable_gqa ? repeat_heads(x, query.length(-3)) : x, float64);
  };
  const Array products = matmul(widened(query), swap_last_two(widened(key)));
  const double scale = options.scale.value_or(1 / std::sqrt(query.length(-1)));
  const Array scores = generate(products.shape, float64, [&](const Position& p) {
    const bool is_boolean = mask && mask->dtype == bool_;
    const bool is_future = options.is_causal && p.back() > p[p.size() - 2];
    if (is_future || (is_boolean && mask->at(p).whole == 0)) return real(-HUGE_VAL);
    return real(products.at(p).real * scale + (mask && !is_boolean ? mask->at(p).real : 0));
  });
  const Array has_no_key =
      binary(BinaryOp::equal, reduce(Reduction::max, scores, -1, true), scalar(-HUGE_VAL));
  Array result = matmul(where(has_no_key, scalar(0), softmax(scores, -1)), widened(value));
  result.dtype = query.dtype;
  return result;
}

Array cross_entropy(const Array& logits, const Array& target, const OptionalArray& weight,
                    const CrossEntropyOptions& options) {
  const int class_axis = logits.rank() == 1 ? 0 : 1;
  const int64_t classes = logits.shape[class_axis];
  const Array log_chances = log_softmax(logits, class_axis);
  const auto weight_of = [&](int64_t c) { return weight ? weight->values[c].real : 1.0; };
  const bool has_indices = !is_float(target.dtype);
  const double smoothing = options.label_smoothing;
  Shape shape = logits.shape;
  shape.erase(class_axis);
  double total_weight = 0;
  Array losses = generate(shape, logits.dtype, [&](Position p) {
    const int64_t label = has_indices ? target.at(p).whole : 0;
    if (has_indices && label == options.ignore_index) return real(0);
    total_weight += has_indices ? weight_of(label) : 1;
    Value loss;
    p.insert(class_axis, 0);
    for (int64_t c = 0; c < classes; ++c) {
      p[class_axis] = c;
      const double wanted = has_indices ? static_cast<double>(c == label) : target.at(p).real;
      const double share = wanted * (1 - smoothing) + smoothing / static_cast<double>(classes);
      if (share != 0) accumulate(loss, -weight_of(c) * share * log_chances.at(p).real);
    }
    return loss;
  });
  if (options.reduction == "none") return losses;
  Array total = reduce(Reduction::sum, losses, {}, false);
  if (options.reduction == "sum") return total;
  return {{}, total.dtype, {real(total.values[0].real / total_weight)}};
}

}  // namespace treadle::reference
