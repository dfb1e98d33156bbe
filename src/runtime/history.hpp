// The hook through which calls on tensors that need gradients reach the tape.
#pragma once

#include <cstdint>
#include <span>

#include "core/call.hpp"
#include "core/tensor_impl.hpp"

namespace treadle::detail {

/// How a tensor got its values. All views of a tensor share one.
class History {
 public:
  virtual ~History() = default;

  /// Runs and records a call that has such a tensor among its operands, all on one device.
  virtual void run(Call& call) const = 0;
  /// Records such a call, whose `out` is new and has got its values in another way.
  virtual void record(const Call& call) const = 0;

  /// A number that no other leaf has had, or 0 if this is no leaf.
  virtual std::uint64_t leaf_id() const = 0;
  /// Whether `backward` from one of these would meet nothing that the active trace has spent.
  virtual bool any_awaits_backward(std::span<const Tensor> tensors) const = 0;
};

/// The tensor that `tensor` is a view of, or else itself.
inline TensorImpl& root_of(const Tensor& tensor) {
  TensorImpl& impl = tensor.impl();
  return impl.base.defined() ? impl.base.impl() : impl;
}

/// Null unless it needs gradients.
inline History* history_of(const Tensor& tensor) { return root_of(tensor).history.get(); }

/// False while this thread is in a `no_grad`.
bool is_recording();

}  // namespace treadle::detail
