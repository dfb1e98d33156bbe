// The C functions must pass each argument on to the C++ ones, which the case list checks.
#include "api/c_handles.hpp"

namespace treadle::suite::c {
namespace {

CPU_TEST(C, ElementwiseOperationsAndReductionsOutsideTheTable) {
  const Tensor x = counting({2, 3}) + 0.5;
  const Tensor y = counting(3) * 1.5 - 0.5;
  const Tensor signed_x = x - 3;
  const Handle a(x), b(y), s(signed_x);
  Handle result;
  for (std::int32_t op = TREADLE_ADD; op <= TREADLE_LOGICAL_OR; ++op) {
    SAME(binary(static_cast<BinaryOp>(op), x, y), binary, op, a, b);
  }
  SAME(activation(signed_x, {ActivationKind::elu, half}), activation, s, TREADLE_ELU, &half);
  SAME(log_softmax(x), activation, a, TREADLE_LOG_SOFTMAX, nullptr);
  SAME(clip(x, std::nullopt, 2), clip, a, nullptr, Handle(2));
  SAME(where(x > 2, 1.0, y), where, Handle(x > 2), Handle(1), b);
  SAME(prelu(signed_x, y), prelu, s, b);
  SAME(round(x / 7, {.decimals = 2}), round, Handle(x / 7), 2);
  SAME(glu(x, {.axis = 0}), glu, a, 0);
  SAME(gelu(x, {"tanh"}), gelu, a, "tanh");
  SAME(var(x, {.axis = 1, .ddof = 1, .keepdims = true}), var, a, one, 1, 1, 1);
}

CPU_TEST(C, CreationAndLayout) {
  const Tensor x = counting({2, 3});
  const Tensor picks = tensor({{2, 0}, {1, 1}});
  const Handle a(x);
  Handle result;
  SAME(zeros({2, 3}, {bool_}), zeros, two_three, 2, TREADLE_BOOL, nullptr);
  SAME(ones({}, {bfloat16}), ones, nullptr, 0, TREADLE_BFLOAT16, nullptr);
  SAME(full(2, 9, {uint8}), full, two_three, 1, 9, TREADLE_UINT8, nullptr);
  SAME(arange(1, 9, 3), arange, 1, 9, 3, TREADLE_INT64, nullptr);
  SAME(rand({2, 3}, {.seed = seed}), rand, two_three, 2, &seed, TREADLE_FLOAT32, nullptr);
  SAME(randn({2, 3}, {.seed = seed}), randn, two_three, 2, &seed, TREADLE_FLOAT32, nullptr);
  SAME(x.astype(float16), astype, a, TREADLE_FLOAT16);
  SAME(x(Slice{}, 2), index, a, -1, 2);
  SAME(x(Slice{}, Slice{.step = -2}), slice, a, 1, INT64_MAX, INT64_MIN, -2);
  SAME(x(0, Slice{1}).reshape({2, 1}), reshape, Handle(x(0, Slice{1})), two_one, 2);
  SAME(broadcast_to(x(0), {2, 3}), broadcast_to, Handle(x(0)), two_three, 2);
  SAME(flatten(x), flatten, a, 0, -1);
  SAME(transpose(x), transpose, a, nullptr, 0);
  SAME(transpose(x), matrix_transpose, a);
  SAME(contiguous(transpose(x)), contiguous, Handle(transpose(x)));
  SAME(transpose(x), swapaxes, a, 0, 1);
  SAME(expand_dims(x, {1, 2}), expand_dims, a, one_two, 2);
  SAME(x, squeeze, Handle(expand_dims(x, 1)), one, 1);
  const std::array<treadle_tensor*, 2> twice{a, a};
  SAME(concatenate({x, x}, {1}), concatenate, twice.data(), 2, 1);
  SAME(stack({x, x}, {2}), stack, twice.data(), 2, 2);
  SAME(pad(x, {{1, 2}, {2, 3}}, {.constant_values = 8}), pad, a, one_two, two_three, nullptr, 8);
  SAME(take(x, picks), take, a, Handle(picks), nullptr);
  SAME(take_along_axis(x, picks), take_along_axis, a, Handle(picks), one);

  std::array<treadle_tensor*, 2> parts{};
  ASSERT_EQ(treadle_split(a, 1, one, 2, parts.data()), TREADLE_OK);
  for (const int i : {0, 1}) {
    result.raw = parts.at(i);
    expect_result(__LINE__, TREADLE_OK, result, split(x, {1}, {1})[i]);
  }
  Integers shape(2);
  EXPECT_EQ(treadle_broadcast_shapes(two_one, 2, two_three + 1, 1, shape.data()), TREADLE_OK);
  EXPECT_EQ(shape, (Integers{2, 3}));
  std::array<int, 2> answers{0, 1};
  treadle_is_broadcastable(two_one, 2, two_three, 2, &answers[0]);
  treadle_is_broadcastable(one_two, 2, two_three, 2, &answers[1]);
  EXPECT_EQ(answers, (std::array{1, 0}));
}

CPU_TEST(C, NetworkOperations) {
  const Tensor x = randn({2, 4, 7, 8}, {.seed = 1});
  const Tensor w = randn({4, 2, 3, 3}, {.seed = 2});
  const Tensor row = counting(4) + 1;
  const Tensor m = x(0, 0, Slice{0, 4}, Slice{0, 4});
  const Tensor labels = tensor({0, 3, 1, 2});
  const Handle image(x), weight(w), four(row), square(m);
  Handle result;
  SAME(matmul(m, row), matmul, square, four);
  SAME(linear(row, m, row), linear, four, square, four);
  SAME(conv2d(x, w, row, {.stride = {1, 2}, .padding = {2, 3}, .dilation = {2, 1}, .groups = 2}),
       conv2d, image, weight, four, one_two, two_three, two_one, 2);
  const std::int64_t same = TREADLE_PADDING_SAME;
  const Tensor taps = counting({2, 7, 3});
  SAME(conv1d(x(0), taps, {.padding = "same"}), conv1d, Handle(x(0)), Handle(taps), nullptr,
       nullptr, &same, nullptr, 1);
  const Tensor cubes = counting({3, 2, 2, 2, 2});
  SAME(conv3d(x, cubes), conv3d, image, Handle(cubes), nullptr, nullptr, nullptr, nullptr, 1);
  SAME(max_pool2d(x, {2, 3},
                  {.stride = {1, 2}, .padding = 0, .dilation = {2, 1}, .ceil_mode = true}),
       max_pool2d, image, two_three, one_two, nullptr, two_one, 1);
  SAME(avg_pool2d(x, {2, 3}, {.ceil_mode = true, .divisor_override = 1}), avg_pool2d, image,
       two_three, nullptr, nullptr, 1, 0, one);
  SAME(adaptive_avg_pool2d(x, {2, 3}), adaptive_avg_pool2d, image, two_three);
  SAME(batch_norm(x, 0.5, row, 2.0, Operand(), {.eps = 0.25}), batch_norm, image, Handle(0.5), four,
       Handle(2), nullptr, 0, 0.1, 0.25);
  SAME(layer_norm(m, 4, Tensor(), row, {0.25}), layer_norm, square, row.shape().data(), 1, nullptr,
       four, 0.25);
  SAME(embedding(labels, m), embedding, Handle(labels), square);
  SAME(scaled_dot_product_attention(x, x + 1, x * 2, {.is_causal = true, .scale = half}),
       scaled_dot_product_attention, image, Handle(x + 1), Handle(x * 2), nullptr, 0, 1, &half, 0);
  const Tensor live = full({}, 2);
  SAME(scaled_dot_product_attention(x, x + 1, x * 2, {.is_causal = true, .key_lengths = live}),
       attention_with_key_lengths, image, Handle(x + 1), Handle(x * 2), nullptr, 0, 1, nullptr, 0,
       Handle(live));
  SAME(cross_entropy(m, labels, row, {3, "none", 0.25}), cross_entropy, square, Handle(labels),
       four, 3, "none", 0.25);
  SAME(dropout(x, {.p = 0.25, .training = true, .seed = seed}), dropout, image, 0.25, 1, &seed);
}

CPU_TEST(C, Layers) {
  const Tensor x = randn({2, 4, 7, 8}, {.seed = 1});
  const Tensor w = randn({4, 2, 3, 3}, {.seed = 2});
  const Tensor grid = randn({2, 3, 5, 2}, {.seed = 3});
  const Tensor row = counting(4) + 1;
  const Tensor m = x(0, 0, Slice{0, 4}, Slice{0, 4});
  const Tensor labels = tensor({0, 3, 1, 2});
  const Handle image(x), weight(w), four(row), square(m), lines(x(0));
  const std::int64_t three[]{2, 3, 4};
  const double factors[]{0.6, 1.3};
  Handle result;
  SAME(conv_transpose2d(x, w, row,
                        {.stride = {2, 3},
                         .padding = {2, 1},
                         .output_padding = {1, 2},
                         .groups = 2,
                         .dilation = {1, 2}}),
       conv_transpose2d, image, weight, four, two_three, two_one, one_two, 2, one_two);
  const Tensor taps = counting({7, 2, 3});
  SAME(conv_transpose1d(x(0), taps, {2}), conv_transpose1d, lines, Handle(taps), nullptr, two_one,
       nullptr, nullptr, 1, nullptr);
  const Tensor cubes = counting({2, 3, 2, 2, 2});
  SAME(conv_transpose3d(x, cubes, {.stride = {2, 3, 4}}), conv_transpose3d, image, Handle(cubes),
       nullptr, three, nullptr, nullptr, 1, nullptr);
  SAME(max_pool1d(x(0), 2, {.padding = 1}), max_pool1d, lines, two_one, nullptr, one, nullptr, 0);
  SAME(max_pool3d(x, {2, 3, 4}, {.ceil_mode = true}), max_pool3d, image, three, nullptr, nullptr,
       nullptr, 1);
  SAME(avg_pool1d(x(0), 2, {1}), avg_pool1d, lines, two_one, one, nullptr, 0, 1, nullptr);
  SAME(avg_pool3d(x, {2, 3, 4}), avg_pool3d, image, three, nullptr, nullptr, 0, 1, nullptr);
  SAME(adaptive_avg_pool1d(x(0), 2), adaptive_avg_pool1d, lines, three);
  SAME(adaptive_avg_pool3d(x, {2, 3, 4}), adaptive_avg_pool3d, image, three);
  SAME(interpolate(x, {.size = {2, 3}, .mode = "bicubic", .antialias = true}), interpolate, image,
       two_three, nullptr, "bicubic", 0, 0, 1);
  SAME(interpolate(x, {.scale_factor = {0.6, 1.3}, .recompute_scale_factor = true}), interpolate,
       image, nullptr, factors, nullptr, 0, 1, 0);
  SAME(grid_sample(x, grid, {"nearest", "border", true}), grid_sample, image, Handle(grid),
       "nearest", "border", 1);
  SAME(pixel_shuffle(x, 2), pixel_shuffle, image, 2);
  SAME(rms_norm(m, 4, row, {half}), rms_norm, square, row.shape().data(), 1, four, &half);
  SAME(group_norm(x, 2, Tensor(), row, {0.25}), group_norm, image, 2, nullptr, four, 0.25);
  SAME(instance_norm(x, m(0), row, row, Tensor(), {.use_input_stats = false, .eps = 0.25}),
       instance_norm, image, Handle(m(0)), four, four, nullptr, 0, 0.1, 0.25);
  SAME(normalize(x, {.p = 1, .axis = {1, 2}, .eps = 22}), normalize, image, 1, one_two, 2, 22);
  SAME(mse_loss(m, row, {"sum"}), mse_loss, square, four, "sum");
  SAME(l1_loss(m, row), l1_loss, square, four, nullptr);
  SAME(nll_loss(m, labels, row, {3, "none"}), nll_loss, square, Handle(labels), four, 3, "none");
  SAME(binary_cross_entropy_with_logits(m, m * m, m(0), {"none", row}),
       binary_cross_entropy_with_logits, square, Handle(m * m), Handle(m(0)), "none", four);
}

CPU_TEST(C, AnOutThatIsGivenIsWritten) {
  const Tensor x = counting(3);
  Handle a(x);
  const treadle_tensor* before = a;
  EXPECT_EQ(treadle_add(a, Handle(1), &a.raw), TREADLE_OK);
  EXPECT_EQ(a.raw, before);
  EXPECT_EQ(floats(x), (Floats{1, 2, 3}));
}

}  // namespace
}  // namespace treadle::suite::c
