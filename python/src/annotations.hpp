// Types for signatures, and so for help() and the stubs, where the C++ type alone says too little.
#pragma once

#include <nanobind/nanobind.h>

#include <algorithm>
#include <string>
#include <utility>

namespace treadle::python {

/// A string literal as a template argument.
template <std::size_t Size>
struct Spelling {
  constexpr Spelling(const char (&literal)[Size]) { std::copy_n(literal, Size, text); }
  char text[Size]{};
};

/// Any object, shown as `Type`. The function that takes one checks it, to name the cause.
template <Spelling Type>
struct Annotated : nanobind::object {
  using nanobind::object::object;
  Annotated(nanobind::object value) : nanobind::object(std::move(value)) {}

  // NOLINTBEGIN(readability-identifier-naming): nanobind's names
  static constexpr auto Name = nanobind::detail::const_name(Type.text);
  static bool check_(nanobind::handle /*object*/) { return true; }
  // NOLINTEND(readability-identifier-naming)
};

/// Text, shown as a `Literal` of the values that the library accepts.
template <Spelling Values>
struct Choice : std::string {};

using AnyObject = Annotated<"typing.Any">;
using DataObject = Annotated<"treadle.Tensor | numpy.typing.ArrayLike">;
using DimsObject = Annotated<"int | Sequence[int]">;
using ArrayObject = Annotated<"numpy.typing.NDArray[typing.Any]">;

}  // namespace treadle::python

template <treadle::python::Spelling Values>
struct nanobind::detail::type_caster<treadle::python::Choice<Values>> {
  NB_TYPE_CASTER(treadle::python::Choice<Values>,
                 const_name("typing.Literal[") + const_name(Values.text) + const_name("]"))

  bool from_python(handle object, uint32_t /*flags*/, cleanup_list* /*list*/) {
    Py_ssize_t size = 0;
    const char* text = PyUnicode_AsUTF8AndSize(object.ptr(), &size);
    if (text == nullptr) {
      PyErr_Clear();
      return false;
    }
    value.assign(text, size);
    return true;
  }
};
