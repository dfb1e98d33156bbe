#include "reference/layers.hpp"

#include <cmath>

namespace treadle::reference {

// Each input adds its products to the outputs, which is not how the library goes about it.
Array conv_transpose(const Array& x, const Array& weight, const OptionalArray& bias,
                     const ConvTransposeOptions& options) {
  const int space = weight.rank() - 2;
  Shape given = x.shape;
  if (x.rank() < weight.rank()) given.insert(0, 1);
  const std::int64_t filters = weight.shape[1];
  Shape shape{given[0], filters * options.groups};
  Shape kernel;
  for (int axis = 0; axis < space; ++axis) {
    kernel.push_back(weight.shape[axis + 2]);
    shape.push_back((given[axis + 2] - 1) * along(options.stride, axis) -
                    2 * along(options.padding, axis) +
                    (kernel[axis] - 1) * along(options.dilation, axis) +
                    along(options.output_padding, axis) + 1);
  }
  Array result = generate(shape, x.dtype, [&](const Position& p) {
    return bias ? real(bias->values[p[1]].real, std::abs(bias->values[p[1]].real)) : Value();
  });
  const std::int64_t taps = count_of(kernel);
  Position at = std::vector<std::int64_t>(given.size());
  for (const Value& input : x.values) {
    Position tap = std::vector<std::int64_t>(kernel.size());
    for (std::int64_t number = 0; number < taps; ++number, advance(tap, kernel)) {
      std::int64_t pixel = 0;
      std::int64_t pixels = 1;
      bool is_inside = true;
      for (int axis = 0; axis < space; ++axis) {
        const std::int64_t place = at[axis + 2] * along(options.stride, axis) -
                                   along(options.padding, axis) +
                                   tap[axis] * along(options.dilation, axis);
        is_inside = is_inside && place >= 0 && place < shape[axis + 2];
        pixel = pixel * shape[axis + 2] + place;
        pixels *= shape[axis + 2];
      }
      const std::int64_t first = at[0] * shape[1] + at[1] / (given[1] / options.groups) * filters;
      for (std::int64_t filter = 0; filter < filters && is_inside; ++filter) {
        accumulate(result.values[(first + filter) * pixels + pixel],
                   input.real * weight.values[(at[1] * filters + filter) * taps + number].real);
      }
    }
    advance(at, given);
  }
  if (x.rank() < weight.rank()) result.shape.erase(0);
  return result;
}

Array rms_norm(const Array& x, int trailing_axes, const OptionalArray& weight, double eps) {
  Dims axes;
  for (int axis = -trailing_axes; axis < 0; ++axis) axes.push_back(axis);
  const Array squares = map(astype(x, float64), [](double value) { return value * value; });
  const Array means = reduce(Reduction::mean, squares, axes, true);
  return generate(x.shape, x.dtype, [&](const Position& p) {
    return real(x.at(p).real / std::sqrt(means.at(p).real + eps) *
                (weight ? weight->at(p).real : 1));
  });
}

Array group_norm(const Array& x, std::int64_t groups, const OptionalArray& weight,
                 const OptionalArray& bias, double eps) {
  const Shape channels{groups, x.shape[1] / groups, 1};
  const auto grouped = [&](const OptionalArray& values) {
    return values ? OptionalArray(reshape(*values, channels)) : std::nullopt;
  };
  const std::int64_t pixels = x.size() == 0 ? 1 : x.size() / x.shape[0] / x.shape[1];
  const Array rows = reshape(x, {x.shape[0], groups, channels[1], pixels});
  return reshape(layer_norm(rows, 2, grouped(weight), grouped(bias), eps), x.shape);
}

Array normalize(const Array& x, const NormalizeOptions& options) {
  const bool is_largest = std::isinf(options.p);
  const double p = is_largest ? 1 : options.p;
  const Array powers =
      map(astype(x, float64), [&](double value) { return std::pow(std::abs(value), p); });
  const Array totals =
      reduce(is_largest ? Reduction::max : Reduction::sum, powers, options.axis, true);
  return generate(x.shape, x.dtype, [&](const Position& at) {
    return real(x.at(at).real / std::max(std::pow(totals.at(at).real, 1 / p), options.eps));
  });
}

Array reduce_loss(const Array& x, const std::string& reduction,
                  const std::function<double(const Position&)>& loss) {
  Array each = generate(x.shape, x.dtype, [&](const Position& p) { return real(loss(p)); });
  if (reduction == "none") return each;
  return reduce(reduction == "sum" ? Reduction::sum : Reduction::mean, each, {}, false);
}

Array nll_loss(const Array& x, const Array& target, const OptionalArray& weight,
               const NllLossOptions& options) {
  double total_weight = 0;
  const bool is_mean = options.reduction == "mean";
  Array result =
      reduce_loss({target.shape, x.dtype}, is_mean ? "sum" : options.reduction, [&](Position p) {
        const std::int64_t label = target.at(p).whole;
        if (label == options.ignore_index) return 0.0;
        const double share = weight ? weight->values[label].real : 1;
        total_weight += share;
        p.insert(x.rank() == 1 ? 0 : 1, label);
        return -share * x.at(p).real;
      });
  if (is_mean) {
    result.values[0] =
        real(result.values[0].real / total_weight, result.values[0].scale / total_weight);
  }
  return result;
}

}  // namespace treadle::reference
