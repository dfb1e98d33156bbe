// Leaves and their gradients.
#include "autograd/tape.hpp"
#include "ops/common.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/training.hpp"

namespace treadle {
namespace detail {

/// A trace writes a leaf's gradient as it would any captured tensor, so that memory stays while the
/// trace does. Only whether there is a gradient has to be replayed.
class Leaf::Traced final : public Effect {
 public:
  Traced(Leaf& leaf, bool is_read) {
    // A leaf that the function made itself is new on each call.
    if (leaf.trace == current_trace()) return;
    const TracerScope paused(nullptr);
    const std::scoped_lock lock(leaf.mutex_);
    if (!leaf.state_.memory.defined()) leaf.state_.memory = leaf.allocate_grad();
    state = leaf.state_;
    if (is_read) had_grad_ = state.has_grad;
    leaf_ = leaf.shared_from_this();
    ++leaf.traces_;
  }

  ~Traced() override {
    if (!leaf_) return;
    const std::scoped_lock lock(leaf_->mutex_);
    if (--leaf_->traces_ == 0 && !leaf_->state_.has_grad) leaf_->state_ = {};
  }

  bool holds() const override {
    if (!had_grad_) return true;
    const std::scoped_lock lock(leaf_->mutex_);
    return leaf_->state_.has_grad == *had_grad_;
  }

  void apply() const override {
    if (!leaf_) return;
    const std::scoped_lock lock(leaf_->mutex_);
    leaf_->state_.has_grad = state.has_grad;
  }

  State state;
  /// Keeps the address, by which the trace knows it, from going to another leaf.
  std::weak_ptr<Leaf> identity;

 private:
  std::shared_ptr<Leaf> leaf_;
  std::optional<bool> had_grad_;
};

Leaf::State& Leaf::traced_state(bool is_read) {
  auto& effects = active_tracer()->effects;
  if (!effects.contains(this)) {
    auto traced = std::make_unique<Traced>(*this, is_read);
    traced->identity = weak_from_this();
    effects[this] = std::move(traced);
  }
  return static_cast<Traced&>(*effects[this]).state;
}

Tensor Leaf::allocate_grad() const {
  return allocate(layout.shape(), layout.dense_strides(), dtype, device);
}

Tensor Leaf::grad() {
  const State& state = active_tracer() != nullptr ? traced_state(true) : state_;
  const std::scoped_lock lock(mutex_);
  return state.has_grad ? state.memory : Tensor();
}

void Leaf::zero_grad() {
  State& state = active_tracer() != nullptr ? traced_state(false) : state_;
  Tensor dropped;
  const std::scoped_lock lock(mutex_);
  state.has_grad = false;
  if (traces_ == 0) std::swap(dropped, state.memory);
}

void Leaf::add_to_grad(const GradientSum& sum) {
  State& state = active_tracer() != nullptr ? traced_state(true) : state_;
  const std::scoped_lock lock(mutex_);
  const Tensor& part = sum.value();
  if (state.has_grad) {
    if (part.defined()) state.memory += part;
    return;
  }
  const Shape shape = layout.shape();
  const Strides strides = layout.dense_strides();
  if (!state.memory.defined() && sum.is_unshared() &&
      Layout(part) == Layout(shape, strides, part.impl().offset)) {
    state.memory = view_of(part, shape, strides).detach();
  } else {
    if (!state.memory.defined()) state.memory = allocate_grad();
    state.memory.assign(part.defined() ? Operand(part) : Operand(0));
  }
  state.has_grad = true;
}

namespace {

/// Null for any other tensor, a view of a leaf included.
Leaf* as_leaf(const Tensor& tensor) {
  History* history = tensor.impl().history.get();
  return history != nullptr && history->leaf_id() != 0 ? static_cast<Leaf*>(history) : nullptr;
}

/// The same, for a use of its gradient. A trace goes stale when a tensor that it read comes to need
/// gradients or ceases to, so this reads it, in a step that is then dropped as dead.
Leaf* owner_of_grad(const Tensor& tensor) {
  if (active_tracer() != nullptr && !storage_of(tensor).is_symbolic()) tensor.detach().copy();
  return as_leaf(tensor);
}

}  // namespace

bool is_leaf(const Tensor& tensor) { return as_leaf(tensor) != nullptr; }

}  // namespace detail

using namespace detail;

bool Tensor::requires_grad() const { return history_of(*this) != nullptr; }

Tensor Tensor::requires_grad(bool wanted) const {
  if (wanted == requires_grad()) return *this;
  if (!wanted && as_leaf(*this) == nullptr) {
    fail<ArgumentError>("requires_grad: it can be turned off only for a leaf; use detach()");
  }
  if (wanted) require_float("requires_grad", "the tensor", *this);
  auto leaf = wanted ? std::make_shared<Leaf>("requires_grad", *this) : nullptr;
  // A view becomes a leaf by itself, apart from what it was taken from.
  impl().base = Tensor();
  set_version(*this, std::move(leaf));
  return *this;
}

Tensor Tensor::grad() const {
  Leaf* leaf = owner_of_grad(*this);
  return leaf != nullptr ? leaf->grad() : Tensor();
}

void Tensor::zero_grad() const {
  if (Leaf* leaf = owner_of_grad(*this)) leaf->zero_grad();
}

Tensor Tensor::detach() const { return on_storage(*this, impl().storage); }

}  // namespace treadle
