// Tells whether the Python state that a trace read is still the same. treadle/_watch.py lists the
// checks. They hold tensors and most objects weakly, so a trace keeps no model alive.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "module.hpp"

namespace treadle::python {

class Guards {
 public:
  Guards() = default;
  /// What they must keep alive goes on `kept`, which the caller holds for as long as the guards.
  Guards(const nb::list& checks, nb::list& kept);

  /// The name of the first variable that differs, starting from this call's `roots`, or nothing.
  std::string first_change(const nb::tuple& roots);
  /// Stops checking whatever differs now.
  void relax(const nb::tuple& roots);
  /// Whether a tensor or another object that they expect no longer exists.
  bool is_obsolete() const;

 private:
  /// How a check gets its object from its parent's.
  enum class Access : std::uint8_t {
    root,
    constant,
    item,
    entry,
    name,
    attributes,
    member,
    cell,
    code,
    defaults,
    keyword_defaults,
    call,
  };
  enum class Test : std::uint8_t { tensor, value, weak, type, sized, names, same, absent, ignored };

  struct Check {
    Access access;
    Test test;
    std::uint32_t parent = 0;
    /// The access's index, or where its name probably is in the dict.
    std::int32_t position = 0;
    /// The test's length, count of names, earlier check, or place among the tensors.
    std::int32_t number = 0;
    PyObject* key = nullptr;
    void* expected = nullptr;
    /// For `weak`, the object's type. For `names`, the dict's last key when they were last counted.
    PyObject* other = nullptr;
    /// For `names`, the dict's size then, and where that key was.
    std::int32_t counted_size = -1;
    std::int32_t last_position = 0;
  };
  /// A check's object in one pass, and for a dict, how far its entries have been read.
  struct Found {
    PyObject* object;
    Py_ssize_t cursor;
  };

  template <class OnChange>
  void walk(const nb::tuple& roots, OnChange goes_on);
  static PyObject* reach(const Check& check, Found& parent, const nb::tuple& roots);
  static bool passes(Check& check, PyObject* object, const Found* found);
  static bool has_same_names(Check& check, PyObject* dict);
  std::string path_of(std::size_t index) const;

  std::vector<Check> checks_;
  std::vector<std::string> labels_;
  /// These also keep the addresses from being used again.
  std::vector<std::weak_ptr<detail::TensorImpl>> tensors_;
};

void bind_guards(nb::module_& module);

}  // namespace treadle::python
