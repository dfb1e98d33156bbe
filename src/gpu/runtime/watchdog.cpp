#include "gpu/runtime/watchdog.hpp"

#include <cmath>
#include <sstream>

#include "core/fail.hpp"
#include "core/types.hpp"
#include "platform/platform.hpp"
#include "runtime/memory/storage.hpp"

namespace treadle::detail::gpu {
namespace {

double chosen_speed(const Driver& driver) {
  const std::optional<std::string> text = setting("TREADLE_WATCHDOG_GFLOPS");
  if (!text) return driver.watched_speed();
  std::istringstream stream(*text);
  stream.imbue(std::locale::classic());
  double gigaflops = 0;
  if (!(stream >> gigaflops) || !stream.eof() || gigaflops < 0) {
    fail<DeviceError>("TREADLE_WATCHDOG_GFLOPS must be a number that is not negative, got \"{}\"",
                      *text);
  }
  return gigaflops * 1e9 / 2;
}

double count_of(const Dims& sizes) {
  double count = 1;
  for (const std::int64_t size : sizes) count *= static_cast<double>(size);
  return count;
}

double size_of(const Tensor& tensor) { return count_of(tensor.shape()); }

/// From the end if `axis` is negative.
double length_of(const Tensor& tensor, std::int64_t axis) {
  return static_cast<double>(tensor.shape()[axis < 0 ? tensor.ndim() + axis : axis]);
}

/// What a primitive does besides writing its results.
struct Work {
  /// Values that it reads or writes, and does little with.
  double elements = 0;
  double multiply_adds = 0;
};

struct WorkOf {
  double first() const { return size_of(call.inputs[0]); }
  double both() const { return first() + size_of(call.inputs[1]); }
  double results() const { return size_of(call.out); }

  Work operator()(const Map& /*map*/) const { return {}; }
  Work operator()(const Gather& /*gather*/) const { return {}; }
  Work operator()(const Dequantize& /*dequantize*/) const { return {}; }
  Work operator()(const Normalize& /*normalize*/) const { return {first()}; }
  Work operator()(const Scan& /*scan*/) const { return {first()}; }
  Work operator()(const Compress& /*compress*/) const { return {first()}; }
  Work operator()(const Scatter& /*scatter*/) const { return {both()}; }
  Work operator()(const Reduce& reduce) const { return {count_of(reduce.shape)}; }
  /// A line that fits in shared memory has all its passes in one launch.
  Work operator()(const Sort& /*sort*/) const { return {8 * first()}; }
  /// A cubic filter on two axes has 16 taps, most of which are in a cache.
  Work operator()(const Resize& /*resize*/) const { return {4 * (first() + results())}; }
  Work operator()(const Pool& pool) const { return {first() + results() * taps_of(pool)}; }
  Work operator()(const Unpool& unpool) const {
    // To find a window's maximum, each of its elements may read all the others.
    const double taps = taps_of(unpool.pool);
    return {first() * taps *
            (unpool.pool.kind == Pool::Kind::max ? count_of(unpool.pool.kernel) : 1)};
  }
  Work operator()(const Matmul& /*matmul*/) const {
    return {both(), results() * length_of(call.inputs[0], -1)};
  }
  Work operator()(const QuantizedMatmul& /*matmul*/) const {
    return {both() / 4, results() * length_of(call.inputs[0], -1)};
  }
  Work operator()(const Conv& /*conv*/) const {
    return {both(), results() / length_of(call.out, 1) * size_of(call.inputs[1])};
  }
  Work operator()(const ConvTranspose& /*transposed*/) const {
    return {both(), first() / length_of(call.inputs[0], 1) * size_of(call.inputs[1])};
  }
  Work operator()(const Attention& /*attention*/) const {
    constexpr double softmax_per_score = 16;
    const double columns = length_of(call.out, -1);
    const double scores = results() / columns * length_of(call.inputs[1], -2);
    return {both(), scores * (length_of(call.inputs[0], -1) + columns + softmax_per_score)};
  }

  /// As reads from memory. Windows overlap, so most of their taps are in a cache.
  static double taps_of(const Pool& pool) { return count_of(pool.kernel) / 4; }

  const Call& call;
};

}  // namespace

Watchdog::Watchdog(const Driver& driver) : driver_(driver), speed_(chosen_speed(driver)) {}

double Watchdog::work_of(const Call& call) const {
  constexpr double per_element = 16;
  constexpr double per_node = 4;
  // Most GPUs do float64 at a sixteenth of float32's speed, or less.
  constexpr double per_wide_value = 32;
  const Work work = std::visit(WorkOf{call}, call.primitive);
  const DType dtype = (call.inputs.empty() ? call.out : call.inputs[0]).dtype();
  double core_speed = 1;
  for (const MatrixCores& cores : driver_.matrix_cores()) {
    if ((dtype == float16 && cores.has_float16) || (dtype == bfloat16 && cores.has_bfloat16))
      core_speed = std::max(core_speed, cores.speed);
  }
  const double per_result = per_element + per_node * static_cast<double>(call.epilogue.size());
  // A write into a cache touches only what it writes.
  const bool updates = call.is<Scatter>() && has_same_layout(call.inputs[2], call.out);
  return per_element * work.elements +
         ((updates ? 0 : size_of(call.out)) * per_result + work.multiply_adds / core_speed) *
             (itemsize(dtype) == 8 ? per_wide_value : 1);
}

std::int64_t groups_per_submission(const Driver& driver, const Grid& grid, double seconds) {
  const auto groups =
      static_cast<std::int64_t>(static_cast<double>(grid.groups) * longest_submission / seconds);
  // In whole waves, so that no compute unit idles at the end of each piece.
  const std::int64_t wave = std::int64_t{driver.compute_units()} * grid.resident_groups;
  return groups > wave ? groups / wave * wave : std::max<std::int64_t>(groups, 1);
}

}  // namespace treadle::detail::gpu
