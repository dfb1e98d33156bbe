// The tape: each write to a tensor that needs gradients makes a new version of it, which points to
// the versions that were read.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "autograd/rule.hpp"
#include "platform/fork_safe_mutex.hpp"
#include "runtime/history.hpp"

namespace treadle::detail {

class Version;

/// The call that made a version.
struct Origin {
  Rule rule;
  /// The view that it wrote.
  Layout written;
  /// By slot, and null for an input that needs no gradient. Last is the version that was partly
  /// overwritten, or null.
  std::vector<std::shared_ptr<Version>> sources;
};

/// The values of a tensor that is no view, from one write to the next.
class Version : public History {
 public:
  /// `op` is for messages.
  Version(std::string_view op, const Tensor& root);
  ~Version() override;

  void run(Call& call) const final;
  void record(const Call& call) const final;
  std::uint64_t leaf_id() const override { return 0; }
  bool any_awaits_backward(std::span<const Tensor> tensors) const final;

  GradientSum empty_gradient() const { return {layout, dtype, device}; }

  const Layout layout;
  const DType dtype;
  const Device device;
  /// Greater than that of every version that it came from.
  const std::uint64_t number;
  /// The id of the trace in which it was made, or 0.
  const std::uint64_t trace;
  /// Null for a leaf, and once `backward` has passed.
  std::unique_ptr<Origin> origin;
};

class Leaf final : public Version, public std::enable_shared_from_this<Leaf> {
 public:
  using Version::Version;
  std::uint64_t leaf_id() const override { return number; }

  Tensor grad();
  void zero_grad();
  void add_to_grad(const GradientSum& sum);

 private:
  class Traced;

  /// The active trace's copy of the gradient. Null if this thread is to use the real one.
  Traced* traced(bool is_read);
  void set_grad(Tensor grad);
  std::shared_ptr<Storage> take_spare();

  ForkSafeMutex mutex_;
  /// Dense, and at the start of its storage.
  Tensor grad_;
  std::atomic<bool> has_grad_ = false;
  /// While traces use the gradient, the last one's memory, since a GPU's recording holds addresses.
  std::shared_ptr<Storage> spare_;
  std::atomic<int> traces_ = 0;
};

/// The active trace's id, or 0.
std::uint64_t current_trace();

/// Null unless it needs gradients.
inline std::shared_ptr<Version> version_of(const Tensor& tensor) {
  return std::static_pointer_cast<Version>(root_of(tensor).history);
}
/// To be called before a tensor gets another history.
void prepare_new_history(const Tensor& tensor);
void set_version(const Tensor& tensor, std::shared_ptr<Version> version);

}  // namespace treadle::detail
