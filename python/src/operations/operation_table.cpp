// Binds the rows of the operation table: one function here for each of its forms.
#include "arguments.hpp"
#include "treadle/treadle.hpp"

namespace treadle::python {
namespace {

template <class Options>
using OneTensorFunction = Tensor (*)(const Tensor&, const Options&);

/// The row's own text, then what holds for its whole form.
std::string docstring(const char* summary, const std::string& shared) {
  return std::string(summary) + "\n\n" + shared +
         "\n`out`, if given, receives the result and is returned.";
}

constexpr const char* about_activations =
    "It acts on each element, and passes NaN through. Integers give float32, except in\n"
    "`identity` and `relu`.";

constexpr const char* about_reductions =
    "`axis` is one axis, several, or None for all. With `keepdims`, those axes stay,\n"
    "with size 1.";

void bind_binary(nb::module_& module, const char* name, const char* summary,
                 Tensor (*function)(const Operand&, const Operand&, const OutOptions&)) {
  module.def(
      name,
      [function](const Operand& a, const Operand& b, OptionalTensor out) {
        return compute(
            out, [&] { return function(a, b, {*out}); }, a, b);
      },
      "a"_a, "b"_a, out_argument(),
      docstring(summary,
                "`a` and `b` are tensors or numbers. Shapes broadcast as in NumPy, and types\n"
                "promote as in PyTorch.")
          .c_str());
}

/// `numbers` are the values of the options that come before `out`.
template <class... Numbers, class Options>
auto with_numbers(OneTensorFunction<Options> function) {
  return [function](const Tensor& x, Numbers... numbers, OptionalTensor out) {
    return compute(
        out,
        [&] {
          return function(x, {numbers..., *out});
        },
        x);
  };
}

void bind_unary(nb::module_& module, const char* name, const char* summary,
                OneTensorFunction<OutOptions> function) {
  module.def(name, with_numbers(function), "x"_a, out_argument(),
             docstring(summary, "It acts on each element.").c_str());
}

void bind_activation(nb::module_& module, const char* name, const char* summary,
                     OneTensorFunction<OutOptions> function) {
  module.def(name, with_numbers(function), "x"_a, nb::kw_only(), out_argument(),
             docstring(summary, about_activations).c_str());
}

template <class Options>
void bind_activation(nb::module_& module, const char* name, const char* summary,
                     OneTensorFunction<Options> function, const char* option) {
  const auto [default_value, out] = Options{};
  module.def(name, with_numbers<double>(function), "x"_a, nb::arg(option) = default_value,
             nb::kw_only(), out_argument(), docstring(summary, about_activations).c_str());
}

template <class Options>
void bind_activation(nb::module_& module, const char* name, const char* summary,
                     OneTensorFunction<Options> function, const char* first, const char* second) {
  const auto [first_default, second_default, out] = Options{};
  module.def(name, with_numbers<double, double>(function), "x"_a, nb::arg(first) = first_default,
             nb::arg(second) = second_default, nb::kw_only(), out_argument(),
             docstring(summary, about_activations).c_str());
}

void bind_softmax(nb::module_& module, const char* name, const char* summary,
                  OneTensorFunction<SoftmaxOptions> function) {
  module.def(
      name,
      [function](const Tensor& x, const Axes& axis, OptionalTensor out) {
        return compute(
            out,
            [&] {
              return function(x, {axis, *out});
            },
            x);
      },
      "x"_a, "axis"_a.none() = -1, nb::kw_only(), out_argument(),
      docstring(summary, "`axis` is one axis, several, or None for the whole tensor.").c_str());
}

void bind_reduction(nb::module_& module, const char* name, const char* summary,
                    OneTensorFunction<ReduceOptions> function) {
  module.def(
      name,
      [function](const Tensor& x, const Axes& axis, bool keepdims, OptionalTensor out) {
        return compute(
            out, [&] { return function(x, {.axis = axis, .keepdims = keepdims, .out = *out}); }, x);
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "keepdims"_a = false, out_argument(),
      docstring(summary, about_reductions).c_str());
}

void bind_accumulation(nb::module_& module, const char* name, const char* summary,
                       OneTensorFunction<ReduceOptions> function) {
  const std::string shared = std::string(about_reductions) +
                             " `dtype` is the type of the result, to which `x` is converted first.";
  module.def(
      name,
      [function](const Tensor& x, const Axes& axis, Like<DType> dtype, bool keepdims,
                 OptionalTensor out) {
        const ReduceOptions options{
            .axis = axis, .keepdims = keepdims, .out = *out, .dtype = dtype.value};
        return compute(
            out, [&] { return function(x, options); }, x);
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "dtype"_a = nb::none(), "keepdims"_a = false,
      out_argument(), docstring(summary, shared).c_str());
}

}  // namespace

void bind_table_rows(nb::module_& module, Family family) {
#define TREADLE_BIND(own_family, bind, name, summary, ...) \
  if (family == Family::own_family)                        \
    bind(module, #name, summary, treadle::name __VA_OPT__(, ) __VA_ARGS__);
#define TREADLE_BIND_BINARY(name, summary) TREADLE_BIND(arithmetic, bind_binary, name, summary)
#define TREADLE_BIND_UNARY(name, summary) TREADLE_BIND(arithmetic, bind_unary, name, summary)
#define TREADLE_BIND_ACTIVATION(name, summary) \
  TREADLE_BIND(activations, bind_activation, name, summary)
#define TREADLE_BIND_ACTIVATION_1(name, option, summary) \
  TREADLE_BIND(activations, bind_activation, name, summary, #option)
#define TREADLE_BIND_ACTIVATION_2(name, first, second, summary) \
  TREADLE_BIND(activations, bind_activation, name, summary, #first, #second)
#define TREADLE_BIND_SOFTMAX(name, summary) TREADLE_BIND(activations, bind_softmax, name, summary)
#define TREADLE_BIND_REDUCTION(name, summary) \
  TREADLE_BIND(reductions, bind_reduction, name, summary)
#define TREADLE_BIND_ACCUMULATION(name, summary) \
  TREADLE_BIND(reductions, bind_accumulation, name, summary)
#define TREADLE_OPERATION(form, ...) TREADLE_BIND_##form(__VA_ARGS__)
#include "treadle/detail/operation_table.inc"
#undef TREADLE_OPERATION
}

}  // namespace treadle::python
