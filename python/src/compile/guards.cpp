#include "compile/guards.hpp"

#include <structmember.h>

#include <algorithm>
#include <bit>

#include "arguments.hpp"

namespace treadle::python {
namespace {

template <class Enum>
Enum named(nb::handle text, std::initializer_list<std::string_view> names) {
  const std::string_view name = nb::borrow<nb::str>(text).c_str();
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

/// A failed access or comparison is just a difference.
template <class Result>
Result without_error(Result result, Result failure) {
  if (result == failure) PyErr_Clear();
  return result;
}

/// Stricter than `==`, for which 2 is 2.0 and 0.0 is -0.0.
bool is_same_value(PyObject* a, PyObject* b) {
  if (a == b) return true;
  if (Py_TYPE(a) != Py_TYPE(b)) return false;
  if (PyFloat_Check(a)) {
    return std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(a)) ==
           std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(b));
  }
  if (PyNumber_Check(a) != 0 && !PyLong_Check(a)) return nb::repr(a).equal(nb::repr(b));
  return without_error(PyObject_RichCompareBool(a, b, Py_EQ), -1) == 1;
}

Py_ssize_t length_of(PyObject* container) {
  return PyDict_Check(container) ? PyDict_GET_SIZE(container) : Py_SIZE(container);
}

PyObject* referent_of(void* weak) { return static_cast<PyWeakReference*>(weak)->wr_object; }

/// Null if it has no `__dict__`. No code of the object's own runs.
PyObject* attributes_of(PyObject* object) {
  return without_error<PyObject*>(PyObject_GenericGetDict(object, nullptr), nullptr);
}

}  // namespace

Guards::Guards(const nb::list& checks, nb::list& kept) {
  checks_.reserve(checks.size());
  labels_.reserve(checks.size());
  for (const nb::handle row : checks) {
    const auto field = [&](Py_ssize_t i) { return nb::handle(PyTuple_GetItem(row.ptr(), i)); };
    const nb::handle expected = field(6);
    Check check{.access = named<Access>(
                    field(1), {"root", "constant", "item", "entry", "name", "attributes", "member",
                               "cell", "code", "defaults", "keyword_defaults", "call"}),
                .test = named<Test>(field(5), {"tensor", "value", "weak", "type", "sized", "names",
                                               "same", "absent"}),
                .parent = nb::cast<std::uint32_t>(field(0)),
                .position = nb::cast<std::int32_t>(field(3)),
                .number = nb::cast<std::int32_t>(field(7)),
                .key = field(2).ptr(),
                .expected = expected.ptr()};
    kept.append(field(2));
    if (check.test == Test::tensor) {
      check.expected = tensor_in(expected).shared_impl().get();
      check.number = static_cast<std::int32_t>(tensors_.size());
      tensors_.emplace_back(tensor_in(expected).shared_impl());
    } else if (check.test == Test::weak) {
      const nb::weakref weak(expected);
      check.expected = weak.ptr();
      check.other = expected.type().ptr();
      kept.append(nb::make_tuple(weak, expected.type()));
    } else {
      kept.append(expected);
    }
    checks_.push_back(check);
    labels_.emplace_back(nb::borrow<nb::str>(field(4)).c_str());
  }
}

[[gnu::always_inline]] inline PyObject* Guards::reach(const Check& check, Found& parent,
                                                      const nb::tuple& roots) {
  PyObject* const owner = parent.object;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  if (check.access == Access::root) return Py_XNewRef(PyTuple_GetItem(roots.ptr(), check.position));
  if (check.access == Access::constant) return Py_NewRef(check.key);
  if (owner == nullptr) return nullptr;
  switch (check.access) {
    case Access::item:
      if (check.position < Py_SIZE(owner)) value = PySequence_Fast_GET_ITEM(owner, check.position);
      break;
    case Access::entry: {
      if (PyDict_Next(owner, &parent.cursor, &key, &value) == 0) return nullptr;
      if (key == check.key) break;
      nb::object held = nb::borrow(value);
      return is_same_value(nb::borrow(key).ptr(), check.key) ? held.release().ptr() : nullptr;
    }
    case Access::name: {
      Py_ssize_t position = check.position;
      if (PyDict_Next(owner, &position, &key, &value) == 0 || key != check.key) {
        value = PyDict_GetItem(owner, check.key);
      }
      break;
    }
    case Access::attributes: return attributes_of(owner);
    case Access::member: {
      PyMemberDef* member = reinterpret_cast<PyMemberDescrObject*>(check.key)->d_member;
      return without_error<PyObject*>(PyMember_GetOne(reinterpret_cast<const char*>(owner), member),
                                      nullptr);
    }
    case Access::cell:
      value = PyCell_GET(PyTuple_GET_ITEM(PyFunction_GET_CLOSURE(owner), check.position));
      break;
    case Access::code: value = PyFunction_GET_CODE(owner); break;
    case Access::defaults: value = PyFunction_GET_DEFAULTS(owner); break;
    case Access::keyword_defaults: value = PyFunction_GET_KW_DEFAULTS(owner); break;
    case Access::call:
      return without_error<PyObject*>(PyObject_CallOneArg(check.key, owner), nullptr);
    case Access::root:
    case Access::constant: break;
  }
  return Py_XNewRef(value);
}

[[gnu::always_inline]] inline bool Guards::passes(Check& check, PyObject* object,
                                                  const Found* found) {
  if (object == nullptr) return check.test == Test::absent;
  switch (check.test) {
    case Test::tensor:
      return is_tensor(object) && tensor_in(object).shared_impl().get() == check.expected;
    case Test::value:
      return object == check.expected ||
             is_same_value(object, static_cast<PyObject*>(check.expected));
    case Test::weak:
      return referent_of(check.expected) == object && nb::handle(object).type().is(check.other);
    case Test::type: return Py_TYPE(object) == check.expected;
    case Test::sized: return Py_TYPE(object) == check.expected && length_of(object) == check.number;
    case Test::names: return PyDict_Check(object) && has_same_names(check, object);
    case Test::same: return found[check.number].object == object;
    case Test::absent:
    case Test::ignored: break;
  }
  return false;
}

/// Whether the dict has gained none of the names that the function uses. Each that it had has a
/// check of its own, and other names may come and go.
bool Guards::has_same_names(Check& check, PyObject* dict) {
  const Py_ssize_t size = PyDict_GET_SIZE(dict);
  if (size == check.number) return true;
  PyObject* key = nullptr;
  Py_ssize_t position = check.last_position;
  // A new key would come last.
  if (size == check.counted_size && PyDict_Next(dict, &position, &key, nullptr) != 0 &&
      key == check.other && PyDict_Next(dict, &position, nullptr, nullptr) == 0) {
    return true;
  }
  auto* names = static_cast<PyObject*>(check.expected);
  if (names == Py_None) return false;  // it uses them all
  std::int32_t count = 0;
  for (position = 0; PyDict_Next(dict, &position, &key, nullptr) != 0;) {
    count += PyUnicode_CheckExact(key) && PySet_Contains(names, key) == 1 ? 1 : 0;
    check.other = key;
    check.last_position = static_cast<std::int32_t>(position - 1);
  }
  check.counted_size = count == check.number ? static_cast<std::int32_t>(size) : -1;
  return count == check.number;
}

/// A check may run Python code, and so other threads too. Each object is therefore held.
template <class OnChange>
void Guards::walk(const nb::tuple& roots, OnChange goes_on) {
  struct Pass {
    ~Pass() {
      for (std::size_t i = 0; i < count; ++i) Py_XDECREF(found[i].object);
    }
    std::unique_ptr<Found[]> found;  // NOLINT(modernize-avoid-c-arrays): a vector would zero it
    std::size_t count = 0;
  } pass{std::unique_ptr<Found[]>(new Found[checks_.size()])};  // NOLINT(modernize-avoid-c-arrays)
  for (Check& check : checks_) {
    Found& own = pass.found[pass.count++] = {nullptr, 0};
    own.object = reach(check, pass.found[check.parent], roots);
    if (passes(check, own.object, pass.found.get())) continue;
    Py_CLEAR(own.object);
    if (check.test != Test::ignored && !goes_on(check)) return;
  }
}

std::string Guards::first_change(const nb::tuple& roots) {
  std::string path;
  walk(roots, [&](const Check& check) {
    path = path_of(&check - checks_.data());
    return false;
  });
  return path;
}

void Guards::relax(const nb::tuple& roots) {
  walk(roots, [](Check& check) {
    check.test = Test::ignored;
    return true;
  });
}

bool Guards::is_obsolete() const {
  return std::ranges::any_of(checks_, [&](const Check& check) {
    return check.test == Test::weak
               ? referent_of(check.expected) == Py_None
               : check.test == Test::tensor && tensors_[check.number].expired();
  });
}

std::string Guards::path_of(std::size_t index) const {
  std::string path = labels_[index];
  while (index > 0 &&
         (path.empty() || std::string_view(".[(").find(path[0]) != std::string_view::npos)) {
    index = checks_[index].parent;
    path.insert(0, labels_[index]);
  }
  return path;
}

void bind_guards(nb::module_& module) {
  module.def("_attributes_of", [](nb::handle object) {
    PyObject* attributes = attributes_of(object.ptr());
    return attributes != nullptr ? nb::steal(attributes) : nb::none();
  });
  module.def("_first_change", [](const nb::list& checks, const nb::tuple& roots) {
    nb::list kept;
    return Guards(checks, kept).first_change(roots);
  });
}

}  // namespace treadle::python
