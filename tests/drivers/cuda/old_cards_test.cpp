// Cards of several ages, and failures that are final, against the idle driver, NVRTC and NCCL.
#include <gtest/gtest.h>

#include "treadle/detail/ordinals.hpp"
#include "treadle/treadle.hpp"

#if defined(TREADLE_WITH_MPI)
#include "treadle/distributed.hpp"
#endif

namespace treadle {
namespace {

/// With `status` as the outcome of all work on the device.
template <class Call>
std::string error_of(Call call, const char* status = "0") {
  std::string message;
  setenv("IDLE_CUDA_STATUS", status, 1);
  try {
    call();
  } catch (const DeviceError& error) {
    message = error.what();
  }
  unsetenv("IDLE_CUDA_STATUS");
  return message;
}

#define EXPECT_MENTIONS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

TEST(OldCards, EachGetsAnNvrtcThatKnowsIt) {
  for (const Device card : {"cuda:0", "cuda:1"}) {
    exp(empty(4, {.device = card}));
    EXPECT_GT(stats(card).compiles, 0);
  }
  EXPECT_MENTIONS(error_of([] { device("cuda:2"); }), "cannot compile for sm_30");
}

TEST(OldCards, KeepCudasOrdinalsBehindAnUnusableOne) {
  EXPECT_EQ(detail::cuda_ordinal("cuda:0"), 1);
  EXPECT_EQ(detail::cuda_device_with_ordinal(2), device("cuda:1"));
  EXPECT_MENTIONS(error_of([] { detail::cuda_device_with_ordinal(0); }), "sm_30");
  EXPECT_TRUE(device("cuda:0").uuid().starts_with("02"));
}

TEST(OldCards, OnlyOneWithAWatchdogGetsALongProductInPieces) {
  const auto launches_on = [](Device card) {
    const Tensor x = empty({8192, 8192}, {.device = card});
    const std::int64_t before = stats(card).launches;
    matmul(x, x);
    return stats(card).launches - before;
  };
  // A GTX 1050 takes about a second.
  EXPECT_GE(launches_on("cuda:0"), 10);
  EXPECT_EQ(launches_on("cuda:1"), 1);
}

TEST(FinalErrors, SayThatTheDeviceIsLost) {
  const auto wait = [] { current_stream("cuda").synchronize(); };
  for (const char* status : {"226", "700", "721", "911"})
    EXPECT_MENTIONS(error_of(wait, status), "was lost");
  EXPECT_MENTIONS(error_of(wait, "702"), "TREADLE_WATCHDOG_GFLOPS");
  EXPECT_EQ(error_of(wait, "1").find("lost"), std::string::npos);
}

#if defined(TREADLE_WITH_MPI)
TEST(FinalErrors, ADeadPeerEndsACollectiveThatWouldHang) {
  const Tensor x = empty(4, {.device = "cuda"});
  const auto add_up = [&] { distributed::all_reduce(x); };
  ASSERT_EQ(distributed::transport("cuda"), "nccl");
  EXPECT_EQ(error_of(add_up), "");
  setenv("IDLE_NCCL_DEAD_PEER", "1", 1);
  constexpr const char* not_ready = "600";
  EXPECT_MENTIONS(error_of(add_up, not_ready), "remote process exited");
  EXPECT_MENTIONS(error_of(add_up), "remote process exited");
}
#endif

}  // namespace
}  // namespace treadle
