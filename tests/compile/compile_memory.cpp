// What a compiled function holds, and what it does again, as shapes and weights change.
#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

std::int64_t in_use() { return stats(default_device()).bytes_in_use; }

template <class Function>
std::int64_t launches_of(const Function& function, const Tensor& x) {
  const std::int64_t before = stats(default_device()).launches;
  function(x);
  return stats(default_device()).launches - before;
}

DEVICE_TEST(SharedConstants, AllShapesShareOneCopyOfAMatrix) {
  const Tensor weight = ones({1024, 1024});
  const std::int64_t start = in_use();
  const auto project = compile([&](const Tensor& x) { return linear(x, weight * 2); });
  for (std::int64_t rows = 4; rows < (device.is_software() ? 7 : 20); ++rows) {
    EXPECT_EQ(floats(project(ones({rows, 1024}))), Floats(rows * 1024, 2048));
  }
  // The rest is scratch, and the pool's rounding.
  EXPECT_LT(in_use() - start, 6 * weight.size());
  weight.assign(2);
  project(ones({4, 1024}));
  EXPECT_EQ(floats(project(ones({5, 1024}))), Floats(std::size_t{5} * 1024, 4096));
}

DEVICE_TEST(SharedConstants, AllSizesOfImageShareTheFilters) {
  const Tensor filters = ones({256, 256, 3, 3});
  const std::int64_t start = in_use();
  const auto convolve = compile([&](const Tensor& x) { return conv2d(x, filters); });
  const std::int64_t sizes = device.is_software() ? 3 : 16;
  for (std::int64_t side = 3; side < 3 + sizes; ++side) {
    EXPECT_NEAR(floats(convolve(ones({1, 256, side, side})))[0], 9 * 256, 0.1);
  }
  // A card may also keep them in Winograd's form, which is five times their size.
  const bool is_card = device.kind() != DeviceKind::cpu && !device.is_software();
  EXPECT_LT(in_use() - start, (is_card ? 10 : 2) * 4 * filters.size());
}

DEVICE_TEST(SharedConstants, OnlyWhatReadsAWrittenTensorIsRedone) {
  const std::array weights{ones({2, 3}), ones({2, 3}), ones({2, 3})};
  const auto shift = compile([&](const Tensor& x) {
    Tensor y = x;
    for (const Tensor& weight : weights) y = y + sum(weight, {.axis = 0});
    return y;
  });
  const Tensor x = counting(3);
  const Tensor wider = counting({2, 3});
  const std::int64_t each = (launches_of(shift, x) - 1) / 3;
  EXPECT_EQ(launches_of(shift, wider), 1);
  weights[1] += 1;
  EXPECT_EQ(launches_of(shift, wider), 1 + each);
  EXPECT_EQ(launches_of(shift, x), 1);
  EXPECT_EQ(floats(shift(x)), (Floats{8, 9, 10}));
}

CPU_TEST(SharedConstants, ThoseThatDifferAreKeptApart) {
  const Tensor table = counting({4, 4});
  const auto pick = compile([&](const Tensor& x) {
    const std::int64_t n = x.size();
    return x(0) + sum(table(n)) + sum(table(0) * n) + (n == 1 ? max(table) : min(table));
  });
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(pick(zeros(1)).item(), 22 + 6 + 15);
    EXPECT_EQ(pick(zeros(2)).item(), 38 + 12 + 0);
  }
}

DEVICE_TEST(SharedScratch, AllShapesShareTheLargestsBuffers) {
  const auto layers = compile([](const Tensor& x) {
    Tensor y = x;
    for (int layer = 0; layer < 6; ++layer) y = softmax(y);
    return y;
  });
  const std::int64_t start = in_use();
  // Each step up moves the buffers under the traces that came before.
  for (const std::int64_t rows : {64, 128, 64, 64, 64, 192, 256, 128, 128, 128, 64}) {
    const Tensor y = layers(zeros({rows, 256}));
    EXPECT_EQ(floats(y), Floats(y.size(), 1.0F / 256));
  }
  EXPECT_LT(in_use() - start, 3 * 256 * 256 * 4);
}

}  // namespace
}  // namespace treadle::suite
