// Fusion for the shapes that are not compiled. A chain is a node and the elementwise nodes that
// follow it, each of which alone reads the one before. Its calls are held back and joined, so that
// on the CPU a bias, a residual and an activation cost no further passes over memory.
#pragma once

#include <vector>

#include "runtime/tracing.hpp"

namespace treadle::detail::onnx {

/// Takes the calls of one chain. They must be on the CPU, and need no gradients.
class Chain final : public Tracer {
 public:
  /// Runs the calls. Of the tensors that they make, only `result` is sure to get its values.
  void run(const Tensor& result);

  std::shared_ptr<Storage> make_storage(DeviceState& device, std::int64_t bytes) override;
  void record(const Call& call) override { calls_.push_back(call); }
  void turn_eager(std::string reason) override;

  // No operator of a chain does these.
  void record_transfer(const Tensor& /*source*/, const Tensor& /*destination*/) override {
    unhandled();
  }
  Tensor fresh_key(Device /*device*/) override { unhandled(); }
  Tensor add_argument(const Effect& /*effect*/, const Tensor& /*tensor*/) override { unhandled(); }
  // Nothing is replayed, so these do not matter.
  void depend_on(const Tensor& /*tensor*/) override {}
  void note_host_memory(std::uintptr_t /*address*/, std::int64_t /*bytes*/) override {}

 private:
  bool is_used_after(const Storage& storage, std::size_t position) const;

  std::vector<Call> calls_;
  std::vector<std::shared_ptr<Storage>> storages_;
};

}  // namespace treadle::detail::onnx
