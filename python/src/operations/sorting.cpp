// Sorting, searching, sets and running totals.
#include "treadle/sorting.hpp"

#include "arguments.hpp"

namespace treadle::python {
namespace {

using OptionalLength = std::optional<std::int64_t>;

/// An instance of one of the classes in treadle/_results.py.
template <class... Tensors>
nb::object named_result(const char* name, Tensors&... fields) {
  return nb::module_::import_("treadle._results").attr(name)(to_object(std::move(fields))...);
}

void bind_sort(nb::module_& module, const char* name,
               Tensor (*function)(const Tensor&, const SortOptions&), const char* doc) {
  module.def(
      name,
      [function](const Tensor& x, std::int64_t axis, bool descending, bool /*stable*/,
                 OptionalTensor out) {
        return compute(
            out, [&] { return function(x, {.axis = axis, .descending = descending, .out = *out}); },
            x);
      },
      "x"_a, "axis"_a = -1, nb::kw_only(), "descending"_a = false, "stable"_a = true,
      out_argument(), doc);
}

void bind_cumulative(nb::module_& module, const char* name,
                     Tensor (*function)(const Tensor&, const CumulativeOptions&), const char* doc) {
  module.def(
      name,
      [function](const Tensor& x, std::optional<std::int64_t> axis, Like<DType> dtype,
                 bool include_initial, OptionalTensor out) {
        const CumulativeOptions options{
            .axis = axis, .dtype = dtype.value, .include_initial = include_initial, .out = *out};
        return compute(
            out, [&] { return function(x, options); }, x);
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "dtype"_a = nb::none(),
      "include_initial"_a = false, out_argument(), doc);
}

void bind_sets(nb::module_& module) {
  const auto bind = [&](const char* name, auto function, const char* doc) {
    module.def(name, function, "x"_a, nb::kw_only(), "size"_a = nb::none(), doc);
  };
  bind(
      "unique_values",
      [](const Tensor& x, OptionalLength size) {
        return compute({}, [&] { return unique_values(x, {size}); });
      },
      "The distinct values in ascending order, where each NaN is distinct. With `size`, they are\n"
      "cut to that length or padded with zeros.");
  bind(
      "unique_counts",
      [](const Tensor& x, OptionalLength size) -> Annotated<"treadle.UniqueCountsResult"> {
        auto [values, counts] = unlocked([&] { return unique_counts(x, {size}); });
        return named_result("UniqueCountsResult", values, counts);
      },
      "`(values, counts)`: the distinct values, and how often each occurs.");
  bind(
      "unique_inverse",
      [](const Tensor& x, OptionalLength size) -> Annotated<"treadle.UniqueInverseResult"> {
        auto [values, inverse] = unlocked([&] { return unique_inverse(x, {size}); });
        return named_result("UniqueInverseResult", values, inverse);
      },
      "`(values, inverse_indices)`: the distinct values, and for each element of `x`, the\n"
      "position of its own among them.");
  bind(
      "unique_all",
      [](const Tensor& x, OptionalLength size) -> Annotated<"treadle.UniqueAllResult"> {
        auto [values, indices, inverse, counts] = unlocked([&] { return unique_all(x, {size}); });
        return named_result("UniqueAllResult", values, indices, inverse, counts);
      },
      "`(values, indices, inverse_indices, counts)`, where `indices` says where each value first\n"
      "occurs in the flat `x`.");
  module.def(
      "isin",
      [](const Operand& x1, const Operand& x2, bool invert, OptionalTensor out) {
        return compute(out, [&] { return isin(x1, x2, {invert, *out}); });
      },
      "x1"_a, "x2"_a, nb::kw_only(), "invert"_a = false, out_argument(),
      "Whether each element of `x1` equals any of `x2`, as bool. Either may be a number.");
}

}  // namespace

void bind_sorting(nb::module_& module) {
  bind_sort(module, "sort", &sort,
            "The values in order along `axis`. It is always stable, and NaN is the largest.");
  bind_sort(module, "argsort", &argsort, "The positions along `axis` that put `x` in order.");
  module.def(
      "topk",
      [](const Tensor& x, std::int64_t k, std::int64_t axis,
         bool largest) -> Annotated<"treadle.TopKResult"> {
        auto [values, indices] =
            unlocked([&] { return topk(x, k, {.axis = axis, .largest = largest}); });
        return named_result("TopKResult", values, indices);
      },
      "x"_a, "k"_a, "axis"_a = -1, "largest"_a = true,
      "`(values, indices)` of the `k` largest or smallest along `axis`, the most extreme first.");
  module.def(
      "searchsorted",
      [](const Tensor& x1, const Operand& x2, const Choice<"'left', 'right'">& side,
         OptionalTensor sorter, OptionalTensor out) {
        return compute(out, [&] { return searchsorted(x1, x2, {side, *sorter, *out}); });
      },
      "x1"_a, "x2"_a, "side"_a = "left", "sorter"_a = nb::none(), nb::kw_only(), out_argument(),
      "Where each of `x2` would go in the ascending `x1`: before equal values, or with\n"
      "`\"right\"`, after them. `sorter` holds positions that put `x1` in order.");
  bind_sets(module);
  bind_cumulative(module, "cumulative_sum", &cumulative_sum,
                  "The running sum along `axis`. Without `dtype`, integers widen to 64 bits.\n"
                  "`include_initial` puts a 0 first.");
  bind_cumulative(module, "cumulative_prod", &cumulative_prod,
                  "The running product along `axis`. Without `dtype`, integers widen to 64 bits.\n"
                  "`include_initial` puts a 1 first.");
}

}  // namespace treadle::python
