// Where features meet, a compiled function must still do what the eager one does.
#include <atomic>
#include <thread>

#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

Tensor leaf(const Floats& values) { return tensor(values, {.requires_grad = true}); }

/// Whole numbers from -2 to 2, so that every order of summing is exact.
Tensor small_numbers(const Shape& shape) {
  Floats values(counting(shape, "cpu").size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * 7 % 5) - 2;
  return tensor(values).reshape(shape);
}

DEVICE_TEST(CompiledLayouts, AWriteThroughAReshapeReachesAConvolutionsResult) {
  const Tensor weight = small_numbers({16, 4, 1, 1});
  const auto centre = [&](const Tensor& x) {
    Tensor y = conv2d(x, weight.to(x.device()));
    const Tensor rows = y.reshape({2, -1});
    rows -= sum(rows, {.axis = 1, .keepdims = true}) + 1;
    return y;
  };
  const Tensor x = small_numbers({2, 4, 3, 3});
  EXPECT_EQ(floats(compile(centre)(x)), floats(centre(x.to("cpu"))));
}

DEVICE_TEST(CompiledLayouts, ResultsHaveTheStridesOfEagerOnes) {
  const Tensor weight = small_numbers({4, 4, 1, 1});
  const auto layers = [&](const Tensor& x) {
    const Tensor y = conv2d(x, weight);
    return std::vector{conv2d(y, weight), flatten(y, {1}) + 1};
  };
  const Tensor planes = small_numbers({2, 4, 3, 3});
  const Tensor pixels = transpose(small_numbers({2, 3, 3, 4}), {0, 3, 1, 2});
  for (const Tensor& x : {planes, pixels}) {
    const std::vector<Tensor> results = compile(layers)(x);
    const std::vector<Tensor> expected = layers(x);
    for (std::size_t i = 0; i < results.size(); ++i) {
      EXPECT_EQ(results[i].strides(), expected[i].strides());
      EXPECT_EQ(floats(results[i]), floats(expected[i]));
    }
  }
  const Tensor y = compile(layers)(planes)[0];
  flatten(y).assign(3);
  EXPECT_EQ(floats(y), Floats(y.size(), 3));
}

CPU_TEST(CompiledLayouts, AReshapeThatCopiesEagerlyCopiesWhenCompiled) {
  const Tensor weight = small_numbers({4, 4, 1, 1});
  const auto spoil_copy = [&](const Tensor& x) {
    const Tensor y = conv2d(x, weight);
    transpose(y, {0, 2, 3, 1}).reshape({-1, 4}).assign(100);
    return y + 1;
  };
  const Tensor x = small_numbers({2, 4, 3, 3});
  EXPECT_EQ(floats(compile(spoil_copy)(x)), floats(spoil_copy(x)));
}

DEVICE_TEST(TurningEager, AValueCanBeReadPartWay) {
  int runs = 0;
  const auto step = compile([&](const Tensor& x) {
    ++runs;
    x += 1;
    const Tensor y = x * 2 + 1;
    return y(0).item() > 4 ? y + 1 : y;
  });
  const Tensor x = counting(2);
  const Stats before = stats(device);
  EXPECT_EQ(floats(step(x)), (Floats{3, 5}));
  EXPECT_EQ(floats(step(x)), (Floats{6, 8}));
  EXPECT_EQ(floats(step(x)), (Floats{8, 10}));
  EXPECT_EQ(runs, 3);
  EXPECT_EQ(stats(device).eager_calls - before.eager_calls, 3);
  EXPECT_EQ(stats(device).traces - before.traces, 2);
  expect_mentions(step.plan(x), {"eagerly", "reads a tensor's values"});
  EXPECT_EQ(floats(x), (Floats{3, 4}));
}

DEVICE_TEST(TurningEager, ATensorThatIsKeptHasItsValues) {
  Tensor cache = zeros({0, 2});
  Tensor last;
  const auto grow = compile([&](const Tensor& row) {
    cache = concatenate({cache, row});
    return sum(cache);
  });
  const auto remember = compile([&](const Tensor& x) { last = x; });
  for (const float expected : {2.0F, 4.0F, 6.0F}) {
    EXPECT_EQ(grow(ones({1, 2})).item(), expected);
    remember(full(1, expected));
    EXPECT_EQ(last.item(), expected);
  }
}

CPU_TEST(TurningEager, PlanRunsNothingThatShows) {
  const Tensor x = counting(2);
  const auto step = compile([](const Tensor& a) { return (a += 1)(0).item() > 0 ? a : -a; });
  expect_mentions(step.plan(x), {"eagerly", "reads"});
  EXPECT_ERROR(ArgumentError, step.profile(testing::TempDir() + "never.json", x), "eagerly");
  EXPECT_EQ(floats(x), (Floats{0, 1}));
}

CPU_TEST(TurningEager, TheBodyRunsOnceWhenArgumentsOverlap) {
  int runs = 0;
  const auto bump = compile([&](const Tensor& a, const Tensor& b) {
    ++runs;
    a += 1;
    return b * 2;
  });
  const Tensor x = counting(2);
  EXPECT_EQ(floats(bump(x, x)), (Floats{2, 4}));
  EXPECT_EQ(runs, 1);
  expect_mentions(bump.plan(x, x), {"eagerly", "overlaps"});
  EXPECT_EQ(floats(bump(x, ones(2))), (Floats{2, 2}));
  EXPECT_EQ(runs, 1);
}

CPU_TEST(TurningEager, AnotherThreadCannotUseATracedTensor) {
  const auto hands_over = compile([](const Tensor& x) {
    const Tensor y = x + 1;
    std::thread([&] {
      for (const Tensor& each : {x, y}) {
        EXPECT_THROW(each + each, ArgumentError);
        EXPECT_THROW(floats(each), ArgumentError);
      }
    }).join();
    return y * 2;
  });
  EXPECT_EQ(floats(hands_over(counting(2))), (Floats{2, 4}));
}

DEVICE_TEST(CompiledGradients, ACapturedTensorMayGetANewTape) {
  const Tensor w = leaf({1});
  const Tensor h = w * 2;
  sum(h).backward();
  const auto scale = compile([&](const Tensor& x) { return x * h; });
  scale(ones(1));
  w.zero_grad();
  h.assign(w * 3);
  sum(scale(ones(1)) + w).backward();
  EXPECT_EQ(w.grad().item(), 4);
}

CPU_TEST(CompiledGradients, TapesCrossTheFunctionsEdgeEitherWay) {
  const Tensor w = leaf({1, 2});
  const Tensor total = zeros({});
  const auto add_up = compile([&] { total += sum(w); });
  add_up();
  add_up();
  total.backward();
  EXPECT_EQ(floats(w.grad()), (Floats{2, 2}));

  const Tensor outside = w * 2;
  compile([&] { sum(outside).backward(); })();
  EXPECT_EQ(floats(w.grad()), (Floats{4, 4}));

  const Tensor x = ones(2);
  compile([](const Tensor& a) { sum(a.requires_grad(true) * 3).backward(); })(x);
  EXPECT_EQ(floats(x.grad()), (Floats{3, 3}));
  EXPECT_TRUE(compile([] { return ones(2, {.requires_grad = true}); })().requires_grad());
}

CPU_TEST(CompiledGradients, ResultsThatAreViewsOfEachOtherShareAHistory) {
  const auto with_row = compile([](const Tensor& x) {
    const Tensor y = x + 1;
    return std::pair(y, y(0));
  });
  const Tensor w = leaf({1, 2});
  const auto [whole, row] = with_row(zeros({2, 2}));
  row += w;
  sum(whole * 5 + w).backward();
  EXPECT_EQ(floats(w.grad()), (Floats{7, 7}));
}

DEVICE_TEST(CompiledGradients, ThreadsAddUp) {
  for (int round = 0; round < (device.kind() == DeviceKind::cpu ? 300 : 10); ++round) {
    const Tensor w = leaf({1, 1});
    const auto body = [&](const Tensor& x) { sum(w * x).backward(); };
    const std::array functions{compile(body), compile(body)};
    const Tensor x = ones(2);
    // With mingw-w64, libstdc++ 12's std::latch can lose a wake-up.
    std::atomic<int> awaited = 5;
    std::vector<std::thread> threads;
    threads.reserve(5);
    for (int id = 0; id < 5; ++id) {
      threads.emplace_back([&, id] {
        for (--awaited; awaited > 0;) std::this_thread::yield();
        id == 4 ? body(x) : functions.at(id / 3)(x);
      });
    }
    for (std::thread& thread : threads) thread.join();
    ASSERT_EQ(floats(w.grad()), (Floats{5, 5}));
  }
}

DEVICE_TEST(CompiledGradients, AGradientThatIsKeptStays) {
  const Tensor w = leaf({1, 1});
  const auto body = [&](const Tensor& x) {
    w.zero_grad();
    // Enough kernels for a GPU to record them.
    sum(softmax(softmax(w)) * 0 + w * (x + 0)).backward();
  };
  const auto compiled = compile(body);
  compiled(ones(2));
  std::vector<std::pair<Tensor, float>> kept;
  for (int call = 1; call <= 12; ++call) {
    const auto value = static_cast<float>(call);
    call % 4 == 0 ? body(full(2, value)) : compiled(full(2, value));
    EXPECT_EQ(floats(w.grad()), Floats(2, value));
    if (call < 6 || call == 9) kept.emplace_back(w.grad()(Slice{1}), value);
  }
  for (const auto& [grad, value] : kept) EXPECT_EQ(grad.item(), value);
}

CPU_TEST(CompiledGradients, TheRateIsReadAndSetAsInAnEagerStep) {
  const Tensor w = leaf({0});
  SGD optimizer({w}, {.lr = 1});
  const auto step = [&] {
    optimizer.zero_grad();
    sum(w).backward();
    optimizer.step();
  };
  const auto halving = compile([&] {
    step();
    optimizer.lr(optimizer.lr() / 2);
  });
  for (int call = 0; call < 4; ++call) halving();
  EXPECT_EQ(w.item(), -1.875);

  const auto steady = compile(step);
  const auto resetting = compile([&] { optimizer.lr(8); });
  const auto reading = compile([&] { return full({}, optimizer.lr()); });
  steady();
  const std::int64_t traces = stats(device).traces;
  optimizer.lr(2);
  steady();
  EXPECT_EQ(stats(device).traces, traces);
  for (const double rate : {3.0, 4.0}) {
    optimizer.lr(rate);
    EXPECT_EQ(reading().item(), rate);
    resetting();
    EXPECT_EQ(optimizer.lr(), 8);
  }
}

}  // namespace
}  // namespace treadle::suite
