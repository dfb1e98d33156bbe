// Gradients and optimisers.
#include "treadle/training.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>

#include <list>

#include "arguments.hpp"
#include "data/files.hpp"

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

std::vector<Tensor> parameters_in(const std::string& op, nb::handle parameters) {
  if (is_tensor(parameters)) {
    throw DTypeError(op + ": parameters must be a collection of tensors, got one tensor");
  }
  std::vector<Tensor> tensors;
  for (const nb::handle item : parameters) {
    if (!is_tensor(item))
      throw DTypeError(op + ": parameters must be tensors, got " + class_of(item));
    tensors.push_back(tensor_in(item));
  }
  return tensors;
}

void bind_optimizers(nb::module_& module) {
  nb::class_<Optimizer>(module, "Optimizer", "What SGD and AdamW share.")
      .def("step", &Optimizer::step, nb::call_guard<Interruptible, Unlocked>(),
           "Updates each parameter that has a grad.")
      .def("zero_grad", &Optimizer::zero_grad, nb::call_guard<Unlocked>(),
           "Drops the gradient of each parameter.")
      .def_prop_rw(
          "lr", [](const Optimizer& self) { return self.lr(); },
          [](Optimizer& self, double value) { unlocked([&] { self.lr(value); }); },
          "The learning rate. Compiled steps see a new value.")
      .def_prop_ro(
          "state", [](const Optimizer& self) -> Annotated<"dict[str, treadle.Tensor]"> {
            return nb::module_::import_("treadle._state").attr("OptimizerState")(self.state());
          },
          "The tensors that carry over between steps, by name, for save_all.")
      .def(
          "load_state",
          [](const Optimizer& self, const TensorMapping& state) {
            const NamedTensors saved = named_tensors_in("load_state", state);
            unlocked([&] { self.load_state(saved); });
          },
          "state"_a,
          "Copies saved values into the state, if all of their names, shapes and types match.");

  const SGDOptions sgd;
  nb::class_<SGD, Optimizer>(module, "SGD",
                             "Stochastic gradient descent with momentum, as torch.optim.SGD.")
      .def(
          "__init__",
          [](SGD* self, const TensorIterable& parameters, double lr, double momentum,
             double weight_decay, bool nesterov) {
            const std::vector<Tensor> tensors = parameters_in("SGD", parameters);
            unlocked([&] {
              new (self) SGD(tensors, {.lr = lr,
                                       .momentum = momentum,
                                       .weight_decay = weight_decay,
                                       .nesterov = nesterov});
            });
          },
          "parameters"_a, "lr"_a = sgd.lr, "momentum"_a = sgd.momentum, nb::kw_only(),
          "weight_decay"_a = sgd.weight_decay, "nesterov"_a = sgd.nesterov,
          "`parameters` are leaves with requires_grad, which step() updates in place.");

  const AdamWOptions adam;
  nb::class_<AdamW, Optimizer>(module, "AdamW",
                               "Adam with decoupled weight decay, as torch.optim.AdamW.")
      .def(
          "__init__",
          [](AdamW* self, const TensorIterable& parameters, double lr,
             std::pair<double, double> betas, double eps, double weight_decay) {
            const std::vector<Tensor> tensors = parameters_in("AdamW", parameters);
            unlocked([&] { new (self) AdamW(tensors, {lr, betas, eps, weight_decay}); });
          },
          "parameters"_a, "lr"_a = adam.lr, "betas"_a = adam.betas, "eps"_a = adam.eps,
          "weight_decay"_a = adam.weight_decay,
          "`parameters` are leaves with requires_grad, which step() updates in place.");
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
  bind_optimizers(module);
}

}  // namespace treadle::python
