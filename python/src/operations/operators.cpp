// Operators are type slots, which Python calls with no lookup and no argument parsing.
#include <array>

#include "arguments.hpp"
#include "treadle/arithmetic.hpp"

namespace treadle::python {
namespace {

enum class Writes : std::uint8_t { new_tensor, in_place };

template <class Body>
PyObject* slot_result(Body body) noexcept {
  try {
    return body().release().ptr();
  } catch (...) {
    set_python_error();
    return nullptr;
  }
}

OptionalTensor destination(Writes writes, nb::handle left) {
  return {writes == Writes::in_place ? left : nb::handle()};
}

using BinaryFunction = Tensor (*)(const Operand&, const Operand&, const OutOptions&);

PyObject* apply(BinaryFunction function, Writes writes, nb::handle left, nb::handle right) {
  return slot_result([&]() -> nb::object {
    const Operand a = as_operand(left);
    const Operand b = as_operand(right);
    if (!a.defined() || !b.defined()) return nb::borrow(Py_NotImplemented);
    const OptionalTensor out = destination(writes, left);
    return compute(
        out, [&] { return function(a, b, {*out}); }, a, b);
  });
}

template <BinaryFunction Function, Writes Target = Writes::new_tensor>
PyObject* binary_slot(PyObject* left, PyObject* right) {
  return apply(Function, Target, left, right);
}

template <Writes Target>
PyObject* power_slot(PyObject* base, PyObject* exponent, PyObject* modulus) {
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  return apply(pow, Target, base, exponent);
}

PyObject* divmod_slot(PyObject* left, PyObject* right) {
  const nb::object quotient = nb::steal(binary_slot<floor_divide>(left, right));
  if (!quotient.is_valid() || quotient.is(Py_NotImplemented)) return quotient.inc_ref().ptr();
  const nb::object rest = nb::steal(binary_slot<remainder>(left, right));
  return rest.is_valid() ? PyTuple_Pack(2, quotient.ptr(), rest.ptr()) : nullptr;
}

PyObject* compare_slot(PyObject* left, PyObject* right, int comparison) {
  // In the order of Py_LT to Py_GE.
  static constexpr std::array<BinaryFunction, 6> functions{less,      less_equal, equal,
                                                           not_equal, greater,    greater_equal};
  return apply(functions[comparison], Writes::new_tensor, left, right);
}

template <Writes Target>
PyObject* matmul_slot(PyObject* left, PyObject* right) {
  return slot_result([&]() -> nb::object {
    const Tensor a = as_operand(left).tensor();
    const Tensor b = as_operand(right).tensor();
    if (!a.defined() || !b.defined()) return nb::borrow(Py_NotImplemented);
    const OptionalTensor out = destination(Target, left);
    return compute(
        out, [&] { return matmul(a, b, {*out}); }, a, b);
  });
}

template <Tensor (*Operation)(const Tensor&, const OutOptions&)>
PyObject* unary_slot(PyObject* self) {
  return slot_result([&] {
    const Tensor& x = tensor_in(self);
    return compute(
        {}, [&] { return Operation(x, {}); }, x);
  });
}

template <class Function>
PyType_Slot slot(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}

}  // namespace

const PyType_Slot* operator_slots() {
  using enum Writes;
  static const std::array slots{
      slot(Py_nb_add, binary_slot<add>),
      slot(Py_nb_subtract, binary_slot<subtract>),
      slot(Py_nb_multiply, binary_slot<multiply>),
      slot(Py_nb_true_divide, binary_slot<divide>),
      slot(Py_nb_power, power_slot<new_tensor>),
      slot(Py_nb_matrix_multiply, matmul_slot<new_tensor>),
      slot(Py_nb_and, binary_slot<bitwise_and>),
      slot(Py_nb_or, binary_slot<bitwise_or>),
      slot(Py_nb_xor, binary_slot<bitwise_xor>),
      slot(Py_nb_floor_divide, binary_slot<floor_divide>),
      slot(Py_nb_remainder, binary_slot<remainder>),
      slot(Py_nb_lshift, binary_slot<bitwise_left_shift>),
      slot(Py_nb_rshift, binary_slot<bitwise_right_shift>),
      slot(Py_nb_divmod, divmod_slot),
      slot(Py_nb_inplace_add, binary_slot<add, in_place>),
      slot(Py_nb_inplace_subtract, binary_slot<subtract, in_place>),
      slot(Py_nb_inplace_multiply, binary_slot<multiply, in_place>),
      slot(Py_nb_inplace_true_divide, binary_slot<divide, in_place>),
      slot(Py_nb_inplace_power, power_slot<in_place>),
      slot(Py_nb_inplace_matrix_multiply, matmul_slot<in_place>),
      slot(Py_nb_inplace_and, binary_slot<bitwise_and, in_place>),
      slot(Py_nb_inplace_or, binary_slot<bitwise_or, in_place>),
      slot(Py_nb_inplace_xor, binary_slot<bitwise_xor, in_place>),
      slot(Py_nb_inplace_floor_divide, binary_slot<floor_divide, in_place>),
      slot(Py_nb_inplace_remainder, binary_slot<remainder, in_place>),
      slot(Py_nb_inplace_lshift, binary_slot<bitwise_left_shift, in_place>),
      slot(Py_nb_inplace_rshift, binary_slot<bitwise_right_shift, in_place>),
      slot(Py_nb_negative, unary_slot<negative>),
      slot(Py_nb_positive, unary_slot<positive>),
      slot(Py_nb_absolute, unary_slot<abs>),
      slot(Py_nb_invert, unary_slot<bitwise_invert>),
      slot(Py_tp_richcompare, compare_slot),
      PyType_Slot{0, nullptr},
  };
  return slots.data();
}

}  // namespace treadle::python
