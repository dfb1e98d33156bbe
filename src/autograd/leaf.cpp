// Leaves and their gradients.
#include "autograd/tape.hpp"
#include "ops/common.hpp"
#include "treadle/arithmetic.hpp"
#include "treadle/training.hpp"

namespace treadle {
namespace detail {

/// To a trace, the gradient that a leaf has is one more argument, and a new one is one more result.
class Leaf::Traced final : public Effect {
 public:
  Traced(Leaf& leaf, bool is_read) : leaf_(leaf.shared_from_this()) {
    if (is_read) {
      const std::scoped_lock lock(leaf.mutex_);
      had_grad_ = leaf.grad_.defined();
      if (leaf.grad_.defined()) grad = active_tracer()->add_argument(*this, leaf.grad_);
    }
    ++leaf.traces_;
  }

  ~Traced() override {
    if (--leaf_->traces_ > 0) return;
    // The caller may hold a lock that a replay is waiting for.
    const std::unique_lock lock(leaf_->mutex_, std::try_to_lock);
    if (lock) leaf_->spare_.reset();
  }
  Traced(const Traced&) = delete;
  Traced& operator=(const Traced&) = delete;

  bool holds() const override { return !had_grad_ || leaf_->has_grad_ == *had_grad_; }
  ForkSafeMutex* mutex() const override { return &leaf_->mutex_; }
  Tensor argument() const override { return leaf_->grad_; }

  Tensor take_result() override {
    Tensor last = std::move(grad);
    return last.defined() && storage_of(last).is_symbolic() ? last : Tensor();
  }

  std::shared_ptr<Storage> take_spare_memory() const override {
    leaf_->set_grad({});
    return leaf_->take_spare();
  }

  void apply(const Tensor& result) const override {
    if (drops_grad) leaf_->set_grad({});
    if (!result.defined()) return;
    if (leaf_->grad_.defined()) {
      leaf_->grad_ += result;  // another thread has made one during the trace
    } else {
      leaf_->set_grad(result);
    }
  }

  Tensor grad;
  bool drops_grad = false;

 private:
  std::shared_ptr<Leaf> leaf_;
  std::optional<bool> had_grad_;
};

Leaf::Traced* Leaf::traced(bool is_read) {
  Tracer* tracer = active_tracer();
  // A leaf that the function made itself is new on each call.
  if (tracer == nullptr || trace == tracer->id()) return nullptr;
  if (!tracer->effects.contains(this)) {
    tracer->effects.emplace(this, std::make_shared<Traced>(*this, is_read));
  }
  return static_cast<Traced*>(tracer->effects[this].get());
}

void Leaf::set_grad(Tensor grad) {
  if (grad_.defined()) spare_ = traces_ > 0 ? grad_.impl().storage : nullptr;
  grad_ = std::move(grad);
  has_grad_ = grad_.defined();
}

std::shared_ptr<Storage> Leaf::take_spare() {
  std::shared_ptr<Storage> spare = std::move(spare_);
  // The user may have kept that gradient.
  return spare.use_count() == 1 && !spare->is_shared() ? spare : nullptr;
}

Tensor Leaf::grad() {
  if (const Traced* copy = traced(true)) return copy->grad;
  const std::scoped_lock lock(mutex_);
  return grad_;
}

void Leaf::zero_grad() {
  if (Traced* copy = traced(false)) {
    copy->grad = Tensor();
    copy->drops_grad = true;
    return;
  }
  const std::scoped_lock lock(mutex_);
  set_grad({});
}

void Leaf::add_to_grad(const GradientSum& sum) {
  std::unique_lock lock(mutex_, std::defer_lock);
  if (active_tracer() == nullptr) lock.lock();
  const Tensor& part = sum.value();
  if (const Tensor old = grad(); old.defined()) {
    if (part.defined()) old += part;
    return;
  }
  const Shape shape = layout.shape();
  const Strides strides = layout.dense_strides();
  Tensor made;
  if (std::shared_ptr<Storage> spare = lock ? take_spare() : nullptr) {
    made = Tensor(std::make_shared<TensorImpl>(std::move(spare), dtype, shape, strides, 0));
  }
  if (!made.defined() && sum.is_unshared() && Layout(part) == Layout(shape, strides, 0)) {
    made = view_of(part, shape, strides).detach();
  } else {
    if (!made.defined()) made = allocate(shape, strides, dtype, device);
    made.assign(part.defined() ? Operand(part) : Operand(0));
  }
  if (Traced* copy = traced(true)) {
    copy->grad = std::move(made);
  } else {
    set_grad(std::move(made));
  }
}

namespace {

/// Null for any other tensor, a view of a leaf included.
Leaf* as_leaf(const Tensor& tensor) {
  History* history = tensor.impl().history.get();
  return history != nullptr && history->leaf_id() != 0 ? static_cast<Leaf*>(history) : nullptr;
}

/// To be called where the answer depends on whether the tensor needs gradients.
const Tensor& asked_about(const Tensor& tensor) {
  if (Tracer* tracer = active_tracer()) tracer->depend_on(tensor);
  return tensor;
}

}  // namespace

bool is_leaf(const Tensor& tensor) { return as_leaf(tensor) != nullptr; }

}  // namespace detail

using namespace detail;

bool Tensor::requires_grad() const { return history_of(asked_about(*this)) != nullptr; }

Tensor Tensor::requires_grad(bool wanted) const {
  if (wanted == requires_grad()) return *this;
  if (!wanted && as_leaf(*this) == nullptr) {
    fail<ArgumentError>("requires_grad: it can be turned off only for a leaf; use detach()");
  }
  if (wanted) require_float("requires_grad", "the tensor", *this);
  prepare_new_history(*this);
  auto leaf = wanted ? std::make_shared<Leaf>("requires_grad", *this) : nullptr;
  // A view becomes a leaf by itself, apart from what it was taken from.
  impl().base = Tensor();
  set_version(*this, leaf);
  if (const auto& stand_in = impl().stand_in; stand_in && stand_in->whole.lock() == impl_) {
    // The function means its caller's tensor.
    stand_in->argument.impl().base = Tensor();
    set_version(stand_in->argument, std::move(leaf));
  }
  return *this;
}

Tensor Tensor::grad() const {
  Leaf* leaf = as_leaf(asked_about(*this));
  return leaf != nullptr ? leaf->grad() : Tensor();
}

void Tensor::zero_grad() const {
  if (Leaf* leaf = as_leaf(asked_about(*this))) leaf->zero_grad();
}

Tensor Tensor::detach() const {
  Tensor detached = on_storage(*this, impl().storage);
  detached.impl().stand_in = impl().stand_in;
  if (Tracer* tracer = active_tracer()) tracer->note_detached(detached);
  return detached;
}

}  // namespace treadle
