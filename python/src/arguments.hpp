// Python values to the library's argument types, and results back.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <array>
#include <optional>
#include <string>

#include "annotations.hpp"
#include "interpreter.hpp"
#include "module.hpp"
#include "treadle/network.hpp"

namespace treadle::python {

/// Set once, when the class is made. It has no subclasses.
inline nb::handle tensor_type;

inline bool is_tensor(nb::handle object) { return object.type().is(tensor_type); }
inline const Tensor& tensor_in(nb::handle object) { return *nb::inst_ptr<Tensor>(object); }

using TensorObject = nb::typed<nb::object, Tensor>;
using ShapeTuple = nb::typed<nb::tuple, int, nb::ellipsis>;

TensorObject to_object(Tensor tensor);
ShapeTuple to_tuple(const Dims& dims);
/// A bool, an int or a float.
nb::object to_number_object(Scalar number);

/// An argument that Python may spell in several ways. It is empty for None.
template <class T>
struct Like {
  std::optional<T> value;
  const T& operator*() const { return *value; }  // NOLINT(bugprone-unchecked-optional-access)
};

/// A tensor or None. As `out`, the caller gets the very same object back.
struct OptionalTensor {
  nb::handle object;
  Tensor operator*() const { return object ? tensor_in(object) : Tensor(); }
};

std::string class_of(nb::handle object);
/// Without importing NumPy: if it is not loaded, nothing is of its types.
bool is_numpy(nb::handle object, const char* class_name);
bool is_list_or_tuple(nb::handle object);
/// But not text.
bool is_sequence(nb::handle object);
/// An int, or anything that stands for one, but not a bool.
bool is_integer(nb::handle object);

std::optional<DType> dtype_named(const std::string& name);
/// Text itself, or the name of a NumPy dtype or scalar class. Empty for anything else.
std::optional<std::string> dtype_name(nb::handle object);

/// Empty unless it is a Python or NumPy number.
std::optional<Scalar> as_scalar(nb::handle object);
/// Undefined unless it is a tensor or a number. Arrays and lists are an error, since using them
/// would hide a copy in each call.
Operand as_operand(nb::handle object);

// None reaches these only where the parameter allows it, and gives the type's default.
std::int64_t to_integer(nb::handle object);
Scalar to_scalar(nb::handle object);
Operand to_operand(nb::handle object);
OptionalTensor to_optional_tensor(nb::handle object);
Dims to_dims(nb::handle object);
Axes to_axes(nb::handle object);
Like<Padding> to_padding(nb::handle object);
Like<DType> to_dtype(nb::handle object);
Like<Device> to_device(nb::handle object);

using SeedObject = Annotated<"int">;
/// `op` opens any message.
std::uint64_t to_seed(const char* op, nb::handle object);
inline std::optional<std::uint64_t> to_optional_seed(const char* op, nb::handle object) {
  return object.is_none() ? std::nullopt : std::optional(to_seed(op, object));
}

/// Whether a call on it ends so soon that handing over the interpreter lock would show in its cost.
inline bool is_tiny(const Tensor& x) {
  constexpr std::int64_t most_elements = 1024;
  return x.size() <= most_elements && x.device().kind() == DeviceKind::cpu;
}
inline bool is_tiny(const Operand& x) { return !x.tensor().defined() || is_tiny(x.tensor()); }
inline bool is_tiny(const OptionalTensor& x) { return !x.object || is_tiny(tensor_in(x.object)); }

/// Runs `operation` without the interpreter lock, unless `operands` are given and are all tiny.
template <class Operation, class... Operands>
TensorObject compute(OptionalTensor out, Operation operation, const Operands&... operands) {
  Tensor result;
  {
    const bool tiny = sizeof...(operands) > 0 && (is_tiny(operands) && ...) && is_tiny(out);
    const Unlocked others_run(!tiny);
    result = operation();
  }
  return out.object ? TensorObject(nb::borrow(out.object)) : to_object(std::move(result));
}

inline auto optional_argument(const char* name) { return nb::arg(name) = nb::none(); }
inline auto out_argument() { return "out"_a = nb::none(); }

}  // namespace treadle::python

// These throw rather than return false, so that the error names the cause.
#define TREADLE_CASTER(Type, spelling, convert)                                   \
  template <>                                                                     \
  struct nanobind::detail::type_caster<treadle::Type> {                           \
    NB_TYPE_CASTER(treadle::Type, const_name(spelling))                           \
    bool from_python(handle object, uint32_t /*flags*/, cleanup_list* /*list*/) { \
      value = treadle::python::convert(object);                                   \
      return true;                                                                \
    }                                                                             \
  }

TREADLE_CASTER(Scalar, "int | float", to_scalar);
TREADLE_CASTER(Operand, "treadle.Tensor | float", to_operand);
TREADLE_CASTER(Dims, "int | Sequence[int]", to_dims);
TREADLE_CASTER(Axes, "int | Sequence[int]", to_axes);
TREADLE_CASTER(python::OptionalTensor, "treadle.Tensor", to_optional_tensor);
TREADLE_CASTER(python::Like<treadle::Padding>,
               "int | Sequence[int] | typing.Literal['valid', 'same']", to_padding);
TREADLE_CASTER(python::Like<treadle::DType>, "treadle.DType | str", to_dtype);
TREADLE_CASTER(python::Like<treadle::Device>, "treadle.Device | str", to_device);

#undef TREADLE_CASTER
