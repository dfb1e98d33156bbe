#include "drivers/cuda/program.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace treadle::detail::cuda {

CudaProgram::CudaProgram(const gpu::KernelSource& source, const std::string& binary,
                         std::int64_t most_shared_bytes) {
  std::copy(source.group.begin(), source.group.end(), group_.begin());
  Handle module = nullptr;
  check(api().load_module(&module, binary.c_str()), "loading a kernel");
  const Status status = api().module_function(&function_, module, source.name.c_str());
  if (status == status_not_found) {
    fail<CompileError>("the source must define an extern \"C\" __global__ function named {}",
                       source.name);
  }
  check(status, "finding a kernel");
  if (const int most = attribute(FunctionAttribute::max_threads); source.group_size() > most) {
    fail<CompileError>("{} can have at most {} threads in a group, got {}", source.name, most,
                       source.group_size());
  }
  fixed_shared_bytes = attribute(FunctionAttribute::fixed_shared_bytes);
  if (!source.may_take_shared_bytes()) return;
  // A launch gets no more than 48 KiB unless this is raised. It reserves nothing.
  check(api().set_function_attribute(function_, FunctionAttribute::max_launch_shared_bytes,
                                     static_cast<int>(most_shared_bytes - fixed_shared_bytes)),
        "allowing a kernel more shared memory");
}

int CudaProgram::attribute(FunctionAttribute which) const {
  int value = 0;
  check(api().function_attribute(&value, which, function_), "reading a kernel's needs");
  return value;
}

}  // namespace treadle::detail::cuda
