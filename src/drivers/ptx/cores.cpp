#include "drivers/ptx/cores.hpp"

#include "ptx_kernels.hpp"

namespace treadle::detail::ptx {
namespace {

constexpr std::array preludes{gpu::KernelFile{"mma", mma_kernel},
                              gpu::KernelFile{"wgmma", wgmma_kernel}};

}  // namespace

std::vector<gpu::MatrixCores> matrix_cores(int capability, bool has_hopper_instructions) {
  if (capability < 80) return {};
  // Cards for graphics sum in float32 at a small part of the rate of those for data centres.
  const bool is_for_data_centres = capability == 80 || (capability >= 90 && capability < 110);
  std::vector<gpu::MatrixCores> cores{{.file = {"warp_cores", warp_cores_kernel},
                                       .preludes = std::span(preludes).first(1),
                                       .speed = is_for_data_centres ? 10.0 : 3.0}};
  if (has_hopper_instructions) {
    cores.push_back({.file = {"warpgroup_cores", warpgroup_cores_kernel},
                     .preludes = preludes,
                     .works_in_background = true,
                     .speed = 16,
                     .tma = gpu::KernelFile{"tma", tma_kernel}});
  }
  for (gpu::MatrixCores& each : cores) {
    each.register_tiles = {"register_tiles", register_tiles_kernel};
    each.is_mma = true;
  }
  return cores;
}

}  // namespace treadle::detail::ptx
