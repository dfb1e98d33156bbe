// Kernel, Launch and Executor.
#include "cases/user_kernels.hpp"

#include <cmath>
#include <thread>

#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

#define SKIP_ON_CPU() \
  if (device.kind() == DeviceKind::cpu) GTEST_SKIP() << "the CPU compiles no kernels"

Kernel saxpy() {
  return {"saxpy",
          "const float* x, float* y, float a, uint n",
          "uint i = global_id(0); if (i < n) y[i] += a * x[i];",
          {.cpu = [](const std::vector<Operand>& arguments) {
            arguments[1].tensor() += arguments[0].tensor() * arguments[2];
          }}};
}

Kernel shift_both_ways() {
  return {"shift",
          "const float* x, float* left, float* right, uint n",
          "uint i = global_id(0); if (i + 1u < n) { left[i] = x[i + 1u]; right[i + 1u] = x[i]; }",
          {.cpu = [](const std::vector<Operand>& arguments) {
            const Slice head{.stop = -1};
            const Slice tail{.start = 1};
            arguments[1].tensor()(head).assign(arguments[0].tensor()(tail));
            arguments[2].tensor()(tail).assign(arguments[0].tensor()(head));
          }}};
}

DEVICE_TEST(UserKernels, SharedMemoryReduction) {
  SKIP_ON_CPU();
  constexpr std::int64_t n = 1003;
  const Kernel kernel = cases::group_sums();
  const Tensor x = counting(n + 3)(Slice{.start = 3});
  const std::int64_t few = std::min<std::int64_t>(32, device.limits().max_group_size);
  for (const Launch& launch : {kernel.suggest(n, device), Launch{(n + few - 1) / few, few, 4 * few},
                               Launch{(n + few - 1) / few, few, 10000}}) {
    const Tensor sums = empty(launch.grid[0]);
    kernel({x, sums, n}, {.launch = launch});
    Floats expected(launch.grid[0]);
    for (std::int64_t i = 0; i < n; ++i) expected[i / launch.block[0]] += static_cast<float>(i + 3);
    EXPECT_EQ(floats(sums), expected);
  }
}

DEVICE_TEST(UserKernels, Stencil) {
  SKIP_ON_CPU();
  constexpr int width = 45;
  constexpr int height = 19;
  Floats image(std::size_t{width} * height);
  for (std::size_t i = 0; i < image.size(); ++i) image[i] = static_cast<float>(i * i % 97);
  const auto at = [&](int x, int y) {
    return image[std::clamp(y, 0, height - 1) * width + std::clamp(x, 0, width - 1)];
  };
  Floats expected;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      expected.push_back(at(x - 1, y) + at(x + 1, y) + at(x, y - 1) + at(x, y + 1) - 4 * at(x, y));
    }
  }
  const Tensor x = tensor(image);
  const Tensor y = empty(x.shape());
  cases::laplacian()({x, y, width, height}, {.size = Dims{width, height}});
  EXPECT_EQ(floats(y), expected);
  // As if the input had been read first.
  cases::laplacian()({x, x, width, height}, {.size = Dims{width, height}});
  EXPECT_EQ(floats(x), expected);
}

DEVICE_TEST(UserKernels, NarrowTypes) {
  SKIP_ON_CPU();
  const auto upload = [&](const Floats& values, DType dtype) {
    return tensor(values, {dtype, Device("cpu")}).to(device)(Slice{.start = 1});
  };
  const Tensor b = upload({0, 0, 0, 0}, bfloat16);
  const Tensor sum = upload({0, 2048, 7, 65504}, float16);
  const Tensor bytes = upload({0, 3, 200, 255}, uint8);
  const Tensor flags = upload({0, 0, 1, 0}, bool_);
  cases::narrow_types()({upload({0, 1, 0.25F, 87}, float16), b, sum, bytes, flags, true, 3}, {3});
  const auto read = [](const Tensor& x) { return floats(x.to("cpu")); };
  EXPECT_EQ(read(b), (Floats{3, 0.75F, 260}));
  EXPECT_EQ(read(sum), (Floats{2048, -87, HUGE_VALF}));
  EXPECT_EQ(read(bytes), (Floats{6, 144, 254}));
  EXPECT_EQ(read(flags), (Floats{1, 0, 1}));
}

DEVICE_TEST(UserKernels, Vocabulary) {
  SKIP_ON_CPU();
  // The vector starts off its boundary.
  const Tensor vector = tensor({0.0F, -1.25F, 2.5F, -3.5F, 0.75F})(Slice{.start = 1});
  const Tensor results = empty(12);
  const Tensor count = tensor({100});
  Launch launch = Launch::suggest(1, device);
  launch.grid = 5;
  cases::vocabulary()({vector, results, count, 7, -(std::int64_t{3} << 40), ~std::uint64_t{0}, ~0U},
                      {.launch = launch});
  const Floats expected{-2, -1, -1, 2, -4, 1.25F, 7, 0.75F, std::tan(0.75F), 7.5625F, 6, 2};
  const Floats got = floats(results);
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_NEAR(got[i], expected[i], 2e-6) << i;
  EXPECT_EQ(count.item<int>(), 110);
}

DEVICE_TEST(UserKernels, PositionsOnThreeAxesAndInALongGrid) {
  SKIP_ON_CPU();
  const Kernel mark("mark", "int* cells, uint skipped, uint width, uint height", R"(
      uint i = (global_id(2) * height + global_id(1)) * width + global_id(0);
      if (i >= skipped) cells[i - skipped] += to_int(group_count(0) - group_id(0) + group_id(2));)");
  const std::int64_t two = std::min<std::int64_t>(2, device.limits().max_group_size);
  const Tensor box = tensor(std::vector<int>(24));
  mark({box, 0, 2, 3}, {.launch = Launch{{2, 3, 4 / two}, {1, 1, two}}});
  Integers expected;
  for (int i = 0; i < 24; ++i) expected.push_back(2 - i % 2 + i / 6 / two);
  EXPECT_EQ(integers(box), expected);

  const std::int64_t groups = device.limits().max_group_count[0] + 2;
  if (groups > 1 << 23) return;
  const Tensor last = tensor(std::vector<int>(5));
  mark({last, groups - 3, 0, 0}, {.launch = Launch{groups, 1}});
  EXPECT_EQ(integers(last), (Integers{3, 2, 1, 0, 0}));
}

DEVICE_TEST(UserKernels, NativeSource) {
  if (device.kind() == DeviceKind::cpu) {
    EXPECT_ERROR(DeviceError, cases::native_saxpy()({2, counting(3), counting(3), 3}, {3}),
                 "saxpy: ");
    return;
  }
  const Kernel kernel = cases::native_saxpy();
  const Tensor y = counting(5);
  kernel({2, counting(3), y(Slice{.start = 1, .stop = 4}), 3}, {3});
  EXPECT_EQ(floats(y), (Floats{0, 1, 4, 7, 4}));
  const auto compiled = compile([&](const Tensor& to) { kernel({1, counting(2), to, 2}, {2}); });
  compiled(y(Slice{.start = 3}));
  EXPECT_EQ(floats(y), (Floats{0, 1, 4, 7, 5}));

  const Kernel misfit(
      "misfit", "float* y, uint n", "",
      {.native = {{DeviceKind::cuda, "extern \"C\" __global__ void misfit(float* y) {}"},
                  {DeviceKind::metal, "kernel void misnamed() {}"},
                  {DeviceKind::opencl, "__kernel void misfit(__global float* y) {}"},
                  {DeviceKind::vulkan,
                   "layout(binding = 0) buffer B { float y[]; };"
                   "void main() { y[0] = 0; }"}}});
  EXPECT_ERROR(CompileError, misfit({y, 1}, {1}), "misfit: ", " must ");
}

DEVICE_TEST(UserKernels, CompileErrorsQuoteTheUsersLines) {
  SKIP_ON_CPU();
  const Tensor y = empty(1);
  const Kernel in_body("a/b", "float* y", "/* one\n two */ y[0] = 1.0;\n  y[0] = threadIdx;\n");
  EXPECT_ERROR(CompileError, in_body({y}, {1}), "a/b: ", to_string(device),
               "body line 3:   y[0] = threadIdx;");
  const Kernel in_helpers("k", "float* y", "y[0] = f();", {.helpers = "\nfloat f() { return q; }"});
  EXPECT_ERROR(CompileError, in_helpers({y}, {1}), "helpers line 2: float f() { return q; }");
  // Not every OpenCL for CPUs tells what a kernel's arrays take.
  if (device.kind() == DeviceKind::opencl && device.is_software()) return;
  const std::string count = std::to_string(device.limits().shared_bytes / 4 + 1);
  const Kernel too_big("k", "float* y, uint i", "big[i] = y[0]; barrier(); y[0] = big[i / 2u];",
                       {.shared = "float big[" + count + "];"});
  EXPECT_ERROR(CompileError, too_big({y, 0}, {1}), "k: ", "shared");
}

DEVICE_TEST(UserKernels, ImpossibleLaunches) {
  const Tensor x = counting(4);
  const Tensor y = counting(4);
  const auto launch = [&](const Launch& given) { saxpy()({x, y, 1, 4}, {.launch = given}); };
  EXPECT_ERROR(ShapeError, launch({-1, 1}), "saxpy: ", "grid", "(-1,)");
  EXPECT_ERROR(ShapeError, launch({1, 0}), "saxpy: ", "block", "(0,)");
  EXPECT_ERROR(ShapeError, launch({{1, 1, 1, 1}, 1}), "(1, 1, 1, 1)");
  EXPECT_ERROR(ArgumentError, launch({1, 1, -4}), "shared_bytes", "-4");
  EXPECT_ERROR(ArgumentError, saxpy()({x, y, 1, 4}), "neither");
  EXPECT_ERROR(ArgumentError, saxpy()({x, y, 1, 4}, {4, Launch{}}), "both");
  EXPECT_ERROR(ShapeError, saxpy()({x, y, 1, 4}, {std::int64_t{1} << 32}), "size", "4294967296");
  if (device.kind() != DeviceKind::cpu) {
    const DeviceLimits& limits = device.limits();
    EXPECT_ERROR(ShapeError, launch({1, {limits.max_group_size, 2}}), to_string(device), "block");
    EXPECT_ERROR(ShapeError, launch({{1, limits.max_group_count[1] + 1}, 1}), "grid");
    EXPECT_ERROR(ArgumentError, launch({1, 1, 4}), "shared_bytes", "[]");
    EXPECT_ERROR(DeviceError, launch({1, 1, 0, Stream("cpu")}), "stream", "cpu");
    for (const std::int64_t bytes : {0, 1 << 30}) {
      EXPECT_ERROR(ArgumentError, cases::group_sums()({x, y, 4}, {.launch = Launch{1, 1, bytes}}),
                   "group sums: ", "shared_bytes", std::to_string(bytes));
    }
    EXPECT_ERROR(DeviceError, shift_both_ways()({x, y, counting(4, Device("cpu")), 4}, {4}),
                 "right on cpu");
  }
  const std::int64_t launches = stats(device).launches;
  saxpy()({empty(0), empty(0), 1, 0}, {0});
  launch({{3, 0}, 1});
  EXPECT_EQ(stats(device).launches, launches);
  EXPECT_EQ(floats(y), floats(x));
}

DEVICE_TEST(UserKernels, ArgumentsByIndex) {
  const Kernel kernel = saxpy();
  const Tensor x = counting(3);
  const Tensor y = counting(3);
  kernel.set_argument(2, 10);
  kernel.set_argument(3, 3);
  kernel({x, y}, {3});
  kernel({x, y, -1, 3}, {3});
  kernel.set_argument(0, x);
  kernel.set_argument(1, y);
  kernel({}, {3});
  EXPECT_EQ(floats(y), (Floats{0, 20, 40}));
  kernel.set_argument(2, std::nullopt);
  EXPECT_ERROR(ArgumentError, kernel({}, {3}), "saxpy: ", "(a)", "got 0");
}

DEVICE_TEST(UserKernels, OverlappingOutputs) {
  const Tensor both = counting(2);
  shift_both_ways()({tensor({10.0F, 20.0F}), both, both, 2}, {2});
  EXPECT_EQ(floats(both), (Floats{20, 10}));
}

DEVICE_TEST(UserKernels, StreamsAndThreadsKeepOrder) {
  constexpr int rounds = 20;
  const Kernel kernel = saxpy();
  const Tensor x = counting(500);
  const auto work = [&] {
    const Tensor y = counting(500, device);
    const std::array<Stream, 2> streams{Stream(device), Stream(device)};
    Launch launch = kernel.suggest(500, device);
    for (int round = 0; round < rounds; ++round) {
      launch.stream = streams.at(round % 2);
      kernel({x, y, round, 500}, {.launch = launch});
    }
    const Floats got = floats(y);
    for (int i = 0; i < 500; ++i) ASSERT_EQ(got[i], i * (1 + rounds * (rounds - 1) / 2));
  };
  std::thread other(work);
  work();
  other.join();
}

DEVICE_TEST(UserKernels, InACompiledFunction) {
  const Kernel add_scaled = saxpy();
  const Kernel shift = shift_both_ways();
  const Tensor weight = counting(4);
  const auto function = compile([&](const Tensor& x) {
    const Tensor middle = x + weight * 2;
    const Tensor left = zeros(4);
    const Tensor right = zeros(4);
    const Tensor before = left + 1;
    shift({middle, left, right, 4}, {4});
    for (int i = 0; i < 3; ++i) add_scaled({left, right, 1, 4}, {4});
    return right + before;
  });
  for (int call = 0; call < 2; ++call)
    EXPECT_EQ(floats(function(counting(4))), (Floats{10, 19, 31, 7}));
  // The write must be counted, or the folded `weight * 2` would stay as it was.
  add_scaled({counting(4), weight, -1, 4}, {4});
  EXPECT_EQ(floats(function(counting(4))), (Floats{4, 7, 11, 3}));
  EXPECT_NE(function.plan(weight).find("user_shift"), std::string::npos);
}

DEVICE_TEST(UserKernels, ExecutorTakesHostData) {
  const Executor executor(device);
  const Floats x{1, 2, 3, 4};
  Floats y{10, 20, 30, 40};
  executor.run(saxpy(), {x, 2, 4}, {y});
  executor.run(saxpy(), {y, 1, 4}, {std::span(y)}, {.size = 4});
  EXPECT_EQ(y, (Floats{24, 48, 72, 96}));
  const Tensor resident = counting(4);
  executor.run(Kernel::add(), {x, resident}, {resident});
  EXPECT_EQ(floats(resident), (Floats{1, 3, 5, 7}));
  executor.run(Kernel::matmul(), {{x, {2, 2}}, resident.reshape({2, 2})}, {{y, {2, 2}}});
  EXPECT_EQ(y, (Floats{11, 17, 23, 37}));
  executor.run(Kernel::convolution({.padding = 1}, true),
               {{x, {1, 1, 4}}, {Floats{1, 0, -1}, {1, 1, 3}}, Floats{100}}, {{y, {1, 1, 4}}});
  EXPECT_EQ(y, (Floats{98, 98, 98, 103}));
  Floats none;
  executor.run(saxpy(), {none, 1, 0}, {none});
  EXPECT_ERROR(ArgumentError, executor.run(saxpy(), {y, 1, 4}, {x}), "saxpy: y", "read-only");
  EXPECT_ERROR(ArgumentError, executor.run(saxpy(), {x}, {y}), "3 inputs (x, a, n)");
  EXPECT_ERROR(ShapeError, executor.run(Kernel::matmul(), {x, x}, {y}), "matmul: ");
  EXPECT_EQ(y, (Floats{98, 98, 98, 103}));
}

}  // namespace
}  // namespace treadle::suite
