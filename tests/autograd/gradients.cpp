// The tape's semantics, alone and under `compile`.
#include <cmath>
#include <limits>
#include <thread>

#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

Tensor leaf(const Floats& values) { return tensor(values, {.requires_grad = true}); }

template <class Function>
Floats slopes(const Floats& at, Function function) {
  const Tensor x = leaf(at);
  sum(function(x)).backward();
  return floats(x.grad());
}

CPU_TEST(Gradients, AddUpUntilDropped) {
  const Tensor x = leaf({1, 2});
  EXPECT_FALSE(x.grad().defined());
  const Tensor seed = tensor({10.0f, 20.0f});
  (x + 1).backward(seed);
  sum(x * x).backward();
  EXPECT_EQ(floats(x.grad()), (Floats{12, 24}));
  EXPECT_EQ(floats(seed), (Floats{10, 20}));
  EXPECT_FALSE(x.grad().requires_grad());
  x.zero_grad();
  EXPECT_FALSE(x.grad().defined());

  const Tensor y = leaf({3, 4});
  sum((x + y) * 2).backward();
  x.grad() *= 5;
  EXPECT_EQ(floats(y.grad()), (Floats{2, 2}));
}

CPU_TEST(Gradients, ReachEveryPartOfAnEmptyTensor) {
  const Tensor x = leaf({});
  sum(concatenate({x, zeros(0)})).backward();
  EXPECT_TRUE(x.grad().defined());
}

CPU_TEST(Gradients, CopiesOfAnOptimizerShareTheRate) {
  SGD optimizer({leaf({1})});
  const SGD copy = optimizer;
  optimizer.lr(0.5);
  EXPECT_EQ(copy.lr(), 0.5);
}

CPU_TEST(Gradients, FlowOnlyWhereAsked) {
  const Tensor x = leaf({1, 2});
  EXPECT_TRUE(x(0).requires_grad());
  for (const Tensor& cut : {x.detach(), tensor(x), x > 1, argmax(x), x.astype(int32)}) {
    EXPECT_FALSE(cut.requires_grad());
  }
  EXPECT_EQ(x.detach().data_ptr(), x.data_ptr());
  EXPECT_EQ(slopes({3}, [](const Tensor& v) { return v * v.detach(); }), Floats{3});
  EXPECT_EQ(slopes({3}, [](const Tensor& v) { return v.astype(float64) * v.astype(float16); }),
            Floats{6});
  {
    const no_grad off;
    EXPECT_FALSE((x * 2).requires_grad());
    std::thread([&] { EXPECT_TRUE((x * 2).requires_grad()); }).join();
    x *= 2;
  }
  EXPECT_EQ(floats(x), (Floats{2, 4}));
  EXPECT_FALSE((x.requires_grad(false) * 2).requires_grad());
}

CPU_TEST(Gradients, LeavesMayBeViews) {
  const Tensor all = counting({3, 4});
  const Tensor x = all(Slice{.step = -2}, Slice{1, 3}).requires_grad(true);
  EXPECT_FALSE(all.requires_grad());
  (sum(x * x) + x(0, 1) * 100).backward();
  EXPECT_EQ(floats(x.grad()), (Floats{18, 120, 2, 4}));
  const Tensor turned = transpose(counting({2, 3})).requires_grad(true);
  sum(turned).backward();
  EXPECT_EQ(turned.grad().strides(), turned.strides());
}

CPU_TEST(Gradients, Refusals) {
  const Tensor x = leaf({1, 2});
  EXPECT_ERROR(DTypeError, arange(3, {.requires_grad = true}), "requires_grad", "int64");
  EXPECT_ERROR(ShapeError, broadcast_to(ones(2), {3, 2}).requires_grad(true), "share memory");
  EXPECT_ERROR(ArgumentError, (x * 2).requires_grad(false), "leaf", "detach");
  EXPECT_ERROR(ArgumentError, ones({}).backward(), "requires_grad");
  EXPECT_ERROR(ShapeError, (x * 2).backward(), "one element", "(2,)");
  EXPECT_ERROR(ShapeError, (x * 2).backward(ones(3)), "(2,)", "(3,)");
  EXPECT_ERROR(ArgumentError, x += 1, "add", "leaf", "no_grad");
  EXPECT_ERROR(ArgumentError, x(0).assign(5), "assign", "leaf");
  EXPECT_EQ(floats(x), (Floats{1, 2}));

  const Tensor factor = ones(2);
  const Tensor untouched = leaf({1});
  const Tensor loss = sum(x * factor) + untouched;
  factor(1).assign(3);
  EXPECT_ERROR(ArgumentError, loss.backward(), "multiply", "(2,)", "written");
  EXPECT_FALSE(untouched.grad().defined());

  // A sum saves nothing, so its operands may be written.
  const Tensor twice = sum(x + factor);
  factor.assign(0);
  twice.backward();
  EXPECT_ERROR(ArgumentError, twice.backward(), "earlier backward");
  EXPECT_EQ(floats(x.grad()), (Floats{1, 1}));
}

CPU_TEST(Gradients, AtKinksAndExtremes) {
  EXPECT_EQ(slopes({0}, [](const Tensor& x) { return relu(x) + abs(x); }), Floats{0});
  EXPECT_EQ(slopes({0}, [](const Tensor& x) { return leaky_relu(x, {0.25}); }), Floats{0.25});
  EXPECT_EQ(slopes({0}, [](const Tensor& x) { return softplus(x); }), Floats{0.5});
  EXPECT_EQ(slopes({0}, [](const Tensor& x) { return maximum(x, 0); }), Floats{0.5});
  EXPECT_EQ(slopes({0, 1, 2}, [](const Tensor& x) { return clip(x, 0, 1); }), (Floats{1, 1, 0}));
  EXPECT_EQ(slopes({0}, [](const Tensor& x) { return pow(x, 0) + pow(0, x + 1); }), Floats{0});
  EXPECT_EQ(slopes({2, 1, 2}, [](const Tensor& x) { return max(x); }), (Floats{0.5, 0, 0.5}));

  const Floats extremes{-infinity, -1e30f, -200, 200, 1e30f, infinity};
  using Kind = ActivationKind;
  for (const Kind kind : {Kind::relu, Kind::elu, Kind::silu, Kind::mish, Kind::softplus, Kind::gelu,
                          Kind::gelu_tanh, Kind::sigmoid, Kind::tanh}) {
    const float top = kind == Kind::sigmoid || kind == Kind::tanh ? 0 : 1;
    const Floats found = slopes(extremes, [&](const Tensor& x) { return activation(x, {kind}); });
    for (std::size_t i = 0; i < found.size(); ++i) {
      EXPECT_NEAR(found[i], extremes[i] > 0 ? top : 0, 1e-6) << static_cast<int>(kind) << " " << i;
    }
  }
}

DEVICE_TEST(Gradients, PoolingGivesAllToOneElement) {
  const float nan = std::nanf("");
  const Tensor x = leaf({5, 5, 1, nan, -infinity, -infinity, 5, 2, 9, 0, -infinity, -infinity});
  max_pool2d(reshape(x, {1, 2, 6}), 2).backward(counting({4})(Slice{1}).reshape({1, 1, 3}));
  EXPECT_EQ(floats(x.grad()), (Floats{1, 0, 0, 2, 3, 0, 0, 0, 0, 0, 0, 0}));
}

CPU_TEST(Gradients, AttentionWithDropoutAndHiddenRows) {
  const Tensor q = randn({3, 2}, {.requires_grad = true});
  const Tensor v = ones({4, 2}, {.requires_grad = true});
  const Tensor mask = counting({3, 4}) >= 4;
  const Tensor mixed = scaled_dot_product_attention(q, ones({4, 2}), v, mask, {.dropout_p = 0.25});
  sum(mixed).backward();
  // The result is linear in the values, and all keys are alike.
  EXPECT_NEAR(sum(v.grad()).item(), sum(mixed).item(), 1e-5);
  EXPECT_NEAR(sum(abs(q.grad())).item(), 0, 1e-5);
}

CPU_TEST(Gradients, AttentionInBlocksDropsWhatDropoutWould) {
  const Tensor x = randn({2, 800, 4});
  const Tensor is_seen = arange(800) <= expand_dims(arange(800), 1);
  manual_seed(3);
  const Tensor weights = softmax(where(is_seen, matmul(x, matrix_transpose(x)) / 2, -HUGE_VAL));
  const Tensor expected = matmul(dropout(weights, {.p = 0.4}), x);
  const auto attend = [](const Tensor& a) {
    return scaled_dot_product_attention(a, a, a, {.dropout_p = 0.4, .is_causal = true});
  };
  for (const bool is_compiled : {false, true}) {
    manual_seed(3);
    EXPECT_LT(max(abs((is_compiled ? compile(attend)(x) : attend(x)) - expected)).item(), 1e-4);
  }
}

DEVICE_TEST(Gradients, AttentionHoldsOnlyABlockOfItsScores) {
  if (device.is_software() && device.kind() != DeviceKind::cpu) GTEST_SKIP() << "it is too slow";
  const std::int64_t tokens = device.kind() == DeviceKind::cpu ? 4096 : 24576;
  const Tensor blank = zeros({tokens, 8}).requires_grad(true);
  const Tensor values = ones({tokens, 8}).requires_grad(true);
  // The first value has a weight of 1 / (i + 1) in result i.
  double harmonic = 0;
  for (std::int64_t i = 1; i <= tokens; ++i) harmonic += 1 / static_cast<double>(i);
  for (const double dropout_p : {0.0, 1e-9}) {
    const auto step = [&] {
      const AttentionOptions options{.dropout_p = dropout_p, .is_causal = true};
      sum(scaled_dot_product_attention(blank, blank, values, options)).backward();
    };
    for (const bool is_compiled : {false, true}) {
      values.zero_grad();
      trim(device);
      // The visible scores alone would take 2 bytes for each pair of tokens.
      set_memory_limit(device, stats(device).bytes_in_use + 3 * tokens * tokens / 2);
      manual_seed(1);
      EXPECT_NO_THROW(is_compiled ? compile(step)() : step());
      set_memory_limit(device, 0);
      EXPECT_NEAR(values.grad()(0, 0).item(), harmonic, 1e-3);
    }
  }
}

CPU_TEST(Gradients, SavedTensorsAreFreedAsBackwardPasses) {
  constexpr std::int64_t bytes = 1 << 20;
  const auto held = [&, before = stats(device).bytes_in_use] {
    return (stats(device).bytes_in_use - before) / bytes;
  };
  std::vector<Tensor> weights;
  Tensor y = ones(bytes / 4);
  for (int i = 0; i < 20; ++i) {
    weights.push_back(ones(bytes / 4, {.requires_grad = true}));
    y = y * weights.back() + 1;
  }
  y = sum(y);
  EXPECT_EQ(held(), 40);
  // The twenty gradients fit only where the saved factors were.
  set_memory_limit(device, stats(device).bytes_in_use + 4 * bytes);
  EXPECT_NO_THROW(y.backward());
  set_memory_limit(device, 0);
  EXPECT_EQ(held(), 40);

  // A tensor written with what was computed from it must not keep itself alive.
  y = weights[0] * 2;
  y += softmax(y * y);
  y = {};
  weights.clear();
  EXPECT_EQ(held(), 0);
}

CPU_TEST(Gradients, LongChainsUseNoStack) {
  const Tensor x = leaf({1});
  for (const bool goes_back : {true, false}) {
    Tensor y = x.copy();
    for (int i = 0; i < 100'000; ++i) y = i % 2 == 0 ? y + x : y += 1;
    if (goes_back) y.backward();
  }
  EXPECT_EQ(x.grad().item(), 50'001);
}

CPU_TEST(Gradients, ThreadsShareALeaf) {
  const Tensor x = leaf({1, 2});
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 200; ++i) sum(x * x).backward();
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(floats(x.grad()), (Floats{1600, 3200}));
}

CPU_TEST(CompiledGradients, AddUpAsEagerOnesDo) {
  const Tensor w = leaf({1, 2});
  int traces = 0;
  const auto gather = compile([&](const Tensor& x) {
    ++traces;
    Tensor loss = sum(w * x);
    loss.backward();
    return loss;
  });
  const Tensor x = tensor({3.0f, 4.0f});
  gather.plan(x);
  EXPECT_FALSE(w.grad().defined());
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(gather(x).item(), 11);
    EXPECT_FALSE(gather(x).requires_grad());
    sum(w).backward();
    EXPECT_EQ(floats(w.grad()), (Floats{7, 9}));
    w.zero_grad();
  }
  EXPECT_EQ(traces, 2);
}

CPU_TEST(CompiledGradients, LeavesAsArguments) {
  int traces = 0;
  const auto descend = compile([&](const Tensor& w, const Tensor& x) {
    ++traces;
    sum(w * x).backward();
    const no_grad off;
    w -= w.grad();
    w.zero_grad();
  });
  const Tensor a = leaf({1, 2});
  const Tensor b = leaf({10, 20});
  for (const Tensor& w : {a, b, a}) descend(w, ones(2));
  EXPECT_EQ(floats(concatenate({a, b})), (Floats{-1, 0, 9, 19}));
  EXPECT_EQ(traces, 2);

  const auto slope = compile([&](const Tensor& at) {
    ++traces;
    const Tensor x = at.detach().requires_grad(true);
    sum(x * x).backward();
    return x.grad();
  });
  for (const float at : {1.0f, 5.0f}) EXPECT_EQ(slope(tensor({at})).item(), 2 * at);
  EXPECT_EQ(traces, 3);
}

CPU_TEST(CompiledGradients, ReachABackwardOutside) {
  const Tensor w = tensor({1.0f, 2.0f});
  const auto model = compile([&](const Tensor& x) { return sum(w * x * 2); });
  const Tensor x = ones(2);
  EXPECT_FALSE(model(x).requires_grad());
  w.requires_grad(true);
  const Tensor u = leaf({1, 1});
  model(x).backward();
  model(u * 3).backward();
  EXPECT_EQ(floats(w.grad()), (Floats{8, 8}));
  EXPECT_EQ(floats(u.grad()), (Floats{6, 12}));
  expect_mentions(model.plan(x), {"eagerly", "no_grad"});
  const no_grad off;
  expect_mentions(model.plan(x), {"each call"});
}

CPU_TEST(CompiledGradients, Refusals) {
  const Tensor w = leaf({1, 2});
  const auto writes_saved = compile([&](const Tensor& x) {
    const Tensor loss = sum(w * x);
    x += 1;
    loss.backward();
  });
  EXPECT_ERROR(ArgumentError, writes_saved(ones(2)), "multiply", "written");
  EXPECT_FALSE(w.grad().defined());
}

DEVICE_TEST(CompiledGradients, ClippedAndSkippedStepsOfGroups) {
  const Tensor w = zeros(2, {.requires_grad = true});
  const Tensor b = zeros(2, {.requires_grad = true});
  SGD optimizer({{NamedTensors{{"w", w}}, {.lr = 1}}, {NamedTensors{{"b", b}}, {.lr = 2}}});
  const auto step = compile([&](const Tensor& slope) {
    optimizer.zero_grad();
    w.backward(slope);
    b.backward(slope);
    const Tensor norm = clip_grad_norm({w, b}, 2);
    return std::pair(norm, optimizer.step_if_finite());
  });
  EXPECT_FALSE(step(tensor({1.0F, NAN})).second.item<bool>());
  const auto [norm, is_taken] = step(tensor({50.0F, -50.0F}));
  EXPECT_NEAR(norm.item(), 100, 1e-4);
  EXPECT_TRUE(is_taken.item<bool>());
  EXPECT_NEAR(w(0).item(), -1, 1e-6);
  EXPECT_NEAR(b(1).item(), 2, 1e-6);

  optimizer.group_lrs({3, 4});
  EXPECT_EQ(optimizer.groups()[1].options.lr, 4);
  EXPECT_EQ(optimizer.groups()[1].parameters.names(), std::vector<std::string>{"b"});
}

/// The weights and running statistics of a small network, after three steps.
Floats trained(bool is_compiled) {
  std::vector<Tensor> w;
  for (const Shape& shape : {Shape{16, 3, 3, 3}, Shape{16}, Shape{16, 16, 3, 3}, Shape{5, 64}}) {
    w.push_back((randn(shape, {.seed = w.size()}) * 0.2).requires_grad(true));
  }
  const Tensor means = zeros(16);
  const Tensor variances = ones(16);
  SGD optimizer(w, {.lr = 0.1, .momentum = 0.9});
  const auto step = [&](const Tensor& x, const Tensor& labels) {
    optimizer.zero_grad();
    Tensor y = conv2d(x, w[0], {.padding = 1});
    y = max_pool2d(relu(batch_norm(y, means, variances, w[1], {}, {.training = true})), 2);
    y = conv2d(y, w[2], {.stride = 2, .padding = 1}) + avg_pool2d(y, 2);
    cross_entropy(linear(flatten(y, {1}), w[3]), labels).backward();
    optimizer.step();
  };
  const auto compiled = compile(step);
  for (std::uint64_t i = 0; i < 3; ++i) {
    const Tensor x = randn({4, 3, 8, 8}, {.seed = i + 10});
    is_compiled ? compiled(x, arange(4)) : step(x, arange(4));
    optimizer.lr(optimizer.lr() / 2);
  }
  Floats all;
  for (const Tensor& each : {w[0], w[1], w[2], w[3], w[0].grad(), means, variances}) {
    const Floats values = floats(each);
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

DEVICE_TEST(CompiledGradients, WholeSteps) {
  if (device.is_software() && setting("TREADLE_TEST_ALL_GRADIENTS").empty()) {
    GTEST_SKIP() << "a software GPU takes this only with TREADLE_TEST_ALL_GRADIENTS=1";
  }
  const Floats found = trained(true);
  set_default_device(treadle::device("cpu"));
  const Floats expected = trained(false);
  for (std::size_t i = 0; i < found.size(); ++i) ASSERT_NEAR(found[i], expected[i], 1e-5) << i;
}

}  // namespace
}  // namespace treadle::suite
