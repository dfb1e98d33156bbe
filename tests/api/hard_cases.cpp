// Faults that users of other tensor libraries have met, each with its known answer.
#include <cmath>
#include <limits>
#include <set>

#include "cases/case.hpp"
#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

constexpr float inf = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

/// `value` in the vector body and in the tail.
Tensor repeated_float(float value, DType dtype = float32) {
  return tensor(Floats(67, value), {dtype});
}

void expect_all_near(const Tensor& x, double expected, double tolerance = 0) {
  for (const float value : floats(x)) ASSERT_NEAR(value, expected, tolerance);
}

DEVICE_TEST(HardCases, ActivationsDoNotOverflowInside) {
  expect_all_near(tanh(repeated_float(45)), 1);
  expect_all_near(tanh(repeated_float(-100)), -1);
  expect_all_near(gelu(repeated_float(10.5F), {"tanh"}), 10.5);
  expect_all_near(gelu(repeated_float(-13.24F), {"tanh"}), 0, 1e-30);
  expect_all_near(mish(repeated_float(20, float16)), 20);
}

DEVICE_TEST(HardCases, ActivationsGradientsDoNotOverflow) {
  const auto slope_at = [](float value, const std::function<Tensor(const Tensor&)>& function) {
    const Tensor x = repeated_float(value).requires_grad(true);
    function(x).backward(repeated_float(1));
    return x.grad();
  };
  using enum ActivationKind;
  std::vector<ActivationKind> kinds{mish};
  // Each costs a software GPU two kernels.
  if (!device.is_software()) kinds = {mish, tanh, sigmoid, silu, softplus, gelu, gelu_tanh, elu};
  for (const ActivationKind kind : kinds) {
    const auto function = [=](const Tensor& x) { return activation(x, {kind}); };
    for (const float far : {45.0F, 100.0F, 1e20F, 3e38F}) {
      SCOPED_TRACE(testing::Message() << "kind " << static_cast<int>(kind) << " at " << far);
      expect_all_near(slope_at(far, function), kind == tanh || kind == sigmoid ? 0 : 1, 1e-6);
      expect_all_near(slope_at(-far, function), 0, 1e-6);
    }
  }
}

DEVICE_TEST(HardCases, FusedActivationsKeepTheirLimitsAndNan) {
  const Tensor column = tensor({45.0F, -100.0F, not_a_number}).reshape({3, 1});
  const auto layer = compile(
      [](const Tensor& x, const Tensor& weight) { return relu(tanh(matmul(x, weight)) + 2); });
  const Tensor result = layer(column * ones({3, 9}) / 9, ones({9, 67}));
  expect_all_near(result(0), 3);
  expect_all_near(result(1), 1);
  for (const float value : floats(result(2))) ASSERT_TRUE(std::isnan(value));
}

DEVICE_TEST(HardCases, NanIsNotDropped) {
  for (const float value : floats(relu(repeated_float(not_a_number))))
    ASSERT_TRUE(std::isnan(value));
  const Floats top =
      floats(max(tensor({{1.0F, 2.0F, 3.0F}, {not_a_number, 5.0F, 6.0F}}), {.axis = 0}));
  EXPECT_TRUE(std::isnan(top[0]));
  EXPECT_EQ(Floats(top.begin() + 1, top.end()), (Floats{5, 6}));
  const Tensor window = tensor({1.0F, not_a_number, 5.0F, 6.0F}).reshape({1, 1, 2, 2});
  EXPECT_TRUE(std::isnan(max_pool2d(window, 2).item()));
}

DEVICE_TEST(HardCases, PowAtTheEdgesOfItsDomain) {
  expect_all_near(pow(repeated_float(-2), repeated_float(3)), -8);
  expect_all_near(pow(repeated_float(-2), 3), -8);
  expect_all_near(pow(repeated_float(0), repeated_float(0)), 1);
}

DEVICE_TEST(HardCases, AccumulatorsAreWide) {
  EXPECT_EQ(sum(ones(4096, {float16})).item(), 4096);
  EXPECT_EQ(mean(full(3, 40000, {float16})).item(), 40000);
  EXPECT_EQ(sum(ones(1 << 25)).item(), 1 << 25);
}

DEVICE_TEST(HardCases, EveryOperationThatAddsIsWide) {
  for (const DType dtype : {float16, bfloat16}) {
    if (dtype == bfloat16 && device.is_software()) break;
    SCOPED_TRACE(to_string(dtype));
    const Tensor many = ones({19, 4096}, {dtype});
    const Tensor image = many.reshape({19, 1, 64, 64});
    expect_all_near(sum(transpose(many), {.axis = 0}), 4096);
    expect_all_near(matmul(many, transpose(many)), 4096);
    expect_all_near(conv2d(many.reshape({19, 64, 8, 8}), many.reshape({19, 64, 8, 8})), 4096);
    expect_all_near(avg_pool2d(image, 64), 1);
    expect_all_near(adaptive_avg_pool2d(image, 1), 1);
    expect_all_near(softmax(many), 1.0 / 4096);
    // Their squares are past float16's range.
    const Tensor swings = tensor({-512.0F, 512.0F, -512.0F, 512.0F}, {dtype});
    EXPECT_EQ(floats(layer_norm(swings, 4)), (Floats{-1, 1, -1, 1}));
  }
  EXPECT_EQ(sum(full(4096, 255, {uint8})).item<std::int64_t>(), 4096 * 255);
}

DEVICE_TEST(HardCases, Float16RoundsToNearest) {
  expect_all_near(repeated_float(1.0009F).astype(float16), 1.0009765625);
  EXPECT_EQ(floats(repeated_float(70000).astype(float16)), Floats(67, inf));
}

DEVICE_TEST(HardCases, IgnoredRowsHaveNoGradient) {
  const Tensor labels = tensor({1, -100, -100, -100});
  const auto make_logits = [] {
    return tensor({{0.0F, 0.0F}, {-inf, -inf}, {not_a_number, 1.0F}, {inf, 0.0F}})
        .requires_grad(true);
  };
  const auto expect_near = [](const Tensor& x, const Floats& expected) {
    const Floats values = floats(x);
    for (std::size_t i = 0; i < values.size(); ++i) EXPECT_NEAR(values[i], expected.at(i), 1e-6);
  };
  const float ln2 = std::log(2.0F);
  const Tensor logits = make_logits();
  const Tensor loss = cross_entropy(logits, labels);
  loss.backward();
  expect_near(loss, {ln2});
  expect_near(logits.grad(), {0.5, -0.5, 0, 0, 0, 0, 0, 0});

  // With smoothing, the classes are wanted by 1/4 and 3/4, before their weights of 2 and 4.
  const Tensor smoothed = make_logits();
  const Tensor weight = tensor({2.0F, 4.0F}).requires_grad(true);
  cross_entropy(smoothed, labels, weight, {.reduction = "sum", .label_smoothing = 0.5}).backward();
  expect_near(smoothed.grad(), {1.25, -1.25, 0, 0, 0, 0, 0, 0});
  expect_near(weight.grad(), {ln2 / 4, 3 * ln2 / 4});
}

DEVICE_TEST(HardCases, LayerNormDoesNotCancel) {
  const Floats result = floats(layer_norm(tensor({40000.0F, 40001.0F, 40002.0F, 40003.0F}), 4));
  const Floats expected{-1.341635F, -0.447212F, 0.447212F, 1.341635F};
  for (std::size_t i = 0; i < 4; ++i) EXPECT_NEAR(result[i], expected[i], 2e-6);
}

DEVICE_TEST(HardCases, VarAndBatchNormDoNotCancel) {
  const Tensor column = tensor({40000.0F, 40001.0F, 40002.0F, 40003.0F}).reshape({4, 1});
  const Tensor x = column * ones({4, 67});
  expect_all_near(var(x, {.axis = 0}), 1.25, 1e-6);
  const Tensor result = batch_norm(x, {}, {}, {.training = true});
  expect_all_near(result(0), -1.341635, 2e-6);
  expect_all_near(result(2), 0.447212, 2e-6);
}

DEVICE_TEST(HardCases, FillReachesPastTheSmallestGrid) {
  constexpr std::int64_t count = 33'685'504;
  const Tensor filled = full(count, 3, {uint8});
  EXPECT_TRUE(filled.to_vector<std::uint8_t>() == std::vector<std::uint8_t>(count, 3));
}

DEVICE_TEST(HardCases, ConvolutionReachesEveryPixel) {
  const Tensor result = conv2d(ones({1, 2, 258, 258}), ones({3, 2, 3, 3}));
  EXPECT_EQ(result.shape(), (Shape{1, 3, 256, 256}));
  expect_all_near(result, 18, 1e-4);
}

DEVICE_TEST(HardCases, MoreRowsAndBatchesThanAGridHas) {
  constexpr std::int64_t count = 70'001;
  const Tensor x = ones({count, 2, 2});
  const auto expect_filled = [](const Tensor& result, float value) {
    EXPECT_TRUE(floats(result) == Floats(result.size(), value)) << "in " << result.shape();
  };
  expect_filled(sum(x, {.axis = -1}), 2);
  expect_filled(softmax(x), 0.5);
  expect_filled(matmul(x, x), 2);
  expect_filled(conv1d(x, ones({3, 2, 2})), 4);
  expect_filled(max_pool2d(x, 2), 1);
}

DEVICE_TEST(HardCases, WritingOneRowLeavesTheOthers) {
  const Tensor matrix = counting({3, 67});
  Floats expected = floats(matrix);
  std::fill_n(expected.begin() + 67, 67, 1.0F);
  tanh(matrix(1), {.out = matrix(1)});
  EXPECT_EQ(floats(matrix), expected);
}

DEVICE_TEST(HardCases, Float16ViewFromElementOne) {
  const Tensor view = (counting(1025) * 0.01).astype(float16)(Slice{1});
  const Tensor packed = view.copy();
  EXPECT_EQ(floats(gelu(view)), floats(gelu(packed)));
  EXPECT_EQ(max(view).item(), max(packed).item());
}

DEVICE_TEST(HardCases, EveryOperationOnFloat16ViewsFromElementOne) {
  // A software GPU compiles slowly, so it takes one operation of each kernel family.
  const std::set<std::string> families{
      "add",    "take",   "sum",        "softmax",
      "linear", "conv2d", "max_pool2d", "scaled_dot_product_attention"};
  std::set<std::string> seen;
  for (cases::Case moved : cases::all_cases()) {
    if (moved.inputs.empty() || moved.inputs[0].dtype != float16) continue;
    if (moved.workload == cases::Workload::huge) continue;
    if (device.is_software() && !families.contains(moved.operation)) continue;
    if (!seen.insert(moved.operation).second && device.kind() != DeviceKind::cpu) continue;
    for (cases::Input& input : moved.inputs) input.layout = cases::Layout::offset;
    if (moved.out_layout) moved.into(cases::Layout::offset);
    const cases::Outcome outcome = cases::run(moved, device);
    EXPECT_NE(outcome.status, cases::Outcome::Status::failed) << moved.name() << outcome.message;
  }
  EXPECT_GE(seen.size(), families.size());
}

DEVICE_TEST(HardCases, EmptyAxes) {
  const Tensor product = matmul(empty({3, 2, 0}), empty({3, 0, 3}));
  EXPECT_EQ(product.shape(), (Shape{3, 2, 3}));
  EXPECT_EQ(floats(product), Floats(18, 0));
  EXPECT_EQ(max(empty({0, 2}), {.axis = -1}).shape(), Shape(0));
  EXPECT_THROW(max(empty({2, 0}), {.axis = -1}), ShapeError);
}

DEVICE_TEST(HardCases, PoolingWindowOfMinusInfinity) {
  EXPECT_EQ(floats(max_pool2d(full({1, 1, 2, 2}, -inf), 2, {.padding = 1})), Floats(4, -inf));
}

DEVICE_TEST(HardCases, AddingATransposeInPlace) {
  const Tensor small = counting({2, 2});
  small += transpose(small);
  EXPECT_EQ(floats(small), (Floats{0, 3, 3, 6}));
  constexpr int n = 301;
  const Tensor large = counting({n, n});
  large += transpose(large);
  const Floats values = floats(large);
  for (int i = 0; i < n * n; ++i) ASSERT_EQ(values[i], (i / n + i % n) * (n + 1)) << "at " << i;
}

DEVICE_TEST(HardCases, EverChangingShapesDoNotLeak) {
  constexpr std::int64_t longest = 4096;
  const Tensor source = counting(2 * longest);
  const auto churn = [&](std::int64_t first_call, std::int64_t calls) {
    for (std::int64_t call = first_call; call < first_call + calls; ++call) {
      relu(source(Slice{0, 1 + call * 7919 % longest}));
    }
    synchronize(device);
    return stats(device);
  };
  // A launch on a software GPU costs a hundred times what it does elsewhere.
  const bool is_slow = device.is_software() && setting("TREADLE_TEST_LARGE") != "1";
  const std::int64_t calls = is_slow ? 10'000 : 100'000;
  const Stats early = churn(0, longest);
  const Stats late = churn(longest, calls);
  EXPECT_EQ(late.bytes_in_use, early.bytes_in_use);
  EXPECT_EQ(late.active_buffers, early.active_buffers);
  EXPECT_LE(late.bytes_cached, early.bytes_cached);
  EXPECT_EQ(late.compiles, early.compiles);
}

}  // namespace
}  // namespace treadle::suite
