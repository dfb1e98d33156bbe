// Lets treadle/_hints.py explain a call whose arguments do not fit.
//
// nanobind has no hook for that, and a catch-all overload would slow down calls that are right. So
// each function's vectorcall pointer (PEP 590) is replaced by one that looks only at failures.
#include "hints.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace treadle::python {
namespace {

/// nanobind's own entry points, of which it has a few for signatures of different sizes.
std::array<vectorcallfunc, 16> plain_calls{};

[[gnu::cold]] void explain_type_error(PyObject* function, PyObject* const* values,
                                      std::size_t count, PyObject* keywords) noexcept {
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) return;
  nb::python_error error;
  try {
    nb::list arguments;
    for (Py_ssize_t i = 0; i < PyVectorcall_NARGS(count); ++i)
      arguments.append(nb::handle(values[i]));
    const nb::object hint =
        nb::module_::import_("treadle._hints")
            .attr("hint_for_call")(nb::handle(function), arguments,
                                   keywords != nullptr ? nb::borrow(keywords) : nb::tuple());
    if (!hint.is_none()) return PyErr_SetObject(error.type().ptr(), hint.ptr());
    error.restore();
  } catch (...) {
    set_python_error();
  }
}

template <std::size_t Entry>
PyObject* call_with_hints(PyObject* function, PyObject* const* values, std::size_t count,
                          PyObject* keywords) {
  PyObject* result = plain_calls[Entry](function, values, count, keywords);
  if (result == nullptr) explain_type_error(function, values, count, keywords);
  return result;
}

constexpr auto hinting_calls = []<std::size_t... Entry>(std::index_sequence<Entry...>) {
  return std::array<vectorcallfunc, sizeof...(Entry)>{call_with_hints<Entry>...};
}
(std::make_index_sequence<plain_calls.size()>());

}  // namespace

void add_hints(nb::handle owner) {
  for (const nb::handle member : owner.attr("__dict__").attr("values")()) {
    if (member.is_type()) continue;
    const Py_ssize_t offset = Py_TYPE(member.ptr())->tp_vectorcall_offset;
    if (!nb::str("nanobind").equal(member.type().attr("__module__")) || offset == 0) continue;
    auto& call = *reinterpret_cast<vectorcallfunc*>(reinterpret_cast<char*>(member.ptr()) + offset);
    // A function with two names comes up twice.
    if (std::ranges::count(hinting_calls, call) > 0) continue;
    std::size_t entry = 0;
    while (plain_calls.at(entry) != nullptr && plain_calls[entry] != call) ++entry;
    plain_calls[entry] = std::exchange(call, hinting_calls[entry]);
  }
}

}  // namespace treadle::python
