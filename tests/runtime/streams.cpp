// Events, the pool across streams, and streams and memory that other code shares.
#include <atomic>
#include <chrono>
#include <thread>

#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

constexpr std::int64_t elements = 200'003;

bool has_native_streams(Device device) {
  return device.kind() == DeviceKind::cuda || device.kind() == DeviceKind::opencl;
}

/// Adds 30 in as many launches, so that what follows is still waiting for a while.
void count_up(const Tensor& x) {
  for (int i = 0; i < 30; ++i) x += 1;
}

/// The same memory, with none of the library's knowledge of who uses it.
Tensor alias_of(const Tensor& x, std::function<void(void*)> deleter = {}) {
  const NativeMemory memory = native_memory(x);
  return from_blob(memory.pointer, x.shape(),
                   {.strides = x.strides(),
                    .device = x.device(),
                    .deleter = std::move(deleter),
                    .offset = memory.offset});
}

DEVICE_TEST(Streams, TheInnermostScopeIsCurrent) {
  const Stream shared = current_stream(device);
  const Stream outer(device);
  const Stream inner(device);
  {
    const StreamScope first(outer);
    {
      const StreamScope second(inner);
      EXPECT_TRUE(current_stream(device) == inner);
      std::thread([&] { EXPECT_TRUE(current_stream(device) == shared); }).join();
    }
    EXPECT_TRUE(current_stream(device) == outer);
  }
  EXPECT_TRUE(current_stream(device) == shared && shared != outer);
}

DEVICE_TEST(Events, TimeWorkAndOutliveTheirStream) {
  const Tensor x = zeros(elements);
  const auto before = std::chrono::steady_clock::now();
  std::vector<Event> events;
  {
    const Stream stream(device);
    const StreamScope scope(stream);
    events.emplace_back(stream);
    count_up(x);
    events.emplace_back(stream);
  }
  const double seconds = events[1].seconds_since(events[0]);
  const std::chrono::duration<double> by_host = std::chrono::steady_clock::now() - before;
  EXPECT_GT(seconds, 1e-5);
  EXPECT_LT(seconds, by_host.count());
  EXPECT_NEAR(events[0].seconds_since(events[1]), -seconds, 1e-6);
  EXPECT_TRUE(events[0].is_done() && events[1].is_done());
  EXPECT_EQ(events[0].device(), device);
}

DEVICE_TEST(Events, AStreamWaitsForOne) {
  const Stream busy(device);
  const Stream idle(device);
  const StreamScope scope(busy);
  count_up(zeros(elements));
  const Event counted(busy);
  idle.wait(counted);
  Event(idle).synchronize();
  EXPECT_TRUE(counted.is_done());

  count_up(zeros(elements));
  const Event again(busy);
  const Stream host(Device("cpu"));
  host.wait(again);
  EXPECT_TRUE(again.is_done());
  if (device != host.device()) {
    EXPECT_ERROR(DeviceError, Event(host).seconds_since(again), "seconds_since: ", "cpu");
  }
}

DEVICE_TEST(Memory, APipelineOnTwoStreamsKeepsItsValuesAndLevelsOff) {
  const Stream copier(device);
  const Stream worker(device);
  const Tensor total = zeros(elements);
  trim(device);
  for (int step = 1; step <= 40; ++step) {
    const StreamScope uploading(copier);
    const Tensor batch = tensor(Floats(elements, step));
    const StreamScope working(worker);
    total += batch * 2;
  }
  EXPECT_EQ(floats(total), Floats(elements, 40 * 41));
  EXPECT_LE(stats(device).pooled_buffers, 5);
}

DEVICE_TEST(Memory, ThreadsCannotPassTheLimitTogether) {
  constexpr std::int64_t bytes = 1 << 20;
  trim(device);
  set_memory_limit(device, stats(device).bytes_in_use + 3 * bytes);
  std::vector<Tensor> held(8);
  std::atomic<int> refused = 0;
  std::vector<std::thread> threads;
  threads.reserve(held.size());
  for (Tensor& each : held) {
    threads.emplace_back([&] {
      try {
        each = empty(bytes, {uint8});
      } catch (const OutOfMemory&) {
        ++refused;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  set_memory_limit(device, 0);
  EXPECT_EQ(refused, 5);
}

DEVICE_TEST(Sharing, IsRefusedWhereTheApiHasNone) {
  if (has_native_streams(device)) GTEST_SKIP() << "it has it";
  EXPECT_ERROR(DeviceError, Stream(device).native(), "Stream.native: ", to_string(device));
  EXPECT_ERROR(DeviceError, Stream::wrap(device, nullptr), "Stream.wrap: ", to_string(device));
  if (device.kind() == DeviceKind::cpu) return;
  float host = 0;
  EXPECT_ERROR(DeviceError, native_memory(counting(1)), "native_memory: ", to_string(device));
  EXPECT_ERROR(DeviceError, from_blob(&host, 1, {.device = device}), "from_blob: ");
}

DEVICE_TEST(Sharing, OtherCodesWorkIsOrderedOnceItIsAnnounced) {
  if (!has_native_streams(device)) GTEST_SKIP() << "needs CUDA or OpenCL";
  const Tensor x = zeros(elements)(Slice{3});
  count_up(x);
  {
    const Stream owner(device);
    const Stream wrapped = Stream::wrap(device, owner.native());
    EXPECT_EQ(wrapped.native(), owner.native());
    wrapped.prepare_write(x);
    const StreamScope scope(owner);
    count_up(alias_of(x));
  }
  EXPECT_EQ(floats(x), Floats(x.size(), 60));
  EXPECT_ERROR(DeviceError, Stream(device).prepare_read(counting(1, "cpu")),
               "prepare_read: ", "cpu");
}

DEVICE_TEST(Sharing, ADeleterRunsOnceAndAfterTheQueuedWork) {
  if (!has_native_streams(device)) GTEST_SKIP() << "needs CUDA or OpenCL";
  const Tensor x = zeros(elements);
  synchronize(device);
  int calls = 0;
  for (int round = 0; round < 20; ++round) {
    const auto last_use = std::make_shared<std::optional<Event>>();
    const Tensor alias = alias_of(x, [&calls, last_use](void* /*pointer*/) {
      ++calls;
      EXPECT_TRUE(last_use->has_value() && (*last_use)->is_done());
    });
    alias += 1;
    last_use->emplace(current_stream(device));
  }
  EXPECT_GE(calls, 4);
  synchronize(device);
  EXPECT_EQ(calls, 20);
  EXPECT_EQ(floats(x), Floats(elements, 20));
}

CPU_TEST(Sharing, AnOffsetAndImpossibleSteps) {
  Floats memory{1, 2, 3, 4};
  EXPECT_EQ(floats(from_blob(memory.data(), 2, {.strides = Strides{-2}, .offset = 3})),
            (Floats{4, 2}));
  EXPECT_ERROR(ShapeError, from_blob(memory.data(), 3, {.strides = Strides{INT64_MAX}}),
               "from_blob: ");
  EXPECT_ERROR(ArgumentError,
               Stream(device).prepare_write(from_blob(memory.data(), 4, {.read_only = true})),
               "read-only");
  EXPECT_ERROR(ArgumentError, opencl_device(nullptr), "opencl_device: ", "null");
}

}  // namespace
}  // namespace treadle::suite
