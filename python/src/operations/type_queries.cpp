// What the Array API standard lets a program ask about element types.
#include "treadle/type_queries.hpp"

#include "operations/arrays.hpp"
#include "records.hpp"

namespace treadle::python {
namespace {

using TypeOrTensor = Annotated<"treadle.Tensor | treadle.DType | str">;
using TypeKinds = Annotated<"treadle.DType | str | tuple[treadle.DType | str, ...]">;

DType type_given_by(nb::handle object) {
  if (is_tensor(object)) return tensor_in(object).dtype();
  if (object.is_none()) throw DTypeError("expected a tensor or a type, got None");
  return *to_dtype(object);
}

bool is_of_kind(DType dtype, nb::handle kind) {
  if (nb::isinstance<nb::str>(kind)) return isdtype(dtype, nb::cast<std::string>(kind));
  if (!nb::isinstance<nb::tuple>(kind)) return dtype == type_given_by(kind);
  bool is_found = false;
  for (const nb::handle each : kind) is_found |= is_of_kind(dtype, each);
  return is_found;
}

/// A number counts only if it is of a higher kind than all the types, as it does in arithmetic.
DType promoted_type(const nb::args& items) {
  std::optional<DType> of_types;
  DType of_numbers = bool_;
  for (const nb::handle item : items) {
    if (const std::optional<Scalar> number = as_scalar(item)) {
      const DType kind = number->dtype() == bool_ ? bool_ : int64;
      of_numbers = result_type(of_numbers, number->dtype() == float64 ? float32 : kind);
    } else {
      const DType dtype = type_given_by(item);
      of_types = result_type(of_types.value_or(dtype), dtype);
    }
  }
  if (!of_types) throw ArgumentError("result_type: needs at least one tensor or type");
  const bool is_outranked =
      *of_types == bool_ || (of_numbers == float32 && !detail::is_float(*of_types));
  return is_outranked ? of_numbers : *of_types;
}

}  // namespace

void bind_type_queries(nb::module_& module) {
  nb::class_<FloatInfo>(module, "FloatInfo", "The limits of a float type.")
      .def_ro("bits", &FloatInfo::bits, "The bits of one element.")
      .def_ro("eps", &FloatInfo::eps, "The distance from 1 to the next larger value.")
      .def_ro("max", &FloatInfo::max, "The largest finite value.")
      .def_ro("min", &FloatInfo::min, "The most negative finite value.")
      .def_ro("smallest_normal", &FloatInfo::smallest_normal,
              "The smallest positive value that has full precision.")
      .def_ro("dtype", &FloatInfo::dtype, "The type itself.")
      .def("__repr__", &describe_fields);
  nb::class_<IntegerInfo>(module, "IntegerInfo", "The limits of an integer type.")
      .def_ro("bits", &IntegerInfo::bits, "The bits of one element.")
      .def_ro("max", &IntegerInfo::max, "The highest value.")
      .def_ro("min", &IntegerInfo::min, "The lowest value.")
      .def_ro("dtype", &IntegerInfo::dtype, "The type itself.")
      .def("__repr__", &describe_fields);

  module.def(
      "finfo", [](const TypeOrTensor& type) { return finfo(type_given_by(type)); }, "type"_a,
      "The `FloatInfo` of a float type or tensor: its `bits`, `eps`, `max`, `min`,\n"
      "`smallest_normal` and `dtype`.");
  module.def(
      "iinfo", [](const TypeOrTensor& type) { return iinfo(type_given_by(type)); }, "type"_a,
      "The `IntegerInfo` of an integer type or tensor: its `bits`, `max`, `min` and `dtype`.");
  module.def(
      "can_cast",
      [](const TypeOrTensor& from, Like<DType> to) { return can_cast(type_given_by(from), *to); },
      "from_"_a, "to"_a,
      "Whether the type `to` holds every value of a type, or of a tensor's type.");
  module.def(
      "isdtype", [](Like<DType> dtype, const TypeKinds& kind) { return is_of_kind(*dtype, kind); },
      "dtype"_a, "kind"_a,
      "Whether the type is of a kind: `\"bool\"`, `\"signed integer\"`, `\"unsigned integer\"`,\n"
      "`\"integral\"`, `\"real floating\"`, `\"complex floating\"`, `\"numeric\"`, a type, or any\n"
      "of a tuple of these.");
  module.def("result_type", &promoted_type, "operands"_a,
             nb::sig("def result_type(*operands: treadle.Tensor | treadle.DType | str | float) -> "
                     "treadle.DType"),
             "The type to which tensors, types and numbers promote. A tensor counts as its type,\n"
             "even if it has rank 0.");
}

}  // namespace treadle::python
