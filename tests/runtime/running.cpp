// Streams, threads, the memory pool, and work that spans devices.
#include <thread>

#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;
constexpr std::int64_t length = 200'003;

bool all_equal(const Tensor& x, float value) { return floats(x) == Floats(x.size(), value); }

Tensor bytes(std::int64_t count) { return empty(count, {uint8}); }

/// Queues a backlog on the current stream, so that what follows is still waiting for a while.
void keep_busy() {
  const Tensor x = ones(length);
  for (int i = 0; i < 30; ++i) x += 1;
}

DEVICE_TEST(Streams, ATensorMovesBetweenStreamsInOrder) {
  const std::vector<Stream> streams{Stream(device), Stream(device), Stream(device)};
  EXPECT_EQ(streams[0].device(), device);
  const Tensor x = zeros(length);
  for (int step = 0; step < 30; ++step) {
    const StreamScope scope(streams[step % 3]);
    x += 1;
  }
  EXPECT_TRUE(all_equal(x, 30));
}

DEVICE_TEST(Streams, AWriteOrAFreeWaitsForAnotherStreamsRead) {
  for (const bool frees : {false, true}) {
    Tensor source = full(length, 3.0);
    Tensor result;
    const Stream reader(device);
    {
      const StreamScope scope(reader);
      keep_busy();
      result = source + 1;
    }
    if (frees) source = Tensor();
    const Tensor overwritten = frees ? full(length, 9.0) : source.assign(9);
    reader.synchronize();
    EXPECT_TRUE(all_equal(result, 4));
    EXPECT_TRUE(all_equal(overwritten, 9));
  }
}

DEVICE_TEST(Streams, WorkOutlivesItsStream) {
  Tensor result;
  {
    const StreamScope scope{Stream(device)};
    keep_busy();
    result = ones(length) + 1;
  }
  EXPECT_TRUE(all_equal(result, 2));
}

DEVICE_TEST(Streams, AnUploadTakesTheValuesAtTheCall) {
  for (const std::int64_t size : {std::int64_t{5}, 3 * mebibyte}) {
    Floats host(size, 1);
    keep_busy();
    const Tensor uploaded = tensor(host);
    std::fill(host.begin(), host.end(), 2);
    EXPECT_TRUE(all_equal(uploaded, 1));
  }
}

DEVICE_TEST(Threads, EightAtOnceAsIfInTurn) {
  const Tensor shared = ones({96, 96});
  for (const bool has_own_stream : {false, true}) {
    const auto work = [&](int id) {
      std::optional<StreamScope> scope;
      if (has_own_stream) scope.emplace(Stream(device));
      for (int step = 0; step < 10; ++step) {
        const auto value = static_cast<float>(id * 10 + step);
        EXPECT_TRUE(all_equal(matmul(shared + value, shared), 96 * (value + 1)));
        EXPECT_TRUE(all_equal(full(length, value) + 1, value + 1));
      }
    };
    std::vector<std::thread> threads;
    threads.reserve(8);
    for (int id = 0; id < 8; ++id) threads.emplace_back([&, id] { EXPECT_NO_THROW(work(id)); });
    for (std::thread& thread : threads) thread.join();
  }
}

/// One large call of each kind that adds in an order of its own choosing.
std::vector<Floats> sensitive_results() {
  const Tensor x = randn({520, 1030}, {.seed = 1});
  const Tensor image = randn({2, 32, 28, 28}, {.seed = 2});
  const Tensor strip = x.reshape({4, -1});
  const Tensor tokens = randn({1, 2, 300, 32}, {.seed = 4});
  std::vector<Floats> results;
  for (const Tensor& result :
       {x, gelu(x), sum(x), sum(x, {.axis = 0}), var(strip, {.axis = 1}), softmax(x, 0),
        softmax(strip), layer_norm(x, 1030), matmul(x(Slice{0, 130}), transpose(x)),
        matmul(strip, transpose(strip)), matmul(x, x(0)), matmul(x(Slice{}, 0), x),
        scaled_dot_product_attention(tokens, tokens, tokens, {.is_causal = true}),
        conv2d(image, randn({48, 32, 3, 3}, {.seed = 3}), {.padding = 1})}) {
    results.push_back(floats(result));
  }
  return results;
}

void expect_same_bits(const std::vector<Floats>& a, const std::vector<Floats>& b) {
  for (std::size_t i = 0; i < a.size(); ++i) EXPECT_TRUE(a[i] == b[i]) << "in result " << i;
}

DEVICE_TEST(Determinism, SameBitsOnRepeat) {
  expect_same_bits(sensitive_results(), sensitive_results());
}

CPU_TEST(Determinism, SameBitsForAnyThreadCount) {
  const int usual = num_threads();
  set_num_threads(1);
  const std::vector<Floats> alone = sensitive_results();
  for (const int count : {2, 3, 7, 16}) {
    SCOPED_TRACE(std::to_string(count) + " threads");
    set_num_threads(count);
    EXPECT_EQ(num_threads(), count);
    expect_same_bits(sensitive_results(), alone);
  }
  EXPECT_ERROR(ArgumentError, set_num_threads(-1), "set_num_threads: ", "-1");
  set_num_threads(0);
  EXPECT_EQ(num_threads(), usual);
}

DEVICE_TEST(Memory, AttentionDoesNotStoreItsScores) {
  const std::int64_t tokens = device.is_software() ? 768 : 2048;
  const Tensor blank = zeros({tokens, 32});
  const Tensor values = counting({tokens, 32});
  trim(device);
  // The scores would take over 2 MiB.
  set_memory_limit(device, stats(device).bytes_in_use + mebibyte);
  Floats means;
  EXPECT_NO_THROW(
      means = floats(scaled_dot_product_attention(blank, blank, values, {.is_causal = true})));
  set_memory_limit(device, 0);
  ASSERT_EQ(means.size(), tokens * 32);
  for (std::int64_t row = 0; row < tokens; ++row) ASSERT_NEAR(means[row * 32], 16 * row, 0.5);
}

DEVICE_TEST(Memory, FreedBlocksAreCachedReusedAndTrimmed) {
  trim(device);
  const Stats start = stats(device);
  EXPECT_EQ(start.bytes_cached, 0);
  Tensor x = bytes(mebibyte);
  EXPECT_EQ(stats(device).bytes_in_use, start.bytes_in_use + mebibyte);
  EXPECT_EQ(stats(device).active_buffers, start.active_buffers + 1);
  EXPECT_GE(stats(device).peak_bytes, start.bytes_in_use + mebibyte);
  x = Tensor();
  EXPECT_EQ(stats(device).bytes_in_use, start.bytes_in_use);
  EXPECT_EQ(stats(device).bytes_cached, mebibyte);
  EXPECT_EQ(stats(device).pooled_buffers, 1);
  x = bytes(mebibyte - 100);
  EXPECT_EQ(stats(device).bytes_cached, 0);
  x = Tensor();
  trim(device);
  EXPECT_EQ(stats(device).bytes_cached, 0);
  EXPECT_EQ(stats(device).pooled_buffers, 0);
}

DEVICE_TEST(Memory, ALimitEvictsTheCacheBeforeItRefuses) {
  const std::int64_t limit = stats(device).bytes_in_use + 4 * mebibyte;
  set_memory_limit(device, limit);
  EXPECT_NO_THROW(bytes(3 * mebibyte));
  const Tensor held = bytes(2 * mebibyte);
  EXPECT_LE(stats(device).bytes_in_use + stats(device).bytes_cached, limit);
  EXPECT_ERROR(OutOfMemory, bytes(3 * mebibyte), to_string(device), "3145728", "limit");
  set_memory_limit(device, 0);
  EXPECT_NO_THROW(bytes(3 * mebibyte));
  EXPECT_ERROR(ArgumentError, set_memory_limit(device, -1), "set_memory_limit: ", "-1");
}

DEVICE_TEST(Memory, ALimitCoversBlocksThatWereInUseWhenItWasSet) {
  const std::int64_t limit = stats(device).bytes_in_use + mebibyte;
  Tensor held = bytes(2 * mebibyte);
  set_memory_limit(device, limit);
  held = Tensor();
  EXPECT_ERROR(OutOfMemory, bytes(2 * mebibyte), "limit");
  EXPECT_LE(stats(device).bytes_in_use + stats(device).bytes_cached, limit);
  set_memory_limit(device, 0);
}

DEVICE_TEST(Stats, OneLaunchPerMapAndNoCompileForNewSizesOrScalars) {
  const Tensor first = counting(1003);
  const Tensor second = counting(2003);
  EXPECT_EQ((first * 2.5)(2).item(), 5);
  const Stats before = stats(device);
  const Tensor product = second * 3.5;
  EXPECT_EQ(stats(device).launches, before.launches + 1);
  EXPECT_EQ(stats(device).compiles, before.compiles);
  EXPECT_EQ(product(2).item(), 7);
}

DEVICE_TEST(Transfers, ViewsCopyToAndFromEveryDevice) {
  std::vector<Device> others = devices_under_test();
  others.emplace_back("cpu");
  const Tensor x = counting({3, 4});
  for (const Device other : others) {
    SCOPED_TRACE(to_string(other));
    const Tensor moved = transpose(x)(Slice{.step = -2}).to(other);
    EXPECT_EQ(moved.device(), other);
    EXPECT_EQ(floats(moved), (Floats{3, 7, 11, 1, 5, 9}));
    EXPECT_EQ(floats(moved(1).to(device)), (Floats{1, 5, 9}));
    EXPECT_EQ(floats(broadcast_to(x(1, 1), 3).to(other)), Floats(3, 5));
    EXPECT_EQ(empty({0, 2}).to(other).shape(), (Shape{0, 2}));
    EXPECT_TRUE(all_equal((ones(length) + 1).to(other) + 1, 3));
  }
}

DEVICE_TEST(Transfers, MixedOperandsAreMovedAndCounted) {
  const Device cpu = "cpu";
  if (device == cpu) GTEST_SKIP() << "needs a GPU";
  const Tensor here = counting(3);
  const Tensor host = counting(3, cpu);
  const std::int64_t before = stats(device).implicit_transfers;
  const Tensor total = host + here;
  EXPECT_EQ(total.device(), device);
  EXPECT_EQ(floats(total), (Floats{0, 2, 4}));
  EXPECT_EQ(floats(host.to(device) + 1), (Floats{1, 2, 3}));
  EXPECT_EQ(stats(device).implicit_transfers, before + 1);
  const std::int64_t before_on_cpu = stats(cpu).implicit_transfers;
  EXPECT_EQ(floats(add(here, host, {host})), (Floats{0, 2, 4}));
  EXPECT_EQ(stats(cpu).implicit_transfers, before_on_cpu + 1);
  for (const Device other : devices_under_test()) {
    if (other != cpu) {
      EXPECT_EQ((counting(3, other) + here).device(), other);
    }
  }
}

DEVICE_TEST(Devices, DescribeThemselves) {
  EXPECT_EQ(treadle::device(to_string(device)), device);
  EXPECT_EQ(default_device(), device);
  EXPECT_FALSE(device.name().empty());
  EXPECT_GT(device.memory(), 0);
  EXPECT_GT(device.limits().max_allocation_bytes, 0);
  const std::string absent = to_string(device.kind()) + ":99";
  EXPECT_ERROR(DeviceError, treadle::device(absent), absent, device.name());
}

CPU_TEST(Devices, BadTextIsRefused) {
  for (const std::string text : {"", "gpu", "CPU", "cpu:", "cpu:-1", "cpu:0x", "auto:0", " cpu"}) {
    EXPECT_ERROR(DeviceError, treadle::device(text), "expected auto, cpu", "\"" + text + "\"");
  }
  EXPECT_ERROR(DeviceError, treadle::device("coreml"), "\"metal\"", "\"auto\"");
}

CPU_TEST(Discovery, EachApiHasADeviceOrAReasonAndAutoPicksHardware) {
  if (!setting("TREADLE_TEST_DEVICES").empty()) GTEST_SKIP() << "it would load every driver";
  const std::vector<Device> all = devices();
  EXPECT_EQ(all.at(0), device);
  Device best = device;
  using enum DeviceKind;
  for (const DeviceKind kind : {opencl, vulkan, metal, cuda}) {  // the most preferred last
    int count = 0;
    for (const Device found : all) {
      if (found.kind() != kind) continue;
      EXPECT_EQ(found.index(), count++);
      if (found.index() == 0 && !found.is_software()) best = found;
    }
    if (count > 0) continue;
    std::string reason;
    for (const UnusableDevice& unusable : unusable_devices()) {
      if (unusable.kind == kind) reason = unusable.reason;
    }
    EXPECT_FALSE(reason.empty()) << to_string(kind);
    EXPECT_ERROR(DeviceError, treadle::device(to_string(kind)), to_string(kind), reason);
  }
  EXPECT_EQ(treadle::device("auto"), best);
}

}  // namespace
}  // namespace treadle::suite
