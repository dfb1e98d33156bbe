#include "module.hpp"

#include "treadle/version.hpp"

NB_MODULE(_core, module) {
  using namespace treadle::python;
  // A program may end with tensors alive.
  nb::set_leak_warnings(false);

  // Classes and functions take this name as their `__module__`.
  const nb::object own_name = module.attr("__name__");
  module.attr("__name__") = "treadle";
  module.attr("__version__") = treadle::version();
  bind_errors();
  bind_dtypes(module);
  bind_devices(module);
  bind_running(module);
  bind_precision(module);
  bind_tensor(module);
  bind_creation(module);
  bind_files(module);
  bind_arithmetic(module);
  bind_reductions(module);
  bind_layout(module);
  bind_activations(module);
  bind_network(module);
  bind_traces(module);
  bind_kernels(module);
  module.attr("__name__") = own_name;
}
