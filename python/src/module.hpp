// The parts of the extension module, and what they share.
#pragma once

#include <nanobind/nanobind.h>

#include <string>

#include "treadle/creation.hpp"

namespace treadle::python {

namespace nb = nanobind;
using namespace nb::literals;

void bind_errors();
void bind_dtypes(nb::module_& module);
void bind_devices(nb::module_& module);
void bind_running(nb::module_& module);
void bind_precision(nb::module_& module);
void bind_tensor(nb::module_& module);
void bind_host_reads(nb::class_<Tensor>& tensor_class);
void bind_dlpack(nb::class_<Tensor>& tensor_class);
void bind_from_dlpack(nb::module_& module);
void bind_from_blob(nb::module_& module);
void bind_training(nb::module_& module, nb::class_<Tensor>& tensor_class);
void bind_creation(nb::module_& module);
void bind_files(nb::module_& module);
void bind_models(nb::module_& module);
void bind_quantized(nb::module_& module);
void bind_arithmetic(nb::module_& module);
void bind_reductions(nb::module_& module);
void bind_layout(nb::module_& module);
void bind_methods(nb::module_& module);
void bind_subscripts(nb::class_<Tensor>& tensor_class);
void bind_indexing(nb::module_& module);
void bind_sorting(nb::module_& module);
void bind_activations(nb::module_& module);
void bind_matmul(nb::module_& module);
void bind_network(nb::module_& module);
void bind_windows(nb::module_& module);
void bind_normalization(nb::module_& module);
void bind_resampling(nb::module_& module);
void bind_losses(nb::module_& module);
void bind_traces(nb::module_& module);
void bind_kernels(nb::module_& module);

enum class Family : std::uint8_t { arithmetic, activations, reductions };

/// That family's rows of treadle/detail/operation_table.inc.
void bind_table_rows(nb::module_& module, Family family);

/// The Tensor class's operators.
const PyType_Slot* operator_slots();

/// Inside a catch block that nanobind does not own: turns the exception into a Python error.
void set_python_error() noexcept;

/// `function(argument)`, safe in a thread that the interpreter's end overtakes.
nb::object call_python(PyObject* function, PyObject* argument);

/// Text that may hold any bytes, as paths and the names in a file can.
nb::str to_text(const std::string& bytes, const char* error_handler);

/// A view of another library's array, with no copy.
Tensor from_dlpack(nb::handle source);

/// A copy of a tensor, an array, nested lists or a number.
Tensor copy_of_data(nb::handle data, const CreateOptions& options);

/// Indices given as a tensor, or as host data that goes to `device`.
Tensor to_indices(nb::handle indices, Device device);

}  // namespace treadle::python
