// On a GPU, the short calls that decode one token share launches.
#include "compile/comparing.hpp"

namespace treadle::suite {
namespace {

/// The CPU rounds a quantised product's activations to 16 bits.
constexpr double quantized_error = 2e-3;

void expect_gpu_launches(std::int64_t launched, std::int64_t wanted) {
  // OpenCL's least limits allow groups of only one thread, which cannot share out the work.
  const Device device = default_device();
  if (device.kind() != DeviceKind::cpu && device.limits().max_group_size >= 32) {
    EXPECT_EQ(launched, wanted);
  }
}

void expect_near(const Tensor& actual, const Tensor& expected, double error) {
  ASSERT_EQ(actual.shape(), expected.shape());
  EXPECT_LT(max(abs(actual.to("cpu").astype(float32) - expected)).item(), error);
}

Quantized small(const Shape& shape, std::uint64_t seed, std::int64_t bits) {
  return quantize(drawn(shape, seed).to("cpu"), {.bits = bits}).to(default_device());
}

Tensor exact(const Quantized& weight) { return dequantize(weight.to("cpu")); }

DEVICE_TEST(Launches, ANormAndTheProductsThatReadItAreOne) {
  const Tensor gains = drawn(96, 1);
  const Quantized query = small({70, 96}, 2, 4);
  const Quantized key = small({21, 96}, 3, 8);
  const Tensor value = drawn({18, 96}, 4);
  const Tensor bias = drawn(21, 5);
  const auto project = compile([&](const Tensor& x) {
    const Tensor y = rms_norm(x, 96, gains, {.eps = 0.25});
    return std::vector{linear(y, query) * 2, linear(y, key, bias), linear(y, value)};
  });
  const Tensor x = drawn({1, 96}, 6) * 3;
  const std::vector<Tensor> results = project(x);
  expect_gpu_launches(launches(project, x), 1);

  const Tensor y = rms_norm(x.to("cpu"), 96, gains.to("cpu"), {.eps = 0.25});
  expect_near(results[0], linear(y, exact(query)) * 2, quantized_error);
  expect_near(results[1], linear(y, exact(key), bias.to("cpu")), quantized_error);
  expect_near(results[2], linear(y, value.to("cpu")), 1e-4);
}

DEVICE_TEST(Launches, ANormComesBeforeItsGainsAndTheSum) {
  const Quantized weight = quantize(ones({4, 64}, {.device = "cpu"}), {.bits = 8}).to(device);
  const double one = exact(weight)(0, 0).item();
  const auto project = compile([&](const Tensor& x, const Tensor& gains) {
    return linear(rms_norm(x, 64, gains, {.eps = 0}), weight);
  });
  // The row times the gains would overflow a sum, or underflow.
  for (const auto& [value, gain] : {std::pair(1e18, 1e19), std::pair(1e-18, 1e-28)}) {
    const auto row = [&](double each) { return full(64, each, {float32, "cpu"}).to(device); };
    EXPECT_NEAR(floats(project(row(value), row(gain)))[0] / (64 * one * gain), 1, 1e-4);
  }
}

DEVICE_TEST(Launches, AGateRunsInsideTheProductThatItOpens) {
  const std::array weights{small({37, 64}, 1, 4), small({37, 64}, 2, 4)};
  const std::array biases{drawn(37, 3), drawn(37, 4)};
  const auto gated = compile([&](const Tensor& x) {
    return silu(linear(x, weights[0], biases[0])) * linear(x, weights[1], biases[1]);
  });
  const Tensor x = drawn({3, 64}, 5);
  const auto part = [&](std::size_t i) {
    return linear(x.to("cpu"), exact(weights[i]), biases[i].to("cpu"));
  };
  expect_near(gated(x), silu(part(0)) * part(1), quantized_error);
  expect_gpu_launches(launches(gated, x), 1);
}

DEVICE_TEST(Launches, ANormBeforeAGateOfSixteenBitsAddsNone) {
  const auto half = [](std::uint64_t seed) {
    return (drawn({24, 64}, seed).to("cpu") / 8).astype(float16).to(default_device());
  };
  const std::array weights{half(1), half(2)};
  const auto block = [&](const Tensor& x) {
    const Tensor y = rms_norm(x, 64).astype(float16);
    return relu(linear(y, weights[0].to(x.device()))) * linear(y, weights[1].to(x.device()));
  };
  // The row would overflow float16 before its norm.
  const Tensor x = (drawn({1, 1, 64}, 3).to("cpu") * 1e6).to(device);
  expect_near(compile(block)(x), block(x.to("cpu")).astype(float32), 4e-3);
  expect_gpu_launches(steady_launches(block, x), 1);
}

DEVICE_TEST(Launches, WritesToACacheTakeInTheirValuesAndTheMapBesideThem) {
  const auto turned = [](const Tensor& x) {
    const Tensor pairs = reshape(x, {3, 1, 4, 2});
    return reshape(pairs * 0.5 + flip(pairs, -1), {3, 1, 8});
  };
  const auto write = [&](const Tensor& cache, const Tensor& x, const Tensor& at) {
    const Tensor places = reshape(at, {1, 1, 1});
    put_along_axis(cache(0), places, turned(x(0)), {.axis = 1});
    put_along_axis(cache(1), places, x(1), {.axis = 1});
    return turned(x(2));
  };
  const auto compiled = compile(write);
  const Tensor cache = drawn({2, 3, 5, 8}, 1);
  const Tensor expected = cache.to("cpu") + 0;
  for (const std::int64_t position : {3, -1}) {
    const Tensor x = drawn({3, 3, 1, 8}, 5 + position);
    const Tensor at = tensor({position});
    expect_close(compiled(cache, x, at), write(expected, x.to("cpu"), at.to("cpu")));
    expect_close(cache, expected);
    expect_gpu_launches(launches(compiled, cache, x, at), 1);
  }
  EXPECT_ERROR(ShapeError,
               floats(compiled(cache, drawn({3, 3, 1, 8}, 2), tensor({std::int64_t{5}}))), "5");
  expect_close(cache, expected);
}

DEVICE_TEST(Launches, NothingMovesPastAWriteToWhatItReads) {
  const auto tangled = [](const Tensor& x, const Tensor& w, const Tensor& at) {
    const Tensor y = rms_norm(x, 32);
    const Tensor first = linear(y, w);
    // Each of these changes what a step that might move or join has read.
    w(0).assign(first(0));
    const Tensor second = linear(y, w);
    linear(rms_norm(x, 32), w, {}, {.out = x});
    const Tensor places = reshape(at, {1, 1});
    put_along_axis(w, places, flip(w(Slice{2, 3}), 1) / 2, {.axis = 0});
    put_along_axis(w, places, w(Slice{2, 3}) + second, {.axis = 0});
    return concatenate({first, second, x, w(Slice{0, 3})}) / 64;
  };
  const auto given = [](Device where) {
    return std::tuple{drawn({1, 32}, 1).to(where), drawn({32, 32}, 2).to(where),
                      tensor({std::int64_t{2}}).to(where)};
  };
  expect_close(std::apply(compile(tangled), given(device)),
               std::apply(tangled, given(Device("cpu"))));
}

}  // namespace
}  // namespace treadle::suite
