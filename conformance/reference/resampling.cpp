// These follow the formulas in PyTorch's documentation, one output at a time.
#include <algorithm>
#include <cmath>

#include "reference/layers.hpp"

namespace treadle::reference {
namespace {

struct Tap {
  std::int64_t place;
  double weight;
};
using Taps = std::vector<Tap>;

double cubic_weight(double distance, double a) {
  const double d = std::abs(distance);
  if (d <= 1) return ((a + 2) * d - (a + 3)) * d * d + 1;
  return d < 2 ? ((a * d - 5 * a) * d + 8 * a) * d - 4 * a : 0;
}

/// The 2 or 4 whole positions round `position`, which may lie outside the image.
Taps taps_round(double position, bool is_cubic) {
  Taps taps;
  const auto below = static_cast<std::int64_t>(std::floor(position));
  for (std::int64_t i = below - (is_cubic ? 1 : 0); i <= below + (is_cubic ? 2 : 1); ++i) {
    const double distance = static_cast<double>(i) - position;
    taps.push_back({i, is_cubic ? cubic_weight(distance, -0.75) : 1 - std::abs(distance)});
  }
  return taps;
}

Taps antialiased_taps(double centre, double scale, std::int64_t inputs, bool is_cubic) {
  Taps taps;
  double total = 0;
  for (std::int64_t i = 0; i < inputs; ++i) {
    const double distance = (static_cast<double>(i) + 0.5 - centre) / std::max(scale, 1.0);
    const double weight =
        is_cubic ? cubic_weight(distance, -0.5) : std::max(1 - std::abs(distance), 0.0);
    if (weight != 0) taps.push_back({i, weight});
    total += weight;
  }
  for (Tap& tap : taps) tap.weight /= total;
  return taps;
}

/// `factor` is 0 unless it sets the scale.
Taps resized_taps(std::int64_t output, std::int64_t inputs, std::int64_t outputs, double factor,
                  const InterpolateOptions& options) {
  const auto at = static_cast<double>(output);
  if (options.mode.starts_with("nearest")) {
    const std::int64_t twice = 2 * output + (options.mode == "nearest" ? 0 : 1);
    const std::int64_t place =
        factor == 0 ? twice * inputs / (2 * outputs)
                    : std::llround(std::floor(static_cast<double>(twice) / 2 / factor + 1e-9));
    return {{std::min(place, inputs - 1), 1}};
  }
  const std::int64_t corner = options.align_corners ? 1 : 0;
  double scale = static_cast<double>(inputs - corner) / static_cast<double>(outputs - corner);
  if (outputs == corner) scale = 0;
  if (factor != 0 && !options.align_corners) scale = 1 / factor;
  const bool is_cubic = options.mode == "bicubic";
  if (options.antialias) return antialiased_taps(scale * (at + 0.5), scale, inputs, is_cubic);
  Taps taps = taps_round(options.align_corners ? scale * at : scale * (at + 0.5) - 0.5, is_cubic);
  for (Tap& tap : taps) tap.place = std::clamp<std::int64_t>(tap.place, 0, inputs - 1);
  std::erase_if(taps, [](const Tap& tap) { return tap.weight == 0; });
  return taps;
}

/// Adds up the taps of the spatial axes from `axis` on, in the image and channel of `p`. The scale
/// is the sum of the values' sizes, since a weight's error does not shrink with the weight.
void add_taps(Value& total, const Array& x, Position p, const std::vector<Taps>& taps,
              std::size_t axis = 0, double weight = 1) {
  if (axis == taps.size()) {
    total.real += weight * x.at(p).real;
    total.scale += std::abs(x.at(p).real);
    return;
  }
  for (const Tap& tap : taps[axis]) {
    p[axis + 2] = tap.place;
    add_taps(total, x, p, taps, axis + 1, weight * tap.weight);
  }
}

double padded_position(double position, std::int64_t size, const GridSampleOptions& options) {
  if (options.padding_mode == "zeros") return position;
  const auto last = static_cast<double>(size - 1);
  const double margin = options.align_corners ? 0 : 0.5;
  while (options.padding_mode == "reflection" && size > 1 &&
         (position < -margin || position > last + margin)) {
    position = 2 * (position < 0 ? -margin : last + margin) - position;
  }
  return std::clamp(position, 0.0, last);
}

Taps sampled_taps(double coordinate, std::int64_t size, const GridSampleOptions& options) {
  const auto length = static_cast<double>(size);
  const double position = options.align_corners ? (coordinate + 1) / 2 * (length - 1)
                                                : ((coordinate + 1) * length - 1) / 2;
  const double padded = padded_position(position, size, options);
  Taps taps = taps_round(padded, false);
  if (options.mode == "nearest") taps = {{std::llrint(padded), 1}};
  if (options.mode == "bicubic") {
    taps = taps_round(position, true);
    for (Tap& tap : taps) {
      tap.place = std::llround(padded_position(static_cast<double>(tap.place), size, options));
    }
  }
  std::erase_if(taps, [&](const Tap& tap) { return tap.place < 0 || tap.place >= size; });
  return taps;
}

}  // namespace

Array interpolate(const Array& x, const InterpolateOptions& options) {
  const int space = x.rank() - 2;
  const std::vector<double>& factors = options.scale_factor;
  Shape shape = x.shape;
  Dims sizes;
  std::vector<std::vector<Taps>> tables(space);
  for (int axis = 0; axis < space; ++axis) {
    const std::int64_t inputs = x.shape[axis + 2];
    const double factor = factors.empty() ? 0 : factors[factors.size() == 1 ? 0 : axis];
    sizes.push_back(factors.empty()
                        ? along(options.size, axis)
                        : static_cast<std::int64_t>(static_cast<double>(inputs) * factor));
    shape[axis + 2] = sizes.back();
    for (std::int64_t output = 0; output < sizes.back(); ++output) {
      tables[axis].push_back(resized_taps(output, inputs, sizes.back(),
                                          options.recompute_scale_factor ? 0 : factor, options));
    }
  }
  if (options.mode == "area") return adaptive_avg_pool(x, sizes, space);
  return generate(shape, x.dtype, [&](const Position& p) {
    std::vector<Taps> taps;
    for (int axis = 0; axis < space; ++axis) taps.push_back(tables[axis][p[axis + 2]]);
    Value total;
    add_taps(total, x, p, taps);
    return is_float(x.dtype) ? total : whole(std::llround(std::clamp(total.real, 0.0, 255.0)));
  });
}

Array grid_sample(const Array& x, const Array& grid, const GridSampleOptions& options) {
  const int space = x.rank() - 2;
  Shape shape = grid.shape;
  shape.pop_back();
  shape.insert(1, x.shape[1]);
  return generate(shape, x.dtype, [&](const Position& p) {
    Position point = p;
    point.erase(1);
    point.push_back(0);
    std::vector<Taps> taps;
    for (int axis = 0; axis < space; ++axis) {
      point.back() = space - 1 - axis;
      taps.push_back(sampled_taps(grid.at(point).real, x.shape[axis + 2], options));
    }
    Value total;
    add_taps(total, x, p, taps);
    return total;
  });
}

Array pixel_shuffle(const Array& x, std::int64_t factor) {
  Shape shape = x.shape;
  shape[-3] /= factor * factor;
  shape[-2] *= factor;
  shape[-1] *= factor;
  return generate(shape, x.dtype, [&](Position p) {
    p[-3] = (p[-3] * factor + p[-2] % factor) * factor + p[-1] % factor;
    p[-2] /= factor;
    p[-1] /= factor;
    return x.at(p);
  });
}

}  // namespace treadle::reference
