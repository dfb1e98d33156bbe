// Handles, views, `out`, borrowed memory, printing and random numbers.
#include <array>
#include <cmath>
#include <set>
#include <sstream>

#include "cases/compare.hpp"
#include "cases/inputs.hpp"
#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

template <class T>
concept AssignsToView = requires(T x) {
  x(0) = x;
};
static_assert(!AssignsToView<Tensor>, "x(0) = y would silently write nothing");
static_assert(std::is_assignable_v<Tensor&, Tensor>);

DEVICE_TEST(Creation, DefaultTypesAndProperties) {
  const Tensor x = empty({2, 3, 4});
  EXPECT_EQ(x.dtype(), float32);
  EXPECT_EQ(x.device(), device);
  EXPECT_EQ(x.strides(), (Strides{12, 4, 1}));
  EXPECT_EQ(x.ndim(), 3);
  EXPECT_EQ(x.size(), 24);
  EXPECT_EQ(tensor(1.5).dtype(), float32);
  EXPECT_EQ(tensor(1).dtype(), int64);
  EXPECT_EQ(tensor(true).dtype(), bool_);
  EXPECT_EQ(tensor({1, 2}).dtype(), int32);
  EXPECT_EQ(integers(arange(3)), (Integers{0, 1, 2}));
  EXPECT_EQ(floats(arange(0.5, 2)), (Floats{0.5, 1.5}));
  EXPECT_EQ(floats(tensor({{1.5, 2.0}, {3.0, 4.0}}, {float16})), (Floats{1.5, 2, 3, 4}));
  EXPECT_EQ(tensor({0.0F, 2.0F}).to_vector<bool>(), (std::vector<bool>{false, true}));
  EXPECT_FALSE(Tensor().defined());
}

DEVICE_TEST(Views, IndexAsNumPyDoes) {
  const Tensor x = counting({3, 4});
  EXPECT_EQ(x(-1, 1).item(), 9);
  EXPECT_EQ(floats(x(1, Slice{.step = 2})), (Floats{4, 6}));
  EXPECT_EQ(floats(x(Ellipsis{}, -1)), (Floats{3, 7, 11}));
  EXPECT_EQ(floats(x(0, Slice{-2, -100, -1})), (Floats{2, 1, 0}));
  EXPECT_EQ(floats(x(0, Slice{1, 100, 1LL << 62})), Floats{1});
  EXPECT_EQ(x(Slice{2, 1}).shape(), (Shape{0, 4}));
  EXPECT_EQ(x(NewAxis{}, Slice{}, NewAxis{}).shape(), (Shape{1, 3, 1, 4}));
  EXPECT_EQ(x(Slice{.step = -1}, Slice{.step = 3}).strides(), (Strides{-4, 3}));
  EXPECT_EQ(broadcast_shapes({3, 1}, {2, 1, 0}), (Shape{2, 3, 0}));
  EXPECT_TRUE(is_broadcastable({3, 1}, 4));
  EXPECT_FALSE(is_broadcastable({3, 2}, 4));
}

DEVICE_TEST(Views, ShareMemoryAndCopiesDoNot) {
  const Tensor x = counting({2, 3});
  const Stats before = stats(device);
  const std::vector<Tensor> views{x.reshape(6),  transpose(x),   expand_dims(x, 0),
                                  contiguous(x), split(x, 2)[0], broadcast_to(x, {2, 2, 3}),
                                  x.to(device)};
  EXPECT_EQ(stats(device).launches, before.launches);
  EXPECT_EQ(stats(device).active_buffers, before.active_buffers);
  const std::vector<Tensor> copies{x.copy(), x.astype(float32), tensor(x), transpose(x).reshape(6)};
  x(0, 0).assign(9);
  for (const Tensor& view : views) EXPECT_EQ(floats(view)[0], 9);
  for (const Tensor& copy : copies) EXPECT_EQ(floats(copy)[0], 0);
  EXPECT_EQ(contiguous(transpose(x)).strides(), (Strides{2, 1}));
  EXPECT_TRUE(broadcast_to(x, {2, 2, 3}).is_read_only());
  EXPECT_FALSE(x.is_read_only());
}

DEVICE_TEST(Views, OutliveTheirTensor) {
  const Tensor row = counting({2, 3})(1);
  const Tensor same_size = zeros({2, 3});
  EXPECT_EQ(floats(row), (Floats{3, 4, 5}));
}

DEVICE_TEST(Views, AssignBroadcastsAndConverts) {
  const Tensor x = zeros({2, 3});
  x(Slice{}, Slice{1}).assign(tensor({7, 8}));
  x(1, 0).assign(true);
  EXPECT_EQ(floats(x), (Floats{0, 7, 8, 1, 7, 8}));
}

DEVICE_TEST(Out, OperatorsWorkInPlace) {
  const Tensor x = counting(3);
  x += 1;
  x *= x;
  x -= 3;
  x /= 2;
  EXPECT_EQ(floats(x), (Floats{-1, 0.5, 3}));
  EXPECT_EQ(floats(1 - -x), (Floats{0, 1.5, 4}));
  EXPECT_EQ(integers(x >= 0.5), (Integers{0, 1, 1}));
  EXPECT_EQ(integers(x != 0.5), (Integers{1, 0, 1}));
}

DEVICE_TEST(Out, MayHaveAnotherType) {
  EXPECT_EQ(floats(less(counting(3), 1, {empty(3)})), (Floats{1, 0, 0}));
  EXPECT_EQ(floats(add(counting(3), 2048, {empty(3, {float16})})), (Floats{2048, 2048, 2050}));
  // The sum is a float16 first.
  const Tensor narrow = tensor({2048.0F, 1.0F}, {float16});
  EXPECT_EQ(floats(add(narrow, 1, {empty(2)})), (Floats{2048, 2}));
}

DEVICE_TEST(Out, MayOverlapTheInputs) {
  const auto check = [](const char* what,
                        const std::function<Tensor(const Tensor&, const Tensor&)>& call,
                        const std::function<Tensor(const Tensor&)>& target) {
    const Tensor x = randn({150, 150}, {.seed = 1});
    const Floats expected = floats(call(x, Tensor()));
    EXPECT_TRUE(floats(call(x, target(x))) == expected) << what;
  };
  using T = const Tensor&;
  const auto whole = [](T x) { return x; };
  const auto first_row = [](T x) { return x(0); };
  check(
      "shifted",
      [](T x, T out) {
        return relu(x(Slice{0, -1}), {out});
      },
      [](T x) { return x(Slice{1}); });
  check(
      "reversed", [](T x, T out) { return relu(x(Slice{.step = -1}), {out}); }, whole);
  check(
      "broadcast", [](T x, T out) { return subtract(x, x(0), {out}); }, whole);
  check(
      "sum", [](T x, T out) { return sum(x, {.axis = 1, .out = out}); }, first_row);
  check(
      "var", [](T x, T out) { return var(x, {.axis = 1, .out = out}); }, first_row);
  check(
      "softmax", [](T x, T out) { return softmax(x, {.out = out}); }, whole);
  check(
      "matmul", [](T x, T out) { return matmul(x, x, {out}); }, whole);
  check(
      "linear", [](T x, T out) { return linear(x, x, x(0), {out}); }, whole);
  check(
      "concatenate",
      [](T x, T out) {
        return concatenate({x(Slice{50}), x(Slice{0, 50})}, {.out = out});
      },
      whole);
  check(
      "take",
      [](T x, T out) {
        return take(x, arange(149, -1, -1), {0, out});
      },
      whole);
  const auto image = [](T x) { return x.reshape({1, 9, 50, 50}); };
  check(
      "conv2d",
      [&](T x, T out) {
        return conv2d(image(x), ones({9, 9, 3, 3}), {.padding = 1, .out = out});
      },
      image);
  check(
      "max_pool2d",
      [&](T x, T out) { return max_pool2d(image(x), 3, {.stride = 1, .padding = 1, .out = out}); },
      image);
}

DEVICE_TEST(BatchNorm, TrainingMovesTheRunningStatistics) {
  const Tensor running_mean = tensor({10.0F, 20.0F});
  const Tensor running_var = ones(2);
  // The channels hold 0, 2, 4 and 1, 3, 5, and both have an unbiased variance of 4.
  batch_norm(counting({3, 2}), running_mean, running_var, {.training = true, .momentum = 0.25});
  for (const int channel : {0, 1}) {
    EXPECT_NEAR(running_mean(channel).item(), channel == 0 ? 8 : 15.75, 1e-5);
    EXPECT_NEAR(running_var(channel).item(), 1.75, 1e-5);
  }
}

CPU_TEST(FromBlob, SharesTheCallersMemory) {
  std::array<float, 6> memory{0, 1, 2, 3, 4, 5};
  const Tensor x = from_blob(&memory[2], {3, 2}, {.strides = Strides{-1, 3}});
  EXPECT_EQ(x.data_ptr(), &memory[2]);
  EXPECT_EQ(floats(x), (Floats{2, 5, 1, 4, 0, 3}));
  x(0) += 10;
  EXPECT_EQ(memory, (std::array<float, 6>{0, 1, 12, 3, 4, 15}));
}

CPU_TEST(FromBlob, TwoTensorsOnOneMemoryMayOverlap) {
  Floats memory = floats(counting(1000));
  relu(from_blob(memory.data(), 999), {from_blob(memory.data() + 1, 999)});
  EXPECT_EQ(Floats(memory.begin() + 1, memory.end()), floats(counting(999)));
}

CPU_TEST(FromBlob, DeleterRunsOnceAfterTheLastView) {
  std::array<float, 4> memory{};
  std::vector<void*> deleted;
  const BlobOptions options{.deleter = [&](void* pointer) { deleted.push_back(pointer); }};
  Tensor view = from_blob(memory.data(), 4, options)(Slice{1});
  EXPECT_TRUE(deleted.empty());
  view = Tensor();
  EXPECT_ERROR(ShapeError, from_blob(memory.data(), -4, options), "from_blob: ");
  EXPECT_EQ(deleted, std::vector<void*>{memory.data()});
}

CPU_TEST(FromBlob, RefusesMisuse) {
  std::array<float, 4> memory{};
  EXPECT_ERROR(ArgumentError, from_blob(nullptr, 4), "from_blob: ", "null");
  EXPECT_ERROR(ArgumentError, from_blob(reinterpret_cast<char*>(memory.data()) + 1, 2), "aligned");
  EXPECT_ERROR(ShapeError, from_blob(memory.data(), 4, {.strides = Strides{1, 1}}), "(1, 1)");
  EXPECT_ERROR(ArgumentError, from_blob(memory.data(), 4, {.read_only = true}) += 1, "read-only");
  EXPECT_EQ(memory, (std::array<float, 4>{}));
}

DEVICE_TEST(Printing, ShowsValuesTypeAndDevice) {
  const std::string ending = ", device=" + to_string(device) + ")";
  EXPECT_EQ(to_string(tensor({{1.5F, -2.0F}, {NAN, INFINITY}})),
            "tensor([[1.5,  -2],\n        [nan, inf]], dtype=float32" + ending);
  EXPECT_EQ(to_string(tensor({true, false})), "tensor([ true, false], dtype=bool" + ending);
  EXPECT_EQ(to_string(tensor((1LL << 60) + 1)), "tensor(1152921504606846977, dtype=int64" + ending);
  EXPECT_EQ(to_string(empty({0, 3})), "tensor([], shape=(0, 3), dtype=float32" + ending);
  std::ostringstream stream;
  stream << counting(2000);
  EXPECT_EQ(
      stream.str(),
      "tensor([   0,    1,    2, ..., 1997, 1998, 1999], shape=(2000,), dtype=float32" + ending);
}

constexpr std::int64_t draws = 100'003;

double moment(const Floats& values, int power) {
  double total = 0;
  for (const float value : values) total += std::pow(value, power);
  return total / static_cast<double>(values.size());
}

// Each bound below is about five standard errors.

DEVICE_TEST(Random, UniformHasItsMomentsAndRange) {
  for (const DType dtype : {float32, float16, bfloat16}) {
    const Floats values = floats(rand(draws, {.dtype = dtype, .seed = 1}));
    EXPECT_GE(*std::min_element(values.begin(), values.end()), 0) << dtype;
    EXPECT_LT(*std::max_element(values.begin(), values.end()), 1) << dtype;
    EXPECT_NEAR(moment(values, 1), 0.5, 0.005) << dtype;
    EXPECT_NEAR(moment(values, 2), 1.0 / 3, 0.005) << dtype;
  }
}

DEVICE_TEST(Random, NormalHasItsMomentsAndIsUncorrelated) {
  const Floats values = floats(randn(draws, {.seed = 2}));
  EXPECT_NEAR(moment(values, 1), 0, 0.016);
  EXPECT_NEAR(moment(values, 2), 1, 0.023);
  EXPECT_NEAR(moment(values, 4), 3, 0.16);
  const Floats next_seed = floats(randn(draws, {.seed = 3}));
  double with_neighbour = 0;
  double with_next_seed = 0;
  for (std::int64_t i = 1; i < draws; ++i) {
    with_neighbour += values[i] * values[i - 1] / draws;
    with_next_seed += values[i] * next_seed[i] / draws;
  }
  EXPECT_NEAR(with_neighbour, 0, 0.016);
  EXPECT_NEAR(with_next_seed, 0, 0.016);
}

DEVICE_TEST(Random, ASeedGivesTheCpusDraws) {
  const RandomOptions on_cpu{.device = "cpu", .seed = 7};
  EXPECT_EQ(floats(rand({17, 59}, {.seed = 7})), floats(rand(1003, on_cpu)));
  EXPECT_EQ(cases::compare(cases::read_back(randn(1003, {.seed = 7})),
                           cases::read_back(randn(1003, on_cpu)), {16, 64}),
            "");
  EXPECT_NE(floats(rand(1003)), floats(rand(1003)));
}

DEVICE_TEST(Random, DropoutZeroesItsShareAndScalesTheRest) {
  const DropoutOptions options{.p = 0.75, .seed = 5};
  const Floats values = floats(dropout(ones(draws), options));
  EXPECT_EQ(std::set<float>(values.begin(), values.end()), (std::set<float>{0, 4}));
  EXPECT_NEAR(moment(values, 1), 1, 0.028);
  EXPECT_TRUE(values == floats(dropout(ones(draws, {.device = "cpu"}), options)));
  // The mask follows positions, not addresses.
  EXPECT_EQ(floats(dropout(transpose(ones({37, 41})), options)),
            floats(dropout(ones({41, 37}), options)));
}

}  // namespace
}  // namespace treadle::suite
