// What the planners work with while they run one call.
#pragma once

#include <algorithm>
#include <bit>

#include "gpu/codegen/operands.hpp"
#include "gpu/runtime/kernel_cache.hpp"
#include "gpu/runtime/tasks.hpp"
#include "gpu/runtime/variants.hpp"
#include "gpu/runtime/watchdog.hpp"
#include "treadle/error.hpp"

namespace treadle::detail::gpu {

class RecentTaps;

/// A kernel needs so many registers that its group does not fit. The call is then planned again.
struct GroupTooLarge : CompileError {
  explicit GroupTooLarge(std::int64_t most_threads)
      : CompileError("a kernel's group does not fit the device"), most_threads(most_threads) {}

  std::int64_t most_threads;
};

struct Launcher {
  Driver& driver;
  KernelCache& cache;
  VariantChoices& choices;
  Recorder& recorder;
  RecentTaps& recent_taps;
  const DeviceLimits& limits;
  Queue& queue;
  /// If set, launches become tasks here instead of being queued.
  Tasks* prepared = nullptr;
  /// The inputs that stay the same from one run of those tasks to the next.
  std::bitset<max_inputs> constants{};
  /// The watchdog's estimate for the whole call. Any one of its kernels may take that long.
  double seconds = 0;
  int launches = 0;

  /// `wanted`, or the largest power of two that the device allows.
  int group_size(std::int64_t wanted) const {
    return static_cast<int>(
        std::bit_floor(static_cast<std::uint64_t>(std::min(wanted, limits.max_group_size))));
  }

  /// For a group whose shared memory may be sized at launch. Some compilers take a few bytes of it.
  std::int64_t shared_room(const MatrixCores& cores = {}) const {
    const bool is_held_back = limits.shared_bytes < driver.info().limits.shared_bytes;
    if (is_held_back) return limits.shared_bytes;
    return std::max(driver.most_shared_bytes() - 64, cores.most_fixed_shared_bytes);
  }

  /// Of the bytes that a kernel on these cores shares: all, or 0 if it declares a fixed array.
  std::int64_t sized_at_launch(const MatrixCores& cores, std::int64_t bytes) const {
    if (bytes <= cores.most_fixed_shared_bytes) return 0;
    return cores.works_in_background || bytes > limits.shared_bytes ? bytes : 0;
  }

  /// `describe(KernelBuilder&)` runs once, or twice if the kernel is new. The grid may go out in
  /// several pieces, so a group must not wait for another, unless the kernel uses `group_count`.
  template <class Describe>
  void launch(const KernelFile& file, const Grid& grid, Describe describe) {
    KernelBuilder kernel(file, grid, false);
    std::vector<BufferUse> buffers;
    if (prepared != nullptr) kernel.note_buffers_in(&buffers);
    describe(kernel);
    Program& program = cache.get(kernel.key(), [&] {
      KernelBuilder writer(file, grid, true);
      describe(writer);
      return writer.finish_source();
    });
    if (grid.group_size > program.most_threads) throw GroupTooLarge(program.most_threads);
    std::int64_t piece = limits.max_group_count[0];
    if (seconds > longest_submission && !program.needs_whole_grid)
      piece = std::min(piece, groups_per_submission(driver, grid, seconds));
    for (std::int64_t first = 0; first < grid.groups; first += piece) {
      kernel.arguments()[0].value = first;
      const std::int64_t groups = std::min(grid.groups - first, piece);
      const double share = static_cast<double>(groups) / static_cast<double>(grid.groups);
      const LaunchSize size{{groups, 1, 1}, grid.shared_bytes, seconds * share};
      if (prepared != nullptr) {
        prepared->push_back(
            make_launch_task(driver, file.name, {&program, size, kernel.arguments()}, buffers));
      } else {
        driver.launch(queue, program, size, kernel.arguments());
        ++launches;
      }
    }
  }
};

inline std::int64_t power_of_two_above(std::int64_t value) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(value)));
}

void run(Launcher& launcher, const Call& call, const Map& map);
void run(Launcher& launcher, const Call& call, const Gather& gather);
void run(Launcher& launcher, const Call& call, const Reduce& reduce);
void run(Launcher& launcher, const Call& call, const Normalize& normalize);
void run(Launcher& launcher, const Call& call, const Matmul& matmul);
void run(Launcher& launcher, const Call& call, const Conv& conv);
void run(Launcher& launcher, const Call& call, const ConvTranspose& transposed);
void run(Launcher& launcher, const Call& call, const Resize& resize);
void run(Launcher& launcher, const Call& call, const Pool& pool);
void run(Launcher& launcher, const Call& call, const Attention& attention);
void run(Launcher& launcher, const Call& call, const Scatter& scatter);
void run(Launcher& launcher, const Call& call, const Unpool& unpool);
void run(Launcher& launcher, const Call& call, const Sort& sort);
void run(Launcher& launcher, const Call& call, const Scan& scan);
void run(Launcher& launcher, const Call& call, const Compress& compress);
void run(Launcher& launcher, const Call& call, const QuantizedMatmul& matmul);
void run(Launcher& launcher, const Call& call, const Dequantize& dequantize);

}  // namespace treadle::detail::gpu
