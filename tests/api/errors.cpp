// Bad input: the error's type, a message that names the operation and what was passed, and a device
// that still works.
#include <cmath>

#include "suite/harness.hpp"

namespace treadle::suite {
namespace {

Tensor any(const Shape& shape, DType dtype = float32) { return empty(shape, {dtype}); }

DEVICE_TEST(Errors, Creation) {
  EXPECT_ERROR(ShapeError, zeros({2, -1}), "zeros: ", "(2, -1)");
  EXPECT_ERROR(ShapeError, empty({1LL << 40, 1LL << 40}), "empty: ");
  EXPECT_ERROR(ShapeError, ones(Integers(17, 1)), "16");
  EXPECT_ERROR(OutOfMemory, empty(1LL << 50), to_string(device));
  EXPECT_ERROR(ArgumentError, full(2, 300, {uint8}), "full: ", "uint8", "300");
  EXPECT_ERROR(ArgumentError, arange(0, 5, 0), "arange: ", "step");
  EXPECT_ERROR(ArgumentError, arange(HUGE_VAL), "arange: ", "inf");
  EXPECT_ERROR(DTypeError, rand(2, {int32}), "rand: ", "int32");
  EXPECT_ERROR(DTypeError, randn(2, {bool_}), "randn: ", "bool");
  EXPECT_ERROR(ShapeError, tensor({{1, 2}, {3}}), "tensor: ", "2 and 1");
  EXPECT_ERROR(ArgumentError, relu(Tensor()), "undefined");
  EXPECT_ERROR(ArgumentError, add(any(2), std::nullopt), "undefined");
  EXPECT_ERROR(ShapeError, any({2, 3}).item(), "item: ", "(2, 3)");
}

DEVICE_TEST(Errors, Elementwise) {
  const Tensor x = any({2, 3});
  EXPECT_ERROR(ShapeError, x + any(4), "add: ", "(2, 3)", "(4,)");
  EXPECT_ERROR(ShapeError, x > any({3, 3}), "greater: ", "(2, 3)", "(3, 3)");
  EXPECT_ERROR(DTypeError, any(2, bool_) - any(2, bool_), "subtract: ", "bool");
  EXPECT_ERROR(DTypeError, -any(2, bool_), "negative: ", "bool");
  EXPECT_ERROR(ArgumentError, pow(any(2, int32), -1), "pow: ", "-1");
  EXPECT_ERROR(ArgumentError, maximum(any(2, uint8), 300), "maximum: ", "300");
  EXPECT_ERROR(ArgumentError, binary(static_cast<BinaryOp>(99), x, x), "binary: ", "99");
  EXPECT_ERROR(ShapeError, where(any(4, bool_), x, 0), "where: ", "(4,)");
  EXPECT_ERROR(ShapeError, clip(x, any(4), 1), "clip: ", "(4,)");
  EXPECT_ERROR(ArgumentError, gelu(x, {"fast"}), "gelu: ", "fast");
  EXPECT_ERROR(ArgumentError, softplus(x, {.beta = 0}), "softplus: ", "beta");
  EXPECT_ERROR(ShapeError, prelu(x, any(2)), "prelu: ", "(2, 3)", "(2,)");
  EXPECT_ERROR(ArgumentError, activation(x, {static_cast<ActivationKind>(99)}),
               "activation: ", "99");
}

DEVICE_TEST(Errors, Axes) {
  const Tensor x = any({2, 3});
  EXPECT_ERROR(ShapeError, softmax(x, 2), "softmax: ", "axis 2");
  EXPECT_ERROR(ShapeError, log_softmax(x, -3), "log_softmax: ", "axis -3");
  EXPECT_ERROR(ShapeError, sum(x, {.axis = 5}), "sum: ", "axis 5");
  EXPECT_ERROR(ShapeError, mean(x, {.axis = {1, -1}}), "mean: ", "(1, -1)");
  EXPECT_ERROR(ShapeError, var(x, {.axis = 2}), "var: ", "axis 2");
  EXPECT_ERROR(ShapeError, max(any(0)), "max: ", "empty");
  EXPECT_ERROR(ShapeError, min(any({2, 0}), {.axis = 1}), "min: ", "(2, 0)");
  EXPECT_ERROR(ShapeError, argmax(any(0)), "argmax: ", "empty");
  EXPECT_ERROR(ShapeError, argmin(x, {.axis = 2}), "argmin: ", "axis 2");
}

DEVICE_TEST(Errors, Layout) {
  const Tensor x = any({2, 3});
  EXPECT_ERROR(ShapeError, reshape(x, {4, -1}), "reshape: ", "(2, 3)", "(4, -1)");
  EXPECT_ERROR(ShapeError, reshape(x, {-1, -1}), "reshape: ", "(-1, -1)");
  EXPECT_ERROR(ShapeError, reshape(any(0), {0, -1}), "reshape: ", "(0, -1)");
  EXPECT_ERROR(ShapeError, flatten(x, {1, 0}), "flatten: ", "1 and 0");
  EXPECT_ERROR(ShapeError, transpose(x, {0, 0}), "transpose: ", "(0, 0)");
  EXPECT_ERROR(ShapeError, transpose(x, {0, 1, 2}), "transpose: ", "(0, 1, 2)");
  EXPECT_ERROR(ShapeError, matrix_transpose(any(3)), "matrix_transpose: ", "(3,)");
  EXPECT_ERROR(ShapeError, swapaxes(x, 0, 2), "swapaxes: ", "axis 2");
  EXPECT_ERROR(ShapeError, broadcast_to(x, 3), "broadcast_to: ", "(2, 3)", "(3,)");
  EXPECT_ERROR(ShapeError, broadcast_shapes(2, 3), "broadcast_shapes: ", "(2,)", "(3,)");
  EXPECT_ERROR(ShapeError, squeeze(x, 0), "squeeze: ", "(2, 3)");
  EXPECT_ERROR(ShapeError, expand_dims(any(Integers(16, 1)), 0), "expand_dims: ", "17");
  EXPECT_ERROR(ShapeError, split(x, 2, {.axis = 1}), "split: ", "(2, 3)");
  EXPECT_ERROR(ArgumentError, concatenate({}), "concatenate: ");
  EXPECT_ERROR(ShapeError, concatenate({x, any({2, 4})}), "concatenate: ", "(2, 3)", "(2, 4)");
  EXPECT_ERROR(ShapeError, stack({x, any({1, 3})}), "stack: ", "(2, 3)", "(1, 3)");
  EXPECT_ERROR(ShapeError, pad(x, {{-1, 0}}), "pad: ", "-1");
  EXPECT_ERROR(ShapeError, pad(x, {{1, 1}, {1, 1}, {1, 1}}), "pad: ", "3 pairs");
  EXPECT_ERROR(ArgumentError, pad(x, {{1, 1}}, {"mirror"}), "pad: ", "mirror");
  EXPECT_ERROR(ShapeError, pad(any(0), {{1, 1}}, {"edge"}), "pad: ", "empty");
  EXPECT_ERROR(DTypeError, take(x, any(2)), "take: ", "float32");
  EXPECT_ERROR(ShapeError, take_along_axis(x, any(2, int64)), "take_along_axis: ", "(2,)");
  EXPECT_ERROR(ShapeError, x(2), "index: ", "(2, 3)");
  EXPECT_ERROR(ShapeError, x(0, -4), "index: ", "-4");
  EXPECT_ERROR(ShapeError, x(0, 0, 0), "index: ", "too many");
  EXPECT_ERROR(ShapeError, x(Ellipsis{}, Ellipsis{}), "index: ", "ellipsis");
  EXPECT_ERROR(ArgumentError, x(Slice{.step = 0}), "index: ", "step");
  EXPECT_ERROR(ShapeError, x.assign(any(2)), "assign: ", "(2, 3)", "(2,)");
}

DEVICE_TEST(Errors, Products) {
  const Tensor x = any({2, 3});
  EXPECT_ERROR(ShapeError, matmul(x, any({4, 5})),
               "matmul: inner sizes must match, got (2, 3) and (4, 5)");
  EXPECT_ERROR(ShapeError, matmul(x, any({})), "matmul: ", "()");
  EXPECT_ERROR(ShapeError, matmul(any({2, 1, 1}), any({3, 1, 1})), "matmul: ", "(3, 1, 1)");
  EXPECT_ERROR(ShapeError, linear(x, any({3, 4})), "linear: ", "(2, 3)", "(3, 4)");
  EXPECT_ERROR(ShapeError, linear(x, any({4, 3}), any(3)), "linear: ", "bias", "(3,)");
  const Tensor image = any({1, 4, 5, 5});
  const Tensor weight = any({6, 4, 3, 3});
  EXPECT_ERROR(ShapeError, conv1d(image, weight), "conv1d: ", "(1, 4, 5, 5)");
  EXPECT_ERROR(ShapeError, conv3d(image, weight), "conv3d: ", "(6, 4, 3, 3)");
  EXPECT_ERROR(ShapeError, conv2d(image, any({6, 3, 3, 3})), "conv2d: ", "(6, 3, 3, 3)");
  EXPECT_ERROR(ShapeError, conv2d(image, any({6, 1, 3, 3}), {.groups = 4}), "conv2d: ", "4 groups");
  EXPECT_ERROR(ArgumentError, conv2d(image, weight, {.groups = 0}), "conv2d: ", "groups");
  EXPECT_ERROR(ArgumentError, conv2d(image, weight, {.stride = 0}), "conv2d: ", "stride");
  EXPECT_ERROR(ShapeError, conv2d(image, weight, {.stride = {1, 1, 1}}), "conv2d: ", "stride");
  EXPECT_ERROR(ArgumentError, conv2d(image, weight, {.padding = -1}), "conv2d: ", "padding");
  EXPECT_ERROR(ArgumentError, conv2d(image, weight, {.stride = 2, .padding = "same"}),
               "conv2d: ", "same");
  EXPECT_ERROR(ArgumentError, conv2d(image, weight, {.padding = "full"}), "padding: ", "full");
  EXPECT_ERROR(ShapeError, conv2d(image, weight, {.dilation = 3}), "conv2d: ", "(5, 5)");
  EXPECT_ERROR(ShapeError, conv2d(image, weight, any(4)), "conv2d: ", "bias", "(4,)");
  EXPECT_ERROR(DTypeError, conv1d(any({1, 1}, int32), any({1, 1, 1}, int32)), "conv1d: ", "int32");
}

DEVICE_TEST(Errors, Network) {
  const Tensor image = any({1, 4, 5, 5});
  const Tensor x = any({2, 3});
  EXPECT_ERROR(ShapeError, max_pool2d(x, 2), "max_pool2d: ", "(2, 3)");
  EXPECT_ERROR(ShapeError, max_pool2d(image, 6), "max_pool2d: ", "(6, 6)", "(5, 5)");
  EXPECT_ERROR(ArgumentError, max_pool2d(image, 2, {.padding = 2}), "max_pool2d: ", "padding");
  EXPECT_ERROR(ArgumentError, avg_pool2d(image, 0), "avg_pool2d: ", "kernel_size");
  EXPECT_ERROR(ArgumentError, avg_pool2d(image, 2, {.divisor_override = 0}), "divisor_override");
  EXPECT_ERROR(DTypeError, avg_pool2d(any({1, 2, 2}, uint8), 2), "avg_pool2d: ", "uint8");
  EXPECT_ERROR(ArgumentError, adaptive_avg_pool2d(image, -1), "adaptive_avg_pool2d: ", "-1");
  EXPECT_ERROR(ShapeError, batch_norm(image, any(3), 1), "batch_norm: ", "running_mean", "(3,)");
  EXPECT_ERROR(ArgumentError, batch_norm(image, {}, {}), "batch_norm: ", "running_mean");
  EXPECT_ERROR(ShapeError, batch_norm(any({1, 3}), {}, {}, {.training = true}), "(1, 3)");
  EXPECT_ERROR(ShapeError, layer_norm(x, 2), "layer_norm: ", "(2,)", "(2, 3)");
  EXPECT_ERROR(ShapeError, layer_norm(x, 3, any(2), Tensor()), "layer_norm: ", "weight", "(2,)");
  EXPECT_ERROR(ShapeError, embedding(any(2, int64), any(3)), "embedding: ", "(3,)");
  EXPECT_ERROR(DTypeError, embedding(any(2), x), "embedding: ", "float32");
  EXPECT_ERROR(ShapeError, scaled_dot_product_attention(x, any({2, 4}), x),
               "attention: ", "(2, 4)");
  EXPECT_ERROR(ShapeError, scaled_dot_product_attention(x, x, x, x), "attention: ", "attn_mask");
  EXPECT_ERROR(ArgumentError, scaled_dot_product_attention(x, x, x, {.dropout_p = 2}), "dropout_p");
  EXPECT_ERROR(ShapeError, cross_entropy(x, any(3, int64)), "cross_entropy: ", "(3,)");
  EXPECT_ERROR(ShapeError, cross_entropy(x, x, any(2)), "cross_entropy: ", "weight");
  EXPECT_ERROR(ArgumentError, cross_entropy(x, x, {.reduction = "max"}), "cross_entropy: ", "max");
  EXPECT_ERROR(ArgumentError, cross_entropy(x, x, {.label_smoothing = 2}), "label_smoothing");
  EXPECT_ERROR(ArgumentError, dropout(x, {.p = 1.5}), "dropout: ", "1.5");
}

DEVICE_TEST(Errors, Out) {
  const Tensor x = counting({2, 3});
  const Tensor kept = counting({3, 2});
  EXPECT_ERROR(ShapeError, relu(x, {kept}), "relu: ", "(2, 3)", "(3, 2)");
  EXPECT_ERROR(ShapeError, sum(x, {.out = kept}), "sum: ", "()");
  EXPECT_ERROR(ShapeError, matmul(x, kept, {kept}), "matmul: ", "(2, 2)");
  EXPECT_ERROR(ShapeError, concatenate({x, x}, {.out = kept}), "concatenate: ", "(4, 3)");
  EXPECT_ERROR(ShapeError, kept(0) += kept, "add: ", "(3, 2)");
  EXPECT_ERROR(DTypeError, relu(x, {any({2, 3}, int32)}), "relu: ", "float32", "int32");
  EXPECT_ERROR(DTypeError, any(2, int64) /= 2, "divide: ", "int64");
  EXPECT_ERROR(ShapeError, relu(kept, {broadcast_to(kept(0), {3, 2})}), "relu: ", "broadcast");
  EXPECT_ERROR(ShapeError, broadcast_to(kept(0), {3, 2}).assign(0), "assign: ", "broadcast");
  EXPECT_EQ(floats(kept), (Floats{0, 1, 2, 3, 4, 5}));
}

DEVICE_TEST(Errors, MissingTypeNamesTheDevice) {
  if (device.supports(float64)) GTEST_SKIP() << "this device has every type";
  EXPECT_ERROR(DTypeError, zeros(2, {float64}), "float64", to_string(device));
  EXPECT_ERROR(DTypeError, counting(2).astype(float64), "float64", to_string(device));
}

DEVICE_TEST(Errors, WindowPastTheDriversLoopLimit) {
  const Tensor image = ones({1, 1, 300, 300});
  if (device.is_software() && device.kind() == DeviceKind::vulkan) {
    EXPECT_ERROR(DeviceError, conv2d(image, image), "conv2d: ", "32768", "90000");
  } else {
    EXPECT_EQ(conv2d(image, image).item<float>(), 90000.0F);
  }
}

DEVICE_TEST(Errors, BadIndexIsReportedOnceByTheNextWait) {
  const Tensor table = counting({3, 2});
  const auto expect_reported = [&](const std::function<void()>& call) {
    if (device.kind() == DeviceKind::cpu) {
      EXPECT_ERROR(ShapeError, call(), "ind");
    } else {
      call();
      EXPECT_ERROR(ShapeError, synchronize(device), "ind");
    }
    EXPECT_NO_THROW(synchronize(device));
  };
  expect_reported([&] { take(table, tensor({0, 6})); });
  expect_reported([&] { take(table, tensor({-7, 0})); });
  expect_reported([&] { take(table, tensor({std::int64_t{1} << 32, std::int64_t{0}})); });
  expect_reported([&] { take_along_axis(table, tensor({{0, 2}})); });
  expect_reported([&] { embedding(tensor({1, -1}), table); });
  EXPECT_ERROR(ShapeError, floats(take(table, tensor({0, 6}))), "ind");
  EXPECT_ERROR(ShapeError, cross_entropy(table, tensor({0, 2, 1})).item(), "ind");
  EXPECT_EQ(floats(take(table, tensor({5, -6}))), (Floats{5, 0}));
}

}  // namespace
}  // namespace treadle::suite
