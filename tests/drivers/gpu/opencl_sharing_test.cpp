// A program with an OpenCL context, queue and buffers of its own.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <gtest/gtest.h>

#include "treadle/treadle.hpp"

namespace treadle {
namespace {

using Floats = std::vector<float>;

template <class ErrorType, class Call>
void expect_refusal(const Call& call, const char* part) {
  try {
    call();
    ADD_FAILURE() << "no error about " << part;
  } catch (const ErrorType& error) {
    EXPECT_NE(std::string(error.what()).find(part), std::string::npos) << error.what();
  }
}

class OpenClSharing : public testing::Test {
 protected:
  void SetUp() override {
    try {
      const Stream stream(Device("opencl"));
      clGetCommandQueueInfo(static_cast<cl_command_queue>(stream.native()), CL_QUEUE_DEVICE,
                            sizeof(cl_device_id), &id, nullptr);
      EXPECT_EQ(opencl_device(stream.native()), stream.device());
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
    context = clCreateContext(nullptr, 1, &id, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueue(context, id, 0, nullptr);
    buffer = clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, sizeof values,
                            values.data(), nullptr);
  }

  void TearDown() override {
    if (context == nullptr) return;
    clReleaseMemObject(buffer);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
  }

  Floats read(void* memory, std::int64_t offset, std::size_t count) const {
    Floats got(count);
    EXPECT_EQ(
        clEnqueueReadBuffer(queue, static_cast<cl_mem>(memory), CL_TRUE, offset * sizeof(float),
                            count * sizeof(float), got.data(), 0, nullptr, nullptr),
        CL_SUCCESS);
    return got;
  }

  std::array<float, 6> values{1, 2, 3, 4, 5, 6};
  cl_device_id id = nullptr;
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;
  cl_mem buffer = nullptr;
};

TEST_F(OpenClSharing, MemoryGoesBothWaysInTheCallersContext) {
  const Device device = opencl_device(queue);
  EXPECT_NE(device, Device("opencl"));
  EXPECT_EQ(opencl_device(queue), device);
  EXPECT_EQ(Device(to_string(device)), device);

  const Stream stream = Stream::wrap(device, queue);
  const Tensor x = from_blob(buffer, 4, {.device = device, .offset = 1});
  {
    const StreamScope scope(stream);
    x += 10;
  }
  EXPECT_EQ(read(buffer, 0, 6), (Floats{1, 12, 13, 14, 15, 6}));

  const Tensor made = (x + 10)(Slice{2});
  stream.prepare_read(made);
  const NativeMemory memory = native_memory(made);
  EXPECT_EQ(read(memory.pointer, memory.offset, 2), (Floats{24, 25}));
  EXPECT_EQ(made.to("opencl").to_vector<float>(), (Floats{24, 25}));
}

TEST_F(OpenClSharing, ASubBufferIsSeenToOverlapItsParent) {
  constexpr std::int64_t count = 1 << 16;
  constexpr std::int64_t start = 1024;
  const Device device = opencl_device(queue);
  const StreamScope scope(Stream::wrap(device, queue));
  cl_mem whole = clCreateBuffer(context, CL_MEM_READ_WRITE, (start + count) * 4, nullptr, nullptr);
  const cl_buffer_region region{start * 4, count * 4};
  cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr);
  const Tensor numbers = arange(static_cast<double>(count), {.device = "cpu"});
  from_blob(part, count, {.device = device})
      .assign(from_blob(whole, count, {.device = device}).assign(numbers));
  EXPECT_TRUE(read(whole, start, count) == numbers.to_vector<float>());
  clReleaseMemObject(part);
  clReleaseMemObject(whole);
}

TEST_F(OpenClSharing, DroppingATensorDoesNotWaitForTheQueue) {
  const Device device = opencl_device(queue);
  const Stream stream = Stream::wrap(device, queue);
  const StreamScope scope(stream);
  cl_event gate = clCreateUserEvent(context, nullptr);
  clEnqueueBarrierWithWaitList(queue, 1, &gate, nullptr);
  bool is_released = false;
  from_blob(buffer, 4,
            {.device = device, .deleter = [&](void*) { is_released = true; }, .offset = 1}) += 10;
  const Event added(stream);
  EXPECT_FALSE(is_released || added.is_done());
  clSetUserEventStatus(gate, CL_COMPLETE);
  clReleaseEvent(gate);
  stream.synchronize();
  EXPECT_TRUE(is_released && added.is_done());
  expect_refusal<DeviceError>([&] { added.seconds_since(added); }, "CL_QUEUE_PROFILING_ENABLE");
}

TEST_F(OpenClSharing, WhatDoesNotFitIsRefused) {
  const Device device = opencl_device(queue);
  expect_refusal<ArgumentError>([&] { Stream::wrap("opencl", queue); }, "opencl_device");
  expect_refusal<ArgumentError>([&] { from_blob(buffer, 6, {.device = "opencl"}); }, "context");
  expect_refusal<ShapeError>([&] { from_blob(buffer, 7, {.device = device}); }, "24 bytes");
  expect_refusal<ShapeError>([&] { from_blob(buffer, 1, {.device = device, .offset = -1}); }, "-4");
  cl_mem constant = clCreateBuffer(context, CL_MEM_READ_ONLY, 4, nullptr, nullptr);
  EXPECT_TRUE(from_blob(constant, 1, {.device = device}).is_read_only());
  clReleaseMemObject(constant);
  if (cl_command_queue unordered =
          clCreateCommandQueue(context, id, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, nullptr)) {
    expect_refusal<ArgumentError>([&] { Stream::wrap(device, unordered); }, "in order");
    clReleaseCommandQueue(unordered);
  }
}

}  // namespace
}  // namespace treadle
