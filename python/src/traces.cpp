// The traces of one Python function. treadle/_compile.py lays its arguments and results flat.
#include <nanobind/stl/filesystem.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "arguments.hpp"
#include "treadle/compile.hpp"

namespace treadle::python {
namespace {

bool are_tensors(const nb::tuple& objects) {
  for (const nb::handle object : objects) {
    if (!is_tensor(object)) return false;
  }
  return true;
}

std::vector<Tensor> tensors_in(const nb::tuple& objects) {
  std::vector<Tensor> tensors;
  tensors.reserve(objects.size());
  for (const nb::handle object : objects) tensors.push_back(nb::cast<const Tensor&>(object));
  return tensors;
}

nb::list to_objects(const std::vector<Tensor>& tensors) {
  nb::list objects;
  for (const Tensor& tensor : tensors) objects.append(to_object(tensor));
  return objects;
}

/// In each method, `function` takes a list of tensors and gives a tuple of them and a note, which
/// may be any object. Calls that differ in `setting` are traced apart.
class PythonTraces {
 public:
  nb::tuple call(nb::handle function, const nb::tuple& tensors, std::int64_t setting) {
    const detail::Invocation flat = invocation(function, tensors, setting);
    const detail::Returned returned = unlocked([&] { return traces_.call(flat); });
    return nb::make_tuple(to_objects(returned.tensors),
                          *std::any_cast<const Note&>(returned.arrangement));
  }

  std::string plan(nb::handle function, const nb::tuple& tensors, std::int64_t setting) {
    const detail::Invocation flat = invocation(function, tensors, setting);
    return unlocked([&] { return traces_.plan(flat); });
  }

  void profile(const std::filesystem::path& path, nb::handle function, const nb::tuple& tensors,
               std::int64_t setting) {
    const detail::Invocation flat = invocation(function, tensors, setting);
    unlocked([&] { traces_.profile(flat, path); });
  }

  // A note may refer back to the compiled function, so the cycle collector must see them.
  static int traverse(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (!nb::inst_ready(self)) return 0;
    for (const Note& note : nb::inst_ptr<PythonTraces>(self)->notes_) Py_VISIT(note->ptr());
    return 0;
  }

  static int clear(PyObject* self) {
    if (!nb::inst_ready(self)) return 0;
    for (const Note& note : nb::inst_ptr<PythonTraces>(self)->notes_) *note = nb::none();
    return 0;
  }

 private:
  using Note = std::shared_ptr<nb::object>;

  detail::Invocation invocation(nb::handle function, const nb::tuple& tensors,
                                std::int64_t setting) {
    return {tensors_in(tensors), std::to_string(setting),
            [this, function](const std::vector<Tensor>& traced) -> detail::Returned {
              const Locked python_runs;
              const nb::tuple result(call_python(function.ptr(), to_objects(traced).ptr()));
              return {tensors_in(nb::tuple(result[0])), keep(result[1])};
            }};
  }

  /// Also lets go of the notes whose traces are gone.
  Note keep(nb::object note) {
    std::vector<Note> held{std::make_shared<nb::object>(std::move(note))};
    Note kept = held.front();
    for (const Note& old : notes_) {
      if (old.use_count() > 1) held.push_back(old);
    }
    // Dropping a note can run any Python code, so the list is whole before that.
    notes_.swap(held);
    return kept;
  }

  // A trace may be dropped without the interpreter lock, so it is never a note's last owner.
  std::vector<Note> notes_;
  detail::Traces traces_;
};

}  // namespace

void bind_traces(nb::module_& module) {
  static const std::array<PyType_Slot, 3> slots{
      {{Py_tp_traverse, reinterpret_cast<void*>(&PythonTraces::traverse)},
       {Py_tp_clear, reinterpret_cast<void*>(&PythonTraces::clear)},
       {}}};
  nb::class_<PythonTraces>(module, "_Traces", nb::type_slots(slots.data()))
      .def(nb::init<>())
      .def("call", &PythonTraces::call)
      .def("plan", &PythonTraces::plan)
      .def("profile", &PythonTraces::profile);
  module.def("_are_tensors", &are_tensors);
}

}  // namespace treadle::python
