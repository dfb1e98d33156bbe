#include "module.hpp"

#include "hints.hpp"
#include "operations/arrays.hpp"
#include "optimizers.hpp"
#include "treadle/version.hpp"

NB_MODULE(_core, module) {
  using namespace treadle::python;
  // A program may end with tensors alive.
  nb::set_leak_warnings(false);

  // Classes and functions take this name as their `__module__`.
  const nb::object own_name = module.attr("__name__");
  module.attr("__name__") = "treadle";
  module.attr("__version__") = treadle::version();
  // The names that each part adds, by the heading of their table in the reference.
  const nb::dict sections;
  module.attr("_sections") = sections;
  const auto bind_section = [&](const char* heading, auto... binders) {
    const nb::dict names = module.attr("__dict__");
    const std::size_t first = names.size();
    (binders(module), ...);
    sections[heading] =
        nb::object(names.keys())[nb::slice(nb::int_(first), nb::none(), nb::none())];
  };
  bind_errors();
  bind_dtypes(module);
  bind_section("Devices and running", bind_devices, bind_running);
  bind_precision(module);
  bind_tensor(module);
  bind_section("Types", bind_type_queries);
  bind_section("Creation", bind_creation, bind_patterns, bind_conversions, bind_from_dlpack,
               bind_from_blob);
  bind_section("Files", bind_files, bind_models);
  bind_section("Quantised weights", bind_quantized);
  bind_section("Arithmetic", bind_arithmetic);
  bind_section("Reductions", bind_reductions);
  bind_section("Layout", bind_layout, bind_rearranging);
  bind_section("Indexing", bind_indexing);
  bind_section("Sorting and running totals", bind_sorting);
  bind_section("Products", bind_contractions);
  bind_section("Activations", bind_activations);
  bind_section("Network", bind_matmul, bind_network);
  bind_section("Training", bind_optimizers);
  bind_section("Other names from NumPy", bind_methods);
  bind_traces(module);
  bind_kernels(module);
  add_hints(module);
  add_hints(module.attr("Tensor"));
  add_hints(module.attr("Model"));
  module.attr("__name__") = own_name;
}
