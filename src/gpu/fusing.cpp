#include "gpu/fusing.hpp"

#include "gpu/gemv/gemv.hpp"

namespace treadle::detail::gpu {
namespace {

/// Its parts are all that it has.
constexpr KernelFile joined_file{"joined", {}};

PlannedLaunch plan_launch(Launcher& launcher, const FusedCall& fused) {
  if (fused.call->is<Map>()) return plan_short_map(launcher, *fused.call);
  return fused.call->is<Scatter>() ? plan_short_scatter(launcher, fused)
                                   : plan_gemv(launcher, fused);
}

/// Metal has 31 slots for buffers. OpenCL promises 1,024 bytes of arguments, of which a buffer
/// takes 16 and a scalar at most 8.
bool has_room_for_parameters(std::span<const PlannedLaunch> parts) {
  std::vector<BufferUse> buffers;
  KernelBuilder kernel(joined_file, parts[0].grid, false);
  kernel.note_buffers_in(&buffers);
  for (const PlannedLaunch& part : parts) part.describe(kernel);
  const std::size_t arguments = kernel.arguments().size() + parts.size() + 1;
  return buffers.size() < 30 && 8 * (arguments + buffers.size()) <= 1024;
}

void launch_joined(Launcher& launcher, std::span<const PlannedLaunch> parts) {
  if (parts.size() == 1) return parts[0].run(launcher);
  Grid grid = parts[0].grid;
  for (const PlannedLaunch& part : parts.subspan(1)) {
    grid.groups += part.grid.groups;
    grid.is_wide = grid.is_wide || part.grid.is_wide;
    grid.resident_groups = std::min(grid.resident_groups, part.grid.resident_groups);
    grid.shared_bytes = std::max(grid.shared_bytes, part.grid.shared_bytes);
  }
  launcher.launch(joined_file, grid, [&](KernelBuilder& kernel) {
    std::int64_t end = 0;
    for (const PlannedLaunch& part : parts)
      kernel.add_part(part.file, end += part.grid.groups, part.describe);
  });
  launcher.prepared->back()->kernel = parts[0].file.name;
  for (const PlannedLaunch& part : parts.subspan(1))
    launcher.prepared->back()->kernel += "|" + std::string(part.file.name);
}

}  // namespace

bool can_fuse(const Launcher& launcher, const FusedCall& fused) {
  // Beyond this, the work takes longer than the launch.
  constexpr std::int64_t most_elements = 1 << 16;
  const Call& call = *fused.call;
  if (call.is<Map>()) return fused.prologue == nullptr && call.out.size() <= most_elements;
  if (call.is<Scatter>()) return call.inputs[0].size() <= most_elements && is_short_scatter(fused);
  return is_gemv(launcher, fused);
}

void run_fused(Launcher& launcher, std::span<const FusedCall> calls) {
  std::vector<PlannedLaunch> launches;
  launches.reserve(calls.size());
  for (const FusedCall& fused : calls) launches.push_back(plan_launch(launcher, fused));
  for (std::span<const PlannedLaunch> rest = launches; !rest.empty();) {
    std::size_t count = 1;
    while (count < rest.size() && rest[count].grid.group_size == rest[0].grid.group_size &&
           has_room_for_parameters(rest.first(count + 1))) {
      ++count;
    }
    launch_joined(launcher, rest.first(count));
    rest = rest.subspan(count);
  }
}

}  // namespace treadle::detail::gpu
