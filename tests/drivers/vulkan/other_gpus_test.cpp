// The Vulkan driver on disguised_loader.cpp, which plays a laptop's GPU.
#include <gtest/gtest.h>

#include <chrono>
#include <cmath>
#include <numeric>

#include "drivers/vulkan/disguised_loader.hpp"
#include "treadle/treadle.hpp"

namespace treadle {
namespace {

using Floats = std::vector<float>;

class OnVulkan : public testing::Test {
 protected:
  void SetUp() override {
    try {
      set_default_device("vulkan");
    } catch (const DeviceError& error) {
      // A device that fails its self-check is not an absent one.
      ASSERT_EQ(std::string(error.what()).find("self-check"), std::string::npos) << error.what();
      GTEST_SKIP() << error.what();
    }
  }
  void TearDown() override {
    disguise::state() = {.is_really_software = disguise::state().is_really_software};
  }
};

using Heaps = OnVulkan;

TEST_F(Heaps, TensorsTakeTheLargest) {
  EXPECT_GT(default_device().memory(), std::int64_t{15} << 30);
  const Tensor end = empty(80'000'000)(Slice{-3, {}});
  end.assign(tensor(Floats{1, 2, 3}));
  EXPECT_EQ((end + 1).to_vector<float>(), (Floats{2, 3, 4}));
}

TEST_F(Heaps, TheOthersFollowWhenItIsFull) {
  trim(default_device());
  disguise::state().is_host_full = true;
  // Each small heap has room for one, and the host cannot reach the second.
  const Tensor first = empty(40'000'000);
  const Tensor second = empty(40'000'000);
  EXPECT_THROW(empty(40'000'000), OutOfMemory);
  for (const Tensor& x : {first(Slice{0, 3}), second(Slice{0, 3})}) {
    x.assign(tensor(Floats{1, 2, 3}, {.device = "cpu"}));
    x += 1;
    EXPECT_EQ(x.to_vector<float>(), (Floats{2, 3, 4}));
  }
}

using Division = OnVulkan;

TEST_F(Division, TakesDivisorsWhoseReciprocalIsSubnormal) {
  const Tensor dividends = tensor(Floats{3e38F, -3e38F, 0x1p100F, 0x1.8p127F, 0, INFINITY});
  const Tensor divisors = tensor(Floats{3e38F, 3e38F, 0x1p127F, -0x1p127F, 3e38F, 3e38F});
  EXPECT_EQ((dividends / divisors).to_vector<float>(),
            (Floats{1, -1, 0x1p-27F, -1.5F, 0, INFINITY}));
  const Slice finite{0, 5};
  EXPECT_EQ(floor_divide(dividends(finite), divisors(finite)).to_vector<float>(),
            (Floats{1, -1, 0, -2, 0}));
  const auto logistic = compile([](const Tensor& x) { return exp(x) / (exp(x) + 1); });
  EXPECT_NEAR(logistic(tensor(Floats{88.5F})).item(), 1, 1e-6);
}

TEST_F(Division, GivesOneForEqualNumbers) {
  Floats numbers(4096);
  std::iota(numbers.begin(), numbers.end(), 1.0F);
  EXPECT_EQ((tensor(numbers) / tensor(numbers)).to_vector<float>(), Floats(numbers.size(), 1));
}

/// A function of rows that does 2^39 multiply-adds, all in launches of one kernel.
struct LongJob {
  const char* name;
  Shape shape;
  Shape weight_shape;
  Tensor (*function)(const Tensor& rows, const Tensor& weight);
  bool is_compiled = false;

  static constexpr double multiply_adds = 0x1p39;

  /// Gives the result of the second call, which neither compiles nor records anything.
  template <class Between>
  Tensor run_twice(const Tensor& rows, const Tensor& weight, Between between) const {
    const auto eager = [&](const Tensor& x) { return function(x, weight); };
    const auto compiled = compile(eager);
    const auto run = [&] {
      Tensor result = is_compiled ? compiled(rows) : eager(rows);
      synchronize(default_device());
      return result;
    };
    run();
    between();
    return run();
  }
};

const std::array long_jobs{
    LongJob{"product",
            {8192, 8192},
            {8192, 8192},
            [](const Tensor& x, const Tensor& w) { return matmul(x, w); }},
    LongJob{"attention",
            {8, 16384, 128},
            {8, 16384, 128},
            [](const Tensor& x, const Tensor& w) { return scaled_dot_product_attention(x, w, w); }},
    LongJob{"model",
            {4096, 1024},
            {1024, 1024},
            [](const Tensor& x, const Tensor& w) {
              Tensor y = x;
              for (int layer = 0; layer < 128; ++layer) y = y + linear(y, w) / 4096;
              return y;
            },
            true}};

using Watchdog = OnVulkan;

TEST_F(Watchdog, NoSubmissionTakesASlowDeviceLong) {
  // About the speed of Intel's UHD 600.
  constexpr double multiply_adds_per_second = 15e9;
  disguise::state().runs_kernels = false;
  std::vector<std::int64_t>& groups = disguise::state().submitted_groups;
  for (const LongJob& job : long_jobs) {
    job.run_twice(empty(job.shape), empty(job.weight_shape), [&] { groups.clear(); });
    const double share = static_cast<double>(std::ranges::max(groups)) /
                         std::reduce(groups.begin(), groups.end(), 0.0);
    EXPECT_LT(share * LongJob::multiply_adds / multiply_adds_per_second, 1) << job.name;
    EXPECT_LT(groups.size(), 300) << job.name;
  }
}

TEST_F(Watchdog, LongJobsFinishWithTheRightValues) {
  if (disguise::state().is_really_software && std::getenv("TREADLE_TEST_LARGE") == nullptr)
    GTEST_SKIP() << "lavapipe would take an hour";
  constexpr double seconds_for_each_job = 5;
  for (const LongJob& job : long_jobs) {
    disguise::state().slowdown = 0;
    const Tensor rows = randn(job.shape, {.seed = 1});
    const Tensor weight = randn(job.weight_shape, {.seed = 2});
    auto start = std::chrono::steady_clock::now();
    job.run_twice(rows, weight, [&] { start = std::chrono::steady_clock::now(); });
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    const Tensor result = job.run_twice(
        rows, weight, [&] { disguise::state().slowdown = seconds_for_each_job / taken.count(); });
    disguise::state().slowdown = 0;

    // Every tile of the result has some of these rows.
    const auto sample = [](const Tensor& x) {
      return take(x, arange(0, x.shape()[x.ndim() - 2], 31), {.axis = -2}).to("cpu");
    };
    const Tensor expected = job.function(sample(rows), weight.to("cpu"));
    EXPECT_LT(max(abs(sample(result) - expected)).item(), 1e-4 * max(abs(expected)).item())
        << job.name;
  }
}

}  // namespace
}  // namespace treadle
