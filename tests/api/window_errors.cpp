// A convolution's output has an error in proportion to its own window, whatever lies beside that.
#include <cfloat>
#include <cmath>
#include <random>

#include "cases/inputs.hpp"
#include "reference/reference.hpp"
#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

namespace ref = reference;
using cases::Layout;

/// An input, from its position and a normal draw.
using Scene = std::function<double(const ref::Position& at, double normal)>;

ref::Array drawn(const Shape& shape, const Scene& scene) {
  std::mt19937_64 random(ref::count_of(shape) + shape[0]);
  return ref::generate(shape, float32, [&](const ref::Position& at) {
    return ref::real(ref::round_to(float32, scene(at, std::normal_distribution<>()(random))));
  });
}

std::int64_t row_of(const ref::Position& at) { return at[at.size() - 2]; }

double ordinary(const ref::Position& /*at*/, double normal) { return normal; }
double one(const ref::Position& /*at*/, double /*normal*/) { return 1; }

/// Ordinary, but for one channel of one pixel.
Scene with_outlier(std::int64_t channel, double value) {
  return [=](const ref::Position& at, double normal) {
    return at[0] == 0 && at[1] == channel && row_of(at) == 4 && at.back() == 5 ? value : normal;
  };
}

/// Patches of zeros, and of levels that are each `step` times the last. Any two levels meet.
Scene patchwork(double step, std::int64_t height = 3, std::int64_t width = 4) {
  return [=](const ref::Position& at, double normal) {
    const std::int64_t plane = at.size() == 5 ? at[2] / 3 : 0;
    const std::int64_t row = row_of(at) / height;
    const std::int64_t level = (at[0] + plane + row + (at.back() + 1) / width * (row + 1)) % 5;
    return level == 4 ? 0 : std::copysign(std::pow(step, level) * (1 + normal / 1000), normal);
  };
}

/// The least that the CPU gives to Winograd's method. A software GPU has it forced.
std::int64_t few_channels(Device device) { return device.is_software() ? 12 : 48; }

Tensor uploaded(const ref::Array& array, Layout layout = Layout::packed) {
  return cases::GuardedTensor(array, layout, default_device()).tensor();
}

/// The largest magnitude in the window of each output.
ref::Array window_peaks(const ref::Array& x, const Shape& weight, const ConvOptions& options,
                        Shape shape) {
  const ref::Array pixels = ref::reduce(ref::Reduction::max, ref::abs(x), 1, true);
  const auto along = [](const Dims& values, int axis) {
    return values[values.size() == 1 ? 0 : axis - 2];
  };
  Shape window = weight;
  window[0] = window[1] = shape[1] = 1;
  return ref::generate(shape, float32, [&](const ref::Position& output) {
    double peak = 0;
    ref::Position tap = window;
    std::fill(tap.begin(), tap.end(), 0);
    for (std::int64_t i = 0; i < ref::count_of(window); ++i, ref::advance(tap, window)) {
      ref::Position at = output;
      bool is_inside = true;
      for (int axis = 2; axis < x.rank(); ++axis) {
        at[axis] = output[axis] * along(options.stride, axis) -
                   along(*options.padding.sizes(), axis) +
                   tap[axis] * along(options.dilation, axis);
        is_inside = is_inside && at[axis] >= 0 && at[axis] < x.shape[axis];
      }
      if (is_inside) peak = std::max(peak, pixels.at(at).real);
    }
    return ref::real(peak);
  });
}

/// A convolution, with the reference's result and the error that each output may have.
class Layer {
 public:
  Layer(ref::Array image, ref::Array filters, ConvOptions how = {.padding = 1},
        bool has_bias = true)
      : x(std::move(image)), weight(std::move(filters)), options(std::move(how)) {
    // The rounding of a bias would hide the error of a small output, so half of them are zero.
    if (has_bias) {
      bias = drawn({weight.shape[0]}, [](const ref::Position& at, double normal) {
        return at[0] % 2 == 0 ? 0 : normal;
      });
    }
    exact_ = ref::conv(x, weight, bias, options);
    const ref::Array peaks = window_peaks(x, weight.shape, options, exact_.shape);
    const ref::Array sums = ref::reduce(
        ref::Reduction::sum,
        ref::reshape(ref::abs(weight), {weight.shape[0], weight.size() / weight.shape[0]}), 1,
        false);
    allowed_ = ref::generate(exact_.shape, float32, [&](const ref::Position& at) {
      const double peak = peaks.at(at).real;
      const double rounding = FLT_EPSILON * std::abs(exact_.at(at).real) + FLT_MIN;
      return ref::real(peak == 0 ? 0 : 1e-4 * peak * sums.values[at[1]].real + rounding);
    });
  }

  /// With the weights captured, which makes them constants under `compile`.
  std::function<Tensor(const Tensor&)> function() const {
    return [how = options, w = uploaded(weight),
            b = bias ? uploaded(*bias) : Tensor()](const Tensor& in) {
      return w.ndim() == 4 ? conv2d(in, w, b, how) : conv3d(in, w, b, how);
    };
  }

  /// `y` may hold several copies of the batch.
  void expect_bounded(const Tensor& y, const char* how) const {
    const Floats values = floats(y);
    ASSERT_GE(std::ssize(values), exact_.size());
    std::int64_t wrong = 0;
    testing::Message first;
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      const double wanted = exact_.values[i % exact_.size()].real;
      const double allowed = allowed_.values[i % exact_.size()].real;
      const bool is_right = std::isfinite(wanted) ? std::abs(values[i] - wanted) <= allowed
                            : std::isnan(wanted)  ? std::isnan(values[i])
                                                  : values[i] == wanted;
      if (!is_right && ++wrong == 1)
        first << "output " << i << " is " << values[i] << ", not " << wanted << " +- " << allowed;
    }
    EXPECT_EQ(wrong, 0) << how << ", " << x.shape << " by " << weight.shape << ": " << first;
  }

  void check() const {
    const auto layer = function();
    expect_bounded(layer(uploaded(x)), "eager");
    expect_bounded(compile(layer)(uploaded(x, Layout::channels_last)), "compiled, channels last");
    // A software GPU takes seconds to compile each further kernel.
    if (default_device().is_software()) return;
    expect_bounded(layer(uploaded(x, Layout::channels_last)), "eager, channels last");
    expect_bounded(compile(layer)(uploaded(x)), "compiled");
  }

  ref::Array x;
  ref::Array weight;
  ref::OptionalArray bias;
  ConvOptions options;

 private:
  ref::Array exact_;
  ref::Array allowed_;
};

Layer square_layer(Device device, const Scene& scene, const Scene& weights = ordinary) {
  const std::int64_t channels = few_channels(device);
  return {drawn({1, channels, 12, 15}, scene), drawn({channels, channels, 3, 3}, weights)};
}

DEVICE_TEST(WindowErrors, AHugePixelLeavesItsNeighboursAlone) {
  const Scene huge_pixel = [](const ref::Position& at, double normal) {
    return at[2] == 4 && at[3] == 5 ? 1e9 : normal;
  };
  const std::int64_t filters = few_channels(device);
  Layer(drawn({1, 64, 12, 12}, huge_pixel), drawn({filters, 64, 3, 3}, ordinary)).check();
  // In the first channel, and in one that is past a whole number of vectors, blocks and groups.
  for (const std::int64_t channel : {0, 130}) {
    Layer(drawn({1, 131, 8, 12}, with_outlier(channel, -1e9)),
          drawn({filters + 1, 131, 3, 3}, ordinary))
        .check();
  }
}

DEVICE_TEST(WindowErrors, AnEmptyWindowGivesExactlyTheBias) {
  const Scene mask = [](const ref::Position& at, double normal) {
    return (at[2] + 1) / 4 % 2 == (at[3] + 2) / 5 % 2 && normal > -1 ? 1 : 0;
  };
  square_layer(device, mask, one).check();
  const Scene padded_after_relu = [](const ref::Position& at, double normal) {
    return at[2] < 6 && at[3] < 9 ? std::max(normal, 0.0) : 0;
  };
  square_layer(device, padded_after_relu).check();
}

DEVICE_TEST(WindowErrors, FiltersOfOneTapKeepTheBoundAtEveryContrast) {
  // No other filter has so large an error beside the sum of its weights.
  const Scene one_tap = [](const ref::Position& at, double normal) {
    return at[1] == at[0] && at[2] * 3 + at[3] == at[0] % 9 ? normal : 0;
  };
  for (const double step : {1.99, 7.9, 200.0}) {
    SCOPED_TRACE(step);
    square_layer(device, patchwork(step), one_tap).check();
  }
}

DEVICE_TEST(WindowErrors, AnyPaddingDilationAndSize) {
  const std::int64_t channels = few_channels(device);
  const ref::Array weight = drawn({channels, channels, 3, 3}, ordinary);
  for (const std::int64_t padding : {0, 4})
    Layer(drawn({1, channels, 10, 13}, patchwork(1e4)), weight, {.padding = padding}).check();
  Layer(drawn({1, channels, 16, 22}, patchwork(1e4, 5, 8)), weight,
        {.padding = {2, 3}, .dilation = {2, 3}})
      .check();
  // The CPU has smaller tiles for these.
  Layer(drawn({3, channels, 6, 6}, patchwork(1e4)), weight).check();
}

CPU_TEST(WindowErrors, Volumes) {
  Layer(drawn({1, 48, 6, 8, 8}, patchwork(1e4)), drawn({48, 48, 3, 3, 3}, ordinary),
        {.padding = {0, 1, 1}})
      .check();
}

DEVICE_TEST(WindowErrors, InfinityAndNanStayInTheirWindows) {
  for (const double value : {double{INFINITY}, double{NAN}, 1e37}) {
    SCOPED_TRACE(value);
    const Scene scene = [&](const ref::Position& at, double normal) {
      return with_outlier(3, value)(at, patchwork(1e4)(at, normal));
    };
    square_layer(device, scene).check();
  }
}

DEVICE_TEST(WindowErrors, TinyValues) {
  square_layer(device, patchwork(1e-10)).check();
  // Other devices may flush subnormal inputs to zero.
  if (device.kind() != DeviceKind::cpu && device.kind() != DeviceKind::cuda) return;
  square_layer(
      device, [](const ref::Position& /*at*/, double normal) { return normal * 3e-45; },
      [](const ref::Position& /*at*/, double normal) { return normal * 1e20; })
      .check();
}

DEVICE_TEST(WindowErrors, TheImagesGradient) {
  const std::int64_t channels = few_channels(device);
  const ref::Array weight = drawn({channels, channels, 3, 3}, ordinary);
  const ref::Array flipped = ref::slice(ref::slice(weight, 2, 2, 3, -1), 3, 2, 3, -1);
  const Layer backward(drawn({1, channels, 12, 15}, patchwork(1e4)),
                       ref::transpose(flipped, {1, 0, 2, 3}), {.padding = 1}, false);
  const Tensor w = uploaded(weight);
  const Tensor x = zeros(backward.x.shape, {.requires_grad = true});
  const auto gradient = [&](const Tensor& seed) {
    x.zero_grad();
    conv2d(x, w, {.padding = 1}).backward(seed);
    return x.grad();
  };
  backward.expect_bounded(gradient(uploaded(backward.x)), "eager");
  backward.expect_bounded(compile(gradient)(uploaded(backward.x)), "compiled");
}

/// Large enough that the rule of a real GPU picks Winograd's method, and that threads share it.
DEVICE_TEST(WindowErrors, ALargeBatchHasTheSameBitsEveryTime) {
  const std::int64_t channels = device.is_software() ? few_channels(device) : 64;
  const Scene scene = [](const ref::Position& at, double normal) {
    return at[2] < 12 ? patchwork(1e4)(at, normal) : normal;
  };
  const Layer layer(drawn({1, channels, 20, 20}, scene),
                    drawn({channels, channels, 3, 3}, ordinary));
  const bool is_real_gpu = device.kind() != DeviceKind::cpu && !device.is_software();
  const std::int64_t copies = is_real_gpu ? 256 : 11;
  const ref::Array batch = ref::broadcast_to(layer.x, {copies, channels, 20, 20});
  const Tensor x = uploaded(batch, Layout::channels_last);
  const auto compiled = compile(layer.function());
  layer.expect_bounded(layer.function()(uploaded(batch)), "eager");
  const Tensor first = compiled(x);
  layer.expect_bounded(first, "compiled");
  for (const int threads : {1, 3, 16}) {
    set_num_threads(threads);
    // What one call finds must not reach the next.
    compiled(x * NAN);
    EXPECT_TRUE(floats(compiled(x)) == floats(first)) << threads << " threads";
  }
  set_num_threads(0);
}

}  // namespace
}  // namespace treadle::suite
