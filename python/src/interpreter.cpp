#include "interpreter.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "module.hpp"

namespace treadle::python {
namespace {

/// An interpreter that is ending unwinds any other thread that asks for the lock, which would abort
/// the process at the first noexcept frame. Such a thread sleeps here instead, until the exit.
[[gnu::noinline]] void take_lock_or_sleep(void (*take_lock)(void*), void* argument) {
  struct SleepIfUnwound {
    bool has_lock = false;
    ~SleepIfUnwound() {
      while (!has_lock) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } guard;
  take_lock(argument);
  guard.has_lock = true;
}

/// Only this thread runs Python's signal handlers.
unsigned long main_thread = 0;

/// Asking takes the interpreter lock, so it is done once a millisecond, and less often while other
/// threads make that slow.
void run_signal_handlers() {
  using Clock = std::chrono::steady_clock;
  using std::chrono::milliseconds;
  static Clock::time_point next_turn;
  const Clock::time_point start = Clock::now();
  if (start < next_turn) return;
  const Locked python_runs;
  next_turn = start + std::clamp<Clock::duration>(20 * (Clock::now() - start), milliseconds(1),
                                                  milliseconds(100));
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

nb::object from_errors_module(const char* name) {
  return nb::module_::import_("treadle._errors").attr(name);
}

const char* class_name(const Error& error) {
  if (dynamic_cast<const ShapeError*>(&error) != nullptr) return "ShapeError";
  if (dynamic_cast<const DTypeError*>(&error) != nullptr) return "DTypeError";
  if (dynamic_cast<const ArgumentError*>(&error) != nullptr) return "ArgumentError";
  if (dynamic_cast<const DeviceError*>(&error) != nullptr) return "DeviceError";
  if (dynamic_cast<const OutOfMemory*>(&error) != nullptr) return "OutOfMemory";
  if (dynamic_cast<const CompileError*>(&error) != nullptr) return "CompileError";
  if (dynamic_cast<const FormatError*>(&error) != nullptr) return "FormatError";
  return "OtherError";
}

void set_error(const Error& error) noexcept {
  try {
    const nb::str message = to_text(error.what(), "backslashreplace");
    const auto* file_error = dynamic_cast<const FileError*>(&error);
    const nb::object raised =
        file_error != nullptr
            ? from_errors_module("file_error")(file_error->code().value(), message)
            : from_errors_module(class_name(error))(message);
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  } catch (nb::python_error& failure) {
    failure.restore();
  }
}

}  // namespace

void Unlocked::relock(PyThreadState* state) {
  take_lock_or_sleep([](void* own) { PyEval_RestoreThread(static_cast<PyThreadState*>(own)); },
                     state);
}

Locked::Locked() {
  take_lock_or_sleep(
      [](void* state) { *static_cast<PyGILState_STATE*>(state) = PyGILState_Ensure(); }, &before_);
}

Interruptible::Interruptible() {
  if (PyThread_get_thread_ident() == main_thread) scope_.emplace(run_signal_handlers);
}

void clean_up_in_python(const std::function<void()>& cleanup) {
  if (Py_IsInitialized() == 0) return;
  const Locked python_runs;
  const nb::error_scope keeps_pending_error;
  cleanup();
}

nb::object call_python(PyObject* function, PyObject* argument) {
  struct Call {
    PyObject* function;
    PyObject* argument;
    PyObject* result;
  } call{function, argument, nullptr};
  // Python code hands the lock over and asks for it again as it runs.
  take_lock_or_sleep(
      [](void* pointer) {
        Call& own = *static_cast<Call*>(pointer);
        own.result = PyObject_CallOneArg(own.function, own.argument);
      },
      &call);
  if (call.result == nullptr) throw nb::python_error();
  return nb::steal(call.result);
}

nb::str to_text(const std::string& bytes, const char* error_handler) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), error_handler);
  if (text == nullptr) throw nb::python_error();
  return nb::steal<nb::str>(text);
}

void set_python_error() noexcept {
  try {
    throw;
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const Error& error) {
    set_error(error);
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
}

void bind_errors() {
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      set_error(error);
    }
  });
}

}  // namespace treadle::python
