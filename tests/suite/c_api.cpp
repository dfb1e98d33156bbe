// The C functions must pass each argument on to the C++ ones, which the case list checks.
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "suite/harness.hpp"
#include "treadle/treadle.h"

namespace treadle::suite {
namespace {

/// Owns a C tensor, and converts to and from C++ through borrowed memory.
class Handle {
 public:
  Handle() = default;
  Handle(const Tensor& x) : source_(x) {
    EXPECT_EQ(treadle_from_blob(x.data_ptr(), x.shape().data(), x.strides().data(), x.ndim(), 0,
                                static_cast<treadle_dtype>(x.dtype()), nullptr, 0, nullptr, nullptr,
                                &raw),
              TREADLE_OK);
  }
  Handle(double number) { treadle_real(number, &raw); }
  ~Handle() { treadle_tensor_release(raw); }
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;

  operator treadle_tensor*() const { return raw; }

  void expect(const Tensor& expected) const {
    std::int32_t ndim = 0;
    const std::int64_t* shape = nullptr;
    treadle_dtype dtype = -1;
    ASSERT_EQ(treadle_layout(raw, &ndim, &shape, nullptr), TREADLE_OK) << treadle_last_error();
    EXPECT_EQ(Shape(Integers(shape, shape + ndim)), expected.shape());
    treadle_dtype_of(raw, &dtype);
    EXPECT_EQ(dtype, static_cast<treadle_dtype>(expected.dtype()));
    Floats values(expected.size());
    EXPECT_EQ(treadle_read(raw, TREADLE_FLOAT32, values.data(), expected.size()), TREADLE_OK);
    EXPECT_EQ(values, floats(expected));
  }

  treadle_tensor* raw = nullptr;

 private:
  Tensor source_;
};

void expect_failure(treadle_status status, treadle_status expected, const std::string& part) {
  EXPECT_EQ(status, expected);
  expect_mentions(treadle_last_error(), {part});
}

void expect_result(int line, treadle_status status, Handle& result, const Tensor& expected) {
  SCOPED_TRACE("line " + std::to_string(line));
  ASSERT_EQ(status, TREADLE_OK) << treadle_last_error();
  result.expect(expected);
  treadle_tensor_release(std::exchange(result.raw, nullptr));
}

/// The C function `name`, with these arguments and a new result, must give `expected`.
#define SAME(expected, name, ...) \
  expect_result(__LINE__, treadle_##name(__VA_ARGS__, &result.raw), result, expected)

const std::int64_t one[] = {1};
const std::int64_t one_two[] = {1, 2};
const std::int64_t two_one[] = {2, 1};
const std::int64_t two_three[] = {2, 3};
const std::uint64_t seed = 7;
const double half = 0.5;

CPU_TEST(C, ElementwiseOperationsAndReductions) {
  const Tensor x = counting({2, 3}) + 0.5;
  const Tensor y = counting(3) * 1.5 - 0.5;
  const Tensor signed_x = x - 3;
  const Handle a(x), b(y), s(signed_x);
  Handle result;
  std::int32_t op = 0;
  for (const auto function : {treadle_add, treadle_subtract, treadle_multiply, treadle_divide,
                              treadle_pow, treadle_maximum, treadle_minimum, treadle_equal,
                              treadle_not_equal, treadle_less, treadle_less_equal, treadle_greater,
                              treadle_greater_equal, treadle_logical_and, treadle_logical_or}) {
    const Tensor expected = binary(static_cast<BinaryOp>(op), x, y);
    expect_result(__LINE__, function(a, b, &result.raw), result, expected);
    SAME(expected, binary, op++, a, b);
  }
  SAME(activation(signed_x, {ActivationKind::elu, half}), activation, s, TREADLE_ELU, &half);
  SAME(log_softmax(x), activation, a, TREADLE_LOG_SOFTMAX, nullptr);
  SAME(rsqrt(x), rsqrt, a);
  SAME(clip(x, std::nullopt, 2), clip, a, nullptr, Handle(2));
  SAME(where(x > 2, 1.0, y), where, Handle(x > 2), Handle(1), b);
  SAME(leaky_relu(signed_x, {0.3}), leaky_relu, s, 0.3);
  SAME(prelu(signed_x, y), prelu, s, b);
  SAME(elu(signed_x, {2}), elu, s, 2);
  SAME(softplus(x, {2, 3}), softplus, a, 2, 3);
  SAME(gelu(x, {"tanh"}), gelu, a, "tanh");
  SAME(softmax(x, {.axis = std::nullopt}), softmax, a, nullptr, 0);
  SAME(log_softmax(x, 1), log_softmax, a, one, 1);
  SAME(sum(x), sum, a, nullptr, 0, 0);
  SAME(argmax(x, {1, true}), argmax, a, one, 1, 1);
  SAME(var(x, {1, 1, true}), var, a, one, 1, 1, 1);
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
  SAME(conv2d(x, w, row, {{1, 2}, {2, 3}, {2, 1}, 2}), conv2d, image, weight, four, one_two,
       two_three, two_one, 2);
  const std::int64_t same = TREADLE_PADDING_SAME;
  const Tensor taps = counting({2, 7, 3});
  SAME(conv1d(x(0), taps, {.padding = "same"}), conv1d, Handle(x(0)), Handle(taps), nullptr,
       nullptr, &same, nullptr, 1);
  SAME(max_pool2d(x, {2, 3}, {{1, 2}, 0, {2, 1}, true}), max_pool2d, image, two_three, one_two,
       nullptr, two_one, 1);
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
  SAME(cross_entropy(m, labels, row, {3, "none", 0.25}), cross_entropy, square, Handle(labels),
       four, 3, "none", 0.25);
  SAME(dropout(x, {0.25, true, seed}), dropout, image, 0.25, 1, &seed);
}

CPU_TEST(C, AnOutThatIsGivenIsWritten) {
  const Tensor x = counting(3);
  Handle a(x);
  const treadle_tensor* before = a;
  EXPECT_EQ(treadle_add(a, Handle(1), &a.raw), TREADLE_OK);
  EXPECT_EQ(a.raw, before);
  EXPECT_EQ(floats(x), (Floats{1, 2, 3}));
}

CPU_TEST(C, FailuresBecomeStatusesWithAMessageForEachThread) {
  const Handle a(counting({2, 3}));
  Handle result;
  treadle_device* found = nullptr;
  std::int64_t number = 0;
  expect_failure(treadle_relu(nullptr, &result.raw), TREADLE_ARGUMENT_ERROR, "treadle_relu: ");
  expect_failure(treadle_relu(a, nullptr), TREADLE_ARGUMENT_ERROR, "out must not be null");
  expect_failure(treadle_relu(Handle(1), &result.raw), TREADLE_ARGUMENT_ERROR, "plain number");
  expect_failure(treadle_astype(a, 256, &result.raw), TREADLE_ARGUMENT_ERROR, "got 256");
  expect_failure(treadle_reshape(a, one, 17, &result.raw), TREADLE_ARGUMENT_ERROR, "got 17");
  expect_failure(treadle_reshape(a, nullptr, 1, &result.raw), TREADLE_ARGUMENT_ERROR, "null");
  expect_failure(treadle_index(a, 2, 0, &result.raw), TREADLE_SHAPE_ERROR, "axis 2");
  expect_failure(treadle_read(a, TREADLE_INT64, &number, 1), TREADLE_ARGUMENT_ERROR, "size 6");
  expect_failure(treadle_stat(nullptr, -1, &number), TREADLE_ARGUMENT_ERROR, "got -1");
  expect_failure(treadle_take(a, a, nullptr, &result.raw), TREADLE_DTYPE_ERROR, "take: ");
  expect_failure(treadle_device_find("gpu", &found), TREADLE_DEVICE_ERROR, "\"gpu\"");
  expect_failure(treadle_load("absent.npy", nullptr, &result.raw), TREADLE_FILE_ERROR, "absent");
  number = std::int64_t{1} << 50;
  expect_failure(treadle_empty(&number, 1, TREADLE_UINT8, nullptr, &result.raw),
                 TREADLE_OUT_OF_MEMORY, std::to_string(number));
  expect_failure(treadle_matmul(a, a, &result.raw), TREADLE_SHAPE_ERROR, "(2, 3) and (2, 3)");
  EXPECT_EQ(result.raw, nullptr);
  std::thread([] {
    EXPECT_STREQ(treadle_last_error(), "");
    expect_failure(treadle_set_num_threads(-1), TREADLE_ARGUMENT_ERROR, "set_num_threads");
  }).join();
  expect_mentions(treadle_last_error(), {"matmul"});
}

CPU_TEST(C, ACompiledFunctionIsTracedOnceAndPassesItsFailureOn) {
  int traces = 0;
  const treadle_function square = [](void* count, treadle_tensor* const* x, treadle_tensor** y) {
    ++*static_cast<int*>(count);
    return treadle_matmul(x[0], x[0], y);
  };
  treadle_compiled* compiled = nullptr;
  ASSERT_EQ(treadle_compile(square, &traces, 1, 1, &compiled), TREADLE_OK);
  Handle result;
  for (const Tensor& x : {counting({2, 2}), counting({2, 2}) + 1}) {
    const Handle a(x);
    SAME(matmul(x, x), compiled_call, compiled, &a.raw);
  }
  EXPECT_EQ(traces, 1);
  const Handle oblong(counting({2, 3}));
  expect_failure(treadle_compiled_call(compiled, &oblong.raw, &result.raw), TREADLE_SHAPE_ERROR,
                 "matmul: ");
  treadle_compiled_release(compiled);
}

CPU_TEST(C, NamedTensorsGoThroughAFile) {
  const std::string path = testing::TempDir() + std::to_string(getpid()) + "c.safetensors";
  const Handle a(counting(3)), b(counting({2, 2}));
  const std::array<treadle_tensor*, 2> tensors{a, b};
  expect_failure(treadle_save_all(path.c_str(), std::array{"a", "a"}.data(), tensors.data(), 2),
                 TREADLE_ARGUMENT_ERROR, "twice");
  ASSERT_EQ(treadle_save_all(path.c_str(), std::array{"a", "b"}.data(), tensors.data(), 2),
            TREADLE_OK);
  treadle_named_tensors* all = nullptr;
  ASSERT_EQ(treadle_load_all(path.c_str(), nullptr, &all), TREADLE_OK);
  std::filesystem::remove(path);
  const char* const* names = nullptr;
  std::int64_t count = 0;
  ASSERT_EQ(treadle_named_tensors_list(all, &names, &count), TREADLE_OK);
  ASSERT_EQ(count, 2);
  Handle result;
  SAME(counting({2, 2}), named_tensors_get, all, names[1]);
  expect_failure(treadle_named_tensors_get(all, "c", &result.raw), TREADLE_ARGUMENT_ERROR, "\"c\"");
  treadle_named_tensors_release(all);
}

CPU_TEST(C, AStepOfTraining) {
  const Handle weight(tensor({1.0f, -2.0f}));
  Handle squares, loss, result;
  ASSERT_EQ(treadle_set_requires_grad(weight, 1), TREADLE_OK) << treadle_last_error();
  treadle_optimizer* optimizer = nullptr;
  ASSERT_EQ(treadle_sgd(&weight.raw, 1, 0.25, 0, 0, 0, &optimizer), TREADLE_OK);
  treadle_multiply(weight, weight, &squares.raw);
  treadle_sum(squares, nullptr, 0, 0, &loss.raw);
  ASSERT_EQ(treadle_backward(loss, nullptr), TREADLE_OK) << treadle_last_error();
  SAME(tensor({2.0f, -4.0f}), grad, weight);
  EXPECT_EQ(treadle_optimizer_step(optimizer), TREADLE_OK);
  SAME(tensor({0.5f, -1.0f}), detach, weight);
  treadle_optimizer_zero_grad(optimizer);
  treadle_optimizer_release(optimizer);
  EXPECT_EQ(treadle_grad(weight, &result.raw), TREADLE_OK);
  EXPECT_EQ(result.raw, nullptr);

  EXPECT_NE(treadle_assign(weight, Handle(3)), TREADLE_OK);
  treadle_scope* scope = nullptr;
  treadle_no_grad_scope(&scope);
  EXPECT_EQ(treadle_assign(weight, Handle(3)), TREADLE_OK);
  treadle_scope_release(scope);
  std::array<double, 2> values{};
  EXPECT_EQ(treadle_read(weight, TREADLE_FLOAT64, values.data(), 2), TREADLE_OK);
  EXPECT_EQ(values[1], 3);
}

DEVICE_TEST(C, AKernelOfTheUsers) {
  if (device.kind() == DeviceKind::cpu) GTEST_SKIP() << "needs a GPU";
  treadle_kernel* kernel = nullptr;
  ASSERT_EQ(treadle_kernel_create("bump", "float* x, float step",
                                  "if (global_id(0) < 2u) x[global_id(0)] += step;", nullptr,
                                  nullptr, &kernel),
            TREADLE_OK);
  Handle x;
  treadle_zeros(two_three + 1, 1, TREADLE_FLOAT32, nullptr, &x.raw);
  EXPECT_EQ(treadle_kernel_set_argument(kernel, 1, Handle(4)), TREADLE_OK);
  EXPECT_EQ(treadle_kernel_run(kernel, &x.raw, 1, two_one, 1), TREADLE_OK) << treadle_last_error();
  const Integers single{1, 1, 1};
  EXPECT_EQ(treadle_kernel_launch(kernel, &x.raw, 1, single.data(), single.data(), 0, nullptr),
            TREADLE_OK);
  x.expect(tensor({8.0f, 4.0f, 0.0f}));
  treadle_kernel_release(kernel);
}

DEVICE_TEST(C, DevicesStreamsAndEvents) {
  treadle_device* found = nullptr;
  std::int64_t value = -1;
  ASSERT_EQ(treadle_device_find(to_string(device).c_str(), &found), TREADLE_OK);
  treadle_device_property(found, TREADLE_PROPERTY_MEMORY, &value);
  EXPECT_EQ(value, device.memory());
  treadle_stat(found, TREADLE_STAT_PEAK_BYTES, &value);
  EXPECT_EQ(value, stats(device).peak_bytes);

  const Stream usual = current_stream(device);
  treadle_stream* stream = nullptr;
  treadle_scope* scope = nullptr;
  treadle_event* event = nullptr;
  Handle result;
  ASSERT_EQ(treadle_stream_create(found, &stream), TREADLE_OK);
  ASSERT_EQ(treadle_stream_scope(stream, &scope), TREADLE_OK);
  EXPECT_TRUE(current_stream(device) != usual);
  SAME(counting(6), to, Handle(counting(6, "cpu")), found);
  treadle_scope_release(scope);
  EXPECT_TRUE(current_stream(device) == usual);
  int is_done = 0;
  ASSERT_EQ(treadle_event_create(stream, &event), TREADLE_OK);
  treadle_stream_release(stream);
  treadle_event_synchronize(event);
  treadle_event_is_done(event, &is_done);
  EXPECT_EQ(is_done, 1);
  treadle_event_release(event);
}

DEVICE_TEST(C, FlatLaunchers) {
  if (device.kind() == DeviceKind::vulkan || device.kind() == DeviceKind::metal) {
    GTEST_SKIP() << "its memory cannot be shared";
  }
  const Tensor x = tensor({-2.0f, -1.0f, 0.5f, 1.0f, 2.0f, 3.0f});
  const Tensor y = tensor({1.0f, 2.0f, 4.0f, 8.0f, -1.0f, -2.0f});
  const Tensor z = empty(6);
  const Tensor narrow = empty(6, {float16});
  void* a = native_memory(x).pointer;
  void* b = native_memory(y).pointer;
  void* out = native_memory(z).pointer;
  treadle_stream* stream = nullptr;
  ASSERT_EQ(treadle_current_stream(nullptr, &stream), TREADLE_OK);
  const auto expect = [&](treadle_status status, const Floats& values) {
    EXPECT_EQ(status, TREADLE_OK) << treadle_last_error();
    EXPECT_EQ(floats(z), values);
  };
  constexpr treadle_dtype f32 = TREADLE_FLOAT32;
  expect(treadle_flat_add(f32, a, b, out, 6, stream), {-1, 1, 4.5, 9, 1, 1});
  expect(treadle_flat_subtract(f32, a, b, out, 6, stream), {-3, -3, -3.5, -7, 3, 5});
  expect(treadle_flat_multiply(f32, a, b, out, 6, stream), {-2, -2, 2, 8, -2, -6});
  expect(treadle_flat_divide(f32, a, b, out, 6, stream), {-2, -0.5, 0.125, 0.125, -2, -1.5});
  expect(treadle_flat_sigmoid(f32, a, out, 6, stream), floats(sigmoid(x)));
  expect(treadle_flat_tanh(f32, a, out, 6, stream), floats(tanh(x)));
  expect(treadle_flat_gelu(f32, a, out, 6, stream), floats(gelu(x)));
  expect(treadle_flat_relu(f32, a, out, 6, stream), {0, 0, 0.5, 1, 2, 3});
  expect(treadle_flat_multiply_scalar(f32, out, 2, out, 5, stream), {0, 0, 1, 2, 4, 3});
  expect(treadle_flat_transpose(f32, out, out, 2, 3, stream), {0, 2, 0, 4, 1, 3});
  EXPECT_EQ(treadle_flat_f32_to_f16(b, native_memory(narrow).pointer, 6, stream), TREADLE_OK);
  expect(treadle_flat_f16_to_f32(native_memory(narrow).pointer, out, 6, stream), floats(y));
  EXPECT_EQ(floats(narrow), floats(y));
  expect(treadle_flat_relu(f32, nullptr, nullptr, 0, stream), floats(y));
  expect_failure(treadle_flat_relu(f32, nullptr, out, 6, stream), TREADLE_ARGUMENT_ERROR, "null");
  expect_failure(treadle_flat_relu(f32, a, out, -1, stream), TREADLE_SHAPE_ERROR, "-1");
  treadle_stream_release(stream);
}

}  // namespace
}  // namespace treadle::suite
