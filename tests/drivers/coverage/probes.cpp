#include "suite/harness.hpp"
#include "suite/kernel_coverage.hpp"

namespace treadle::suite {
namespace {

// The CPU's own results are checked with the random numbers and the gradient rules. No element here
// is a sum of more than two terms, so the bits must be the same.
DEVICE_TEST(Probes, AgreeWithTheCpu) {
  if (device.kind() == DeviceKind::cpu) GTEST_SKIP() << "the CPU is the reference";
  for (const Probe& probe : probes()) {
    set_default_device("cpu");
    const Floats expected = floats(probe.run());
    set_default_device(device);
    const Tensor result = probe.run();
    EXPECT_EQ(result.device(), device) << probe.name;
    EXPECT_EQ(floats(result), expected) << probe.name;
  }
}

}  // namespace
}  // namespace treadle::suite
