#include "drivers/opencl/hopper.hpp"

#include <fmt/format.h>

#include "drivers/opencl/program.hpp"
#include "drivers/ptx/cores.hpp"

namespace treadle::detail::opencl {
namespace {

constexpr int hopper_capability = 90;
/// For sm_90a a fixed array may have 227 KiB, of which this compiler takes one.
constexpr std::int64_t most_fixed_shared_bytes = 226 << 10;

/// As the compiler would write it, which spares a process the loading of that compiler.
std::string trial_binary() {
  constexpr std::string_view ptx = R"(.version 8.0
.target sm_90, texmode_independent
.address_size 64
.entry trial() {{
  .shared .align 1024 .b8 all[{}];
  st.volatile.shared.u32 [all], 0;
  //treadle_sm_90a wgmma.fence.sync.aligned;
  ret;
}}
)";
  return fmt::format(ptx, most_fixed_shared_bytes) + '\0';
}

bool runs_trial(cl_device_id device, cl_context context, cl_command_queue queue) {
  const std::string binary = trial_binary();
  if (!program_from(binary, context, device, "")) return false;
  const Owned<cl_program> program = program_from(for_hopper(binary), context, device, "");
  if (!program) return false;
  cl_int status = CL_SUCCESS;
  const Owned<cl_kernel> kernel(api().clCreateKernel(program.get(), "trial", &status));
  const std::size_t threads = 128;
  return status == CL_SUCCESS &&
         api().clEnqueueNDRangeKernel(queue, kernel.get(), 1, nullptr, &threads, &threads, 0,
                                      nullptr, nullptr) == CL_SUCCESS &&
         api().clFinish(queue) == CL_SUCCESS;
}

}  // namespace

std::string for_hopper(std::string binary) {
  constexpr std::string_view target = ".target sm_90";
  const std::size_t target_at = binary.find(target);
  std::size_t at = binary.find(hopper_comment);
  if (at == std::string::npos || target_at == std::string::npos) return {};
  for (; at != std::string::npos; at = binary.find(hopper_comment, at))
    binary.replace(at, hopper_comment.size(), hopper_comment.size(), ' ');
  return binary.insert(target_at + target.size(), "a");
}

std::vector<gpu::MatrixCores> find_matrix_cores(const Description& device, cl_context context,
                                                cl_command_queue queue) {
  const bool has_wgmma =
      device.nvidia_capability == hopper_capability && runs_trial(device.device, context, queue);
  std::vector<gpu::MatrixCores> cores = ptx::matrix_cores(device.nvidia_capability, has_wgmma);
  if (has_wgmma) {
    // A tensor map needs a buffer's address, which OpenCL does not tell.
    cores.back().tma.reset();
    cores.back().most_fixed_shared_bytes = most_fixed_shared_bytes;
  }
  return cores;
}

}  // namespace treadle::detail::opencl
