// NumPy's methods of an array, and the functions that it has under other names than the standard's.
#include <array>
#include <utility>

#include "arguments.hpp"
#include "treadle/treadle.hpp"

namespace treadle::python {
namespace {

/// `x.name(...)` is `name(x, ...)`.
constexpr std::array forwarded_methods{
    "sum",    "prod",    "mean",    "var",    "std",     "max",     "min",      "argmax",
    "argmin", "all",     "any",     "clip",   "round",   "squeeze", "swapaxes", "take",
    "repeat", "nonzero", "argsort", "cumsum", "cumprod", "ravel",   "dot"};

/// NumPy's name, then the standard's.
constexpr auto numpy_aliases = std::to_array<std::pair<const char*, const char*>>({
    {"absolute", "abs"},
    {"power", "pow"},
    {"mod", "remainder"},
    {"arcsin", "asin"},
    {"arccos", "acos"},
    {"arctan", "atan"},
    {"arctan2", "atan2"},
    {"arcsinh", "asinh"},
    {"arccosh", "acosh"},
    {"arctanh", "atanh"},
});

Tensor numpy_dot(const Tensor& a, const Operand& b) {
  if (a.ndim() == 0 || b.is_scalar() || b.tensor().ndim() == 0) return a * b;
  return b.tensor().ndim() <= 2 ? matmul(a, b.tensor()) : tensordot(a, b.tensor(), {-1}, {-2});
}

Tensor are_close(const Tensor& a, const Operand& b, double rtol, double atol, bool equal_nan) {
  // A difference of integers could wrap.
  const DType real = a.device().supports(float64) ? float64 : float32;
  const auto as_real = [&](const Tensor& x) {
    return detail::is_float(x.dtype()) ? x : x.astype(real);
  };
  const Tensor given = as_real(a);
  const Tensor wanted =
      b.is_scalar() ? full({}, b.scalar(), {given.dtype(), a.device()}) : as_real(b.tensor());
  const Tensor gap = abs(given - wanted);
  const Tensor close = ((gap <= abs(wanted) * rtol + atol) & isfinite(gap)) | (given == wanted);
  return equal_nan ? close | (isnan(given) & isnan(wanted)) : close;
}

void bind_running_total(nb::module_& module, const char* name,
                        Tensor (*total)(const Tensor&, const CumulativeOptions&), const char* doc) {
  module.def(
      name,
      [total](const Tensor& x, std::optional<std::int64_t> axis, Like<DType> dtype,
              OptionalTensor out) {
        return compute(
            out,
            [&] {
              return total(axis ? x : x.reshape(-1),
                           {.axis = axis, .dtype = dtype.value, .out = *out});
            },
            x);
      },
      "x"_a, "axis"_a = nb::none(), "dtype"_a = nb::none(), out_argument(), doc);
}

template <class Function>
void bind_closeness(nb::module_& module, const char* name, Function function, const char* doc) {
  module.def(name, function, "a"_a, "b"_a, "rtol"_a = 1e-5, "atol"_a = 1e-8, "equal_nan"_a = false,
             nb::call_guard<Unlocked>(), doc);
}

void bind_numpy_functions(nb::module_& module) {
  for (const auto& [alias, name] : numpy_aliases) module.attr(alias) = module.attr(name);
  bind_running_total(module, "cumsum", cumulative_sum,
                     "`cumulative_sum`, but with no axis, `x` is taken as flat.");
  bind_running_total(module, "cumprod", cumulative_prod,
                     "`cumulative_prod`, but with no axis, `x` is taken as flat.");
  module.def(
      "ravel",
      [](const Tensor& x) {
        return compute(
            {}, [&] { return x.reshape(-1); }, x);
      },
      "x"_a, "The elements along one axis: a view if the strides allow one, else a copy.");
  module.def("dot", &numpy_dot, "a"_a, "b"_a, nb::call_guard<Unlocked>(),
             "The sums of products over the last axis of `a` and the last but one of `b`, or its\n"
             "only one. With a number, it is `a * b`.");
  bind_closeness(
      module, "isclose", &are_close,
      "Whether `abs(a - b) <= atol + rtol * abs(b)`, as bool. An infinity is close only\n"
      "to itself.");
  bind_closeness(
      module, "allclose",
      [](const Tensor& a, const Operand& b, double rtol, double atol, bool equal_nan) {
        return all(are_close(a, b, rtol, atol, equal_nan)).item<bool>();
      },
      "Whether `isclose` holds everywhere, as a Python bool. It waits for the device.");
  module.def(
      "array_equal",
      [](const Tensor& a, const Tensor& b) {
        return a.shape() == b.shape() && all(a == b).item<bool>();
      },
      "a"_a, "b"_a, nb::call_guard<Unlocked>(),
      "Whether the shapes and all the values are equal, as a Python bool. It waits for the\n"
      "device.");
}

Tensor transposed_by(const Tensor& x, const nb::args& axes) {
  if (axes.empty()) return transpose(x);
  return transpose(x, axes.size() == 1 ? to_axes(axes[0]) : to_axes(axes));
}

}  // namespace

void bind_methods(nb::module_& module) {
  bind_numpy_functions(module);
  auto tensor_class = nb::borrow<nb::class_<Tensor>>(tensor_type);
  for (const char* name : forwarded_methods) {
    tensor_class.attr(name) = nb::steal(PyInstanceMethod_New(module.attr(name).ptr()));
  }
  // These differ from the functions of their names, or have none.
  tensor_class
      .def("transpose", &transposed_by, "axes"_a,
           nb::sig("def transpose(self, *axes: int | Sequence[int] | None) -> treadle.Tensor"),
           "A view with all the axes in the given order, by default reversed.")
      .def(
          "flatten",
          [](const Tensor& x, std::int64_t start_axis, std::int64_t end_axis) {
            return flatten(x.copy(), {start_axis, end_axis});
          },
          "start_axis"_a = 0, "end_axis"_a = -1, nb::call_guard<Unlocked>(),
          "As the function, but always a copy.")
      .def(
          "sort", [](const Tensor& x, std::int64_t axis) { sort(x, {.axis = axis, .out = x}); },
          "axis"_a = -1, nb::call_guard<Unlocked>(), "Sorts in place, and returns nothing.")
      .def(
          "fill", [](const Tensor& x, const Operand& value) { x.assign(value); }, "value"_a,
          nb::call_guard<Unlocked>(), "Sets every element to `value`.");
}

}  // namespace treadle::python
