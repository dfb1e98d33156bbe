// The reductions that are not in the operation table, and differences.
#include "operations/arrays.hpp"
#include "treadle/reductions.hpp"

namespace treadle::python {
namespace {

void bind_spread(nb::module_& module, const char* name,
                 Tensor (*measure)(const Tensor&, const VarOptions&), const char* doc) {
  module.def(
      name,
      [name, measure](const Tensor& x, const Axes& axis, double ddof, double correction,
                      bool keepdims, OptionalTensor out) {
        if (ddof != 0 && correction != 0) {
          throw ArgumentError(std::string(name) + ": ddof and correction are one option, got both");
        }
        const VarOptions options{
            .axis = axis, .ddof = ddof + correction, .keepdims = keepdims, .out = *out};
        return compute(
            out, [&] { return measure(x, options); }, x);
      },
      "x"_a, "axis"_a = nb::none(), nb::kw_only(), "ddof"_a = 0, "correction"_a = 0,
      "keepdims"_a = false, out_argument(), doc);
}

TensorObject differences(const Tensor& x, std::int64_t n, std::int64_t axis, const Operand& prepend,
                         const Operand& append, OptionalTensor out) {
  const DiffOptions options{
      .axis = axis, .n = n, .prepend = prepend, .append = append, .out = *out};
  return compute(out, [&] { return diff(x, options); });
}

}  // namespace

void bind_statistics(nb::module_& module) {
  bind_spread(module, "var", &var,
              "The squared deviations from the mean, summed and divided by their count less\n"
              "`ddof`, whose other name is `correction`. Integers and booleans give float32.");
  bind_spread(module, "std", &treadle::std, "The square root of `var`.");
  module.def("diff", &differences, "x"_a, "n"_a = 1, "axis"_a = -1, "prepend"_a = nb::none(),
             "append"_a = nb::none(), nb::kw_only(), out_argument(),
             "Each element less the one before it along one axis, `n` times over. `prepend` and\n"
             "`append` are first joined to the ends. For booleans, whether the two differ.");
}

}  // namespace treadle::python
