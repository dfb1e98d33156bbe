// The optimisers, and clipping gradients.
#include "optimizers.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "arguments.hpp"
#include "data/files.hpp"
#include "treadle/training.hpp"

namespace treadle::python {
namespace {

using ParametersObject = Annotated<
    "collections.abc.Iterable[treadle.Tensor] | collections.abc.Mapping[str, treadle.Tensor]">;
using GroupsObject = Annotated<
    "collections.abc.Iterable[treadle.Tensor] | collections.abc.Mapping[str, treadle.Tensor] | "
    "collections.abc.Iterable[collections.abc.Mapping[str, typing.Any]]">;

bool is_mapping(nb::handle object) {
  return nb::isinstance(object, nb::module_::import_("collections.abc").attr("Mapping"));
}

/// A dict or a list of the caller's own objects. An iterator is read only here.
nb::object collected(const std::string& op, nb::handle parameters) {
  if (is_tensor(parameters) || !nb::isinstance<nb::iterable>(parameters)) {
    throw DTypeError(op + ": parameters must be a collection of tensors, got " +
                     (is_tensor(parameters) ? "one tensor" : class_of(parameters)));
  }
  if (is_mapping(parameters)) return nb::handle(&PyDict_Type)(parameters);
  return nb::list(parameters);
}

Parameters parameters_in(const std::string& op, const nb::object& collection) {
  if (nb::isinstance<nb::dict>(collection)) {
    return named_tensors_in(op, nb::borrow<TensorMapping>(collection));
  }
  std::vector<Tensor> tensors;
  for (const nb::handle item : collection) {
    if (!is_tensor(item)) {
      throw DTypeError(op + ": parameters must be tensors, got " + class_of(item));
    }
    tensors.push_back(tensor_in(item));
  }
  return tensors;
}

template <class Visit>
void for_each_setting(SGDOptions& options, Visit visit) {
  visit("lr", options.lr);
  visit("momentum", options.momentum);
  visit("weight_decay", options.weight_decay);
  visit("nesterov", options.nesterov);
}

template <class Visit>
void for_each_setting(AdamWOptions& options, Visit visit) {
  visit("lr", options.lr);
  visit("betas", options.betas);
  visit("eps", options.eps);
  visit("weight_decay", options.weight_decay);
}

/// Writes a group's own settings over `options`. It gives the group with all of its settings.
template <class Options>
nb::dict completed_group(const std::string& op, nb::handle given, Options& options) {
  if (!is_mapping(given) || !nb::cast<bool>(given.attr("__contains__")("params"))) {
    throw ArgumentError(op + ": each group must be a mapping with the key \"params\", got " +
                        (is_mapping(given) ? "one without it" : class_of(given)));
  }
  nb::dict group;
  group["params"] = collected(op, given["params"]);
  std::string known = "params";
  for_each_setting(options, [&](const char* name, auto& value) {
    const nb::object own = given.attr("get")(name);
    if (!own.is_none() && !nb::try_cast(own, value)) {
      throw DTypeError(op + ": a group's " + name + " must be like " +
                       nb::repr(nb::cast(value)).c_str() + ", got " + nb::repr(own).c_str());
    }
    group[name] = value;
    (known += ", ") += name;
  });
  const std::string rule = op + ": a group's keys must be among " + known + ", got ";
  for (const nb::handle key : given) {
    if (!group.contains(key)) throw ArgumentError(rule + nb::repr(key).c_str());
  }
  return group;
}

/// A pickle or a deep copy knows a tensor by its Python object. So the caller's objects are kept,
/// and a model that is copied together with its optimiser stays tied to it.
struct BoundOptimizer {
  Optimizer optimizer;
  /// As `completed_group` gives them.
  nb::list groups;
};

template <class Kind>
struct Bound : BoundOptimizer {};

template <class Kind>
constexpr const char* optimizer_name = std::is_same_v<Kind, SGD> ? "SGD" : "AdamW";

template <class Kind, class Options>
Bound<Kind> make_optimizer(nb::handle parameters, const Options& defaults) {
  const std::string op = optimizer_name<Kind>;
  nb::object given = collected(op, parameters);
  const bool has_groups =
      nb::isinstance<nb::list>(given) && nb::len(given) > 0 && is_mapping(given[0]);
  if (!has_groups) given = nb::make_tuple(nb::handle(&PyDict_Type)("params"_a = given));
  nb::list completed;
  std::vector<typename Kind::Group> groups;
  for (const nb::handle each : given) {
    Options options = defaults;
    const nb::dict group = completed_group(op, each, options);
    groups.push_back({parameters_in(op, group["params"]), options});
    completed.append(group);
  }
  return {{unlocked([&] { return Kind(groups); }), completed}};
}

void load_saved_state(const BoundOptimizer& self, const TensorMapping& state) {
  const NamedTensors saved = named_tensors_in("load_state", state);
  unlocked([&] { self.optimizer.load_state(saved); });
}

/// The groups, the state, and the attributes of a subclass.
nb::tuple pickled_optimizer(nb::pointer_and_handle<BoundOptimizer> self) {
  nb::list groups;
  for (const double lr : self.p->optimizer.group_lrs()) {
    groups.append(nb::handle(&PyDict_Type)(self.p->groups[groups.size()], "lr"_a = lr));
  }
  return nb::make_tuple(groups, self.p->optimizer.state(),
                        nb::getattr(self.h, "__dict__", nb::dict()));
}

template <class Kind, class Options>
void unpickle_optimizer(nb::pointer_and_handle<Bound<Kind>> self, const nb::tuple& pickled) {
  Bound<Kind> restored = make_optimizer<Kind>(pickled[0], Options());
  load_saved_state(restored, nb::borrow<TensorMapping>(pickled[1]));
  const nb::object attributes = pickled[2];
  if (nb::len(attributes) > 0) self.h.attr("__dict__").attr("update")(attributes);
  new (self.p) Bound<Kind>(std::move(restored));
}

void bind_shared_methods(nb::module_& module) {
  using Self = BoundOptimizer;
  nb::class_<Self>(module, "Optimizer", "What SGD and AdamW share.")
      .def(
          "step", [](const Self& self) { self.optimizer.step(); },
          nb::call_guard<Interruptible, Unlocked>(), "Updates each parameter that has a grad.")
      .def(
          "step_if_finite",
          [](const Self& self) {
            const Interruptible by_signals;
            return to_object(unlocked([&] { return self.optimizer.step_if_finite(); }));
          },
          "As step(), but if any gradient holds a NaN or an infinity, no parameter or state\n"
          "changes. It gives whether the step was taken, as a tensor, and never waits for it.")
      .def(
          "zero_grad", [](const Self& self) { self.optimizer.zero_grad(); },
          nb::call_guard<Unlocked>(), "Drops the gradient of each parameter.")
      .def_prop_rw(
          "lr", [](const Self& self) { return self.optimizer.lr(); },
          [](Self& self, double value) { unlocked([&] { self.optimizer.lr(value); }); },
          "The learning rate, if all groups have the same. Compiled steps see a new value.")
      .def_prop_rw(
          "group_lrs",
          [](const Self& self) {
            return nb::typed<nb::tuple, float, nb::ellipsis>(
                nb::tuple(nb::cast(self.optimizer.group_lrs())));
          },
          [](Self& self, const std::vector<double>& values) {
            unlocked([&] { self.optimizer.group_lrs(values); });
          },
          "The learning rate of each group. Compiled steps see new values.")
      .def_prop_ro(
          "state", [](const Self& self) -> Annotated<"dict[str, treadle.Tensor]"> {
            return nb::module_::import_("treadle._state")
                .attr("OptimizerState")(self.optimizer.state());
          },
          "The tensors that carry over between steps, by name, for save_all.")
      .def("load_state", &load_saved_state, "state"_a,
           "Copies saved values into the state, if all of their names, shapes and types match.")
      .def("__getstate__", &pickled_optimizer);
}

}  // namespace

void bind_optimizers(nb::module_& module) {
  bind_shared_methods(module);
  const char* const about_parameters =
      "`parameters` are leaves with requires_grad, which step() updates in place: a list of\n"
      "them, a mapping from their names, or a list of groups. A group is a mapping with\n"
      "\"params\", and any settings that differ from those given here.";

  const SGDOptions sgd;
  nb::class_<Bound<SGD>, BoundOptimizer>(
      module, "SGD", "Stochastic gradient descent with momentum, as torch.optim.SGD.")
      .def(
          "__init__",
          [](Bound<SGD>* self, const GroupsObject& parameters, double lr, double momentum,
             double weight_decay, bool nesterov) {
            const SGDOptions options{
                .lr = lr, .momentum = momentum, .weight_decay = weight_decay, .nesterov = nesterov};
            new (self) Bound<SGD>(make_optimizer<SGD>(parameters, options));
          },
          "parameters"_a, "lr"_a = sgd.lr, "momentum"_a = sgd.momentum, nb::kw_only(),
          "weight_decay"_a = sgd.weight_decay, "nesterov"_a = sgd.nesterov, about_parameters)
      .def("__setstate__", &unpickle_optimizer<SGD, SGDOptions>);

  const AdamWOptions adam;
  nb::class_<Bound<AdamW>, BoundOptimizer>(
      module, "AdamW", "Adam with decoupled weight decay, as torch.optim.AdamW.")
      .def(
          "__init__",
          [](Bound<AdamW>* self, const GroupsObject& parameters, double lr,
             std::pair<double, double> betas, double eps, double weight_decay) {
            const AdamWOptions options{lr, betas, eps, weight_decay};
            new (self) Bound<AdamW>(make_optimizer<AdamW>(parameters, options));
          },
          "parameters"_a, "lr"_a = adam.lr, "betas"_a = adam.betas, "eps"_a = adam.eps,
          "weight_decay"_a = adam.weight_decay, about_parameters)
      .def("__setstate__", &unpickle_optimizer<AdamW, AdamWOptions>);

  module.def(
      "clip_grad_norm",
      [](const ParametersObject& parameters, double max_norm, double norm_type) {
        const std::string op = "clip_grad_norm";
        const Parameters chosen = is_tensor(parameters)
                                      ? Parameters{tensor_in(parameters)}
                                      : parameters_in(op, collected(op, parameters));
        return to_object(
            unlocked([&] { return clip_grad_norm(chosen, max_norm, {.norm_type = norm_type}); }));
      },
      "parameters"_a, "max_norm"_a, "norm_type"_a = ClipOptions().norm_type,
      "Scales the gradients in place so that their norm, all taken as one vector, is at most\n"
      "`max_norm`. It gives the norm that they had, as a tensor, and never waits for it.\n\n"
      "`norm_type` is the norm's order: above 0, or infinity for the largest magnitude.");
}

}  // namespace treadle::python
