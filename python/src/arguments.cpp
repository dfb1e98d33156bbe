#include "arguments.hpp"

namespace treadle::python {
namespace {

[[noreturn]] void refuse(const char* expected, nb::handle object) {
  const std::string given = object.is_type() ? nb::repr(object).c_str() : class_of(object);
  throw DTypeError(std::string("expected ") + expected + ", got " + given);
}

bool is_array(nb::handle object) {
  return is_list_or_tuple(object) || nb::hasattr(object, "__dlpack__");
}

/// From -2^63 to 2^64 - 1.
Scalar integer_scalar(nb::handle object) {
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  if (overflow == 0) return value;
  if (std::uint64_t large = 0; nb::try_cast(nb::int_(object), large)) return large;
  throw ArgumentError(std::string("integers must fit in int64 or uint64, got ") +
                      nb::str(object).c_str());
}

}  // namespace

TensorObject to_object(Tensor tensor) {
  nb::object object = nb::inst_alloc(tensor_type);
  if (!object.is_valid()) throw nb::python_error();
  new (nb::inst_ptr<Tensor>(object)) Tensor(std::move(tensor));
  nb::inst_mark_ready(object);
  return TensorObject(std::move(object));
}

ShapeTuple to_tuple(const Dims& dims) {
  nb::list sizes;
  for (const std::int64_t size : dims) sizes.append(size);
  return ShapeTuple(nb::tuple(sizes));
}

nb::object to_number_object(Scalar number) {
  if (number.dtype() == bool_) return nb::bool_(number.as<bool>());
  if (number.dtype() == float64) return nb::float_(number.as<double>());
  if (number.dtype() == uint64) return nb::int_(number.as<std::uint64_t>());
  return nb::int_(number.as<std::int64_t>());
}

std::string class_of(nb::handle object) { return nb::inst_name(object).c_str(); }

bool is_numpy(nb::handle object, const char* class_name) {
  const nb::handle numpy = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy");
  return numpy && nb::hasattr(numpy, class_name) && nb::isinstance(object, numpy.attr(class_name));
}

bool is_list_or_tuple(nb::handle object) {
  return nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object);
}

bool is_sequence(nb::handle object) {
  return PySequence_Check(object.ptr()) != 0 && !PyUnicode_Check(object.ptr()) &&
         !PyBytes_Check(object.ptr());
}

bool is_integer(nb::handle object) {
  if (PyLong_Check(object.ptr())) return !PyBool_Check(object.ptr());
  // Every array has __index__, whatever its rank.
  return PyIndex_Check(object.ptr()) != 0 &&
         nb::getattr(object, "ndim", nb::int_(0)).equal(nb::int_(0));
}

std::int64_t to_integer(nb::handle object) {
  if (!is_integer(object)) refuse("an integer", object);
  int overflow = 0;
  const std::int64_t value = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (overflow != 0) {
    throw ArgumentError(std::string("integers must fit in int64, got ") + nb::str(object).c_str());
  }
  if (value == -1 && PyErr_Occurred() != nullptr) throw nb::python_error();
  return value;
}

std::optional<Scalar> as_scalar(nb::handle object) {
  if (PyFloat_Check(object.ptr())) return PyFloat_AS_DOUBLE(object.ptr());
  if (PyBool_Check(object.ptr())) return object.is(Py_True);
  if (PyLong_Check(object.ptr())) return integer_scalar(object);
  if (is_numpy(object, "floating")) return static_cast<double>(nb::float_(object));
  if (is_numpy(object, "integer")) return integer_scalar(object);
  if (is_numpy(object, "bool_")) return static_cast<bool>(nb::bool_(object));
  return std::nullopt;
}

Operand as_operand(nb::handle object) {
  if (is_tensor(object)) return tensor_in(object);
  if (const auto scalar = as_scalar(object)) return *scalar;
  if (is_array(object)) {
    throw DTypeError("operands must be tensors or numbers, got " + class_of(object) +
                     "; convert it with treadle.tensor() or treadle.from_dlpack()");
  }
  return {};
}

Scalar to_scalar(nb::handle object) {
  if (const auto scalar = as_scalar(object)) return *scalar;
  refuse("a number", object);
}

Operand to_operand(nb::handle object) {
  if (object.is_none()) return {};
  Operand operand = as_operand(object);
  if (!operand.defined()) refuse("a tensor or a number", object);
  return operand;
}

OptionalTensor to_optional_tensor(nb::handle object) {
  if (object.is_none()) return {};
  if (!is_tensor(object)) refuse("a tensor or None", object);
  return {object};
}

Dims to_dims(nb::handle object) {
  if (object.is_none()) return {};
  if (is_integer(object)) return to_integer(object);
  if (!is_sequence(object)) refuse("an integer or a sequence of integers", object);
  Dims dims;
  for (const nb::handle item : object) dims.push_back(to_integer(item));
  return dims;
}

Axes to_axes(nb::handle object) { return object.is_none() ? Axes() : Axes(to_dims(object)); }

Like<Padding> to_padding(nb::handle object) {
  if (nb::isinstance<nb::str>(object)) return {Padding(nb::cast<std::string>(object).c_str())};
  return {Padding(to_dims(object))};
}

std::optional<DType> dtype_named(const std::string& name) {
  for (const DType dtype : detail::all_dtypes) {
    if (name == to_string(dtype)) return dtype;
  }
  return std::nullopt;
}

std::optional<std::string> dtype_name(nb::handle object) {
  if (nb::isinstance<nb::str>(object)) return nb::cast<std::string>(object);
  // Python's own types mean what they do in NumPy and PyTorch.
  if (object.is(nb::handle(&PyFloat_Type))) return "float64";
  if (object.is(nb::handle(&PyLong_Type))) return "int64";
  if (object.is(nb::handle(&PyBool_Type))) return "bool";
  if (is_numpy(object, "dtype")) return nb::cast<std::string>(object.attr("name"));
  if (object.is_type() && nb::str("numpy").equal(object.attr("__module__"))) {
    try {
      return dtype_name(nb::module_::import_("numpy").attr("dtype")(object));
    } catch (const nb::python_error& error) {
      // An abstract class, such as numpy.floating, is no type.
      if (!error.matches(PyExc_TypeError)) throw;
    }
  }
  return std::nullopt;
}

Like<DType> to_dtype(nb::handle object) {
  if (object.is_none()) return {};
  if (nb::isinstance(object, nb::type<DType>())) return {nb::cast<DType>(object)};
  const std::optional<std::string> name = dtype_name(object);
  if (!name) refuse("a type such as treadle.float32, or its name", object);
  if (const auto dtype = dtype_named(*name)) return {dtype};
  std::string known;
  for (const DType dtype : detail::all_dtypes)
    known += (known.empty() ? "" : ", ") + to_string(dtype);
  throw DTypeError("the type must be one of " + known + ", got " + *name);
}

Like<Device> to_device(nb::handle object) {
  if (object.is_none()) return {};
  if (nb::isinstance<Device>(object)) return {nb::cast<Device>(object)};
  if (!nb::isinstance<nb::str>(object)) refuse("a Device or its name", object);
  const auto text = nb::cast<std::string>(object);
  return {unlocked([&] { return device(text); })};
}

std::uint64_t to_seed(const char* op, nb::handle object) {
  if (std::uint64_t seed = 0; nb::try_cast(object, seed)) return seed;
  const std::string rule = std::string(op) + ": seed must be an integer from 0 to 2^64 - 1, got ";
  if (!is_integer(object)) throw DTypeError(rule + class_of(object));
  throw ArgumentError(rule + nb::str(object).c_str());
}

}  // namespace treadle::python
