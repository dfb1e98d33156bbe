// What `compile` promises: its semantics, then the work and memory that it saves.
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "compile/comparing.hpp"

namespace treadle::suite {
namespace {

/// `2x + 1`, which counts its runs. Many tests share it, so that a GPU compiles it once.
auto counted_line(int& runs) {
  return compile([&runs](const Tensor& x) {
    ++runs;
    return x * 2 + 1;
  });
}

DEVICE_TEST(Compile, TracesOnceAndGivesFreshTensors) {
  int runs = 0;
  const auto line = counted_line(runs);
  const Tensor first = line(counting(3));
  const Tensor second = decltype(line)(line)(first);
  const Tensor third = line(second);
  EXPECT_EQ(floats(first), (Floats{1, 3, 5}));
  EXPECT_EQ(floats(second), (Floats{3, 7, 11}));
  EXPECT_EQ(floats(third), (Floats{7, 15, 23}));
  EXPECT_EQ(runs, 1);
}

DEVICE_TEST(Compile, ResultsShareTheMemoryThatEagerOnesDo) {
  const Tensor captured = counting(3);
  const auto pass_on = compile([&](const Tensor& a) {
    return std::vector{a, a(Slice{1}), captured(2), tensor({0.0F, 1.0F, 2.0F})};
  });
  for (const float value : {7.0F, 8.0F}) {
    const Tensor x = counting(11)(Slice{8});
    const std::vector<Tensor> results = pass_on(x);
    EXPECT_EQ(floats(results[3]), (Floats{0, 1, 2}));
    results[0].assign(1);
    for (std::size_t i = 1; i < results.size(); ++i) results[i].assign(value);
    EXPECT_EQ(floats(x), (Floats{1, value, value}));
    EXPECT_EQ(floats(captured), (Floats{0, 1, value}));
  }
}

DEVICE_TEST(Compile, TracesAgainForANewLayoutTypeOrDevice) {
  int runs = 0;
  const auto line = counted_line(runs);
  const Tensor x = counting({4, 4});
  std::vector<Tensor> arguments{x, x(0), transpose(x), tensor({1, 2, 3, 4})};
  if (device.kind() != DeviceKind::cpu) {
    arguments.push_back(x.to("cpu"));
    arguments.push_back(counting(5)(Slice{1}));  // not aligned for vector loads
  }
  for (int round = 0; round < 2; ++round) {
    for (const Tensor& argument : arguments) {
      const Tensor result = line(argument);
      EXPECT_EQ(result.dtype(), argument.dtype());
      EXPECT_EQ(result.device(), argument.device());
      EXPECT_EQ(floats(result.to("cpu")), floats(argument.to("cpu") * 2 + 1));
    }
    EXPECT_EQ(runs, std::ssize(arguments));
  }
}

CPU_TEST(Compile, KeepsTheSixteenMostRecentTraces) {
  int runs = 0;
  const auto line = counted_line(runs);
  for (const int last : {16, 16, 1}) {
    for (int size = 1; size <= last; ++size) line(counting(size));
  }
  EXPECT_EQ(runs, 16);
  line(counting(17));
  line(counting(1));
  EXPECT_EQ(runs, 17);
  EXPECT_EQ(floats(line(counting(2))), (Floats{1, 3}));
  EXPECT_EQ(runs, 18);
}

CPU_TEST(Compile, TakesAnyNumberOfTensorsInAndOut) {
  const Tensor x = counting(2);
  const auto pair = compile([](const Tensor& a) { return std::pair(a + 1, sum(a)); })(x);
  EXPECT_EQ(floats(pair.first), (Floats{1, 2}));
  EXPECT_EQ(pair.second.item(), 1);
  const auto twice = compile([](const Tensor& a) {
    const Tensor y = -a;
    return std::array{y, y};
  })(x);
  EXPECT_EQ(floats(twice[0]), floats(twice[1]));
  EXPECT_EQ(floats(compile([] { return arange(3.0); })()), (Floats{0, 1, 2}));
  EXPECT_EQ(compile([](const Tensor& a) { return a + 1; })(empty({0, 3})).shape(), (Shape{0, 3}));
  EXPECT_EQ(compile([](const Tensor& a) { return sum(a + 1); })(empty({0, 3})).item(), 0);
}

CPU_TEST(Compile, TakesVectors) {
  int runs = 0;
  const auto weigh = compile(
      [&](const std::vector<Tensor>& added, const Tensor& scale, const std::vector<Tensor>& taken) {
        ++runs;
        Tensor total = zeros(1);
        for (const Tensor& each : added) total = total + each;
        for (const Tensor& each : taken) total = total - each;
        return total * scale;
      });
  for (const float first : {1.0F, 10.0F}) {
    const Tensor a = tensor({first});
    const Tensor b = tensor({2.0F});
    const Tensor c = tensor({4.0F});
    const std::vector<Tensor> none;
    // Laid flat, all three calls have the same arguments.
    EXPECT_EQ(weigh(std::vector{a, b}, c, none).item(), (first + 2) * 4);
    EXPECT_EQ(weigh(std::vector{a}, b, std::vector{c}).item(), (first - 4) * 2);
    EXPECT_EQ(weigh(none, a, std::vector{b, c}).item(), -6 * first);
    EXPECT_EQ(runs, 3);
  }
  const auto join = compile([](const std::vector<Tensor>& parts) { return concatenate(parts); });
  EXPECT_EQ(floats(join({counting(1), counting(2)})), (Floats{0, 0, 1}));
}

DEVICE_TEST(Compile, WritesHappenOnEachCall) {
  const Tensor x = counting(4);
  const Tensor total = counting(4);
  const auto step = compile([&](const Tensor& a) {
    a(Slice{0, 2}) += 1;
    total += a;
  });
  for (int call = 0; call < 3; ++call) step(x);
  EXPECT_EQ(floats(x), (Floats{3, 4, 2, 3}));
  EXPECT_EQ(floats(total), (Floats{6, 10, 8, 12}));
  EXPECT_THROW(step(broadcast_to(x(0), 4)), Error);
}

CPU_TEST(Compile, AWrittenTensorThatOverlapsAnotherRunsEagerly) {
  const Tensor captured = counting(3);
  const auto bump = compile([&](const Tensor& a, const Tensor& b) {
    const Tensor before = b + captured;
    a += 1;
    return b + captured - before;
  });
  const Tensor x = counting(3);
  EXPECT_EQ(floats(bump(x, x)), Floats(3, 1));
  EXPECT_EQ(floats(bump(x, counting(3))), Floats(3, 0));
  EXPECT_EQ(floats(bump(x, x)), Floats(3, 1));
  EXPECT_EQ(floats(bump(captured, x)), Floats(3, 1));
  EXPECT_EQ(floats(x), (Floats{3, 4, 5}));
  // Two borrowed views of one array overlap too.
  Floats host(3);
  EXPECT_EQ(floats(bump(from_blob(host.data(), 3), from_blob(host.data(), 3))), Floats(3, 1));
}

CPU_TEST(Compile, ACapturedTensorMayAlsoBeTheArgument) {
  const Tensor captured = counting(3);
  const auto add_captured = compile([&](const Tensor& x) { return x + captured; });
  EXPECT_EQ(floats(add_captured(captured)), (Floats{0, 2, 4}));
  EXPECT_EQ(floats(add_captured(ones(3))), (Floats{1, 2, 3}));
}

DEVICE_TEST(Compile, ConstantWorkRunsAgainOnlyAfterAWrite) {
  const Tensor weight = counting({2, 3});
  const auto shift = compile([&](const Tensor& x) { return x + sum(weight, {.axis = 0}); });
  const Tensor x = counting(3);
  const std::int64_t first = launches(shift, x);
  EXPECT_GT(first, 1);
  EXPECT_EQ(launches(shift, x), 1);
  weight(1) += 1;
  EXPECT_EQ(launches(shift, x), first);
  EXPECT_EQ(launches(shift, x), 1);
  EXPECT_EQ(floats(shift(x)), (Floats{4, 7, 10}));
  // A replay's write counts as well.
  const auto bump = compile([&] { weight(1) += 1; });
  for (const float expected : {5.0F, 6.0F}) {
    bump();
    EXPECT_EQ(floats(shift(x))[0], expected);
  }
}

CPU_TEST(Compile, BorrowedMemoryIsReadOnEachCall) {
  Floats host(std::size_t{64} * 64, 1);
  const Tensor weight = from_blob(host.data(), {64, 64});
  const auto project = compile([&](const Tensor& x) { return matmul(x, weight) + sum(weight); });
  EXPECT_EQ(project(ones({8, 64}))(0, 0).item(), 65 * 64);
  std::fill(host.begin(), host.end(), 2);
  EXPECT_EQ(project(ones({8, 64}))(0, 0).item(), 2 * 65 * 64);
}

DEVICE_TEST(Compile, HostDataIsAConstantEvenIfItIsThenWritten) {
  Floats host{10, 20, 30};
  const auto add_host = compile([&](const Tensor& x) { return tensor(host) += x; });
  for (int call = 0; call < 3; ++call) {
    EXPECT_EQ(floats(add_host(counting(3))), (Floats{10, 21, 32}));
    host[0] = 0;
  }
}

DEVICE_TEST(Compile, OnlyUnseededDrawsDiffer) {
  const auto draw = compile([] { return std::array{rand(64), rand(64), rand(64, {.seed = 7})}; });
  const auto first = draw();
  const auto second = draw();
  EXPECT_NE(floats(first[0]), floats(first[1]));
  EXPECT_NE(floats(first[0]), floats(second[0]));
  EXPECT_NE(floats(second[0]), floats(draw()[0]));
  EXPECT_EQ(floats(second[2]), floats(rand(64, {.device = "cpu", .seed = 7})));
}

CPU_TEST(Compile, OneDrawHasOneValueWhereverItIsUsed) {
  const auto drop = compile([](const Tensor& x) {
    const Tensor kept = dropout(x);
    return std::pair(kept, sum(kept));
  });
  const auto first = drop(ones(200));
  EXPECT_EQ(sum(first.first).item(), first.second.item());
  EXPECT_NE(floats(first.first), floats(drop(ones(200)).first));
}

DEVICE_TEST(Compile, AFusedCastStillRounds) {
  const auto round_trips = compile(
      [](const Tensor& x) { return x.astype(float16).astype(float32) + (x / 2).astype(int32); });
  EXPECT_EQ(floats(round_trips(tensor({2049.0F, 0.5F}))), (Floats{2048 + 1024, 0.5}));
}

CPU_TEST(Compile, AnInnerCompiledFunctionIsInlined) {
  int runs = 0;
  const auto line = counted_line(runs);
  const auto thrice = [&](const Tensor& x) { return line(line(line(x))); };
  EXPECT_EQ(floats(compile(thrice)(counting(2))), (Floats{7, 15}));
  EXPECT_EQ(steady_launches(thrice, counting(2)), 1);
  EXPECT_EQ(floats(line(counting(2))), (Floats{1, 3}));
}

CPU_TEST(Compile, UndefinedTensorsAreRefused) {
  EXPECT_ERROR(ArgumentError, compile([](const Tensor&) {})(Tensor()), "undefined");
  EXPECT_ERROR(ArgumentError, compile([] { return Tensor(); })(), "undefined");
}

CPU_TEST(Compile, AFailedTraceKeepsItsEarlierWritesAndIsNotKept) {
  const Tensor x = counting(3);
  Tensor other = counting(2);
  const auto step = compile([&](const Tensor& a) { return (a += 1) + other; });
  EXPECT_ERROR(ShapeError, step(x), "(3", "(2");
  EXPECT_EQ(floats(x), (Floats{1, 2, 3}));
  other = counting(3);
  EXPECT_EQ(floats(step(x)), (Floats{2, 4, 6}));
}

DEVICE_TEST(Compile, ABadIndexIsReportedByAReplayToo) {
  const Tensor table = counting({3, 2});
  const auto look_up = compile([&](const Tensor& rows) { return embedding(rows, table); });
  for (int call = 0; call < 2; ++call) {
    EXPECT_EQ(floats(look_up(tensor({2, 0}))), (Floats{4, 5, 0, 1}));
    EXPECT_ERROR(ShapeError, floats(look_up(tensor({1, 3}))), "3");
  }
}

DEVICE_TEST(Compile, ThreadsAndStreamsShareOneFunction) {
  const Tensor weight = ones({64, 64});
  const auto twice = compile([&](const Tensor& x) { return matmul(matmul(x, weight), weight); });
  const auto work = [&](int id) {
    const std::array streams{Stream(device), Stream(device)};
    for (int step = 0; step < 12; ++step) {
      std::optional<StreamScope> scope;
      if (id % 2 == 1) scope.emplace(streams.at(step % 2));
      const auto value = static_cast<float>(id * 12 + step);
      const Tensor result = twice(full({64, 64}, value));
      scope.reset();
      EXPECT_TRUE(floats(result) == Floats(result.size(), 4096 * value));
    }
  };
  std::vector<std::thread> threads;
  threads.reserve(6);
  for (int id = 0; id < 6; ++id) threads.emplace_back([&, id] { EXPECT_NO_THROW(work(id)); });
  for (std::thread& thread : threads) thread.join();
}

CPU_TEST(Compile, OtherThreadsStayEagerDuringATrace) {
  const auto waits = compile([](const Tensor& x) {
    std::thread([] { EXPECT_EQ(sum(counting(4)).item(), 6); }).join();
    return -x;
  });
  EXPECT_EQ(floats(waits(counting(2))), (Floats{0, -1}));
}

DEVICE_TEST(Fusion, AChainWithABroadcastIsOneLaunch) {
  const auto chain = [](const Tensor& a, const Tensor& b, const Tensor& row) {
    return sigmoid(gelu(a * b + row) * 0.5 - a);
  };
  const std::array x{drawn({24, 64}, 1), drawn({24, 64}, 2), drawn(64, 3)};
  EXPECT_EQ(steady_launches(chain, x[0], x[1], x[2]), 1);
  expect_as_eager(chain, x[0], x[1], x[2]);
}

DEVICE_TEST(Fusion, AProductWithBiasAndActivationIsOneLaunch) {
  const auto layer = [](const Tensor& x, const Tensor& w, const Tensor& b) {
    return gelu(matmul(x, w) + b);
  };
  const std::array x{drawn({24, 32}, 1), drawn({32, 48}, 2), drawn(48, 3)};
  EXPECT_EQ(steady_launches(layer, x[0], x[1], x[2]), 1);
  expect_as_eager(layer, x[0], x[1], x[2]);
}

DEVICE_TEST(Fusion, AChainJoinsTheReductionAfterIt) {
  const auto distance = [](const Tensor& a, const Tensor& b) {
    return sum(abs(a - b), {.axis = 1});
  };
  EXPECT_EQ(steady_launches(distance, drawn({24, 32}, 1), drawn(32, 2)), 1);
  expect_as_eager(distance, drawn({24, 32}, 1), drawn(32, 2));
}

DEVICE_TEST(Fusion, BatchNormResidualAndReluAfterAConvolutionAddNoLaunch) {
  const Tensor x = drawn({1, 16, 10, 10}, 1);
  const Tensor weight = drawn({16, 16, 3, 3}, 2);
  const std::array norm{drawn(16, 3), counting(17)(Slice{1}), drawn(16, 4), drawn(16, 5)};
  const auto alone = [&](const Tensor& a) { return conv2d(a, weight, {.padding = 1}); };
  const auto block = [&](const Tensor& a) {
    const auto near = [&](const Tensor& constant) { return constant.to(a.device()); };
    const Tensor y = conv2d(a, near(weight), {.padding = 1});
    return relu(batch_norm(y, near(norm[0]), near(norm[1]), near(norm[2]), near(norm[3])) + a);
  };
  EXPECT_EQ(steady_launches(block, x), steady_launches(alone, x));
  expect_as_eager(block, x);
}

CPU_TEST(Fusion, BatchNormInSixteenBitsLeavesTheWeightsAsTheyAre) {
  // Scaled by 2^-20, these weights would be 0 in float16.
  const auto half = [](double value, const Shape& shape) { return full(shape, value, {float16}); };
  const Tensor weight = half(0x1p-10, {2, 1, 1, 1});
  const std::array norm{half(4, 2), half(0x1p12, 2), half(0x1p-14, 2), half(0x1p-16, 2)};
  const auto block = compile([&](const Tensor& x) {
    return batch_norm(conv2d(x, weight), norm[0], norm[1], norm[2], norm[3], {.eps = 0});
  });
  const Tensor x = half(20 * 0x1p10, {1, 1, 1, 2});
  EXPECT_EQ(floats(block(x)), Floats(4, (20 - 4) * 0x1p-20 + 0x1p-16));
  EXPECT_NE(block.plan(x).find("batch_norm folding"), std::string::npos);
}

DEVICE_TEST(Fusion, ProductsOfOneInputAreJoinedOnAGpu) {
  const std::array weights{drawn({16, 8}, 1), drawn({8, 8}, 2), transpose(drawn({8, 8}, 3))};
  const std::array biases{drawn(16, 4), drawn(8, 5), drawn(8, 6)};
  const auto attend = [&](const Tensor& x) {
    const auto heads = [&](std::size_t i) {
      const Tensor y = linear(x, weights[i].to(x.device()), biases[i].to(x.device()));
      return swapaxes(reshape(y, {2, 5, -1, 4}), 1, 2);
    };
    return scaled_dot_product_attention(heads(0), heads(1), heads(2), {.enable_gqa = true});
  };
  const Tensor x = drawn({2, 5, 8}, 7);
  const auto compiled = compile(attend);
  expect_close(compiled(x), attend(x.to("cpu")));
  const bool is_joined = compiled.plan(x).find(": linear, linear, linear\n") != std::string::npos;
  EXPECT_EQ(is_joined, device.kind() != DeviceKind::cpu);
  weights[1].assign(weights[2]);
  expect_close(compiled(x), attend(x.to("cpu")));
}

DEVICE_TEST(Fusion, AnArgumentThatEveryLayerReadsDoesNotBreakTheRecording) {
  const auto layers = [](const Tensor& x, const Tensor& shift) {
    Tensor y = x;
    for (int layer = 0; layer < 5; ++layer) y = softmax(softmax(y)) + shift(Slice{1});
    return softmax(y);
  };
  const Tensor x = drawn({3, 6}, 1);
  const auto compiled = compile(layers);
  for (const std::uint64_t seed : {2, 3}) {
    const Tensor shift = drawn(8, seed)(Slice{1});
    expect_close(compiled(x, shift), layers(x.to("cpu"), shift.to("cpu")));
    if (device.kind() == DeviceKind::cpu) continue;
    EXPECT_NE(compiled.plan(x, shift).find("12 tasks in 4 submissions"), std::string::npos);
  }
}

CPU_TEST(Fusion, AConvolutionOfConstantsIsNotFoldedIntoItself) {
  const Tensor image = tensor({1.0F, 2.0F}).reshape({1, 2, 1, 1});
  const Tensor weight = tensor({1.0F, 2.0F, 3.0F, 4.0F}).reshape({2, 2, 1, 1});
  const auto squares = compile([&] {
    const Tensor y = conv2d(image, weight);
    return y * y;
  });
  EXPECT_EQ(floats(squares()), (Floats{5 * 5, 11 * 11}));
}

DEVICE_TEST(Fusion, DeadAndRepeatedWorkIsGone) {
  const auto once = [](const Tensor& x) { return matmul(x, x) + 1; };
  const auto wasteful = [](const Tensor& x) {
    softmax(exp(x));
    const Tensor unread = sum(x);
    unread += 1;
    return std::pair(matmul(x, x) + 1, matmul(x, x) + 1).second;
  };
  const auto repeating = [](const Tensor& x) { return softmax(x) * softmax(x) + softmax(x); };
  const Tensor x = drawn({8, 8}, 1);
  EXPECT_EQ(steady_launches(wasteful, x), steady_launches(once, x));
  EXPECT_LE(steady_launches(repeating, x), 2);
  expect_as_eager(repeating, x);
}

/// Twelve results of one size, which cannot fuse, and of which two at a time are alive.
Tensor deep(const Tensor& x) {
  Tensor y = x;
  for (int layer = 0; layer < 12; ++layer) y = softmax(y);
  return y;
}

DEVICE_TEST(CompiledMemory, BuffersAreReusedAndGoWithTheFunction) {
  const Tensor x = drawn({1024, 256}, 1);
  trim(device);
  const Stats start = stats(device);
  {
    const auto compiled = compile(deep);
    compiled(x);
    const Stats after = stats(device);
    EXPECT_LT(after.bytes_in_use + after.bytes_cached - start.bytes_in_use, 5 * x.size() * 4);
  }
  synchronize(device);
  EXPECT_EQ(stats(device).bytes_in_use, start.bytes_in_use);
}

DEVICE_TEST(CompiledMemory, ASteadyCallMakesNoNewBlockAndCompilesNothing) {
  const Tensor x = drawn({1024, 256}, 1);
  const auto compiled = compile(deep);
  trim(device);
  compiled(x);
  compiled(x);
  const Stats warm = stats(device);
  for (int call = 0; call < 5; ++call) compiled(x);
  const Stats after = stats(device);
  EXPECT_EQ(after.active_buffers + after.pooled_buffers, warm.active_buffers + warm.pooled_buffers);
  EXPECT_EQ(after.bytes_in_use + after.bytes_cached, warm.bytes_in_use + warm.bytes_cached);
  EXPECT_EQ(after.compiles, warm.compiles);
  // With groups of one thread, a softmax takes several launches, eager or compiled.
  EXPECT_EQ(after.launches - warm.launches, 5 * launches(deep, x));
}

DEVICE_TEST(CompiledReports, ThePlanNamesTheWorkAndRunsNone) {
  const Tensor x = counting({8, 8});
  const auto step = compile([](const Tensor& a) {
    cos(a);
    a += 1;
    return tanh(matmul(a, a));
  });
  const std::int64_t before = stats(device).launches;
  const std::string plan = step.plan(x);
  EXPECT_EQ(stats(device).launches, before);
  EXPECT_EQ(floats(x), floats(counting({8, 8})));
  expect_mentions(plan, {"matmul", "tanh", "(8, 8)"});
  EXPECT_EQ(plan.find("cos"), std::string::npos) << plan;
}

DEVICE_TEST(CompiledReports, TheProfileIsAChromeTraceWithAnEventPerKernel) {
  const Tensor x = drawn({1024, 256}, 1);
  const auto compiled = compile(deep);
  const std::filesystem::path path =
      testing::TempDir() + "profile '" + std::to_string(getpid()) + "'.json";
  compiled.profile(path, x);
  const nlohmann::json saved = nlohmann::json::parse(std::ifstream(path));
  std::filesystem::remove(path);
  std::int64_t kernels = 0;
  double end = 0;
  for (const nlohmann::json& event : saved.at("traceEvents")) {
    if (event.at("ph") != "X") continue;
    ++kernels;
    expect_mentions(event.at("name"), {"softmax"});
    EXPECT_GE(event.at("ts").get<double>(), end - 0.01);
    end = event.at("ts").get<double>() + event.at("dur").get<double>();
  }
  EXPECT_EQ(kernels, launches(compiled, x));
  EXPECT_GT(end, 0);
  EXPECT_ERROR(FileError, compiled.profile(path / "absent" / "file.json", x), "absent");
}

}  // namespace
}  // namespace treadle::suite
