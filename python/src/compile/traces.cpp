// The traces of one Python function. treadle/_compile.py lays its arguments and results flat.
#include <nanobind/stl/filesystem.h>

#include <algorithm>
#include <memory>
#include <unordered_map>
#include <vector>

#include "arguments.hpp"
#include "compile/guards.hpp"
#include "treadle/compile.hpp"
#include "treadle/detail/replaying.hpp"

namespace treadle::python {
namespace {

bool are_tensors(const nb::tuple& objects) {
  for (const nb::handle object : objects) {
    if (!is_tensor(object)) return false;
  }
  return true;
}

std::vector<Tensor> tensors_of_tuple(const nb::tuple& objects) {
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

/// A function that returns its argument gives the very same object.
nb::list given_or_new(const std::vector<Tensor>& results, const nb::tuple& arguments) {
  const auto is_new = [](const Tensor& result) { return result.shared_impl().use_count() == 1; };
  if (std::ranges::all_of(results, is_new)) return to_objects(results);
  std::unordered_map<const detail::TensorImpl*, nb::handle> given;
  for (const nb::handle argument : arguments) given[&tensor_in(argument).impl()] = argument;
  nb::list objects;
  for (const Tensor& result : results) {
    const auto found = given.find(&result.impl());
    objects.append(found != given.end() ? nb::borrow(found->second) : to_object(result));
  }
  return objects;
}

/// What is known of one trace in Python.
struct Note {
  /// First the nesting of its results, then all that must live as long as it does.
  nb::list objects;
  Guards guards;
};

Note& note_in(const std::any& note) { return *std::any_cast<const std::shared_ptr<Note>&>(note); }

/// One call. It starts with the interpreter lock, which guards need, and lets go only to wait.
class PythonCaller final : public detail::Caller {
 public:
  explicit PythonCaller(const nb::tuple& roots) : roots(roots) {}

  std::string changed_state(const std::any& note) override {
    std::optional<Locked> again;
    if (unlocked_) again.emplace();
    return note_in(note).guards.first_change(roots);
  }
  bool is_obsolete(const std::any& note) override {
    const Locked python_runs;
    return note_in(note).guards.is_obsolete();
  }
  void collect_garbage() override {
    const Locked python_runs;
    nb::module_::import_("gc").attr("collect")();
  }
  void prepare_to_wait() override {
    if (!unlocked_) unlocked_.emplace();
  }
  void report_miss(const std::string& reason) override { miss = reason; }

  /// Gives what `work` does, with the lock held again.
  template <class Work>
  auto run(Work work) {
    const std::unique_ptr<PythonCaller, void (*)(PythonCaller*)> relock(
        this, [](PythonCaller* self) { self->unlocked_.reset(); });
    const Interruptible by_signals;
    return work();
  }

  const nb::tuple& roots;
  std::string miss;
  /// What the function returned, if it ran eagerly while it was being traced.
  nb::object eager_result;

 private:
  std::optional<Unlocked> unlocked_;
};

/// In each method, `trace` is `_compile.trace` with all but the tensors filled in. Calls that
/// differ in `setting` are traced apart, and the guards start from `roots`.
class PythonTraces {
 public:
  explicit PythonTraces(std::string name) : name_(std::move(name)) {}

  /// The tensors and their nesting, or None and the result itself. None if the function has not
  /// run.
  nb::object call(nb::handle trace, const nb::tuple& tensors, std::int64_t setting,
                  const nb::tuple& roots) {
    // A few are what setting a model up takes.
    constexpr int misses_before_warning = 8;
    PythonCaller caller(roots);
    const detail::Invocation flat = invocation(trace, tensors, setting, caller);
    const std::optional<detail::Returned> returned = caller.run([&] { return traces_.call(flat); });
    if (!caller.miss.empty() && !has_warned_ && ++misses_ >= misses_before_warning)
      warn(caller.miss, 2);
    if (!returned) return nb::none();
    if (caller.eager_result) return nb::make_tuple(nb::none(), caller.eager_result);
    return nb::make_tuple(given_or_new(returned->tensors, tensors),
                          note_in(returned->note).objects[0]);
  }

  std::string plan(nb::handle trace, const nb::tuple& tensors, std::int64_t setting,
                   const nb::tuple& roots) {
    PythonCaller caller(roots);
    const detail::Invocation flat = invocation(trace, tensors, setting, caller);
    return caller.run([&] { return traces_.plan(flat); });
  }

  void profile(const std::filesystem::path& path, nb::handle trace, const nb::tuple& tensors,
               std::int64_t setting, const nb::tuple& roots) {
    PythonCaller caller(roots);
    const detail::Invocation flat = invocation(trace, tensors, setting, caller);
    caller.run([&] { traces_.profile(flat, path); });
  }

  /// Only the first time.
  void warn(const std::string& reason, int stack_level) {
    if (std::exchange(has_warned_, true)) return;
    const std::string text =
        "compile: " + name_ + " keeps being traced again or run eagerly, since it " + reason;
    if (PyErr_WarnEx(PyExc_RuntimeWarning, text.c_str(), stack_level) != 0)
      throw nb::python_error();
  }

  // A note may refer back to the compiled function, so the cycle collector must see them.
  static int traverse(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (!nb::inst_ready(self)) return 0;
    for (const auto& note : nb::inst_ptr<PythonTraces>(self)->notes_) Py_VISIT(note->objects.ptr());
    return 0;
  }

 private:
  detail::Invocation invocation(nb::handle trace, const nb::tuple& tensors, std::int64_t setting,
                                PythonCaller& caller) {
    return {tensors_of_tuple(tensors), std::to_string(setting),
            [this, trace, &caller](const std::vector<Tensor>& traced) {
              const Locked python_runs;
              return take_note(nb::tuple(call_python(trace.ptr(), to_objects(traced).ptr())),
                               caller);
            },
            &caller};
  }

  detail::Returned take_note(const nb::tuple& outcome, PythonCaller& caller) {
    const bool is_eager = outcome[0].is_none();
    const auto note = std::make_shared<Note>();
    note->objects.append(is_eager ? nb::none() : nb::object(outcome[1]));
    note->objects.append(outcome[3]);
    note->guards = Guards(nb::list(outcome[2]), note->objects);
    keep(note);
    if (!is_eager) return {tensors_of_tuple(nb::tuple(outcome[0])), note};
    // What is left tells when the function might take another path.
    note->guards.relax(caller.roots);
    caller.eager_result = outcome[1];
    return {{}, note};
  }

  /// Also lets go of the notes whose traces are gone.
  void keep(const std::shared_ptr<Note>& note) {
    std::vector<std::shared_ptr<Note>> held{note};
    for (const auto& old : notes_) {
      if (old.use_count() > 1) held.push_back(old);
    }
    // Dropping a note can run any Python code, so the list is whole before that.
    notes_.swap(held);
  }

  std::string name_;
  int misses_ = 0;
  bool has_warned_ = false;
  // A trace may be dropped without the interpreter lock, so it is never a note's last owner.
  std::vector<std::shared_ptr<Note>> notes_;
  detail::Traces traces_;
};

/// `function()`, with `on_frame(frame)` called as each Python function starts or resumes in it.
nb::object call_watched(nb::handle function, nb::handle on_frame) {
  // A profiler that was running goes on getting its events.
  struct Hook {
    ~Hook() {
      const nb::error_scope keeps_pending_error;
      PyEval_SetProfile(outer_function, outer_object.ptr());
    }
    nb::handle on_frame;
    nb::object open = nb::module_::import_("io").attr("open");
    Py_tracefunc outer_function = PyThreadState_Get()->c_profilefunc;
    nb::object outer_object = nb::borrow(PyThreadState_Get()->c_profileobj);
  } hook{on_frame};
  const auto on_event = [](PyObject* self, PyFrameObject* frame, int what, PyObject* argument) {
    const auto& own = *static_cast<Hook*>(PyCapsule_GetPointer(self, nullptr));
    if (own.outer_function != nullptr &&
        own.outer_function(own.outer_object.ptr(), frame, what, argument) != 0) {
      return -1;
    }
    if (what == PyTrace_C_CALL && argument == own.open.ptr()) {
      try {
        unlocked([] { detail::turn_eager("opens a file"); });
      } catch (...) {
        set_python_error();
        return -1;
      }
    }
    if (what != PyTrace_CALL) return 0;
    return nb::steal(PyObject_CallOneArg(own.on_frame.ptr(), reinterpret_cast<PyObject*>(frame)))
               ? 0
               : -1;
  };
  PyEval_SetProfile(on_event, nb::capsule(&hook).ptr());
  return call_python(nb::module_::import_("operator").attr("call").ptr(), function.ptr());
}

}  // namespace

void bind_traces(nb::module_& module) {
  static const std::array<PyType_Slot, 2> slots{
      {{Py_tp_traverse, reinterpret_cast<void*>(&PythonTraces::traverse)}, {}}};
  nb::class_<PythonTraces>(module, "_Traces", nb::type_slots(slots.data()))
      .def(nb::init<std::string>())
      .def("call", &PythonTraces::call)
      .def("plan", &PythonTraces::plan)
      .def("profile", &PythonTraces::profile)
      .def("warn", &PythonTraces::warn);
  module.def("_are_tensors", &are_tensors);
  module.def("_call_watched", &call_watched);
  module.def("_is_tracing", &detail::is_tracing);
  module.def("_turn_eager",
             [](const std::string& reason) { unlocked([&] { detail::turn_eager(reason); }); });
  module.def("_note_host_memory", &detail::note_host_memory, nb::call_guard<Unlocked>());
  bind_guards(module);
}

}  // namespace treadle::python
