#include "gpu/reduce/rows.hpp"

#include "core/fail.hpp"
#include "kernel_files.hpp"

namespace treadle::detail::gpu {
namespace {

constexpr KernelFile rows_file{"rows", rows_kernel};

constexpr std::int64_t resident_threads_per_unit = 2048;

}  // namespace

RowLayout::RowLayout(const Launcher& launcher, const RowLoops& loops, std::size_t slot,
                     const Tensor& tensor, const RowPreference& preference)
    : rows(loops.kept.count()), length(loops.reduced.count()), span(length) {
  const std::int64_t between_rows = std::abs(loops.kept.strides[slot].back());
  const std::int64_t along_row = std::abs(loops.reduced.strides[slot].back());
  across = between_rows != 0 && (along_row == 0 || between_rows < along_row);
  axis = across ? vectors_if_packed(loops.kept, {&loops.reduced}, slot, tensor)
                : vectors_if_packed(loops.reduced, {&loops.kept}, slot, tensor);
  choose_lanes(launcher, preference);
}

RowLayout::RowLayout(const Launcher& launcher, std::int64_t rows, std::int64_t length,
                     std::int64_t value_bytes)
    : rows(rows), length(length), span(length), across(true) {
  choose_lanes(launcher, {.value_bytes = value_bytes, .values_each = 8});
}

void RowLayout::choose_lanes(const Launcher& launcher, const RowPreference& preference) {
  // Threads that stand side by side in memory should cover at least 32 elements.
  const std::int64_t neighbours = 32 / axis.width;
  const std::int64_t columns = across ? rows / axis.width : rows;
  const std::int64_t side_by_side = across ? std::min(power_of_two_above(columns), neighbours) : 1;
  const std::int64_t units = launcher.driver.compute_units();
  // Few rows get more lanes each, to occupy the device.
  const std::int64_t occupying = units * usual_row_group / columns;
  const std::int64_t needed = ceil_div(steps(), preference.values_each / axis.width);
  std::int64_t threads = std::clamp<std::int64_t>(
      power_of_two_above(needed) * side_by_side, usual_row_group,
      across ? preference.most_threads_across : preference.most_threads_along);
  // Large groups take long, so a last few must not wait for room on the device.
  while (across && threads > usual_row_group &&
         ceil_div(columns, side_by_side) * threads > resident_threads_per_unit * units) {
    threads /= 2;
  }
  const std::int64_t scratch_each = 2 * (across ? axis.width : 1) * preference.value_bytes;
  group_size = launcher.group_size(std::min(threads, launcher.limits.shared_bytes / scratch_each));
  const std::int64_t wanted = std::max({needed, occupying, across ? 1 : neighbours});
  lanes = std::min(power_of_two_above(std::min(wanted, steps())),
                   std::max<std::int64_t>(group_size / side_by_side, 1));
}

std::int64_t RowLayout::row_groups() const {
  return ceil_div(across ? rows / axis.width : rows, group_size / lanes);
}

void RowLayout::bind(KernelBuilder& kernel) const {
  const int lane_bits = std::countr_zero(static_cast<std::uint64_t>(lanes));
  kernel.include(rows_file);
  kernel.define("ACROSS", across ? 1 : 0);
  kernel.define("WIDTH", axis.width);
  kernel.index("rows", rows);
  kernel.index("row_length", length);
  kernel.index("span", span);
  kernel.index(across ? "row_groups" : "parts", across ? row_groups() : parts());
  kernel.mark(is_specialised() ? 1 : 0);
  if (is_specialised()) {
    kernel.define("lane_bits", lane_bits);
  } else {
    kernel.scalar("lane_bits", lane_bits, int32);
  }
}

void RowLayout::bind_steps(KernelBuilder& kernel, const Loops& reduced, std::size_t last) const {
  const std::size_t slots = std::min(last, reduced.strides.size());
  bool is_dense = is_specialised() && reduced.rank() == 1;
  std::int64_t moving = 0;
  for (std::size_t slot = 0; slot < slots; ++slot) {
    const std::int64_t step = reduced.strides[slot][0];
    is_dense = is_dense && (step == 0 || step == 1);
    if (step != 0) moving |= std::int64_t{1} << slot;
  }
  kernel.mark(is_dense ? moving : -1);
  if (!is_dense) return bind_loops(kernel, "REDUCED", reduced, 0, last);
  kernel.text([&] {
    std::string body;
    for (std::size_t slot = 0; slot < slots; ++slot) {
      if ((moving >> slot & 1) != 0) body += fmt::format(" at[{}] += position;", slot);
    }
    return fmt::format("#define STEP_REDUCED(at, position) {{{} }}\n", body);
  });
}

}  // namespace treadle::detail::gpu
