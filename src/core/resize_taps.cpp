#include "core/resize_taps.hpp"

#include <cmath>
#include <utility>

namespace treadle::detail {
namespace {

/// The distance from which a filter's weight is 0.
double filter_support(Resize::Filter filter) {
  switch (filter) {
    case Resize::Filter::nearest: return 0;
    case Resize::Filter::linear: return 1;
    case Resize::Filter::cubic: return 2;
  }
  unhandled();
}

double filter_weight(Resize::Filter filter, double distance, double slope) {
  switch (filter) {
    case Resize::Filter::nearest: return 1;
    case Resize::Filter::linear: return 1 - distance;
    case Resize::Filter::cubic:
      // Keys' kernel, in factors that make it exactly 0 at the neighbouring inputs.
      return distance < 1 ? (distance - 1) * (((slope + 2) * distance - 1) * distance - 1)
                          : slope * (distance - 1) * (distance - 2) * (distance - 2);
  }
  unhandled();
}

/// Sets `width` to the longest run, and closes up the weights to match.
void fit_width(AxisTaps& taps) {
  const std::int64_t room = std::exchange(taps.width, 1);
  for (const AxisTaps::Run& run : taps.runs) taps.width = std::max(taps.width, run.count);
  if (taps.width == room) return;
  double* const weights = taps.weights.data();
  for (std::int64_t output = 1; output < taps.outputs(); ++output) {
    std::copy_n(weights + output * room, taps.width, weights + output * taps.width);
  }
  taps.weights.resize(static_cast<std::size_t>(taps.outputs() * taps.width));
}

AxisTaps forward_taps(const Resize& resize, const Resize::Axis& axis, std::int64_t inputs,
                      std::int64_t outputs) {
  const double reach = filter_support(axis.filter) * axis.stretch;
  const auto last_input = static_cast<double>(inputs - 1);
  const auto room = static_cast<std::int64_t>(std::min(2 * reach + 1, last_input) + 1);
  AxisTaps taps{inputs, {}, room, std::vector<double>(static_cast<std::size_t>(outputs * room))};
  taps.runs.reserve(static_cast<std::size_t>(outputs));
  const auto nearest_input = [&](double position) {
    return static_cast<std::int64_t>(std::clamp(position, 0.0, last_input));
  };
  for (std::int64_t output = 0; output < outputs; ++output) {
    double* const weights = taps.weights.data() + output * room;
    const double position = (static_cast<double>(output) * axis.scale + axis.offset) / axis.divisor;
    // The taps that lie strictly within reach.
    double lowest = std::floor(position - reach) + 1;
    double highest = std::ceil(position + reach) - 1;
    if (resize.drops_outside) {
      lowest = std::max(lowest, 0.0);
      highest = std::min(highest, last_input);
    }
    const std::int64_t first = nearest_input(lowest);
    double total = 0;
    for (double tap = lowest; tap <= highest; ++tap) {
      const double distance = std::abs(tap - position) / axis.stretch;
      const double weight = filter_weight(axis.filter, distance, resize.cubic_slope);
      weights[nearest_input(tap) - first] += weight;
      total += weight;
    }
    if (total == 0) {
      // No tap is in reach, as is always so for the nearest filter.
      std::fill_n(weights, room, 0.0);
      weights[0] = 1;
      taps.runs.push_back({nearest_input(position), 1});
      continue;
    }
    std::int64_t end = nearest_input(highest) - first + 1;
    std::int64_t start = 0;
    while (weights[start] == 0) ++start;
    while (weights[end - 1] == 0) --end;
    for (std::int64_t i = 0; i < end; ++i) {
      weights[i] = start + i < end ? weights[start + i] / total : 0;
    }
    taps.runs.push_back({first + start, end - start});
  }
  fit_width(taps);
  return taps;
}

/// For each input of `forward`, the outputs that read it.
AxisTaps transposed_taps(const AxisTaps& forward) {
  AxisTaps taps{forward.outputs(), {}, 1, {}};
  taps.runs.resize(static_cast<std::size_t>(forward.inputs));
  const auto for_each_tap = [&](const auto& visit) {
    for (std::int64_t reader = 0; reader < forward.outputs(); ++reader) {
      const AxisTaps::Run& run = forward.runs[reader];
      for (std::int64_t tap = 0; tap < run.count; ++tap) {
        visit(run.first + tap, reader, forward.weights[reader * forward.width + tap]);
      }
    }
  };
  for_each_tap([&](std::int64_t input, std::int64_t reader, double /*weight*/) {
    AxisTaps::Run& run = taps.runs[input];
    if (run.count == 0) run.first = reader;
    run.count = reader - run.first + 1;
    taps.width = std::max(taps.width, run.count);
  });
  for (std::size_t input = 1; input < taps.runs.size(); ++input) {
    if (taps.runs[input].count == 0) taps.runs[input].first = taps.runs[input - 1].first;
  }
  taps.weights.resize(static_cast<std::size_t>(forward.inputs * taps.width));
  for_each_tap([&](std::int64_t input, std::int64_t reader, double weight) {
    taps.weights[input * taps.width + reader - taps.runs[input].first] = weight;
  });
  return taps;
}

Dims spatial_sizes(const Tensor& image) {
  return slice_dims(image.shape(), 2, image.shape().size());
}

}  // namespace

ResizeKey::ResizeKey(const Call& call)
    : resize(std::get<Resize>(call.primitive)),
      inputs(spatial_sizes(call.inputs[0])),
      outputs(spatial_sizes(call.out)) {}

bool is_worth_keeping(const ResizeTaps& taps) {
  constexpr std::size_t most_weights = 32 << 10;
  return taps[0].weights.size() + taps[1].weights.size() + taps[2].weights.size() <= most_weights;
}

std::shared_ptr<const ResizeTaps> resize_taps(const ResizeKey& key) {
  thread_local RecentValues<ResizeKey, std::shared_ptr<const ResizeTaps>> recent;
  if (const auto* known = recent.find(key)) return *known;
  auto taps = std::make_shared<ResizeTaps>();
  taps->fill({1, {{0, 1}}, 1, {1.0}});
  const std::size_t missing = taps->size() - key.inputs.size();
  for (std::size_t axis = 0; axis < key.inputs.size(); ++axis) {
    const Resize::Axis& rule = key.resize.axes[axis];
    (*taps)[missing + axis] =
        key.resize.is_transposed
            ? transposed_taps(forward_taps(key.resize, rule, key.outputs[axis], key.inputs[axis]))
            : forward_taps(key.resize, rule, key.inputs[axis], key.outputs[axis]);
  }
  if (is_worth_keeping(*taps)) recent.add(key, taps);
  return taps;
}

}  // namespace treadle::detail
