// Compiles the basic operations' kernels with NVRTC, against idle_driver.cpp. No value is checked.
#include <gtest/gtest.h>

#include "cases/case.hpp"
#include "cases/user_kernels.hpp"
#include "suite/kernel_coverage.hpp"
#include "treadle/treadle.hpp"

namespace treadle {
namespace {

class Nvrtc : public testing::Test {
 protected:
  void SetUp() override {
    try {
      ASSERT_EQ(device("cuda").name(), "Idle");
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }
};

TEST_F(Nvrtc, CompilesUsersKernels) {
  const Device idle = device("cuda");
  const auto any = [&](DType dtype = float32) { return empty(16, {dtype, idle}); };
  const std::int64_t launches = stats(idle).launches;
  cases::group_sums()({any(), any(), 1}, {.launch = Launch{1, 256, 200 << 10}});
  cases::laplacian()({any(), any(), 4, 4}, {.size = Dims{4, 4}});
  cases::narrow_types()(
      {any(float16), any(bfloat16), any(float16), any(uint8), any(bool_), true, 1}, {1});
  cases::vocabulary()({any(), any(), any(int32), 1, 1, 1, 1}, {1});
  cases::native_saxpy()({1, any(), any(), 1}, {1});
  EXPECT_EQ(stats(idle).launches, launches + 5);

  const auto error_of = [&](const Kernel& kernel) -> std::string {
    try {
      kernel({any()}, {1});
    } catch (const CompileError& error) {
      return error.what();
    }
    return {};
  };
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "\"oops\" is undefined\n  body line 2: y[0] = oops;",
                      error_of({"k", "float* y", "\ny[0] = oops;"}));
  const KernelOptions misfit{
      .native = {{DeviceKind::cuda, "extern \"C\" __global__ void k(long y) {}"}}};
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "must be those declared",
                      error_of({"k", "float* y", "", misfit}));
}

TEST_F(Nvrtc, AllShapesShareOneCopyOfRaggedWeightsOnHopper) {
  const Device idle = device("cuda");
  const auto half = [&](const Shape& shape) { return empty(shape, {float16, idle}); };
  const Tensor weight = half({2048, 1001});
  const Tensor filters = half({2048, 152, 3, 3});
  const auto multiply = compile([&](const Tensor& x) { return linear(x, weight); });
  const auto convolve = compile([&](const Tensor& x) { return conv2d(x, filters); });
  const std::int64_t start = stats(idle).bytes_in_use;
  for (const std::int64_t rows : {2, 256}) multiply(half({rows, 1001}));
  for (const std::int64_t side : {3, 30}) convolve(half({1, 152, side, side}));
  EXPECT_LT(stats(idle).bytes_in_use - start, 3 * (weight.size() + filters.size()));
}

TEST_F(Nvrtc, ARingOfStagesGetsWholeWordsWhenPackingUnfoldsABatch) {
  const Device idle = device("cuda");
  // The batch folds into 495 rows until this is packed, and then leaves only 5.
  const Tensor x = transpose(empty({1001, 495}, {float16, idle})).reshape({99, 5, 1001});
  // A negative stride keeps the TMA away.
  const Tensor weight = flip(empty({2048, 1001}, {float16, idle}), 0);
  const auto multiply =
      compile([](const Tensor& a, const Tensor& b) { return matmul(a, transpose(b)); });
  EXPECT_NO_THROW(multiply(x, weight));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "warpgroup_cores", multiply.plan(x, weight));
}

TEST_F(Nvrtc, CompilesTheKernelsOfTheBasicOperations) {
  const Device idle = device("cuda");
  std::int64_t count = 0;
  for (const cases::Case& test_case : cases::all_cases()) {
    if (!test_case.is_core || !suite::is_basic(test_case)) continue;
    // These read a count, which the idle driver never computes. `nonzero` reaches their kernels.
    if (test_case.operation == "index" && test_case.variant.starts_with("mask")) continue;
    cases::Arguments arguments{{}, {}, idle};
    for (const cases::Input& input : test_case.inputs) {
      std::mt19937_64 random(count);
      arguments.tensors.push_back(
          cases::GuardedTensor(cases::draw(input, random), input.layout, idle).tensor());
    }
    EXPECT_NO_THROW(test_case.call(arguments)) << test_case.name();
    ++count;
  }
  EXPECT_GT(stats(idle).launches, count / 2);
  set_default_device(idle);
  for (const suite::Probe& probe : suite::probes()) EXPECT_NO_THROW(probe.run()) << probe.name;
}

}  // namespace
}  // namespace treadle
