// Gradients.
#include "treadle/training.hpp"

#include <list>

#include "arguments.hpp"

namespace treadle::python {
namespace {

/// One for each of this thread's `with` blocks.
thread_local std::list<no_grad> no_grad_scopes;

void leave_no_grad() {
  if (no_grad_scopes.empty()) throw ArgumentError("no_grad: this thread has not entered it");
  no_grad_scopes.pop_back();
}

Annotated<"treadle.Tensor | None"> grad_of(const Tensor& x) {
  Tensor grad = unlocked([&] { return x.grad(); });
  return grad.defined() ? to_object(std::move(grad)) : nb::none();
}

/// `x.grad *= 2` comes here too, with the gradient itself.
void set_grad(const Tensor& x, OptionalTensor given) {
  const Tensor value = *given;
  const Unlocked others_run;
  if (!value.defined()) return x.zero_grad();
  if (value.shape() != x.shape()) {
    throw ShapeError("grad: must have the tensor's shape " + to_string(x.shape()) + ", got " +
                     to_string(value.shape()));
  }
  if (!detail::is_leaf(x)) throw ArgumentError("grad: only a leaf with requires_grad has one");
  const Tensor grad = x.grad();
  if (!grad.defined()) return x.backward(value);
  if (&grad.impl() != &value.impl()) grad.assign(value.detach());
}

}  // namespace

void bind_training(nb::module_& module, nb::class_<Tensor>& tensor_class) {
  tensor_class
      .def_prop_rw(
          "requires_grad", [](const Tensor& x) { return x.requires_grad(); },
          [](const Tensor& x, bool wanted) { unlocked([&] { x.requires_grad(wanted); }); },
          "Setting it makes a float tensor a leaf, whose grad is filled by backward().")
      .def_prop_rw("grad", &grad_of, &set_grad, nb::for_setter(nb::arg().none()),
                   "A leaf's gradient, or None.")
      .def(
          "backward",
          [](const Tensor& x, OptionalTensor gradient) {
            const Tensor seed = *gradient;
            const Interruptible by_signals;
            unlocked([&] { x.backward(seed); });
          },
          "gradient"_a = nb::none(), "Adds this tensor's gradient into the grad of each leaf.")
      .def("zero_grad", &Tensor::zero_grad, nb::call_guard<Unlocked>(), "Drops a leaf's gradient.")
      .def(
          "detach", [](const Tensor& x) { return to_object(x.detach()); },
          "A view of the same memory that needs no gradient.");
  module.def("_enter_no_grad", [] { no_grad_scopes.emplace_back(); });
  module.def("_leave_no_grad", &leave_no_grad);
}

}  // namespace treadle::python
