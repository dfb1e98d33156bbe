#include "stress/failures/workload.hpp"

#include <numeric>

namespace treadle::failures {
namespace {

Floats floats(const Tensor& x) { return x.to_vector<float>(); }

Tensor filled(const Shape& shape, float value) {
  const std::int64_t count =
      std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
  return tensor(Floats(count, value)).reshape(shape);
}

Tensor five_products(Tensor x, const Tensor& weight) {
  for (int i = 0; i < 5; ++i) x = matmul(x, weight);
  return x;
}

Floats upload_and_add(const Kept& kept) { return floats(kept.grid(1) + filled(4, 1)); }

Floats overlap_and_gather(const Kept& kept) {
  const Tensor x = kept.grid.copy();
  x += transpose(x);
  return floats(take(x, tensor({1}), {.axis = 0}));
}

Floats reduce_in_stages(const Kept& /*kept*/) {
  const Tensor x = ones(1 << 17);
  return {sum(x).item<float>(), softmax(x)(-1).item<float>()};
}

Floats network_layers(const Kept& /*kept*/) {
  const Tensor image = conv2d(filled({1, 16, 6, 6}, 1), filled({16, 16, 3, 3}, 2), {.stride = 2});
  const Tensor features = max_pool2d(image, 2).reshape({1, 16});
  return floats(matmul(features, filled({16, 2}, 1)));
}

Floats cross_streams(const Kept& kept) {
  const Stream other(default_device());
  Tensor x = filled(20'000, 3)(Slice{0, 4});
  {
    const StreamScope scope(other);
    x = x + kept.grid(1);
  }
  current_stream(x.device()).wait(Event(other));
  return floats(x + filled(20'000, 1)(Slice{0, 4}));
}

Floats borrow(const Kept& kept) {
  const Device device = default_device();
  if (device.kind() == DeviceKind::vulkan || !runs_kernels(device)) return upload_and_add(kept);
  const Tensor owner = filled(4, 1);
  const auto keep_alive = [owner](void* /*pointer*/) {};
  const Tensor total = kept.grid(1) + from_blob(native_memory(owner).pointer, 4,
                                                {.device = device, .deleter = keep_alive});
  return floats(total);
}

Floats trace_and_replay(const Kept& kept) {
  const Tensor weight = filled({4, 4}, 0.5);
  const auto network = compile([&](const Tensor& x) { return five_products(x, weight); });
  return floats(network(network(kept.grid))(0));
}

Floats replay_after_a_write(const Kept& kept) {
  kept.weight.assign(0.5);
  const Tensor first = kept.network(kept.grid);
  kept.weight.assign(0.25);
  return floats(kept.network(first)(0));
}

Floats differentiate(const Kept& kept) {
  const Tensor x = kept.grid.copy().requires_grad(true);
  const Tensor unused = (x + x) + (x + x);
  matmul(x, x).backward(filled({4, 4}, 1));
  return floats(x.grad()(0));
}

}  // namespace

Floats values_of_grid() { return {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}; }

Kept::Kept()
    : grid(tensor(values_of_grid()).reshape({4, 4})),
      weight(filled({4, 4}, 0.5)),
      network(compile([weight = weight](const Tensor& x) { return five_products(x, weight); })) {}

const std::vector<Piece>& workload() {
  // The grid's rows sum to 6, 22, 38 and 54, and its first column to 24.
  static const std::vector<Piece> pieces{
      {"upload and add", upload_and_add, {5, 6, 7, 8}},
      {"overlap and gather", overlap_and_gather, {5, 10, 15, 20}},
      {"reduce in stages", reduce_in_stages, {1 << 17, 1.0F / (1 << 17)}},
      {"network layers", network_layers, Floats(2, 16 * 9 * 2 * 16)},
      {"cross streams", cross_streams, {8, 9, 10, 11}},
      {"borrow", borrow, {5, 6, 7, 8}},
      {"trace and replay", trace_and_replay, Floats(4, 3 << 9)},
      {"replay after a write", replay_after_a_write, Floats(4, 3 << 4)},
      {"differentiate", differentiate, {30, 46, 62, 78}}};
  return pieces;
}

}  // namespace treadle::failures
