// The C API's handles, errors, files, devices and streams.
#include <unistd.h>
#include <cmath>

#include <filesystem>
#include <thread>

#include "api/c_handles.hpp"

namespace treadle::suite::c {
namespace {

CPU_TEST(C, HandlesAndWhatTheyTell) {
  const Tensor x = counting({2, 3});
  const Handle a(x);
  Handle result, shared, large;
  ASSERT_EQ(treadle_tensor_share(a, &shared.raw), TREADLE_OK);
  void* pointer = nullptr;
  std::int64_t number = -1;
  treadle_native_memory(shared, &pointer, &number);
  EXPECT_EQ(std::pair(pointer, number), std::pair(x.data_ptr(), std::int64_t{0}));
  treadle_size(shared, &number);
  EXPECT_EQ(number, 6);
  SAME(x, copy, shared);
  treadle_integer(INT64_MAX, &large.raw);
  treadle_subtract(large, Handle(tensor({std::int64_t{1}})), &result.raw);
  treadle_read(result, TREADLE_INT64, &number, 1);
  EXPECT_EQ(number, INT64_MAX - 1);

  const std::string path = testing::TempDir() + std::to_string(getpid()) + "c.npy";
  ASSERT_EQ(treadle_save(path.c_str(), a), TREADLE_OK);
  EXPECT_EQ(floats(load(path)), floats(x));
  std::filesystem::remove(path);
  EXPECT_EQ(treadle_c_version(), TREADLE_C_VERSION);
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

CPU_TEST(C, AFileKeepsItsOrderAndMetadata) {
  using Texts = std::vector<std::string>;
  const std::string path = testing::TempDir() + std::to_string(getpid()) + "c.npz";
  const Handle x(counting(3));
  const std::array<treadle_tensor*, 3> tensors{x, x, x};
  ASSERT_EQ(
      treadle_save_all_with(path.c_str(), std::array{"w", "b", "a"}.data(), tensors.data(), 3,
                            std::array{"format", "epoch"}.data(), std::array{"pt", "3"}.data(), 2),
      TREADLE_OK);
  const char* const* names = nullptr;
  const char* const* values = nullptr;
  std::int64_t count = 0;
  treadle_metadata* metadata = nullptr;
  ASSERT_EQ(treadle_load_metadata(path.c_str(), &metadata), TREADLE_OK);
  ASSERT_EQ(treadle_metadata_list(metadata, &names, &values, &count), TREADLE_OK);
  EXPECT_EQ(Texts(names, names + count), Texts({"format", "epoch"}));
  EXPECT_EQ(Texts(values, values + count), Texts({"pt", "3"}));
  treadle_metadata_release(metadata);

  treadle_named_tensors* all = nullptr;
  ASSERT_EQ(treadle_load_all_with(path.c_str(), nullptr, nullptr, 0, nullptr, &all), TREADLE_OK);
  treadle_named_tensors_list(all, &names, &count);
  EXPECT_EQ(Texts(names, names + count), Texts({"w", "b", "a"}));
  treadle_named_tensors_release(all);

  const treadle_dtype narrow = TREADLE_FLOAT16;
  ASSERT_EQ(treadle_load_all_with(path.c_str(), nullptr, std::array{"b"}.data(), 1, &narrow, &all),
            TREADLE_OK);
  treadle_named_tensors_list(all, &names, &count);
  EXPECT_EQ(count, 1);
  Handle result;
  SAME(counting(3).astype(float16), named_tensors_get, all, "b");
  treadle_named_tensors_release(all);
  std::filesystem::remove(path);
}

CPU_TEST(C, TextInAFileIsNeverCutAtANull) {
  const std::string path = testing::TempDir() + std::to_string(getpid()) + "null.safetensors";
  const std::string text("a\0b", 3);
  save_all(path, {{text, counting(1)}}, {.metadata = {{"a", text}}});
  treadle_named_tensors* all = nullptr;
  treadle_metadata* metadata = nullptr;
  expect_failure(treadle_load_all(path.c_str(), nullptr, &all), TREADLE_ARGUMENT_ERROR, "null");
  expect_failure(treadle_load_metadata(path.c_str(), &metadata), TREADLE_ARGUMENT_ERROR, "null");
  std::filesystem::remove(path);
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

CPU_TEST(C, ClippedAndSkippedSteps) {
  const Handle weight(tensor({1.0f, -2.0f}));
  Handle result;
  treadle_set_requires_grad(weight, 1);
  treadle_optimizer* optimizer = nullptr;
  ASSERT_EQ(treadle_sgd(&weight.raw, 1, 1, 0, 0, 0, &optimizer), TREADLE_OK);
  treadle_backward(weight, Handle(tensor({768.0f, 1024.0f})));
  SAME(tensor(1280.0), clip_grad_norm, &weight.raw, 1, 5, 2);
  SAME(tensor(true), optimizer_step_if_finite, optimizer);
  treadle_backward(weight, Handle(tensor({0.0f, NAN})));
  SAME(tensor(false), optimizer_step_if_finite, optimizer);
  SAME(tensor({-2.0f, -6.0f}), detach, weight);
  treadle_optimizer_release(optimizer);
}

CPU_TEST(C, AValuePastInt64) {
  Handle result;
  const std::int64_t size = 1;
  SAME(tensor({std::uint64_t{3} << 62U}), full, &size, 1, 0x3p62, TREADLE_UINT64, nullptr);
  SAME(tensor({std::int8_t{-128}}), full, &size, 1, -128, TREADLE_INT8, nullptr);
}

CPU_TEST(C, AdamWTakesANewRate) {
  const Handle weight(tensor({1.0f, -2.0f}));
  Handle result;
  treadle_set_requires_grad(weight, 1);
  treadle_optimizer* optimizer = nullptr;
  ASSERT_EQ(treadle_adamw(&weight.raw, 1, 9, 0, 0, 0, 2, &optimizer), TREADLE_OK);
  EXPECT_EQ(treadle_optimizer_set_lr(optimizer, 0.25), TREADLE_OK);
  treadle_backward(weight, Handle(tensor({4.0f, -4.0f})));
  treadle_optimizer_step(optimizer);
  // The decay halves it, and with no memory of earlier steps it moves by the rate.
  SAME(tensor({0.25f, -0.75f}), detach, weight);
  treadle_optimizer_release(optimizer);
  treadle_zero_grad(weight);
  treadle_grad(weight, &result.raw);
  EXPECT_EQ(result.raw, nullptr);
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

DEVICE_TEST(C, WaitingAndMemory) {
  treadle_device* usual = nullptr;
  treadle_device* found = nullptr;
  Handle x, refused;
  treadle_default_device(&usual);
  ASSERT_EQ(treadle_empty(two_three, 2, TREADLE_FLOAT32, nullptr, &x.raw), TREADLE_OK);
  treadle_device_of(x, &found);
  EXPECT_EQ(found, usual);
  int answer = -1;
  treadle_device_supports(usual, TREADLE_FLOAT64, &answer);
  EXPECT_EQ(answer, device.supports(float64) ? 1 : 0);

  treadle_stream* stream = nullptr;
  std::array<treadle_event*, 2> events{};
  double seconds = -1;
  ASSERT_EQ(treadle_stream_create(usual, &stream), TREADLE_OK);
  for (treadle_event*& event : events) treadle_event_create(stream, &event);
  EXPECT_EQ(treadle_stream_wait(stream, events[0]), TREADLE_OK);
  EXPECT_EQ(treadle_stream_prepare_read(stream, x), TREADLE_OK);
  EXPECT_EQ(treadle_stream_prepare_write(stream, x), TREADLE_OK);
  EXPECT_EQ(treadle_stream_synchronize(stream), TREADLE_OK);
  treadle_event_seconds_since(events[1], events[0], &seconds);
  EXPECT_GE(seconds, 0);
  for (treadle_event* event : events) treadle_event_release(event);
  treadle_stream_release(stream);

  EXPECT_EQ(treadle_synchronize(usual), TREADLE_OK);
  EXPECT_EQ(treadle_trim(usual), TREADLE_OK);
  EXPECT_EQ(stats(device).bytes_cached, 0);
  treadle_set_memory_limit(usual, 1);
  expect_failure(treadle_empty(two_three, 2, TREADLE_FLOAT32, usual, &refused.raw),
                 TREADLE_OUT_OF_MEMORY, "a limit of 1");
  treadle_set_memory_limit(usual, 0);
}

CPU_TEST(C, TheListOfDevicesAndWhatTheCpuRefuses) {
  treadle_device* first = nullptr;
  treadle_device* cpu = nullptr;
  std::int64_t count = 0;
  treadle_device_count(&count);
  EXPECT_EQ(count, std::ssize(devices()));
  treadle_device_at(0, &first);
  treadle_device_find("cpu", &cpu);
  EXPECT_EQ(first, cpu);
  EXPECT_EQ(treadle_set_default_device(cpu), TREADLE_OK);
  expect_failure(treadle_device_at(count, &first), TREADLE_ARGUMENT_ERROR, "position");
  expect_failure(treadle_opencl_device(nullptr, &first), TREADLE_ARGUMENT_ERROR, "null");

  treadle_stream* stream = nullptr;
  void* native = nullptr;
  expect_failure(treadle_stream_wrap(cpu, nullptr, &stream), TREADLE_DEVICE_ERROR, "Stream.wrap");
  treadle_current_stream(cpu, &stream);
  expect_failure(treadle_stream_native(stream, &native), TREADLE_DEVICE_ERROR, "Stream.native");
  treadle_stream_release(stream);
  treadle_kernel* kernel = nullptr;
  expect_failure(treadle_kernel_create_native("k", "", TREADLE_CPU, "text", &kernel),
                 TREADLE_ARGUMENT_ERROR, "native source is for GPUs");
  treadle_scope* scope = nullptr;
  expect_failure(treadle_precision_scope(2, &scope), TREADLE_ARGUMENT_ERROR, "got 2");
  EXPECT_EQ(treadle_precision_scope(TREADLE_PRECISION_TF32, &scope), TREADLE_OK);
  treadle_scope_release(scope);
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
}  // namespace treadle::suite::c
