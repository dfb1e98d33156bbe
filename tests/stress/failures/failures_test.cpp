// After each injected failure the error is clear, what existed is whole, and the next call works.
#include <gtest/gtest.h>

#include <cstdlib>
#include <optional>

#include "runtime/device_state.hpp"
#include "stress/failures/injection.hpp"
#include "stress/failures/workload.hpp"

namespace treadle::failures {
namespace {

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void expect_right(const Piece& piece, const Floats& result) {
  if (runs_kernels(default_device())) {
    EXPECT_EQ(result, piece.expected) << piece.name;
  }
}

void expect_mention(const std::exception& error, const std::string& part) {
  // Work on a GPU needs host tensors too.
  if (std::string_view(error.what()).starts_with("cpu: cannot allocate")) return;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, part, error.what());
}

/// What the piece throws under an injection; null if it gets the right result all the same.
std::exception_ptr attempt(const Piece& piece, const Kept& kept, Fault fault, std::int64_t spared,
                           bool persists) {
  Floats result;
  try {
    const Injection injection(fault, spared, persists);
    result = piece.run(kept);
  } catch (...) {
    return std::current_exception();
  }
  expect_right(piece, result);
  return nullptr;
}

template <class Type>
void expect_error(const std::exception_ptr& thrown, const std::vector<std::string>& parts) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const Type& error) {
    for (const std::string& part : parts) expect_mention(error, part);
  } catch (const std::exception& error) {
    ADD_FAILURE() << "another kind of error was thrown: " << error.what();
  }
}

class Failures : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      set_default_device(device(GetParam()));
    } catch (const DeviceError& error) {
      const bool is_required = setting("TREADLE_REQUIRE_DEVICES").find(GetParam()) != npos;
      ASSERT_FALSE(is_required) << error.what();
      GTEST_SKIP() << error.what();
    }
  }

  /// The same hardware, not yet opened and with no kernel loaded, becomes the default device.
  static void start_afresh() {
    static auto& never_destroyed = *new std::vector<Device>;
    const Device known = device(GetParam());
    for (auto& backend : detail::discover(known.kind()).backends) {
      if (backend->info().name != known.name()) continue;
      return set_default_device(
          never_destroyed.emplace_back(*new detail::DeviceState(std::move(backend), 0)));
    }
  }

  /// Fails each call in turn: alone, and with all that follow it, as the stack unwinds too.
  template <class Type>
  void sweep(Fault fault, const std::vector<std::string>& parts) {
    const Device device = default_device();
    const Kept kept;
    // The heap is asked thousands of times, and a GPU is slow to wait for.
    const bool samples = fault == Fault::heap && GetParam() != "cpu" && runs_kernels(device) &&
                         setting("TREADLE_TEST_LARGE") != "1";
    const std::int64_t step = samples ? 5 : 1;
    std::int64_t strikes = 0;
    for (const Piece& piece : workload()) {
      expect_right(piece, piece.run(kept));
      synchronize(device);
      const std::int64_t bytes_in_use = stats(device).bytes_in_use;
      for (std::int64_t trial = 0; !HasFailure(); trial += step, ++strikes) {
        SCOPED_TRACE(piece.name + (", trial " + std::to_string(trial)));
        // An empty pool sends every request on to the driver, which takes a GPU's a while.
        if (fault == Fault::memory || GetParam() == "cpu" || trial % 16 < 2) {
          trim(device);
          trim("cpu");
        }
        expect_error<Type>(attempt(piece, kept, fault, trial / 2, trial % 2 == 1), parts);
        const bool has_struck = Injection::has_struck();
        EXPECT_EQ(kept.grid.to_vector<float>(), values_of_grid());
        expect_right(piece, piece.run(kept));
        synchronize(device);
        EXPECT_EQ(stats(device).bytes_in_use, bytes_in_use);
        if (!has_struck) break;
      }
    }
    trim(device);
    EXPECT_EQ(stats(device).bytes_cached, 0);
    EXPECT_GT(strikes, 2 * std::ssize(workload()));
    RecordProperty("strikes", std::to_string(strikes));
  }

  static constexpr std::size_t npos = std::string::npos;
};

TEST_P(Failures, OfEachDeviceAllocation) { sweep<OutOfMemory>(Fault::memory, {GetParam()}); }

TEST_P(Failures, OfEachHeapAllocation) { sweep<std::bad_alloc>(Fault::heap, {}); }

TEST_P(Failures, WhileThePoolIsTrimmed) {
  const Device device = default_device();
  const Kept kept;
  for (const Fault fault : {Fault::memory, Fault::heap}) {
    for (std::int64_t spared = 0; spared == 0 || Injection::has_struck(); ++spared) {
      const Tensor total = (kept.grid(1) + kept.grid(1)) + kept.grid(0);
      try {
        const Injection injection(fault, spared, true);
        trim(device);
      } catch (const std::exception& error) {
        EXPECT_TRUE(Injection::has_struck()) << error.what();
      }
      expect_right({"sum", nullptr, {8, 11, 14, 17}}, total.to_vector<float>());
      trim(device);
      EXPECT_EQ(stats(device).bytes_cached, 0);
    }
  }
}

class GpuFailures : public Failures {};

TEST_P(GpuFailures, WhileTheDeviceIsOpened) {
  const Piece& piece = workload().front();
  for (std::int64_t spared = 0; spared == 0 || Injection::has_struck(); ++spared) {
    SCOPED_TRACE(spared);
    start_afresh();
    try {
      const Injection injection(Fault::memory, spared, true);
      tensor({1.0F}).item();
    } catch (const OutOfMemory& error) {
      expect_mention(error, GetParam());
    }
    EXPECT_EQ(Kept().grid.to_vector<float>(), values_of_grid());
  }
  const Kept kept;
  std::int64_t spared = 0;
  for (; spared == 0 || Injection::has_struck(); ++spared) {
    expect_error<OutOfMemory>(attempt(piece, kept, Fault::memory, spared, true), {GetParam()});
  }
  EXPECT_GT(spared, 1);
}

TEST_P(GpuFailures, OfEachCompile) {
  // Set here alone, since the disk cache spares NVRTC every call.
  const std::string cache = setting("TREADLE_CACHE_DIR");
  if (GetParam() == "cuda") setenv("TREADLE_CACHE_DIR", "/dev/null", 1);
  start_afresh();
  const Kept kept;
  int refusals = 0;
  for (const Piece& piece : workload()) {
    // Each round builds one more kernel, and is refused the next.
    for (std::int64_t spared = 0; !HasFailure(); spared = 1, ++refusals) {
      const std::exception_ptr thrown = attempt(piece, kept, Fault::compiler, spared, true);
      if (!thrown) break;
      expect_error<CompileError>(thrown, {GetParam(), "kernel"});
      EXPECT_EQ(kept.grid.to_vector<float>(), values_of_grid());
    }
  }
  EXPECT_GE(refusals, 10);
  setenv("TREADLE_CACHE_DIR", cache.c_str(), 1);
}

TEST_P(GpuFailures, SpoiltCommandsEndOnlyTheirOwnStream) {
  if (GetParam() != "vulkan") GTEST_SKIP() << "only Vulkan records commands";
  start_afresh();
  const Piece& piece = workload().front();
  const Kept untouched;
  {
    const StreamScope scope{Stream(default_device())};
    const Kept kept;
    const std::exception_ptr thrown = attempt(piece, kept, Fault::recording, 0, false);
    ASSERT_TRUE(thrown);
    expect_error<DeviceError>(thrown, {"vulkan", "out of memory", "stream"});
    EXPECT_THROW(piece.run(kept), DeviceError);
  }
  const StreamScope scope{Stream(default_device())};
  expect_right(piece, piece.run(untouched));
}

/// Ends the process through `exit`, with tensors and a compiled function of the lost device alive.
[[noreturn]] void carry_on_after(const std::function<void()>& lose, const std::string& api) {
  const Device lost = default_device();
  set_default_device("cpu");
  const Kept on_cpu;
  set_default_device(lost);
  static const Kept kept;
  kept.grid.to("cpu");
  const auto expect_refusal = [&](const std::function<void()>& call) {
    try {
      call();
      ADD_FAILURE() << "nothing was thrown";
    } catch (...) {
      expect_error<DeviceError>(std::current_exception(), {api, "lost"});
    }
  };
  expect_refusal(lose);
  for (const Piece& piece : workload()) {
    SCOPED_TRACE(piece.name);
    expect_refusal([&] { piece.run(kept); });
  }
  expect_refusal([&] { kept.grid.to("cpu"); });
  expect_refusal([&] { synchronize(lost); });
  trim(lost);
  set_default_device("cpu");
  for (const Piece& piece : workload()) expect_right(piece, piece.run(on_cpu));
  // A child's failures are not printed unless it does so itself.
  const testing::TestResult& result =
      *testing::UnitTest::GetInstance()->current_test_info()->result();
  for (int i = 0; i < result.total_part_count(); ++i) std::cerr << result.GetTestPartResult(i);
  std::exit(result.Failed() ? EXIT_FAILURE : EXIT_SUCCESS);
}

TEST_P(GpuFailures, ALostDeviceLeavesTheOthersAndTheExit) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const std::int64_t step = setting("TREADLE_TEST_LARGE") == "1" ? 7 : 211;
  for (std::int64_t spared = 0; spared < 700 && !HasFailure(); spared += step) {
    const auto lose = [=] {
      const Kept kept;
      static const auto* const for_good = new Injection(Fault::loss, spared, true);
      for (std::size_t i = 0; for_good != nullptr; ++i) workload()[i % workload().size()].run(kept);
    };
    EXPECT_EXIT(carry_on_after(lose, GetParam()), testing::ExitedWithCode(0), "") << spared;
  }
}

TEST_P(GpuFailures, AKernelThatTrapsLosesTheDevice) {
  if (GetParam() != "cuda" || !runs_kernels(default_device())) GTEST_SKIP() << "needs CUDA";
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto lose = [] {
    const char* source = "extern \"C\" __global__ void stop(float* x) { __trap(); }";
    Kernel("stop", "float* x", "", {.native = {{DeviceKind::cuda, source}}})({empty(1)}, {1});
    synchronize(default_device());
  };
  EXPECT_EXIT(carry_on_after(lose, GetParam()), testing::ExitedWithCode(0), "");
}

std::string named_by_api(const testing::TestParamInfo<std::string>& info) { return info.param; }
INSTANTIATE_TEST_SUITE_P(, Failures, testing::Values("cpu", "cuda", "opencl", "vulkan"),
                         named_by_api);
INSTANTIATE_TEST_SUITE_P(, GpuFailures, testing::Values("cuda", "opencl", "vulkan"), named_by_api);

}  // namespace
}  // namespace treadle::failures
