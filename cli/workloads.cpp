#include "workloads.hpp"

#include <algorithm>

#include "treadle/treadle.hpp"

namespace treadle::cli {
namespace {

using Workloads = std::vector<Workload>;
using Input = Workload::Input;
using Tensors = const Workload::Tensors&;

/// A row that calls `function` on one matrix.
template <class Options>
Workload on_matrix(const char* name, const Input& matrix,
                   Tensor (*function)(const Tensor&, const Options&), const Options& options = {}) {
  return {name, {matrix}, [=](Tensors x) { return function(x[0], options); }};
}

Workloads elementwise_workloads(std::int64_t side) {
  const Input matrix{{side, side}};
  const Input mask{matrix.shape, bool_};
  const auto pairwise = [&](const char* name, BinaryOp op, const Input& input) -> Workload {
    return {name, {input, input}, [op](Tensors x) { return binary(op, x[0], x[1]); }};
  };
  return {
      pairwise("add", BinaryOp::add, matrix),
      {"add a row", {matrix, {side}}, [](Tensors x) { return x[0] + x[1]; }},
      pairwise("subtract", BinaryOp::subtract, matrix),
      pairwise("multiply", BinaryOp::multiply, matrix),
      pairwise("divide", BinaryOp::divide, matrix),
      pairwise("pow", BinaryOp::pow, matrix),
      pairwise("maximum", BinaryOp::maximum, matrix),
      pairwise("less", BinaryOp::less, matrix),
      pairwise("logical_and", BinaryOp::logical_and, mask),
      {"where", {mask, matrix, matrix}, [](Tensors x) { return where(x[0], x[1], x[2]); }},
      {"clip", {matrix}, [](Tensors x) { return clip(x[0], 0.25, 0.75); }},
      {"astype float16", {matrix}, [](Tensors x) { return x[0].astype(float16); }},
      {"dropout", {matrix}, [](Tensors x) { return dropout(x[0]); }},
      on_matrix("abs", matrix, abs),
      on_matrix("sqrt", matrix, sqrt),
      on_matrix("rsqrt", matrix, rsqrt),
      on_matrix("exp", matrix, exp),
      on_matrix("log", matrix, log),
      on_matrix("sin", matrix, sin),
      on_matrix("cos", matrix, cos),
      on_matrix("erf", matrix, erf),
      on_matrix("relu", matrix, relu),
      on_matrix("leaky_relu", matrix, leaky_relu),
      on_matrix("elu", matrix, elu),
      on_matrix("selu", matrix, selu),
      on_matrix("sigmoid", matrix, sigmoid),
      on_matrix("tanh", matrix, tanh),
      on_matrix("silu", matrix, silu),
      on_matrix("mish", matrix, mish),
      on_matrix("softplus", matrix, softplus),
      on_matrix("gelu", matrix, gelu),
  };
}

Workloads axis_workloads(std::int64_t side) {
  const Input matrix{{side, side}};
  const Input row{side};
  const Input indices{side, int64, static_cast<double>(side - 1)};
  return {
      on_matrix<ReduceOptions>("sum", matrix, sum),
      on_matrix<ReduceOptions>("sum on axis 0", matrix, sum, {.axis = 0}),
      on_matrix<ReduceOptions>("mean on axis 1", matrix, mean, {.axis = 1}),
      on_matrix<VarOptions>("var on axis 1", matrix, var, {.axis = 1}),
      on_matrix<ReduceOptions>("max on axis 1", matrix, max, {.axis = 1}),
      on_matrix<ReduceOptions>("argmax on axis 1", matrix, argmax, {.axis = 1}),
      {"softmax", {matrix}, [](Tensors x) { return softmax(x[0]); }},
      {"softmax on axis 0", {matrix}, [](Tensors x) { return softmax(x[0], 0); }},
      {"log_softmax", {matrix}, [](Tensors x) { return log_softmax(x[0]); }},
      {"layer_norm",
       {matrix, row, row},
       [side](Tensors x) { return layer_norm(x[0], side, x[1], x[2]); }},
      {"cross_entropy", {matrix, indices}, [](Tensors x) { return cross_entropy(x[0], x[1]); }},
      {"transpose", {matrix}, [](Tensors x) { return contiguous(transpose(x[0])); }},
      {"concatenate", {matrix, matrix}, [](Tensors x) { return concatenate(x); }},
      {"pad",
       {matrix},
       [](Tensors x) {
         return pad(x[0], {{1, 1}, {1, 1}});
       }},
      {"embedding", {matrix, indices}, [](Tensors x) { return embedding(x[1], x[0]); }},
  };
}

/// Images with about as many elements as the matrices.
Workloads image_workloads(std::int64_t side) {
  const std::int64_t channels = 64;
  const Input images{{std::max<std::int64_t>(side * side >> 20, 1), channels, 112, 112}};
  const Input each{channels};
  return {
      {"batch_norm",
       {images, each, each, each, each},
       [](Tensors x) { return batch_norm(x[0], x[1], x[2], x[3], x[4]); }},
      {"max_pool2d 3, stride 2",
       {images},
       [](Tensors x) { return max_pool2d(x[0], 3, {.stride = 2, .padding = 1}); }},
      {"avg_pool2d 2", {images}, [](Tensors x) { return avg_pool2d(x[0], 2); }},
      {"adaptive_avg_pool2d 1", {images}, [](Tensors x) { return adaptive_avg_pool2d(x[0], 1); }},
  };
}

/// With the padding that keeps the size.
Workload convolution(const char* name, const Shape& input, std::int64_t channels,
                     std::int64_t kernel, std::int64_t groups = 1) {
  Shape weight{channels, input[1] / groups};
  auto flops = static_cast<double>(2 * input[0] * weight[0] * weight[1]);
  for (std::size_t axis = 2; axis < input.size(); ++axis) {
    weight.push_back(kernel);
    flops *= static_cast<double>(kernel * input[axis]);
  }
  const auto call = [=](Tensors x) {
    const ConvOptions options{.padding = kernel / 2, .groups = groups};
    if (input.size() == 3) return conv1d(x[0], x[1], options);
    return input.size() == 4 ? conv2d(x[0], x[1], options) : conv3d(x[0], x[1], options);
  };
  return {name, {{input}, {weight}}, call, flops};
}

Workload product(std::string name, const Shape& a, const Shape& b, DType dtype = float32) {
  auto flops = static_cast<double>(2 * b[b.size() - 1]);
  for (const std::int64_t size : a) flops *= static_cast<double>(size);
  const auto call = [](Tensors x) { return matmul(x[0], x[1]); };
  return {std::move(name), {{a, dtype}, {b, dtype}}, call, flops};
}

Workload attention(const char* name, std::int64_t batch, DType dtype) {
  const std::int64_t heads = 4;
  const std::int64_t length = 512;
  const std::int64_t width = 64;
  const Input input{{batch, heads, length, width}, dtype};
  return {name,
          {input, input, input},
          [](Tensors x) { return scaled_dot_product_attention(x[0], x[1], x[2]); },
          static_cast<double>(4 * batch * heads * length * length * width)};
}

Workloads product_workloads(const Sizes& sizes) {
  const std::int64_t batch = sizes.batch;
  const std::int64_t side = sizes.product_side;
  return {
      product("matmul by a vector", {1, sizes.side}, {sizes.side, sizes.side}),
      product("matmul in batches", {64 * batch, 64, 64}, {64 * batch, 64, 64}),
      {"linear",
       {{{side, side}}, {{side, side}}, {side}},
       [](Tensors x) { return linear(x[0], x[1], x[2]); },
       matmul_workload(side, float32).flops},
      convolution("conv1d 3", {batch, 128, 2048}, 128, 3),
      convolution("conv2d 1", {batch, 256, 56, 56}, 64, 1),
      convolution("conv2d 3", {batch, 128, 28, 28}, 128, 3),
      convolution("conv2d 3, depthwise", {batch, 144, 56, 56}, 144, 3, 144),
      convolution("conv3d 3", {batch, 64, 8, 14, 14}, 64, 3),
      attention("attention", batch, float32),
      attention("attention float16", batch, float16),
  };
}

}  // namespace

Workload copy_workload(std::int64_t side) {
  return {"copy", {{{side, side}}}, [](Tensors x) { return x[0].copy(); }};
}

Workload matmul_workload(std::int64_t side, DType dtype) {
  return product("matmul " + to_string(dtype), {side, side}, {side, side}, dtype);
}

std::vector<Workload> workloads(const Sizes& sizes) {
  Workloads all;
  for (const Workloads& group : {product_workloads(sizes), axis_workloads(sizes.side),
                                 image_workloads(sizes.side), elementwise_workloads(sizes.side)}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

}  // namespace treadle::cli
