// Precision, whose values are also context managers.
#include "treadle/precision.hpp"

#include <list>

#include "module.hpp"

namespace treadle::python {
namespace {

/// This thread's `with` blocks, innermost last.
thread_local std::list<PrecisionScope> precision_scopes;

}  // namespace

void bind_precision(nb::module_& module) {
  nb::enum_<Precision>(
      module, "Precision",
      "An error bound for float32 matmul and convolution. `with` makes it current.")
      .value("full", Precision::full)
      .value("tf32", Precision::tf32)
      .def("__enter__",
           [](Precision self) {
             precision_scopes.emplace_back(self);
             return self;
           })
      .def("__exit__", [](Precision /*self*/, const nb::args& /*exception*/) {
        if (precision_scopes.empty())
          throw ArgumentError("Precision: this thread has not entered it");
        precision_scopes.pop_back();
      });
}

}  // namespace treadle::python
