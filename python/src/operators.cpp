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

/// NumPy's & | ^ ~ work on the bits of integers, so a logical result would be a silent difference.
void require_boolean(const Operand& x) {
  const DType dtype = x.is_scalar() ? x.scalar().dtype() : x.tensor().dtype();
  if (dtype != bool_) {
    throw DTypeError("the operators & | ^ ~ take booleans, got " + to_string(dtype));
  }
}

PyObject* apply(BinaryOp op, Writes writes, bool booleans_only, nb::handle left, nb::handle right) {
  return slot_result([&]() -> nb::object {
    const Operand a = as_operand(left);
    const Operand b = as_operand(right);
    if (!a.defined() || !b.defined()) return nb::borrow(Py_NotImplemented);
    if (booleans_only) {
      require_boolean(a);
      require_boolean(b);
    }
    const OptionalTensor out = destination(writes, left);
    return compute(
        out, [&] { return binary(op, a, b, {*out}); }, a, b);
  });
}

template <BinaryOp Op, Writes Target = Writes::new_tensor>
PyObject* arithmetic_slot(PyObject* left, PyObject* right) {
  return apply(Op, Target, false, left, right);
}

template <BinaryOp Op, Writes Target = Writes::new_tensor>
PyObject* logical_slot(PyObject* left, PyObject* right) {
  return apply(Op, Target, true, left, right);
}

template <Writes Target>
PyObject* power_slot(PyObject* base, PyObject* exponent, PyObject* modulus) {
  if (modulus != Py_None) Py_RETURN_NOTIMPLEMENTED;
  return apply(BinaryOp::pow, Target, false, base, exponent);
}

PyObject* compare_slot(PyObject* left, PyObject* right, int comparison) {
  // In the order of Py_LT to Py_GE.
  static constexpr std::array ops{BinaryOp::less,    BinaryOp::less_equal,
                                  BinaryOp::equal,   BinaryOp::not_equal,
                                  BinaryOp::greater, BinaryOp::greater_equal};
  return apply(ops[comparison], Writes::new_tensor, false, left, right);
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

Tensor invert(const Tensor& x, const OutOptions& options) {
  require_boolean(x);
  return logical_not(x, options);
}

Tensor positive(const Tensor& x, const OutOptions& /*options*/) { return x.copy(); }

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
      slot(Py_nb_add, arithmetic_slot<BinaryOp::add>),
      slot(Py_nb_subtract, arithmetic_slot<BinaryOp::subtract>),
      slot(Py_nb_multiply, arithmetic_slot<BinaryOp::multiply>),
      slot(Py_nb_true_divide, arithmetic_slot<BinaryOp::divide>),
      slot(Py_nb_power, power_slot<new_tensor>),
      slot(Py_nb_matrix_multiply, matmul_slot<new_tensor>),
      slot(Py_nb_and, logical_slot<BinaryOp::logical_and>),
      slot(Py_nb_or, logical_slot<BinaryOp::logical_or>),
      slot(Py_nb_xor, logical_slot<BinaryOp::not_equal>),
      slot(Py_nb_inplace_add, arithmetic_slot<BinaryOp::add, in_place>),
      slot(Py_nb_inplace_subtract, arithmetic_slot<BinaryOp::subtract, in_place>),
      slot(Py_nb_inplace_multiply, arithmetic_slot<BinaryOp::multiply, in_place>),
      slot(Py_nb_inplace_true_divide, arithmetic_slot<BinaryOp::divide, in_place>),
      slot(Py_nb_inplace_power, power_slot<in_place>),
      slot(Py_nb_inplace_matrix_multiply, matmul_slot<in_place>),
      slot(Py_nb_inplace_and, logical_slot<BinaryOp::logical_and, in_place>),
      slot(Py_nb_inplace_or, logical_slot<BinaryOp::logical_or, in_place>),
      slot(Py_nb_inplace_xor, logical_slot<BinaryOp::not_equal, in_place>),
      slot(Py_nb_negative, unary_slot<negative>),
      slot(Py_nb_positive, unary_slot<positive>),
      slot(Py_nb_absolute, unary_slot<abs>),
      slot(Py_nb_invert, unary_slot<invert>),
      slot(Py_tp_richcompare, compare_slot),
      PyType_Slot{0, nullptr},
  };
  return slots.data();
}

}  // namespace treadle::python
