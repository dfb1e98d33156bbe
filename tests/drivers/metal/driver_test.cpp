// The Metal driver on the double: the case list with every object counted, and what can go wrong.
#include <dlfcn.h>
#include <gtest/gtest.h>

#include <set>

#include "cases/case.hpp"
#include "drivers/metal/runtime.hpp"
#include "suite/kernel_coverage.hpp"
#include "treadle/treadle.hpp"

namespace treadle {
namespace {

using Floats = std::vector<float>;

/// While it lives, the double has this fault.
struct Fault {
  explicit Fault(const char* name) { setenv("METAL_DOUBLE_FAULT", name, 1); }
  ~Fault() { unsetenv("METAL_DOUBLE_FAULT"); }
  Fault(const Fault&) = delete;
  Fault& operator=(const Fault&) = delete;
};

Tensor on_metal(const Floats& values) { return tensor(values, {.device = "metal"}); }

template <class ErrorType>
void expect_refusal(const std::function<void()>& call, const char* part) {
  try {
    call();
    ADD_FAILURE() << "nothing was thrown";
  } catch (const ErrorType& error) {
    EXPECT_NE(std::string(error.what()).find(part), std::string::npos) << error.what();
  }
  EXPECT_EQ((on_metal({1, 2, 3}) + 1).to_vector<float>(), (Floats{2, 3, 4}));
}

/// After each test, only what lasts as long as the device may be left.
class Metal : public testing::Test {
 protected:
  void SetUp() override {
    // This makes the default queue, and the record of bad indices.
    take(on_metal({1}), tensor({0}, {.device = "metal"})).item();
  }
  void TearDown() override { expect_no_leak(); }

  static void expect_no_leak() {
    synchronize("metal");
    trim("metal");
    const std::int64_t pipelines = stats("metal").compiles;
    EXPECT_EQ(metal_double_live("MTLComputePipelineState"), pipelines);
    EXPECT_EQ(metal_double_live("MTLBuffer"), 2) << "besides the record, the driver's placeholder";
    EXPECT_EQ(metal_double_live(""), pipelines + 5) << "besides, the device, a queue and its event";
  }
};

// Without TREADLE_TEST_ALL_CASES, the first case of each basic operation.
TEST_F(Metal, PassesTheCases) {
  const bool runs_all = std::getenv("TREADLE_TEST_ALL_CASES") != nullptr;
  std::set<std::string> operations;
  std::set<std::string> passed;
  int counts[3]{};
  for (const cases::Case& test_case : cases::all_cases()) {
    if (!runs_all && !suite::is_basic(test_case)) continue;
    operations.insert(test_case.operation);
    if (!runs_all && passed.contains(test_case.operation)) continue;
    SCOPED_TRACE(test_case.name());
    const cases::Outcome outcome = cases::run(test_case, "metal");
    ++counts[static_cast<int>(outcome.status)];
    EXPECT_NE(outcome.status, cases::Outcome::Status::failed) << outcome.message;
    if (outcome.status == cases::Outcome::Status::passed) passed.insert(test_case.operation);
    expect_no_leak();
  }
  EXPECT_EQ(passed, operations);
  std::printf("%d cases passed, %d failed, and %d need float64\n", counts[0], counts[1], counts[2]);
}

TEST_F(Metal, RefusesFloat64ByName) {
  expect_refusal<DTypeError>([] { on_metal({1}).astype(float64); }, "float64");
}

TEST_F(Metal, BatchesLaunchesWhileTheDeviceIsBusy) {
  const Tensor x = on_metal({0, 1});
  for (int i = 0; i < 10; ++i) x += 1;
  EXPECT_LE(metal_double_live("MTLCommandBuffer"), 3);
  for (int i = 10; i < 5000; ++i) x += 1;
  EXPECT_EQ(x.to_vector<float>(), (Floats{5000, 5001}));
}

TEST_F(Metal, AnUploadWaitsItsTurn) {
  // Whole words go by a blit, and the rest by waiting.
  for (const std::int64_t size : {8, 7}) {
    const auto bytes = [&](int value) {
      return tensor(std::vector<std::uint8_t>(size, value), {.device = "metal"});
    };
    const Tensor sum = bytes(1) + 1;
    const Tensor in_the_freed_block = bytes(5);
    EXPECT_EQ(sum.to_vector<float>(), Floats(size, 2));
    EXPECT_EQ(in_the_freed_block.to_vector<float>(), Floats(size, 5));
  }
}

TEST_F(Metal, StreamsAreOrderedAndLeaveNothing) {
  const Tensor x = on_metal({0});
  for (int i = 0; i < 20; ++i) {
    const StreamScope scope{Stream("metal")};
    x *= 2;
    x += 1;
  }
  EXPECT_EQ(x.item(), (1 << 20) - 1);
}

TEST_F(Metal, FailedWorkIsReportedOnce) {
  const Tensor x = on_metal({1});
  const auto fail_work = [&] {
    const Fault fault("failing_work");
    (x + 1).item();
  };
  expect_refusal<DeviceError>(fail_work, "GPU Hang Error");
}

TEST_F(Metal, WorkThatFollowsAFailureEndsAndReportsIt) {
  const Tensor x = on_metal({1});
  const auto follow = [&](const Stream& stream) {
    {
      const Fault fault("failing_work");
      x += 1;
    }
    const StreamScope scope(stream);
    (x + 1).item();
  };
  expect_refusal<DeviceError>([&] { follow(current_stream("metal")); }, "GPU Hang Error");
  EXPECT_THROW(follow(Stream("metal")), DeviceError);
  expect_refusal<DeviceError>([] { synchronize("metal"); }, "TREADLE_WATCHDOG_GFLOPS");
}

TEST_F(Metal, RunsOutOfMemoryCleanly) {
  const auto allocate = [] {
    const Fault fault("no_memory");
    empty(1 << 20, {.device = "metal"});
  };
  expect_refusal<OutOfMemory>(allocate, "metal:0");
}

TEST_F(Metal, CompilesSafelyBeforeMacOs15) {
  const Fault fault("macos_13");
  const Tensor x = on_metal({0, 4});
  const std::int64_t before = stats("metal").compiles;
  EXPECT_EQ(compile([](const Tensor& a) { return sqrt(a) * a - a; })(x).to_vector<float>(),
            (Floats{0, 4}));
  EXPECT_GT(stats("metal").compiles, before);
}

TEST(MetalDiscovery, ASoundDeviceIsChosenByAutoAndStartsUnused) {
  const auto report = [] {
    const Device first = device("metal");
    const Stats used = stats(first);
    std::cerr << first.name() << " " << used.compiles + used.launches + used.peak_bytes << " "
              << metal_double_live("");
    std::exit(device("auto") == first || device("auto").kind() == DeviceKind::cuda ? 0 : 1);
  };
  EXPECT_EXIT(report(), testing::ExitedWithCode(0), "Metal double 0 2$");
}

/// In a new process: prints why there is no device, and how many objects are left.
[[noreturn]] void report_unusable(const char* fault) {
  const Fault active(fault);
  try {
    device("metal");
  } catch (const DeviceError&) {
    for (const UnusableDevice& unusable : unusable_devices()) {
      if (unusable.kind != DeviceKind::metal) continue;
      std::cerr << unusable.name << ": " << unusable.reason << ", " << metal_double_live("");
    }
  }
  std::exit(device("auto").kind() == DeviceKind::metal ? 1 : 0);
}

TEST(MetalDiscovery, AFaultyDeviceIsPassedOverWithTheReason) {
  const auto succeeds = testing::ExitedWithCode(0);
  EXPECT_EXIT(report_unusable("fast_math"), succeeds, "double: .*self-check: a map gave .*, 0$");
  EXPECT_EXIT(report_unusable("no_barriers"), succeeds, "self-check: a reduction gave .*, 0$");
  EXPECT_EXIT(report_unusable("broken_compiler"), succeeds, "self-check: .*XPC_ERROR.*, 0$");
  EXPECT_EXIT(report_unusable("failing_work"), succeeds, "self-check: .*GPU Hang Error.*, 0$");
  EXPECT_EXIT(report_unusable("intel"), succeeds, "needs Apple silicon.*, 0$");
}

TEST(MetalDiscovery, LinuxHasNoDevice) {
  const auto without_double = [] {
    unsetenv("TREADLE_METAL_LIBRARY");
    report_unusable("");
  };
  EXPECT_EXIT(without_double(), testing::ExitedWithCode(0), ": Metal needs macOS, 0$");
}

TEST(MetalDouble, CatchesMisuse) {
  const auto call = [](const char* name, auto... arguments) {
    return reinterpret_cast<void* (*)(decltype(arguments)...)>(dlsym(RTLD_DEFAULT, name))(
        arguments...);
  };
  const auto send = [&](void* object, const char* selector) {
    return call("objc_msgSend", object, call("sel_registerName", selector));
  };
  void* list = call("MTLCopyAllDevices");
  EXPECT_DEATH(send(list, "count"), "no autorelease pool");
  void* pool = call("objc_autoreleasePoolPush");
  EXPECT_DEATH(send(list, "size"), "NSArray has no method size");
  void* gpu = call("objc_msgSend", list, call("sel_registerName", "objectAtIndex:"), 0L);
  void* queue = send(gpu, "newCommandQueue");
  void* commands = send(queue, "commandBuffer");
  void* encoder = send(commands, "computeCommandEncoder");
  EXPECT_DEATH(send(commands, "commit"), "an encoder must end first");
  send(encoder, "endEncoding");
  send(commands, "commit");
  send(commands, "waitUntilCompleted");
  send(queue, "release");
  send(list, "release");
  EXPECT_DEATH(send(list, "release"), "a released object");
  call("objc_autoreleasePoolPop", pool);
}

}  // namespace
}  // namespace treadle

int main(int argc, char** argv) {
  setenv("TREADLE_METAL_LIBRARY", TREADLE_METAL_DOUBLE, 1);
  // A child starts afresh, and finds its devices again.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
