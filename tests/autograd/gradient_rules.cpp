// Every gradient rule against finite differences in float64, and each device against that.
#include <cmath>
#include <random>

#include "cases/case.hpp"
#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

using Tensors = std::vector<Tensor>;

struct Rule {
  std::string name;
  std::vector<Shape> inputs;
  std::function<Tensor(const Tensors&)> function;
  /// Software GPUs take only these, since each kernel costs them a compile.
  bool is_core = false;
  /// For each input, the bounds of its uniform values. Without these they are normal.
  std::vector<cases::Values> ranges{};
};
constexpr bool core = true;

// `x` holds the inputs, and `a`, `b` and `c` are the first of them.
#define F(...)                                                                           \
  [](const Tensors& x) -> Tensor {                                                       \
    [[maybe_unused]] const Tensor &a = x[0], &b = x[1 % x.size()], &c = x[2 % x.size()]; \
    return __VA_ARGS__;                                                                  \
  }

Device cpu() { return device("cpu"); }

/// Uploaded, and exact in float32.
Tensor noise(const Shape& shape, std::uint64_t seed, DType dtype, Device device) {
  return tensor(randn(shape, {.dtype = float32, .device = cpu(), .seed = seed}), {dtype, device});
}

Tensor uniform(const Shape& shape, const cases::Values& range, std::uint64_t seed, DType dtype,
               Device device) {
  const Tensor draws = rand(shape, {.dtype = float32, .device = cpu(), .seed = seed});
  return tensor(draws * (range.high - range.low) + range.low, {dtype, device});
}

Tensor picks(const Shape& shape, double low, double high) {
  return tensor(rand(shape, {.dtype = float64, .device = cpu(), .seed = 5}) * (high - low) + low,
                {int64, default_device()});
}

Tensor with_channels_last(const Tensor& image) { return transpose(image, {0, 3, 1, 2}); }
Tensor above_zero(const Tensor& x) { return x * x + 0.5; }

Tensor overwritten(const Tensor& a, const Tensor& b) {
  Tensor y = a * 2;
  const Tensor earlier_view = y(Slice{1}, Slice{.step = -1});
  y(0).assign(b);
  y(Slice{}, 1) *= y(Slice{}, 2);
  y(2, Slice{2}).assign(7);
  y += earlier_view(0);
  return y;
}

Tensor filled_through_views(const Tensor& a, const Tensor& b) {
  const Tensor y = zeros({2, 3, 3}, {a.dtype()});
  Tensor seen_before = transpose(y);
  matmul(a, b, {.out = y(0)});
  softmax(y(0), {.out = transpose(y(1))});
  exp(a(Slice{}, 0), {.out = y(0, 1)});
  return seen_before;
}

Tensor in_place_chain(const Tensor& a, const Tensor& b) {
  Tensor y = a + b;
  relu(y, {.out = y});
  y = y.copy();
  y *= y;
  y += transpose(y);
  return sigmoid(y, {.out = y});
}

std::vector<Rule> case_list_rules() {
  std::vector<Rule> rules;
  for (const cases::GradientCase& each : cases::gradient_cases()) {
    const auto function = [&each](const Tensors& x) { return each.call({x, {}, x[0].device()}); };
    Rule rule{each.name, {}, function, each.is_core};
    for (const cases::Input& input : each.inputs) {
      rule.inputs.push_back(input.shape);
      rule.ranges.push_back(input.values);
    }
    rules.push_back(rule);
  }
  return rules;
}

std::vector<Rule> elementwise_rules() {
  const std::vector<Shape> one{{3, 5}};
  const std::vector<Shape> two{{2, 1, 4}, {3, 1}};
  return {
      {"scalars", one, F(2 / above_zero(a) - (1 - a) * 3)},
      {"pow of scalars", one, F(pow(a, 2) + pow(a, 3) + pow(a, 4) + pow(2, a))},
      {"clip", {{3, 5}, {5}, {}}, F(clip(a, b, c))},
      {"where", two, F(where(a < b, a, b))},
      {"leaky_relu at slope 0", one, F(leaky_relu(a, {0}))},
      {"prelu", {{2, 3, 4}, {3}}, F(prelu(a, b))},
      {"prelu at slope 0", {{2, 3, 4}, {3}}, F(prelu(a, b - noise(3, 1, b.dtype(), b.device())))},
      {"dropout", one, F(dropout(broadcast_to(a, {2, 3, 5}), {.p = 0.3, .seed = 4}))},
      {"transfer", one, F(sin(a.to(cpu())).to(a.device()) * a)},
  };
}

std::vector<Rule> layout_rules() {
  const std::vector<Shape> one{{3, 4, 5}};
  return {
      {"leaf", one, F(a)},
      {"transpose", one, F(identity(transpose(a, {1, 2, 0})))},
      {"reshape", one, F(reshape(transpose(a) * 2, {10, 6}) * reshape(a, {10, 6}))},
      {"slices", one, F(a(1, Slice{.step = -2}, NewAxis{}) * a(Slice{1}, 0, NewAxis{}))},
      {"flip", one, F(a(Slice{.step = -1}) * a)},
      {"broadcast", {{3, 1}}, F(sin(broadcast_to(a, {2, 3, 4})(Ellipsis{}, Slice{1})))},
      {"concatenate", {{2, 3}, {2, 0}, {2, 1}}, F(concatenate({a, b, c, a}, {.axis = 1}))},
      {"stack and split", one, F(stack(split(a, 2, {.axis = 1}), {.axis = -1}))},
      {"pad", one, F(pad(a, {{1, 2}}, {.constant_values = 3}))},
      {"pad by reflection", one, F(pad(a, {{0, 0}, {2, 1}, {7, 3}}, {.mode = "reflect"}))},
      {"overwritten", {{3, 4}, {4}}, F(overwritten(a, b))},
      {"filled through views", {{3, 2}, {2, 3}}, F(filled_through_views(a, b))},
      {"in place", {{3, 3}, {3}}, F(in_place_chain(a, b))},
      {"take", one, F(take(a, picks({2, 7}, -4, 4), {.axis = 1}))},
      {"take flat", one, F(take(a, picks(700, -60, 60)))},
      {"take_along_axis", one, F(take_along_axis(a, picks({3, 90, 1}, -4, 4), {.axis = 1})), core},
      {"take along a broadcast", {{1, 4}}, F(take_along_axis(a, picks({3, 6}, 0, 4)))},
      {"take from a broadcast", {{4}}, F(take(broadcast_to(a, {3, 4}), picks(5, 0, 3), {0}))},
      {"embedding", {{6, 130}}, F(embedding(picks({2, 5}, 0, 5), a)), core},
      {"embedding of few rows", {{3, 2}}, F(embedding(picks(1100, 0, 2.1), a)), core},
  };
}

std::vector<Rule> axis_rules() {
  const std::vector<Shape> one{{3, 4, 5}};
  const std::vector<Shape> image{{3, 2, 2, 3}, {2}, {2}};
  return {
      {"sum of nothing", {{3, 0}, {3}}, F(sum(a, {.axis = 1}) + b)},
      {"var with ddof", one, F(var(a, {.axis = {0, 1}, .ddof = 1}))},
      {"layer_norm", {{3, 4, 5}, {4, 5}, {4, 5}}, F(layer_norm(a, {4, 5}, b, c))},
      {"plain layer_norm", one, F(layer_norm(a, 5))},
      {"batch_norm", image, F(batch_norm(a, c, above_zero(b), b, c))},
      {"batch_norm in training", image, F(batch_norm(a, {}, {}, b, c, {.training = true}))},
      {"plain batch_norm in training", {{5, 3}}, F(batch_norm(a, {}, {}, {.training = true}))},
      {"cross_entropy", {{6, 4}}, F(cross_entropy(a, picks(6, 0, 4)))},
      {"weighted cross_entropy",
       {{6, 4, 2}, {4}},
       F(cross_entropy(a, picks({6, 2}, 0, 4), above_zero(b),
                       {.ignore_index = 1, .label_smoothing = 0.1}))},
      {"soft cross_entropy", {{6, 4}, {6, 4}}, F(cross_entropy(a, softmax(b)))},
  };
}

std::vector<Rule> product_rules() {
  const std::vector<Shape> heads{{2, 3, 4}, {2, 5, 4}, {2, 5, 3}, {3, 5}};
  return {
      {"matmul", {{3, 4}, {4, 5}}, F(matmul(a, b))},
      {"matmul of batches", {{2, 1, 3, 4}, {3, 4, 2}}, F(matmul(a, b))},
      {"matmul with one left matrix", {{3, 4}, {2, 3, 4, 5}}, F(matmul(a, b))},
      {"matmul of vectors", {{4}, {2, 4, 3}, {3}}, F(matmul(matmul(a, b), c))},
      {"matmul over nothing", {{3, 0}, {0, 2}, {2}}, F(linear(a, transpose(b), c))},
      {"linear", {{2, 3, 4}, {5, 4}, {5}}, F(linear(a, b, c))},
      {"attention", heads, F(scaled_dot_product_attention(a, b, c, x[3], {.scale = 0.7}))},
      {"causal attention", heads,
       F(scaled_dot_product_attention(a, b, c, {.is_causal = true}) * x[3](0, 0))},
      {"attention with hidden rows",
       {{2, 3, 4}, {5, 4}, {3, 1, 5, 3}},
       F(scaled_dot_product_attention(a, b, c, counting({3, 5}) > 6))},
      {"grouped attention",
       {{4, 3, 2}, {2, 5, 2}, {2, 5, 3}},
       F(scaled_dot_product_attention(a, b, c, {.enable_gqa = true}))},
      {"attention with dropout", heads,
       F(manual_seed(1), scaled_dot_product_attention(a, b, c, x[3], {.dropout_p = 0.3}))},
      // These have too many scores for one block, except on a real GPU.
      {"attention in blocks of batches",
       {{3, 2, 450, 2}, {3, 1, 450, 2}, {2, 450, 3}, {3, 1, 1, 450}},
       F(scaled_dot_product_attention(a, b, c, x[3]))},
      {"causal attention in blocks of queries",
       {{1000, 2}, {1100, 2}, {1100, 3}, {1000, 1100}},
       F(scaled_dot_product_attention(a, b, c, x[3], {.is_causal = true}))},
      {"grouped attention in blocks, with key lengths and dropout",
       {{2, 4, 300, 2}, {2, 2, 450, 2}, {2, 2, 450, 3}},
       F(manual_seed(1), scaled_dot_product_attention(a, b, c,
                                                      {.dropout_p = 0.3,
                                                       .is_causal = true,
                                                       .enable_gqa = true,
                                                       .key_lengths = tensor({450, 200})}))},
  };
}

std::vector<Rule> window_rules() {
  const std::vector<Shape> image{{2, 3, 7, 8}};
  return {
      {"conv1d", {{2, 3, 20}, {4, 3, 3}, {4}}, F(conv1d(a, b, c, {.padding = 2, .dilation = 2}))},
      {"conv1d past its kernel", {{3, 9}, {4, 3, 2}}, F(conv1d(a, b, {.stride = 3, .padding = 4}))},
      {"conv1d of a common factor",
       {{1, 2, 23}, {3, 2, 4}},
       F(conv1d(a, b, {.stride = 6, .padding = 1, .dilation = 4}))},
      {"conv1d of an even kernel", {{1, 2, 30}, {3, 2, 4}}, F(conv1d(a, b, {.padding = "same"}))},
      {"conv2d",
       {{2, 12, 13, 12}, {12, 12, 3, 3}},
       F(conv2d(with_channels_last(a), b, {.padding = 1})),
       core},
      {"conv2d with stride",
       {{2, 8, 9, 12}, {12, 12, 3, 3}},
       F(conv2d(with_channels_last(a), b, {.stride = 2, .padding = 1})),
       core},
      {"conv2d of small images", {{3, 8, 6, 5}, {9, 8, 3, 3}}, F(conv2d(a, b, {.padding = 1}))},
      {"pointwise conv2d", {{2, 20, 4, 5}, {24, 20, 1, 1}}, F(conv2d(a, b) + 1)},
      {"pointwise conv2d with stride", {{2, 20, 4, 5}, {24, 20, 1, 1}}, F(conv2d(a, b, {2}))},
      {"conv2d in groups",
       {{2, 4, 24, 25}, {6, 2, 3, 2}},
       F(conv2d(a, b, {.padding = 1, .dilation = {1, 2}, .groups = 2}))},
      {"uneven conv2d",
       {{2, 4, 9, 8}, {6, 2, 3, 2}, {6}},
       F(conv2d(a, b, c, {.stride = {2, 3}, .padding = {0, 2}, .dilation = {3, 2}, .groups = 2}))},
      {"conv2d that is mostly padding",
       {{2, 4, 5, 6}, {6, 2, 2, 3}},
       F(conv2d(a, b, {.stride = {29, 2}, .padding = {30, 90}, .dilation = {2, 89}, .groups = 2}))},
      {"depthwise conv2d",
       {{2, 3, 6, 7}, {3, 1, 3, 3}},
       F(conv2d(a, b, {.padding = 1, .groups = 3}))},
      {"depthwise conv2d with stride",
       {{2, 3, 6, 7}, {6, 1, 3, 3}},
       F(sum(conv2d(a, b, {.stride = 2, .padding = 1, .groups = 3})))},
      {"conv3d", {{1, 2, 18, 17, 19}, {3, 2, 3, 3, 3}}, F(conv3d(a, b, {.padding = 1}))},
      {"uneven conv3d",
       {{2, 4, 5, 6, 4}, {6, 2, 2, 3, 1}},
       F(conv3d(a, b, {.stride = {2, 1, 2}, .padding = 1, .dilation = {1, 2, 1}, .groups = 2}))},
      {"max_pool2d",
       {{2, 7, 6, 16}},
       F(max_pool2d(with_channels_last(a), 3, {.stride = 2, .padding = 1})),
       core},
      {"dilated max_pool2d", image,
       F(max_pool2d(a, {2, 3},
                    {.stride = {1, 2}, .padding = 1, .dilation = 2, .ceil_mode = true}))},
      {"avg_pool2d", image, F(avg_pool2d(a, 3, {.stride = 2, .padding = 1, .ceil_mode = true})),
       core},
      {"avg_pool2d without padding", image,
       F(avg_pool2d(a, {3, 2},
                    {.stride = 2, .padding = 1, .ceil_mode = true, .count_include_pad = false})),
       core},
      {"avg_pool2d with a divisor", image,
       F(avg_pool2d(a(0), 2, {.stride = 3, .divisor_override = 5}))},
      {"adaptive_avg_pool2d", image, F(adaptive_avg_pool2d(a, {3, 11})), core},
      {"adaptive_avg_pool2d to one", image, F(adaptive_avg_pool2d(a, 1))},
  };
}

std::vector<Rule> layer_rules() {
  const std::vector<Shape> image{{2, 3, 7, 8}};
  const std::vector<Shape> volume{{2, 2, 5, 4, 6}};
  const std::vector<Shape> sampled{{2, 3, 5, 6}, {2, 4, 3, 2}};
  return {
      {"conv_transpose1d",
       {{3, 9}, {3, 2, 2}},
       F(conv_transpose1d(a, b, {.stride = 3, .output_padding = 2}))},
      {"conv_transpose2d",
       {{2, 10, 4, 5}, {10, 12, 4, 4}, {12}},
       F(conv_transpose2d(a, b, c, {.stride = 2, .padding = 1}))},
      {"conv_transpose3d",
       {{1, 4, 3, 4, 3}, {4, 3, 2, 3, 1}},
       F(conv_transpose3d(a, b,
                          {.stride = {2, 1, 2}, .output_padding = 1, .groups = 2, .dilation = 2}))},
      {"max_pool1d", {{2, 3, 9}}, F(max_pool1d(a, 3, {.stride = 2, .padding = 1}))},
      {"max_pool3d", volume, F(max_pool3d(a, {3, 2, 2}, {.stride = 2, .padding = 1}))},
      {"avg_pool3d", volume, F(avg_pool3d(a, 3, {.stride = 2, .padding = 1}))},
      {"adaptive_avg_pool3d", volume, F(adaptive_avg_pool3d(a, {2, 5, 4}))},
      {"bilinear interpolate", image, F(interpolate(a, {.size = {12, 3}, .mode = "bilinear"})),
       core},
      {"nearest interpolate", image,
       F(interpolate(with_channels_last(a), {.scale_factor = {2.5, 0.7}}))},
      {"antialiased interpolate", image,
       F(interpolate(a, {.size = {3, 40}, .mode = "bicubic", .antialias = true}))},
      {"trilinear interpolate", volume,
       F(interpolate(a, {.size = {2, 19, 23}, .mode = "trilinear", .align_corners = true}))},
      {"grid_sample", sampled, F(grid_sample(a, b))},
      {"grid_sample with a border", sampled, F(grid_sample(a, b, {"bilinear", "border", true}))},
      {"bicubic grid_sample", sampled, F(grid_sample(a, b, {"bicubic", "reflection"}))},
      {"grid_sample of a volume",
       {volume[0], {2, 2, 3, 2, 3}},
       F(grid_sample(a, b, {"bilinear", "reflection"}))},
      {"pixel_shuffle", {{2, 8, 3, 2}}, F(pixel_shuffle(a, 2))},
      {"rms_norm", {{3, 4, 5}, {4, 5}}, F(rms_norm(a, {4, 5}, b, {0.1}))},
      {"group_norm", {{2, 6, 3, 4}, {6}, {6}}, F(group_norm(a, 2, b, c))},
      {"instance_norm", image, F(instance_norm(a))},
      {"normalize", image, F(normalize(a) + normalize(a, {.p = 3, .axis = -1}))},
      {"mse_loss and l1_loss", {{3, 5}, {5}}, F(mse_loss(a, b) + l1_loss(a, b, {"none"}))},
      {"nll_loss", {{6, 4}, {4}}, F(nll_loss(a, picks(6, 0, 4), above_zero(b)))},
      {"binary_cross_entropy_with_logits",
       {{3, 5}, {3, 5}, {5}},
       F(binary_cross_entropy_with_logits(a, sigmoid(b), c, {.pos_weight = above_zero(c)}))},
  };
}

Tensors inputs_of(const Rule& rule, DType dtype, Device device) {
  Tensors inputs;
  for (const Shape& shape : rule.inputs) {
    const std::size_t i = inputs.size();
    inputs.push_back(rule.ranges.empty() ? noise(shape, i, dtype, device)
                                         : uniform(shape, rule.ranges[i], i, dtype, device));
  }
  return inputs;
}

Tensor weights_for(const Tensor& result) {
  return noise(result.shape(), 99, result.dtype(), result.device());
}

/// Of the sum of the result, weighted.
Tensors gradients_of(const Rule& rule, const Tensors& inputs) {
  for (const Tensor& input : inputs) input.requires_grad(true);
  const Tensor result = rule.function(inputs);
  result.backward(weights_for(result));
  Tensors gradients;
  for (const Tensor& input : inputs) gradients.push_back(input.grad());
  return gradients;
}

void check_against_differences(const Rule& rule) {
  const Tensors gradients = gradients_of(rule, inputs_of(rule, float64, cpu()));
  const Tensors inputs = inputs_of(rule, float64, cpu());
  const Tensor weights = weights_for(rule.function(inputs));
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = inputs[i].shape();
    ASSERT_EQ(gradients[i].shape(), shape);
    // Each element of a small input is moved alone, and a large input in a few random directions.
    const bool is_small = inputs[i].size() <= 64;
    for (std::int64_t probe = 0; probe < (is_small ? inputs[i].size() : 4); ++probe) {
      const Tensor direction =
          is_small ? counting(shape) == probe : noise(shape, 10 + probe, float64, cpu());
      const auto value_at = [&](double distance) {
        Tensors moved = inputs;
        moved[i] = inputs[i] + direction.astype(float64) * distance;
        return sum(rule.function(moved) * weights).item();
      };
      constexpr double step = 1e-6;
      const double slope = (value_at(step) - value_at(-step)) / (2 * step);
      ASSERT_NEAR(sum(gradients[i] * direction).item(), slope, 1e-6 * (1 + std::abs(slope)))
          << "input " << i << ", probe " << probe;
    }
  }
}

double norm(const Tensor& x) { return std::sqrt(sum(x * x).item()); }

void check_against_float64(const Rule& rule, DType dtype, Device device, double bound) {
  const Tensors inputs = inputs_of(rule, dtype, device);
  const Tensors gradients = gradients_of(rule, inputs);
  set_default_device(cpu());
  Tensors exact_inputs;
  for (const Tensor& input : inputs) exact_inputs.push_back(tensor(input, {float64, cpu()}));
  const Tensors expected = gradients_of(rule, exact_inputs);
  set_default_device(device);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    ASSERT_EQ(gradients[i].dtype(), dtype);
    ASSERT_EQ(gradients[i].device(), device);
    EXPECT_LE(norm(gradients[i].to(cpu()) - expected[i]), bound * norm(expected[i]))
        << "input " << i;
  }
}

void check(const std::vector<Rule>& rules, Device device) {
  const bool takes_all =
      !device.is_software() || device == cpu() || !setting("TREADLE_TEST_ALL_GRADIENTS").empty();
  bool ran = false;
  for (const Rule& rule : rules) {
    if (!takes_all && !rule.is_core) continue;
    SCOPED_TRACE(rule.name);
    ran = true;
    if (device == cpu()) check_against_differences(rule);
    check_against_float64(rule, float32, device, 1e-5);
    if (device == cpu()) check_against_float64(rule, float16, device, 2e-2);
  }
  if (!ran) GTEST_SKIP() << "a software GPU takes these only with TREADLE_TEST_ALL_GRADIENTS=1";
}

DEVICE_TEST(GradientRules, CaseList) { check(case_list_rules(), device); }
DEVICE_TEST(GradientRules, Elementwise) { check(elementwise_rules(), device); }
DEVICE_TEST(GradientRules, Layout) { check(layout_rules(), device); }
DEVICE_TEST(GradientRules, Axes) { check(axis_rules(), device); }
DEVICE_TEST(GradientRules, Products) { check(product_rules(), device); }
DEVICE_TEST(GradientRules, Windows) { check(window_rules(), device); }
DEVICE_TEST(GradientRules, Layers) { check(layer_rules(), device); }

CPU_TEST(GradientRules, AnInfinityAtTheEdgeReachesOnlyTheTapsThatReadIt) {
  const Tensor x = ones({2, 3, 20, 20});
  x(1, Slice{}, 0, 0).assign(HUGE_VAL);
  const Tensor weight = ones({4, 3, 3, 3}).requires_grad(true);
  conv2d(x, weight, {.padding = 1}).backward(ones({2, 4, 20, 20}));
  constexpr float endless = HUGE_VALF;
  EXPECT_EQ(floats(weight.grad()(3, 2)),
            (Floats{endless, endless, 722, endless, endless, 760, 722, 760, 722}));
}

CPU_TEST(GradientRules, SlopesOfTheCaseList) {
  for (const cases::GradientCase& each : cases::gradient_cases()) {
    for (const cases::Slope& slope : each.slopes) {
      const Tensor x = full({}, slope.at).requires_grad(true);
      each.call({{x}, {}, device}).backward();
      EXPECT_EQ(x.grad().item(), slope.value) << each.name << " at " << slope.at;
    }
  }
}

CPU_TEST(GradientRules, DrawnConvolutions) {
  static ConvOptions options;
  std::mt19937_64 random(number_setting("TREADLE_PROPERTY_SEED", 1));
  const auto draw = [&](std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(random() % (high - low + 1));
  };
  const std::array functions{+F(conv1d(a, b, options)), +F(conv2d(a, b, options)),
                             +F(conv3d(a, b, options))};
  for (int run = 0; run < 60; ++run) {
    options = {.stride = {}, .dilation = {}, .groups = draw(1, 3)};
    const std::int64_t channels = draw(1, 5);
    Shape image{draw(1, 2), channels * options.groups};
    Shape weight{draw(1, 18) * options.groups, channels};
    Dims padding;
    for (int axis = 0; axis <= run % 3; ++axis) {
      weight.push_back(draw(1, 4 - run % 3));
      options.stride.push_back(run % 2 == 0 ? 1 : draw(1, 4));
      options.dilation.push_back(draw(1, 3));
      padding.push_back(draw(0, 3));
      const std::int64_t reach = (weight.back() - 1) * options.dilation.back() + 1;
      image.push_back(std::max<std::int64_t>(reach - 2 * padding.back(), 1) +
                      draw(0, 40 >> run % 3 * 2));
    }
    options.padding = padding;
    SCOPED_TRACE(testing::Message()
                 << image << weight << options.stride << padding << options.dilation);
    const Rule rule{"", {image, weight}, functions[run % 3]};
    check_against_differences(rule);
    check_against_float64(rule, float32, device, 1e-5);
  }
}

#undef F

}  // namespace
}  // namespace treadle::suite
