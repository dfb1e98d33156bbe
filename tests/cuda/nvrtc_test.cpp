// Compiles the core cases' kernels with NVRTC, against idle_driver.cpp. No value is checked here.
#include <gtest/gtest.h>

#include "cases/case.hpp"
#include "treadle/treadle.hpp"

namespace treadle {
namespace {

TEST(Nvrtc, CompilesTheKernelsOfEveryCoreCase) {
  try {
    ASSERT_EQ(device("cuda").name(), "Idle");
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  const Device idle = device("cuda");
  std::int64_t count = 0;
  for (const cases::Case& test_case : cases::all_cases()) {
    if (!test_case.is_core) continue;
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
}

}  // namespace
}  // namespace treadle
