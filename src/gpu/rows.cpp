#include "gpu/rows.hpp"

#include "kernel_files.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile rows_file{"rows", rows_kernel};

/// Two rounds, of four rows, of a value and a position.
constexpr std::int64_t most_scratch_bytes_per_thread = 128;
/// Enough loads in flight for a thread to hide the latency of memory.
constexpr std::int64_t steps_per_thread = 8;

}  // namespace

RowLayout::RowLayout(const Launcher& launcher, const RowLoops& loops, std::size_t slot,
                     const Tensor& tensor)
    : rows(loops.kept.count()), length(loops.reduced.count()), span(length) {
  const std::int64_t between_rows = std::abs(loops.kept.strides[slot].back());
  const std::int64_t along_row = std::abs(loops.reduced.strides[slot].back());
  across = between_rows != 0 && (along_row == 0 || between_rows < along_row);
  axis = across ? vectors_if_packed(loops.kept, {&loops.reduced}, slot, tensor)
                : vectors_if_packed(loops.reduced, {&loops.kept}, slot, tensor);
  choose_lanes(launcher);
}

RowLayout::RowLayout(const Launcher& launcher, std::int64_t rows, std::int64_t length)
    : rows(rows), length(length), span(length), across(true) {
  choose_lanes(launcher);
}

void RowLayout::choose_lanes(const Launcher& launcher) {
  group_size = launcher.group_size(
      std::min<std::int64_t>(256, launcher.limits.shared_bytes / most_scratch_bytes_per_thread));
  // Threads that stand side by side in memory should cover at least 32 elements.
  const std::int64_t neighbours = 32 / axis.width;
  const std::int64_t columns = across ? rows / axis.width : rows;
  const std::int64_t most =
      across ? group_size / std::min(power_of_two_above(columns), neighbours) : group_size;
  // Few rows get more lanes each, to occupy the device.
  const std::int64_t occupying =
      std::int64_t{launcher.driver.compute_units()} * group_size / columns;
  const std::int64_t wanted =
      std::max({ceil_div(steps(), steps_per_thread), occupying, across ? 1 : neighbours});
  lanes = std::min(power_of_two_above(std::min(wanted, steps())), std::max<std::int64_t>(most, 1));
}

std::int64_t RowLayout::row_groups() const {
  return ceil_div(across ? rows / axis.width : rows, group_size / lanes);
}

void RowLayout::bind(KernelBuilder& kernel) const {
  const int lane_bits = std::countr_zero(static_cast<std::uint64_t>(lanes));
  const std::int64_t radix = std::int64_t{1} << (lane_bits / 2);
  kernel.include(rows_file);
  kernel.define("ACROSS", across ? 1 : 0);
  kernel.define("WIDTH", axis.width);
  kernel.index("rows", rows);
  kernel.index("row_length", length);
  kernel.index("span", span);
  kernel.index(across ? "row_groups" : "parts", across ? row_groups() : parts());
  kernel.scalar("lane_bits", lane_bits, int32);
  kernel.scalar("radix", radix, int32);
  kernel.scalar("teams", lanes / radix, int32);
}

}  // namespace treadle::detail::gpu
